"""From a recording to a capture: poses, keyframes, and frames that agree."""

import logging
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from kinetwin.captures.capture import UP_MEASURED_RAD, UP_OF_A_CAMERA_RAD, Capture, Source
from kinetwin.captures.keyframes import read_keyframes
from kinetwin.captures.pixels import read_depth
from kinetwin.captures.recording import Frame, Recording
from kinetwin.captures.views import image_size, stream_views
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import invert, scaled, unit
from kinetwin.geometry.views import View
from kinetwin.registration.odometry import OdometryFrame, tracked
from kinetwin.registration.pipeline import reconciled
from kinetwin.registration.scale import depth_factor, path_scale

log = logging.getLogger(__name__)

MOST_KEYFRAMES, _MOST_TRACKED = 100, 400
_PLAUSIBLE_DEPTH_M = 0.03, 50.0
FEWEST_PIXELS = 30


def load_capture(recording: Recording, format_name: str) -> Capture:
    depth_m, has_poses = typical_depth_m(recording), recording.has_poses
    recording, unit_m = in_metres(recording)
    frames = recording.frames if has_poses else _with_poses(recording)
    loaded = read_keyframes(recording, frames, depth_m, MOST_KEYFRAMES)
    is_masked, first = any(masked for _, masked in loaded), loaded[0][0]
    views = [view for view, _ in loaded if view.keep.sum() >= FEWEST_PIXELS]
    if not views:
        raise InputError(f"{recording.name}: no frame has any depth" + (" inside its mask" if is_masked else ""))
    if has_poses:
        require_depth_unit(recording, views)
    views, agreement = reconciled(views)
    if not has_poses and first.keep.sum() >= FEWEST_PIXELS:  # the world is the first camera's, corrected or not
        T_given_found = first.camera.T_world_camera @ invert(views[0].camera.T_world_camera)
        views = [view.moved(T_given_found) for view in views]
    views = with_empty_space(recording, views, is_masked)

    size = image_size(recording, frames[0])
    source = Source(format_name, len(recording.frames), size, recording.depth_unit_m, has_poses, agreement, unit_m)
    return Capture(
        recording.name, views, views, is_masked, *up_of(recording, views), source, is_metric=recording.is_metric
    )


def in_metres(recording: Recording) -> tuple[Recording, float]:
    """With its cameras' positions in metres, and the unit that they had."""
    unit_m = _path_unit_m(recording) if recording.has_poses else 1.0
    return replace(recording, frames=[_scaled(frame, unit_m) for frame in recording.frames]), unit_m


def require_depth_unit(recording: Recording, views: list[View]) -> None:
    if recording.path_scale == "metres" and (factor := depth_factor(views)) != 1:
        raise InputError(
            f"{recording.frames[0].depth}: the depth does not fit the poses at {recording.depth_unit_m:g} m a unit,"
            f" but does with --depth-unit-m {factor * recording.depth_unit_m:g}. If not, the poses are not in metres"
        )


def with_empty_space(recording: Recording, views: list[View], is_masked: bool) -> list[View]:
    """For an object with no surroundings in range: wide areas without depth are empty, not unknown."""
    if is_masked or np.median([view.keep.mean() for view in views]) >= 0.5 or recording.frames[0].confidence:
        return views
    return [_against_nothing(view) for view in views]


def typical_depth_m(recording: Recording) -> float:
    """Raises if that is implausible. A damaged frame is left for the pass that decodes them all."""
    known = [np.empty(0)]
    for file in filter(None, (frame.depth for frame in recording.frames[:: 1 + len(recording.frames) // 8])):
        with suppress(InputError):
            values = read_depth(file, recording.depth_shape)
            known.append(values[values > 0])
    depths = np.concatenate(known)
    depth_m = float(np.median(depths)) * recording.depth_unit_m if len(depths) else 1.0
    if not _PLAUSIBLE_DEPTH_M[0] < depth_m < _PLAUSIBLE_DEPTH_M[1]:
        raise InputError(
            f"{recording.frames[0].depth}: at {recording.depth_unit_m:g} m a unit, the scene is {depth_m:.2g} m from"
            " the camera. Give the unit with --depth-unit-m (0.001 for millimetres, 1 for metres)"
        )
    return depth_m


def _path_unit_m(recording: Recording) -> float:
    if recording.path_scale != "unknown":
        return 1.0 if recording.path_scale == "metres" else recording.depth_unit_m
    views = stream_views(recording, recording.frames[:: 1 + len(recording.frames) // 30], lambda view, _: view)
    if (scale := path_scale([view for view in views if view.keep.sum() >= FEWEST_PIXELS])) is None:
        raise InputError(f"{recording.name}: the depth maps fit the model's poses at no scale")
    return scale


def _scaled(frame: Frame, scale: float) -> Frame:
    return frame if frame.T_world_camera is None else replace(frame, T_world_camera=scaled(frame.T_world_camera, scale))


def _with_poses(recording: Recording) -> list[Frame]:
    log.info("Estimating the poses of %s", recording.name)
    frames = recording.frames[:: 1 + (len(recording.frames) - 1) // _MOST_TRACKED]
    start = np.eye(4) if frames[0].T_world_camera is None else frames[0].T_world_camera
    poses = tracked(
        stream_views(
            recording, frames, lambda view, _: OdometryFrame.of(view) if view.keep.sum() >= FEWEST_PIXELS else None
        )
    )
    placed = [replace(frame, T_world_camera=start @ T) for frame, T in zip(frames, poses, strict=True) if T is not None]
    if len(placed) < 0.5 * len(frames):
        raise InputError(
            f"{recording.name}: has no poses, and only {len(placed)} of {len(frames)} frames could be placed by their"
            " overlap. Record it again, moving more slowly"
        )
    if len(placed) < len(frames):
        log.warning("%s: leaving out %d frames that could not be placed", recording.name, len(frames) - len(placed))
    return placed


def up_of(recording: Recording, views: list[View]) -> tuple[np.ndarray, float]:
    """The direction, and its slack."""
    held_up = -np.mean([view.camera.T_world_camera[:3, 1] for view in views], axis=0)
    if recording.path_scale != "metres" or not recording.has_poses:
        return unit(held_up), UP_OF_A_CAMERA_RAD
    if recording.up is not None:
        return recording.up, UP_MEASURED_RAD
    # Worlds are z up by convention, unless the cameras were plainly held along another axis.
    axis = 2 if held_up[2] > 0.3 or np.abs(held_up).max() < 0.6 else np.argmax(np.abs(held_up))
    return np.eye(3)[axis] * (-1 if held_up[axis] < -0.6 else 1), UP_MEASURED_RAD


def _against_nothing(view: View) -> View:
    side = max(view.keep.shape) // 12 | 1
    wide = cv2.morphologyEx((view.depth_m == 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    return replace(view, depth_m=np.where(wide > 0, np.float32(np.inf), view.depth_m))
