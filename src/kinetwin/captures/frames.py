"""From the image files of posed RGB-D frames to a capture."""

import io
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from kinetwin.captures.capture import UP_MEASURED_RAD, Capture
from kinetwin.captures.files import Location, read_bytes
from kinetwin.compute import parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry.views import Camera, View

MOST_FRAMES_USED = 150
_MOST_SIDE_PX = 1024
_PLAUSIBLE_DEPTH_M = 0.03, 50.0


@dataclass(frozen=True)
class Lens:
    """Intrinsics in pixels of the colour image. What is None follows from that image's size."""

    width: int | None = None
    height: int | None = None
    fx: float | None = None
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None
    fov_x_rad: float | None = None
    fov_y_rad: float | None = None
    distortion: tuple[float, ...] = ()  # OpenCV's order
    is_fisheye: bool = False

    def camera(self, width: int, height: int, T_world_camera: np.ndarray) -> Camera:
        width, height = self.width or width, self.height or height
        fx = self.fx or width / 2 / np.tan((self.fov_x_rad or np.nan) / 2)
        fy = self.fy or (height / 2 / np.tan(self.fov_y_rad / 2) if self.fov_y_rad else fx)
        cx, cy = width / 2 if self.cx is None else self.cx, height / 2 if self.cy is None else self.cy
        return Camera(width, height, fx, fy, cx, cy, T_world_camera)


@dataclass(frozen=True)
class Frame:
    colour: Location
    depth: Location
    mask: Location | None
    lens: Lens
    T_world_camera: np.ndarray  # OpenCV axes


def load_capture(name: str, frames: list[Frame], depth_unit_m: float) -> Capture:
    chosen = np.unique(np.linspace(0, len(frames) - 1, MOST_FRAMES_USED).round().astype(int))
    loaded = parallel_map(lambda index: _load_view(frames[index], depth_unit_m), chosen)
    views, is_masked = [view for view, _ in loaded], any(masked for _, masked in loaded)
    depths_m = [np.median(view.depth_m[view.keep]) for view in views if view.keep.any()]
    if not depths_m:
        raise InputError(f"{name}: no frame has any depth" + (" inside its mask" if is_masked else ""))
    if not _PLAUSIBLE_DEPTH_M[0] < np.median(depths_m) < _PLAUSIBLE_DEPTH_M[1]:
        raise InputError(
            f"{frames[0].depth}: at {depth_unit_m:g} m a unit, the scene is {np.median(depths_m):.2g} m from the"
            " camera. Give the unit with --depth-unit-m (0.001 for millimetres, 1 for metres)"
        )
    if not is_masked and np.median([view.keep.mean() for view in views]) < 0.5:
        views = [_against_nothing(view) for view in views]
    # Worlds are z up by convention, unless the cameras were plainly held along another axis.
    held_up = -np.mean([view.camera.T_world_camera[:3, 1] for view in views], axis=0)
    axis = 2 if held_up[2] > 0.3 or np.abs(held_up).max() < 0.6 else np.argmax(np.abs(held_up))
    return Capture(
        name, views, views, is_masked, np.eye(3)[axis] * (-1 if held_up[axis] < -0.6 else 1), UP_MEASURED_RAD
    )


