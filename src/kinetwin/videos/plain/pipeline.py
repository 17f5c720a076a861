"""From plain footage to what the method with depth starts from: keyframes with depth, and a mechanism."""

import logging
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np

from kinetwin.captures.capture import UP_OF_A_CAMERA_RAD, Capture, Source
from kinetwin.captures.files import Location
from kinetwin.cutout.hints import within_frame
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.geometry.views import Camera, View
from kinetwin.kinematics.links import Link, from_first_state
from kinetwin.stereo.depths import DEPTH_ERROR
from kinetwin.videos.footage import Footage
from kinetwin.videos.fusion.bodies import Surfaces
from kinetwin.videos.fusion.bounds import Bounds
from kinetwin.videos.fusion.drawers import Drawers
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.following import followed
from kinetwin.videos.labels.labelling import Labels, label_changes
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.masks import Masker
from kinetwin.videos.plain.clip import Clip, read_clip
from kinetwin.videos.plain.motion.solution import Solution
from kinetwin.videos.plain.motion.solving import solve
from kinetwin.videos.plain.shape.boxes import assumed_shapes
from kinetwin.videos.plain.shape.drawn import drawn, surfaces
from kinetwin.videos.plain.shape.extents import extents
from kinetwin.videos.plain.shape.priors import aligned_depths, depth_prior
from kinetwin.videos.plain.shape.stereo import LEAST_SWEEP_RAD, Body, stereo_depths, sweep_rad
from kinetwin.videos.settings import VideoSettings
from kinetwin.videos.structure.search import VideoEstimate

log = logging.getLogger(__name__)

_DISTANCE_M = 1.5  # assumed, from the first camera to the parts
_LEAST_STEREO_SHARE = 0.4  # of the parts' tracks
_STILL_RAD = np.radians(3)
_DEPTH_SIDE_PX = 320
_STEREO_TOLERANCE, _PRIOR_TOLERANCE = 0.01, 0.02  # of the depth. Their errors are smooth, and do not show as noise


def from_plain(
    files: list[Location],
    name: str,
    settings: VideoSettings,
    most: int,
    masker: Masker | None,
    rng: np.random.Generator,
) -> tuple[Footage, DepthFrames, VideoEstimate | Surfaces]:
    """A mechanism if the depth could be measured. If not, the parts' surfaces, which are assumed."""
    prior = depth_prior(settings.depth, settings.depth_model)
    clip = read_clip(files, name)
    if prior:
        prior.require_fit(clip)
    picked = (
        masker.picked(clip.pictures[0], within_frame(settings.point_px, clip.size))
        if masker and settings.point
        else None
    )
    masker, reread = masker if settings.stages.masks else None, partial(read_clip, files, name)
    solution, people, regions = solve(clip, most, rng, masker, picked, reread)
    clip = people.clip
    solution = solution.scaled(_DISTANCE_M / np.median(solution.points(1)[:, 2]))
    full = clip.camera(solution.zoom, np.eye(4))
    camera = full.within(_DEPTH_SIDE_PX)

    if depths_m := aligned_depths(prior, clip, solution, camera) if prior else _measured(clip, solution, camera):
        on_people = people.at_size(range(len(clip)), (camera.width, camera.height))
        views = _views(clip, solution, [own * ~mask for own, mask in zip(depths_m, on_people, strict=True)], camera)
        footage, tolerance = _footage(clip, solution, views, False), _PRIOR_TOLERANCE if prior else _STEREO_TOLERANCE
        depths = DepthFrames(footage.maps, solution.mechanism.T_camera_base, tolerance)
        return footage, depths, _estimate(solution, depths)

    log.info("Assuming boxes, since the footage has too little parallax or texture to measure the shape")
    if sweep_rad(solution.mechanism.T_camera_base, extents(solution)[0].mean(0)) < _STILL_RAD:
        solution = solution.with_fronts_flush()
    shapes = assumed_shapes(solution.mechanism, extents(solution), people, full, regions)
    unknown = [np.zeros((camera.height, camera.width), np.float32)] * len(clip)
    views, part_maps = drawn(shapes, solution.mechanism, _views(clip, solution, unknown, camera), people)
    footage = _footage(clip, solution, views, True)
    return (
        footage,
        DepthFrames(footage.maps, solution.mechanism.T_camera_base),
        Surfaces(part_maps, *surfaces(shapes, part_maps, rng)),
    )


