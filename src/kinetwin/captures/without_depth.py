"""From a recording that has poses but no depth to a capture, by stereo."""

import logging
from dataclasses import replace

import numpy as np

from kinetwin.captures.capture import Capture, Source
from kinetwin.captures.keyframes import read_keyframes
from kinetwin.captures.loading import FEWEST_PIXELS, up_of
from kinetwin.captures.recording import Recording
from kinetwin.captures.views import image_size
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.registration.pipeline import reconciled
from kinetwin.stereo.depths import DEPTH_ERROR, looked_at, with_stereo_depth

log = logging.getLogger(__name__)

MOST_VIEWS = 60
_ASSUMED_DISTANCE_M, _PLAUSIBLE_DISTANCE_M = 1.5, (0.1, 20)
_LEAST_SHARE = 0.1  # of the pixels that may be the object's


def load_by_stereo(recording: Recording, format_name: str) -> Capture:
    if not recording.has_poses:
        raise InputError(f"{recording.name}: has neither depth nor poses. Name the folder of its images instead")
    poses = np.array([frame.T_world_camera for frame in recording.frames])
    distance = float(np.median(rigid.length(poses[:, :3, 3] - looked_at(poses, recording.name))))
    may_be_metres = recording.path_scale == "metres" and _PLAUSIBLE_DISTANCE_M[0] < distance < _PLAUSIBLE_DISTANCE_M[1]
    unit_m = 1.0 if may_be_metres else _ASSUMED_DISTANCE_M / distance

    loaded = read_keyframes(recording, recording.frames, distance, MOST_VIEWS)
    is_masked = any(has_mask for _, has_mask in loaded)
    flat = [view.at(rigid.scaled(view.camera.T_world_camera, unit_m)) for view, _ in loaded if view.keep.any()]
    log.info("Measuring the depth of %s by stereo", recording.name)
    views = with_stereo_depth(flat, is_masked, recording.name)
    if np.sum([view.keep.mean() for view in views]) < _LEAST_SHARE * np.sum([view.keep.mean() for view in flat]):
        raise InputError(
            f"{recording.name}: the pictures agree on hardly any surface. Keep everything still, take smaller steps"
            " round the object, and put stickers on what is blank or glossy"
        )
    views, agreement = reconciled([view for view in views if view.keep.sum() >= FEWEST_PIXELS], refines=False)
    size = image_size(recording, recording.frames[0])
    source = Source(format_name, len(recording.frames), size, None, True, agreement, unit_m)
    up, error_m = up_of(recording, views), DEPTH_ERROR * distance * unit_m
    capture = Capture(recording.name, views, views, is_masked, *up, source, is_metric=False)
    return replace(capture, stereo_error_m=error_m)
