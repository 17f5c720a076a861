"""Cutting a filmed object from its surroundings."""

import logging
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.captures.capture import Capture
from kinetwin.cutout.automatic import cut_out, within
from kinetwin.cutout.hints import Pick, Region
from kinetwin.cutout.scene import Scene
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.videos.fusion.part_maps import PartMaps
from kinetwin.videos.labels.labelling import NOTHING

log = logging.getLogger(__name__)

_SEEN = 0.05  # of the most that a keyframe shows of a part
_SCRAP = 0.15  # of the parts' pixels
_FLAT, _LOW = 0.04, 0.2  # of a lid's size


def cut_from_room(
    part_maps: PartMaps,
    capture: Capture,
    tolerance_m: float,
    pick: Pick | None,
    crop: Region | None,
    rng: np.random.Generator,
) -> tuple[PartMaps, Capture]:
    """The object alone, and the capture with the floor that it stands on."""
    log.info("Cutting the object from its surroundings")
    (base, *moving), sampling = part_maps.bodies()
    moved = [
        piece for part, body in enumerate(moving, 1) for piece in _where_seen(part_maps, part, body, sampling.spacing_m)
    ]
    surfels = Surfels.joined([base, *moved])
    is_moved, tolerance_m = np.arange(len(surfels)) >= len(base), max(tolerance_m / 2, 3 * sampling.noise_m)
    scene = Scene(surfels, is_moved, sampling.spacing_m, tolerance_m, capture.hole_m)
    views = list(part_maps.of_object().values())  # with the parts, or a cut that left no base would be refused
    room = replace(capture, views=views, sensor_views=views)
    regions = ([pick.region([room], scene)] if pick else []) + ([crop] if crop else [])
    if cuts := cut_out([room], scene, regions, rng):
        # A floor fits any part that slides or turns along it. But a part may also be thin, and lie on it.
        if cuts[0].floor is not None:
            top = cuts[0].floor - [0, 0, 0, 3 * scene.tolerance_m]  # that plane is the underside of its noise
            stands_clear = [np.mean(body.points @ top[:3] + top[3] > 0) > 0.4 for body in moving]
            part_maps = part_maps.above(top, np.flatnonzero(stands_clear) + 1)
        parts = {
            frame: np.where((own == 0) & ~view.keep, np.int8(NOTHING), own)
            for (frame, own), view in zip(part_maps.parts.items(), cuts[0].views, strict=True)
        }
        labels = np.array(list(parts.values()))
        if cuts[0].floor is not None and np.sum(labels == 0) < _SCRAP * np.sum(labels > 0):
            parts = _with_floor_under(part_maps, parts, moved, cuts[0].floor, sampling.spacing_m)
        part_maps, capture = (
            replace(part_maps, parts=parts),
            replace(cuts[0], views=capture.views, sensor_views=capture.views),
        )
    return part_maps.only(np.array([True, *(within(regions, body.points).mean() > 0.3 for body in moving)])), capture


def _with_floor_under(
    part_maps: PartMaps, parts: dict[int, np.ndarray], pieces: list[Surfels], floor: np.ndarray, spacing_m: float
) -> dict[int, np.ndarray]:
    """A base that is too thin to be told from the floor is what its lid lies flat on."""
    level, lids = rigid.frame_around(floor[:3])[:2].T, [np.empty((0, 3))]
    for points in (piece.points for piece in pieces if len(piece) > FEWEST_SURFELS):
        heights_m = points @ floor[:3] + floor[3]
        size_m = np.ptp(np.quantile(points @ level, [0.05, 0.95], axis=0), axis=0).max()
        is_level = np.abs(heights_m - np.median(heights_m)) < _FLAT * size_m
        if is_level.mean() > 0.7 and np.median(heights_m) < _LOW * size_m:
            lids.append(points[is_level])
    shade, parts = KDTree(np.vstack(lids) @ level), {frame: own.copy() for frame, own in parts.items()}
    for own, view in zip(parts.values(), part_maps.of_part(0), strict=True):
        is_under = np.isfinite(shade.query(view.points() @ level, distance_upper_bound=spacing_m)[0])
        own[view.keep] = np.where(is_under, 0, own[view.keep])
    return parts


def _where_seen(part_maps: PartMaps, part: int, body: Surfels, spacing_m: float) -> list[Surfels]:
    """A part at both ends of the travel that shows it. Where it is lost, its value is a guess, even under the floor."""
    link, areas = (
        part_maps.mechanism.links[part - 1],
        {frame: np.sum(own == part) for frame, own in part_maps.parts.items()},
    )
    frames = np.array([frame for frame, area in areas.items() if area >= _SEEN * max(areas.values())])
    ends = frames[[link.travels[frames].argmin(), link.travels[frames].argmax()]]
    if link.joint.type == "revolute" and len(body):  # a link that is too thin to be measured still holds it on
        nearest = body[rigid.distance_to_line(body.points, link.joint.pivot, link.joint.axis).argmin(0, keepdims=True)]
        body = Surfels.joined([body, _thread(nearest, link.joint.beside(nearest.points[0]).pivot, spacing_m)])
    pieces = [body.moved(T) for T in part_maps.mechanism.T_base_part[part, ends]]
    if link.joint.type == "prismatic" and len(body):  # or an open drawer's front, with no sides, would be the object
        middle = rigid.length(body.points - body.points.mean(0)).argmin(0, keepdims=True)
        pieces.append(_thread(pieces[0][middle], pieces[1].points[middle[0]], spacing_m))
    return pieces


def _thread(start: Surfels, end: np.ndarray, spacing_m: float) -> Surfels:
    """Copies of one surfel, in a line up to a point."""
    points = np.linspace(start.points[0], end, 1 + int(rigid.length(end - start.points[0]) / spacing_m))
    return replace(start[np.zeros(len(points), int)], points=points)