def _load_view(frame: Frame, depth_unit_m: float) -> tuple[View, bool]:
    """The frame at the size of its depth image, and whether it came with a mask."""
    image, depth_m = _read_image(frame.colour), _read_depth(frame.depth) * np.float32(depth_unit_m)
    camera = frame.lens.camera(image.width, image.height, frame.T_world_camera)
    masks = [(frame.mask, _read_mask(frame.mask))] if frame.mask else []
    rgba = np.asarray(image.convert("RGBA"))
    if rgba[..., 3].min() < 128:
        masks.append((frame.colour, rgba[..., 3] >= 128))
    for file, pixels in (frame.colour, rgba), (frame.depth, depth_m), *masks:
        height, width = pixels.shape[:2]
        if abs(width / height / (camera.width / camera.height) - 1) > 0.02:
            raise InputError(f"{file}: {width}x{height} is not the shape of its camera, {camera.width}x{camera.height}")

    step = int(np.ceil(max(depth_m.shape) / _MOST_SIDE_PX))
    height, width = depth_m.shape
    camera = camera.resized(width, height)
    colour = cv2.resize(rgba[..., :3], (width, height), interpolation=cv2.INTER_AREA)
    inside = np.ones(depth_m.shape, bool)
    for _, mask in masks:
        inside &= cv2.resize(mask.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0
    keep = inside & (depth_m > 0)
    depth_m[~inside & (depth_m == 0)] = np.inf
    view = _thinned(View(camera, depth_m, colour, keep), step)
    return _undistorted(view, frame.lens) if any(frame.lens.distortion) or frame.lens.is_fisheye else view, bool(masks)


def _read_image(file: Location) -> Image.Image:
    """The stored pixels: a pose belongs to them, whatever the rotation tag says."""
    try:
        image = Image.open(io.BytesIO(read_bytes(file)))
        image.load()
    except Image.UnidentifiedImageError:
        raise InputError(f"{file}: not an image, or cut off") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{file}: the image is damaged or cut off ({error})") from None
    return image


def _read_mask(file: Location) -> np.ndarray:
    image = _read_image(file)
    if image.has_transparency_data and (alpha := np.asarray(image.convert("RGBA"))[..., 3]).min() < 128:
        return alpha >= 128
    values = np.asarray(image.convert("I"))
    return values > values.max() / 2  # 0 and 1 are as common as 0 and 255


def _read_depth(file: Location) -> np.ndarray:
    if file.name.lower().endswith(".npy"):
        try:
            values = np.squeeze(np.lib.format.read_array(io.BytesIO(read_bytes(file)), allow_pickle=False))
        except Exception as error:  # NumPy reports a damaged header with many kinds of error
            raise InputError(f"{file}: not a whole array of numbers ({error})") from None
    else:
        values = np.asarray(_read_image(file))
    if values.dtype.itemsize == 1:
        raise InputError(f"{file}: 8-bit depth is too coarse to measure with. Export it with 16 or 32 bits")
    if values.ndim != 2 or values.dtype.kind not in "uif" or not values.size:
        raise InputError(f"{file}: expected one number per pixel, found {values.dtype} of shape {values.shape}")
    known = np.isfinite(values) & (values > 0)
    if values.dtype == np.uint16:
        known &= values < 65535  # out of range
    return np.where(known, values, 0).astype(np.float32, order="C")


def _thinned(view: View, step: int) -> View:
    """Every `step`th pixel. Averaging would blend depths across edges."""
    depth_m, colour, keep = (np.ascontiguousarray(a[::step, ::step]) for a in (view.depth_m, view.colour, view.keep))
    fx, fy, cx, cy = (view.camera.intrinsics - [0, 0, 0.5, 0.5]) / step + [0, 0, 0.5, 0.5]
    return View(Camera(keep.shape[1], keep.shape[0], fx, fy, cx, cy, view.camera.T_world_camera), depth_m, colour, keep)


def _undistorted(view: View, lens: Lens) -> View:
    camera = view.camera
    K = np.array([[camera.fx, 0, camera.cx - 0.5], [0, camera.fy, camera.cy - 0.5], [0, 0, 1]])
    make_maps = cv2.fisheye.initUndistortRectifyMap if lens.is_fisheye else cv2.initUndistortRectifyMap
    x, y = make_maps(K, np.array(lens.distortion), np.eye(3), K, (camera.width, camera.height), cv2.CV_32FC1)
    depth_m, colour, keep = (
        cv2.remap(pixels, x, y, cv2.INTER_NEAREST) for pixels in (view.depth_m, view.colour, view.keep.astype(np.uint8))
    )
    return View(camera, depth_m, colour, keep > 0)


def _against_nothing(view: View) -> View:
    """For an object with no surroundings in range: wide areas without depth are empty, not unknown."""
    side = max(view.keep.shape) // 12 | 1
    wide = cv2.morphologyEx((~view.keep).astype(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    return replace(view, depth_m=np.where(wide > 0, np.float32(np.inf), view.depth_m))
