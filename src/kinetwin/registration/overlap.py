"""A frame's depth as a surface, and how far the points of another frame lie from it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from kinetwin.compute import kernel, lean_kernel, parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels, normal_map
from kinetwin.geometry.views import View, depth_noise_m, pixel_size_m

_MOST_SIDE_PX = 320
_SAMPLES = 1200
_AROUND = np.ones((7, 7), np.uint8)
_LEAST_OVERLAP, _CLOSEST, _OTHERS = 0.25, 3, 9


@dataclass(frozen=True)
class Landing:
    """Points of one frame that fall on surface of another which faces their way, in that other camera's frame."""

    chosen: np.ndarray  # (N,) indices among the samples
    points: np.ndarray
    normals: np.ndarray  # of the surface
    gaps_m: np.ndarray  # before it
    colours: np.ndarray  # of the surface


@dataclass(frozen=True)
class DepthMap:
    view: View
    normals: np.ndarray  # (H, W, 3) in the camera's frame
    samples: Surfels  # likewise, in random order
    contrast: np.ndarray  # (H, W, 3): brightness against its surroundings, which no exposure alters, and its slopes
    sample_contrasts: np.ndarray

    @staticmethod
    def of(view: View) -> "DepthMap":
        view = view.thinned(_MOST_SIDE_PX).at(np.eye(4))
        normals = normal_map(view, pixel_size_m([view]), depth_noise_m([view]))
        rng, (rows, columns) = np.random.default_rng(0), np.nonzero(normals.any(2))
        some = rng.permutation(len(rows))[: 8 * _SAMPLES]
        place = rows[some], columns[some]
        points = view.camera.unproject(*place, view.depth_m[place])
        surfels = Surfels(points, normals[place].astype(float), view.colour[place] / 255, np.ones(len(some)))
        chosen, contrast = surfels.sample(_SAMPLES, rng), _contrast(view)
        return DepthMap(view, normals, surfels[chosen], contrast, contrast[place][chosen, 0])

    def landing(self, other: "DepthMap", T_other_own: np.ndarray, count: int = _SAMPLES) -> Landing:
        """Of the first `count` samples."""
        points, normals = (
            rigid.apply(T_other_own, self.samples.points[:count]),
            rigid.rotate(T_other_own, self.samples.normals[:count]),
        )
        pixels, gaps_m = _landed(points, normals, other.view.camera.intrinsics, other.view.depth_m, other.normals)
        chosen = np.flatnonzero(pixels >= 0)
        theirs, colours = (one.reshape(-1, 3)[pixels[chosen]] for one in (other.normals, other.view.colour))
        return Landing(chosen, points[chosen], theirs, gaps_m[chosen], colours / 255)

    def gaps(self, spots: np.ndarray, T_own_theirs: np.ndarray) -> np.ndarray:
        """How far some spots lie from this surface, as shares of their depth. Infinite where they miss it."""
        points, normals = rigid.apply(T_own_theirs, spots[:, :3]), rigid.rotate(T_own_theirs, spots[:, 3:6])
        pixels, gaps_m = _landed(points, normals, self.view.camera.intrinsics, self.view.depth_m, self.normals)
        return np.where(pixels >= 0, np.abs(gaps_m / points[:, 2]), np.inf)

    @cached_property
    def clear_m(self) -> np.ndarray:
        """The nearest depth around each pixel, so that a ray beside an edge proves nothing."""
        return cv2.erode(self.view.depth_m, np.ones((3, 3), np.uint8))

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """As kernels take it."""
        return self.view.camera.intrinsics, self.view.depth_m, self.normals, self.contrast, self.clear_m

    @cached_property
    def sample_spots(self) -> np.ndarray:
        return np.column_stack([self.samples.points, self.samples.normals, self.sample_contrasts])

    def spots(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(N, 7): the point, normal and contrast at some pixels."""
        points = self.view.camera.unproject(rows, columns, self.view.depth_m[rows, columns])
        return np.column_stack([points, self.normals[rows, columns], self.contrast[rows, columns, 0]])


def _contrast(view: View) -> np.ndarray:
    grey = np.log(view.colour.mean(2, dtype=np.float32) + 10)
    band = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)
    # What lies beside an edge depends on where the camera is.
    is_clear = cv2.dilate(view.depth_m, _AROUND) / 1.15 <= cv2.erode(view.depth_m, _AROUND)
    return (
        np.dstack([band, *(slope * is_clear for slope in np.gradient(band)[::-1])])
        if min(band.shape) > 1
        else np.zeros((*band.shape, 3), np.float32)
    )


def overlapping_pairs(maps: list[DepthMap], poses: np.ndarray) -> list[tuple[int, int]]:
    """For each frame, the few that show most of it, and a spread of others that show some."""

    def partners(own: int) -> list[tuple[int, int]]:
        landings = [
            maps[own].landing(other, rigid.invert(T) @ poses[own], 100) for other, T in zip(maps, poses, strict=True)
        ]
        shares = np.array([np.sum(np.abs(one.gaps_m) < 0.1 * one.points[:, 2]) / 100 for one in landings])
        ranked = [
            int(other)
            for other in np.argsort(-shares, kind="stable")
            if other != own and shares[other] > _LEAST_OVERLAP
        ]
        rest = ranked[_CLOSEST:]
        return [(own, other) for other in ranked[:_CLOSEST] + rest[:: 1 + len(rest) // (_OTHERS + 1)]]

    return [pair for own in range(len(maps)) for pair in partners(own)]


def landings(maps: list[DepthMap], poses: np.ndarray, pairs: list[tuple[int, int]]) -> list[Landing]:
    return [maps[own].landing(maps[other], rigid.invert(poses[other]) @ poses[own]) for own, other in pairs]


def agreement_m(landed: list[Landing]) -> float:
    """The median distance from a frame's points to an overlapping frame's surface. Infinite if none overlap."""
    return float(np.median(np.abs(np.concatenate([one.gaps_m for one in landed])))) if landed else np.inf


def depth_maps(views: list[View]) -> list[DepthMap]:
    return parallel_map(DepthMap.of, views)


@lean_kernel
def gap_at(
    x: float, y: float, z: float, intrinsics: np.ndarray, depth: np.ndarray, normals: np.ndarray
) -> tuple[int, int, float]:
    """The pixel that a point falls in, and its height over that pixel's plane. The row is -1 if there is none."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    u, v = fx * x / z + cx, fy * y / z + cy
    if not (z > 0 and 0 <= u < depth.shape[1] and 0 <= v < depth.shape[0]):
        return -1, -1, 0.0
    row, column = int(v), int(u)
    seen = depth[row, column]
    gap = (x - (column + 0.5 - cx) / fx * seen) * normals[row, column, 0] + (z - seen) * normals[row, column, 2]
    return row, column, gap + (y - (row + 0.5 - cy) / fy * seen) * normals[row, column, 1]


@kernel
def _landed(
    points: np.ndarray, own_normals: np.ndarray, intrinsics: np.ndarray, depth: np.ndarray, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pixels, gaps = np.full(len(points), -1), np.zeros(len(points))
    for i in range(len(points)):
        row, column, gaps[i] = gap_at(points[i, 0], points[i, 1], points[i, 2], intrinsics, depth, normals)
        cosine = 0.0
        for d in range(3):
            cosine += own_normals[i, d] * normals[row, column, d]
        if row >= 0 and cosine > 0.75:
            pixels[i] = row * depth.shape[1] + column
    return pixels, gaps
