"""A posed depth image: the form that every kind of capture is read into."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.images import reduced_size, rows_and_columns
from kinetwin.geometry.rigid import apply, invert, length, look_at


@dataclass(frozen=True)
class Camera:
    """A pinhole with OpenCV axes (x right, y down, z forward). Pixel centres are at +0.5."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    T_world_camera: np.ndarray

    @property
    def intrinsics(self) -> np.ndarray:
        return np.array([self.fx, self.fy, self.cx, self.cy], float)

    @property
    def matrix(self) -> np.ndarray:
        """K, for pixel centres at whole numbers, as OpenCV has them."""
        return np.array([[self.fx, 0, self.cx - 0.5], [0, self.fy, self.cy - 0.5], [0, 0, 1]])

    def resized(self, width: int, height: int) -> "Camera":
        x, y = width / self.width, height / self.height
        return Camera(width, height, self.fx * x, self.fy * y, self.cx * x, self.cy * y, self.T_world_camera)

    def within(self, most_side_px: int) -> "Camera":
        return self.resized(*reduced_size((self.width, self.height), most_side_px))

    def cropped(self, left: int, top: int, right: int, bottom: int) -> "Camera":
        return replace(self, width=right - left, height=bottom - top, cx=self.cx - left, cy=self.cy - top)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) pixels, x then y. NaN for a point behind the camera."""
        local = apply(invert(self.T_world_camera), points)
        return local[:, :2] / np.where(local[:, 2:] > 0, local[:, 2:], np.nan) * [self.fx, self.fy] + [self.cx, self.cy]

    def looked_up(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns that show the points, or the nearest on the border."""
        return rows_and_columns(self.project(points), (self.height, self.width))

    def unproject(self, rows: np.ndarray, columns: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
        x, y = (columns + 0.5 - self.cx) / self.fx, (rows + 0.5 - self.cy) / self.fy
        return apply(self.T_world_camera, np.column_stack([x * depth_m, y * depth_m, depth_m]))


@dataclass(frozen=True)
class View:
    camera: Camera
    depth_m: np.ndarray  # (H, W) float32 along z; 0 where unknown, inf where the ray is known to meet nothing
    colour: np.ndarray  # (H, W, 3) uint8
    keep: np.ndarray  # (H, W) bool: pixels with depth that may belong to the object
    detail: np.ndarray | None = None  # the colour at a finer size, where the sensor had one

    @property
    def finest_colour(self) -> np.ndarray:
        return self.colour if self.detail is None else self.detail

    def thinned(self, most_side_px: int) -> "View":
        """Every few pixels. Averaging would blend depths across edges."""
        step = int(np.ceil(max(self.keep.shape) / most_side_px))
        if step == 1:
            return self
        depth_m, colour, keep = (
            np.ascontiguousarray(a[::step, ::step]) for a in (self.depth_m, self.colour, self.keep)
        )
        fx, fy, cx, cy = (self.camera.intrinsics - [0, 0, 0.5, 0.5]) / step + [0, 0, 0.5, 0.5]
        return View(
            Camera(keep.shape[1], keep.shape[0], fx, fy, cx, cy, self.camera.T_world_camera), depth_m, colour, keep
        )

    def at(self, T_world_camera: np.ndarray) -> "View":
        return replace(self, camera=replace(self.camera, T_world_camera=T_world_camera))

    def moved(self, T_new_world: np.ndarray) -> "View":
        return self.at(T_new_world @ self.camera.T_world_camera)

    def points(self, stride: int = 1) -> np.ndarray:
        """The kept pixels in the world, (N, 3)."""
        rows, columns = (index * stride for index in np.nonzero(self.keep[::stride, ::stride]))
        return self.camera.unproject(rows, columns, self.depth_m[rows, columns])


def cameras_facing(points: np.ndarray, directions: np.ndarray, side_px: int) -> list[Camera]:
    """Square views that just hold the points, one from each direction."""
    centre = (points.min(0) + points.max(0)) / 2
    eyes, focal = centre + 4 * length(points - centre).max() * directions, 1.92 * side_px
    return [Camera(side_px, side_px, focal, focal, side_px / 2, side_px / 2, look_at(eye, centre)) for eye in eyes]


def spread_over(count: int, most: int) -> list[int]:
    """Up to `most` indices, evenly from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int)).tolist()


def pixel_size_m(views: list[View]) -> float:
    """The width of surface that a typical kept pixel covers."""
    return float(np.median([np.median(view.depth_m[view.keep]) / view.camera.fx for view in _some(views)]))


def depth_noise_m(views: list[View]) -> float:
    """The standard deviation of depth, from how far pixels lie off the line through their neighbours."""
    step, deviations = 3, [0.05 * pixel_size_m(views)]  # sensors smooth their depth, so adjacent pixels understate it
    for axis in 0, 1:
        bends = []
        for view in _some(views):
            depth = np.where(view.keep, view.depth_m, np.nan).swapaxes(0, axis)[:, ::2]
            bend = np.abs(depth[: -2 * step] - 2 * depth[step:-step] + depth[2 * step :])
            bends.append(bend[np.isfinite(bend)])
        ordered = np.sort(np.concatenate(bends))
        # Edges fill the top, and a median would be 0 for coarsely quantised depth. Of |N(0, 6)|, this mean is 1.16.
        if len(smooth := ordered[: int(0.7 * len(ordered))]):
            deviations.append(float(smooth.mean()) / 1.16)
    return max(deviations)


def _some(views: list[View]) -> list[View]:
    filled = [view for view in views if view.keep.any()]
    return filled[:: 1 + len(filled) // 12]