def _estimate(solution: Solution, depths: DepthFrames) -> VideoEstimate:
    """A door's tracks end as it turns edge-on, and a drawer's under another. The depth shows where each rests."""
    mechanism, links, patches = solution.mechanism, list(solution.mechanism.links), []
    changes = cache(lambda: label_changes(depths, mechanism.poses[:1], 0))
    for part, link in enumerate(mechanism.links, 1):
        if any(other.parent == part for other in links):  # its tracks are mostly on what it carries
            patches.append(Patch({}))
            continue
        rays = replace(own := solution.tracks[part], points=own.points / [solution.zoom, solution.zoom, 1])
        patches.append(patch := Patch.under(rays, np.ones(len(depths), bool), depths.maps))
        if len(patch) and solution.is_lost_moving(part):
            spots, tracked = patch.on(mechanism.poses[part]), solution.tracked(part)
            path = followed(depths, changes(), spots, link.joint, tracked, mechanism.poses[link.parent])
            links[part - 1] = replace(link, travels=np.where(np.isnan(tracked), path, tracked))
    mechanism = replace(mechanism, links=from_first_state(links))
    points = zip(mechanism.links, extents(replace(solution, mechanism=mechanism)), strict=True)
    reaches = {part: _run_on(link, own) for part, (link, own) in enumerate(points, 1)}
    bounds, drawers = Bounds(mechanism, reaches), Drawers(mechanism, patches, depths.tolerance_m / 2)
    return VideoEstimate(
        mechanism,
        patches,
        [Labels.blank(one) for one in depths.maps],
        lambda frame, spots: bounds.prices(frame, spots) + drawers.prices(frame, spots),
    )


def _run_on(link: Link, points: np.ndarray) -> np.ndarray:
    """A slide's tracks are on its front. It runs on away from the first camera, at least as far as it comes out."""
    if link.joint.type == "revolute":
        return points
    depth_m = np.ptp(link.travels) * np.sign(link.joint.axis @ points.mean(0))
    return paths(link.joint.at_each(np.linspace(0, depth_m, 8)), points).reshape(-1, 3)


def _footage(clip: Clip, solution: Solution, views: list[View], is_assumed: bool) -> Footage:
    if not all(view.keep.any() for view in views):
        raise InputError(f"{clip.name}: the object leaves the picture, or is lost in blur. Film it again, more slowly")
    turns = solution.mechanism.T_camera_base[:, :3, :3]
    up = rigid.unit(np.median([own @ turns[frame] for frame, own in clip.ups.items()], axis=0))
    source = Source("video", clip.frames, clip.size, has_poses=False)
    capture = Capture(clip.name, views, views, is_assumed, up, UP_OF_A_CAMERA_RAD, source, is_metric=False)
    capture = replace(capture, stereo_error_m=DEPTH_ERROR * _DISTANCE_M)
    return Footage(
        capture, clip.numbers, clip.camera(solution.zoom, np.eye(4)).resized(*clip.size), clip.tracks, is_assumed
    )


def _measured(clip: Clip, solution: Solution, camera: Camera) -> list[np.ndarray] | None:
    """None unless the camera went round the object, and stereo finds the parts where their tracks are."""
    mechanism, points = solution.mechanism, extents(solution)
    swept = np.vstack(
        [paths(T, own[::5]).reshape(-1, 3) for T, own in zip(mechanism.T_base_part[1:], points, strict=True)]
    )
    centre = swept.mean(0)
    if sweep_rad(mechanism.T_camera_base, centre) < LEAST_SWEEP_RAD:
        return None
    log.info("Measuring depth by stereo")
    still = solution.points(0)
    still = still[rigid.length(still - centre) < 0.6 * rigid.length(centre)]
    bodies = [Body(T, own) for T, own in zip(mechanism.poses, [np.vstack([still, swept[::50]]), *points], strict=True)]
    depths_m, found = stereo_depths(clip.pictures, camera, bodies), []
    for tracks in solution.tracks[1:]:
        rows, columns = camera.looked_up(tracks.points / [solution.zoom, solution.zoom, 1])
        found += [
            depths_m[frame][row, column] > 0
            for frame, row, column in zip(tracks.frames[::10], rows[::10], columns[::10], strict=True)
        ]
    return depths_m if np.mean(found) > _LEAST_STEREO_SHARE else None


def _views(clip: Clip, solution: Solution, depths_m: list[np.ndarray], camera: Camera) -> list[View]:
    size = camera.width, camera.height
    return [
        View(
            replace(camera, T_world_camera=T),
            depth_m,
            cv2.resize(picture, size, interpolation=cv2.INTER_AREA),
            depth_m > 0,
            picture,
        )
        for T, depth_m, picture in zip(inverses(solution.mechanism.T_camera_base), depths_m, clip.pictures, strict=True)
    ]
