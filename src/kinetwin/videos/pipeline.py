"""The stages of a video, in order."""

import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetwin.captures.reading import read_video
from kinetwin.compute import one_blas_thread
from kinetwin.cutout.hints import Pick, box_region
from kinetwin.geometry.rigid import invert
from kinetwin.kinematics.links import Link, hinted
from kinetwin.model.twin import Twin
from kinetwin.structure.search import MOST_JOINTS
from kinetwin.surfaces.lighting import EVEN_LIGHT
from kinetwin.twin.assembly import assemble
from kinetwin.twin.filmstrip import film_strip
from kinetwin.twin.finishing import finished, in_given_world, near_origin, upright
from kinetwin.videos.footage import Footage, read_footage
from kinetwin.videos.fusion.bodies import Surfaces, fused
from kinetwin.videos.fusion.part_maps import labels_to_fuse, part_maps_of
from kinetwin.videos.fusion.room import cut_from_room
from kinetwin.videos.fusion.shading import lighting_of
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.masks import Masker
from kinetwin.videos.plain.pipeline import from_plain
from kinetwin.videos.settings import VideoSettings
from kinetwin.videos.structure.leftovers import frames_with_leftovers
from kinetwin.videos.structure.search import find_mechanism

log = logging.getLogger(__name__)


@one_blas_thread()
def video(recording: str | os.PathLike[str], settings: VideoSettings | None = None) -> Twin:
    """Reconstruct an object from one video, with depth or without, in which its parts are moved.

    Raises `InputError` if the recording cannot be used, and `NothingMovedError` if it shows no joint.
    """
    settings = settings or VideoSettings()
    rng = np.random.default_rng(settings.seed)

    if not settings.fast:  # PyTorch is slow to load, but a missing GPU is better known now than after the search
        from kinetwin.splats.rasteriser import choose_device
        from kinetwin.videos.refinement.stages import refine

        device = choose_device(settings.device)

    footage, depths, surfaces, T_near_world = _surfaces(Path(recording), settings, rng)
    lighting, splats = EVEN_LIGHT if footage.is_shape_assumed else lighting_of(surfaces.part_maps, depths), None
    if not settings.fast:
        log.info("Refining with Gaussians")
        surfaces, splats = refine(surfaces, lighting, depths, settings.stages, device, rng)

    log.info("Meshing")
    capture, mechanism, spacing_m = footage.capture, surfaces.part_maps.mechanism, surfaces.spacing_m
    up = upright(capture, surfaces.bodies[0])
    bodies = surfaces.bodies if footage.is_shape_assumed else surfaces.whole(up, capture.floor, depths.tolerance_m)
    links = [_in_every_frame(link, footage) for link in hinted(mechanism.links, settings.joint_types)]
    twin = assemble(bodies, links, spacing_m, up, lighting, splats, settings.faces)

    views = {int(footage.numbers[frame]): view for frame, view in surfaces.part_maps.of_object().items()}
    twin = replace(
        twin,
        first_camera=footage.first_camera,
        is_metric=capture.is_metric,
        is_shape_assumed=footage.is_shape_assumed,
        refused=mechanism.refused,
    )
    twin = replace(twin, frames=film_strip(twin, views))
    if not capture.source.has_poses or mechanism.T_camera_room is not None:  # the first frame then fixes the world
        T_near_world = invert(mechanism.T_camera_base[0]) @ footage.T_camera_world[0] @ T_near_world
    slack_m = spacing_m + depths.tolerance_m / 2
    twin = finished(twin, {number: [view] for number, view in views.items()}, slack_m, settings)
    return in_given_world(twin, capture, T_near_world)


def _surfaces(
    path: Path, settings: VideoSettings, rng: np.random.Generator
) -> tuple[Footage, DepthFrames, Surfaces, np.ndarray]:
    """The geometric half. The last is T_near_world, which leads to the world of the others."""
    masker = Masker.load(settings)
    log.info("Following the video")
    hint, is_picked = settings.joint_types, bool(settings.point or settings.crop)
    most = len(hint) if hint and not is_picked else MOST_JOINTS  # other things may move too
    T_near_world, found, source = np.eye(4), None, read_video(path, settings.reading)
    has_depth = isinstance(source, tuple)
    settings.require_fit(has_depth=has_depth)
    if isinstance(source, list):
        footage, depths, found = from_plain(source, str(path), settings, most, masker, rng)
    else:
        footage = read_footage(*source, Path(settings.tracks) if settings.tracks else None, settings.stages.tracks)
        T_near_world = near_origin(footage.capture)
        footage = replace(footage, capture=footage.capture.moved(T_near_world))
        depths = DepthFrames(footage.maps, footage.T_camera_world)
    if isinstance(found, Surfaces):
        return footage, depths, found, T_near_world

    capture = footage.capture
    pick = Pick.at(settings.point_px, capture, masker.segmenter) if settings.point and masker else None
    crop = box_region(settings.crop_m, invert(T_near_world)) if settings.crop else None
    estimate = found or find_mechanism(footage, depths, most, settings.stages, masker, rng)
    log.info("Fusing the parts")
    labels = labels_to_fuse(estimate, depths)
    # Stereo's own errors leave such faces too.
    if has_depth and (frames := frames_with_leftovers(labels, estimate, depths)):
        log.warning(
            "Frames %d to %d show a face that has moved, and that no joint explains. If the twin lacks that part, "
            "film again with its front in view while it moves",
            *footage.numbers[[frames[0], frames[-1]]],
        )
    part_maps = part_maps_of(capture, estimate, labels, depths)
    if is_picked or not capture.is_cut_out:
        part_maps, capture = cut_from_room(part_maps, capture, depths.tolerance_m, pick, crop, rng)
    surfaces = fused(part_maps, capture, (0.7 if has_depth else 1.5) * depths.tolerance_m)
    return replace(footage, capture=capture), depths, surfaces, T_near_world


def _in_every_frame(link: Link, footage: Footage) -> Link:
    travels = np.interp(np.arange(footage.capture.source.frames), footage.numbers, link.travels)
    return replace(link, travels=travels, rival=link.rival and _in_every_frame(link.rival, footage))
