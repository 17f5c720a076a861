"""What the readers of formats with frames return: where each frame's files are, and its camera."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kinetwin.captures.files import Location
from kinetwin.errors import InputError
from kinetwin.geometry.views import Camera

log = logging.getLogger(__name__)

MOST_FRAMES = 100_000
_FEWEST_BEFORE_A_CUT = 5
Y_UP = np.array([0.0, 1, 0])  # of ARKit's world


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
        fx = self.fx or (self.fov_x_rad and width / 2 / np.tan(self.fov_x_rad / 2))
        fy = self.fy or (self.fov_y_rad and height / 2 / np.tan(self.fov_y_rad / 2))
        fx, fy = fx or fy or np.nan, fy or fx or np.nan
        cx, cy = width / 2 if self.cx is None else self.cx, height / 2 if self.cy is None else self.cy
        return Camera(width, height, fx, fy, cx, cy, T_world_camera)


@dataclass(frozen=True)
class Frame:
    colour: Location | int  # an image, or a place in the recording's video
    depth: Location | None  # None in all of a recording's frames, or in none
    lens: Lens
    T_world_camera: np.ndarray | None  # OpenCV axes
    mask: Location | None = None
    confidence: Location | None = None  # 0 is low, whatever stands for medium and high


@dataclass(frozen=True)
class Recording:
    name: str  # the path, for messages
    frames: list[Frame]  # in the order of time
    depth_unit_m: float = 0.001
    up: np.ndarray | None = None  # where the format says
    video: Location | None = None
    depth_shape: tuple[int, int] | None = None  # for files that hold no size: at most this, and of its shape
    path_scale: Literal["metres", "depth's", "unknown"] = "metres"  # the unit of the cameras' positions
    is_metric: bool = True
    masks_are_outlines: bool = True  # if not, what mask files leave out is only to be ignored
    alpha_is_outline: bool = True  # likewise

    @property
    def has_depth(self) -> bool:
        return self.frames[0].depth is not None

    @property
    def has_poses(self) -> bool:
        """Some apps write one pose for every frame when they did not track the camera."""
        poses = [frame.T_world_camera for frame in self.frames if frame.T_world_camera is not None]
        return len(poses) == len(self.frames) and (len(poses) == 1 or bool(np.ptp(poses, axis=0).max() > 1e-9))


def require_few(count: int, file: Location) -> None:
    if count > MOST_FRAMES:
        raise InputError(f"{file}: {count:,} frames are more than the limit of {MOST_FRAMES:,}")


def whole_frames(frames: list[Frame | str], file: Location) -> list[Frame]:
    """Without the frames that lack a file, each given as that file's name, if those are not most.

    A recording may be cut off anywhere, so those after its last whole frame do not count.
    """
    require_few(len(frames), file)
    missing = [frame for frame in frames if isinstance(frame, str)]
    if not frames:
        raise InputError(f"{file}: holds no frames")
    whole = [place for place, frame in enumerate(frames) if isinstance(frame, Frame)]
    if len(whole) < (whole[-1] + 1 if len(whole) >= _FEWEST_BEFORE_A_CUT else len(frames)) / 2:
        raise InputError(f"{file}: {len(missing)} of {len(frames)} frames lack a file. First, {missing[0]} is missing")
    if missing:
        log.warning(
            "%s: leaving out %d of %d frames. First, %s is missing", file, len(missing), len(frames), missing[0]
        )
    return [frame for frame in frames if isinstance(frame, Frame)]
