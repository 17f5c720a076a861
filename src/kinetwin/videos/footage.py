"""Reading a recording once, from end to end, and keeping a bounded number of keyframes with their tracks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from kinetwin.captures.capture import Capture, Source
from kinetwin.captures.loading import (
    FEWEST_PIXELS,
    in_metres,
    require_depth_unit,
    typical_depth_m,
    up_of,
    with_empty_space,
)
from kinetwin.captures.recording import Recording
from kinetwin.captures.views import decodable_views, image_size
from kinetwin.compute import parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry.trajectories import inverses
from kinetwin.geometry.views import Camera, View, depth_noise_m
from kinetwin.registration.odometry import OdometryFrame, tracked
from kinetwin.registration.overlap import DepthMap, depth_maps
from kinetwin.tracking.flow import Look
from kinetwin.tracking.keyframes import Keyframe, Keyframes
from kinetwin.tracking.learned import LearnedTracks
from kinetwin.tracking.tracks import FEWEST_SIGHTINGS, Keypoints, Tracks

log = logging.getLogger(__name__)

MOST_KEYFRAMES = 200


@dataclass(frozen=True)
class Footage:
    capture: Capture  # its views are the keyframes, in the order of time
    numbers: np.ndarray  # per keyframe, its place among the frames that decoded
    first_camera: Camera  # at the full size of its image
    tracks: Tracks
    is_shape_assumed: bool = False  # the depth is drawn, not measured

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def maps(self) -> list[DepthMap]:
        return depth_maps(self.capture.views)

    @cached_property
    def T_camera_world(self) -> np.ndarray:
        """As recorded or first estimated."""
        return inverses(np.array([view.camera.T_world_camera for view in self.capture.views]))


def read_footage(recording: Recording, format_name: str, tracks_file: Path | None, follows: bool = True) -> Footage:
    learned = LearnedTracks.read(tracks_file, len(recording.frames)) if tracks_file else None
    typical_depth_m(recording)
    recording, unit_m = in_metres(recording)
    keyframes, count, is_masked = _watched(recording, follows and not learned)
    if len(keyframes) < FEWEST_SIGHTINGS:
        raise InputError(
            f"{recording.name}: a video needs {FEWEST_SIGHTINGS} frames with depth, and this has {len(keyframes)}."
            " For single states, use `kinetwin scan`"
        )
    places, views = [one.content[0] for one in keyframes], [one.content[1] for one in keyframes]
    if recording.has_poses:
        require_depth_unit(recording, views)
    else:
        views = _with_poses(recording, views)
    views, noise_m = with_empty_space(recording, views, is_masked), depth_noise_m(views)

    if learned:
        sightings = learned.sightings(places, views, noise_m)
    else:
        sightings = parallel_map(lambda one: Keypoints.lifted(one.ids, one.pixels, one.content[1], noise_m), keyframes)
    first = recording.frames[places[0]]
    size = image_size(recording, first)
    source = Source(format_name, count, size, recording.depth_unit_m, recording.has_poses, None, unit_m)
    capture = Capture(
        recording.name, views, views, is_masked, *up_of(recording, views), source, is_metric=recording.is_metric
    )
    first_camera = first.lens.camera(*size, np.eye(4)).resized(*size)
    return Footage(capture, np.array([one.number for one in keyframes]), first_camera, Tracks.of(sightings))


def _watched(recording: Recording, follows: bool) -> tuple[list[Keyframe[tuple[int, View]]], int, bool]:
    """The keyframes with their places in the recording, how many frames decoded, and whether they have masks."""
    keyframes, shapes, count, is_masked = Keyframes[tuple[int, View]](MOST_KEYFRAMES), set(), 0, False

    def digest(view: View, has_mask: bool) -> tuple[View, bool, Look | None]:
        return view, has_mask, Look.of(view) if follows else None

    for count, (place, (view, has_mask, look)) in enumerate(decodable_views(recording, digest), 1):
        shapes.add((view.keep.shape, view.finest_colour.shape))
        if len(shapes) > 1:
            raise InputError(f"{recording.name}: frame {place} is not the size of those before it, so this is no video")
        if view.keep.sum() >= FEWEST_PIXELS:
            keyframes.add(count - 1, (place, view), look)
            is_masked |= has_mask
    return keyframes.kept, count, is_masked


def _with_poses(recording: Recording, views: list[View]) -> list[View]:
    """A frame that cannot be placed starts where the one before it is. The tracks and the depth correct it later."""
    log.info("Estimating the poses of %s", recording.name)

    def sighted() -> Iterator[OdometryFrame]:
        for start in range(0, len(views), 16):
            yield from parallel_map(OdometryFrame.of, views[start : start + 16])

    start, last, posed = views[0].camera.T_world_camera, np.eye(4), []
    for view, T_first_camera in zip(views, tracked(sighted()), strict=True):
        last = last if T_first_camera is None else T_first_camera
        posed.append(view.at(start @ last))
    return posed
