"""The stages of a video, in order."""

import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetwin.captures.reading import plain_footage
from kinetwin.completion import completed
from kinetwin.cutout.hints import Pick, box_region
from kinetwin.geometry.free_space import FreeSpace
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.links import Link, hinted
from kinetwin.surfaces.lighting import EVEN_LIGHT
from kinetwin.twin.appearance import film_strip
from kinetwin.twin.assembly import assemble
from kinetwin.twin.editing import resized
from kinetwin.twin.finishing import finished, near_origin, upright
from kinetwin.twin.model import Twin
from kinetwin.videos.bodies import Surfaces, cut_from_room, fused, lighting_of, sighted
from kinetwin.videos.evidence import Witnesses
from kinetwin.videos.footage import read_footage
from kinetwin.videos.mechanism import MOST_JOINTS, find_mechanism
from kinetwin.videos.plain.pipeline import from_plain
from kinetwin.videos.plain.priors import depth_prior
from kinetwin.videos.settings import VideoSettings

log = logging.getLogger(__name__)


def video(recording: str | os.PathLike[str], settings: VideoSettings | None = None) -> Twin:
    """Reconstruct an object from one video, with depth or without, in which its parts are moved.

    Raises `InputError` if the recording cannot be used, and `NothingMovedError` if it shows no joint.
    """
    settings = settings or VideoSettings()
    rng, stages, hint = np.random.default_rng(settings.seed), settings.stages, settings.joint_types

    if not settings.fast:  # PyTorch is slow to load, but a missing GPU is better known now than after the search
        from kinetwin.splats.rasteriser import choose_device
        from kinetwin.videos.refinement import refine

        device = choose_device(settings.device)
    if settings.point:
        from kinetwin.segmentation import Segmenter

        segmenter = Segmenter(settings.segmenter)

    log.info("Following the video")
    most = len(hint) if hint and not (settings.point or settings.crop) else MOST_JOINTS  # other things may move too
    T_near_world, found = np.eye(4), None
    if pictures := plain_footage(Path(recording)):
        settings.require_fit(has_depth=False)
        prior = depth_prior(settings.depth, settings.depth_model)
        footage, witnesses, found = from_plain(pictures, str(recording), prior, most, rng)
    else:
        settings.require_fit(has_depth=True)
        footage = read_footage(
            Path(recording), settings.reading, Path(settings.tracks) if settings.tracks else None, stages.tracks
        )
        T_near_world = near_origin(footage.capture)
        footage = replace(footage, capture=footage.capture.moved(T_near_world))
        witnesses = Witnesses(footage.maps, footage.T_camera_world)
    capture = footage.capture
    if not isinstance(found, Surfaces):
        pick = Pick.at(settings.point_px, capture, segmenter) if settings.point else None
        crop = box_region(settings.crop_m, invert(T_near_world)) if settings.crop else None
        mechanism = found or find_mechanism(footage, witnesses, most, stages, rng)
        log.info("Fusing the parts")
        sights = sighted(capture, mechanism, witnesses)
        if pick or crop or not capture.is_cut_out:
            sights, capture = cut_from_room(sights, capture, witnesses.tolerance_m, pick, crop, rng)
        found = fused(sights, capture.is_cut_out, (1.5 if pictures else 0.7) * witnesses.tolerance_m)

    elif settings.point:
        log.warning("--point is not used, since the shape is assumed and there is nothing to cut it from")

    sights, bodies, spacing_m = found.sights, found.bodies, found.spacing_m
    lighting, splats = EVEN_LIGHT if footage.is_shape_assumed else lighting_of(sights, witnesses), None
    if not settings.fast:
        log.info("Refining with Gaussians")
        rig, bodies, splats = refine(sights, bodies, spacing_m, lighting, witnesses, stages, device, rng)
        sights = replace(sights, rig=rig)

    log.info("Meshing")
    spaces = [FreeSpace(sights.of_part(part), None if part else capture.floor) for part in range(len(bodies))]

    def is_seen_empty(part: int, surfels: Surfels) -> np.ndarray:
        return spaces[part].contains(surfels.points, surfels.normals, witnesses.tolerance_m)

    up = upright(capture, bodies[0])
    if not footage.is_shape_assumed:
        bodies = completed(bodies, sights.rig.links, up, spacing_m, is_seen_empty)
    links = [_in_every_frame(link, footage.numbers, capture.source.frames) for link in hinted(sights.rig.links, hint)]
    twin = assemble(bodies, links, spacing_m, up, lighting, splats, settings.faces)

    views = {int(footage.numbers[frame]): view for frame, view in sights.of_object().items()}
    twin = replace(
        twin,
        frames=film_strip(twin, views),
        first_camera=footage.first_camera,
        is_shape_assumed=footage.is_shape_assumed,
    )
    if not capture.source.has_poses or sights.rig.T_camera_room is not None:  # the first frame then fixes the world
        T_near_world = invert(sights.rig.T_camera_base[0]) @ footage.T_camera_world[0] @ T_near_world
    slack_m = spacing_m + witnesses.tolerance_m / 2
    twin = finished(twin, {number: [view] for number, view in views.items()}, slack_m, capture, T_near_world, settings)
    return resized(twin, settings.size) if settings.size else twin


def _in_every_frame(link: Link, numbers: np.ndarray, count: int) -> Link:
    rival = link.rival and _in_every_frame(link.rival, numbers, count)
    return replace(link, travels=np.interp(np.arange(count), numbers, link.travels), rival=rival)
