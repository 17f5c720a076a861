"""Boxes for a hinged part and for what it shuts on, fitted to the pictures.

Their axes run along the hinge, away from it, and the way that the part turns. Both keep touching the hinge.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.rectangles import Rectangle
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.shape.carrying import Carrying
from kinetwin.videos.plain.shape.outlines import belonging, covered, edged, reduced, standing_out

_SIDE_PX = 320
_TRACKS_WORTH, _EDGES_WORTH = 0.3, 0.5
_THICKNESS_PRICE, _INSET_PRICE = 0.25, 1.0  # a box can grow unseen behind its own face
_STEPS = 0.3, 0.2, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01  # of a box's size
_THINNEST, _USUAL_THICKNESS, _CELL = 0.02, 0.03, 0.06
_HELD = (0.95, 0.7), (0.6, 0)  # the shares of the tracks that a thick start and a thin one span, and span across
_TILTS_RAD = np.linspace(-0.6, 0.6, 9)  # a thick lid's tracks are not level with its hinge
_DEPTHS = 0.05, 0.1, 0.2, 0.35, 0.5, 0.7  # that the base may have, as shares of the panel's mean side
_OVERSHOOTS_RAD = 0, 0.15, 0.3  # how far past the end of its travel a panel may shut
_AT_END, _RETURN_WORTH = 0.25, 0.6  # a share of the travel, and as `standing_out` counts
_UPRIGHT_COSINE, _STRAYING_PRICE = 0.6, 0.5


def panel_behind(face: Rectangle, joint: JointMotion, eye: np.ndarray) -> Box:
    """Return a panel from its hinge to the far side of its face, which shows towards `eye`."""
    outward = face.axes[np.abs(face.axes[:2] @ joint.axis).argmin()]
    outward = rigid.unit(np.cross(joint.axis, np.cross(outward, joint.axis))) * np.sign(
        outward @ (face.centre - joint.pivot)
    )
    axes = np.array([joint.axis, outward, np.cross(joint.axis, outward)])
    ends = np.quantile(face.corners @ axes.T, [0, 1], axis=0)
    ends[0, 1] = min(ends[0, 1], outward @ joint.pivot)
    depth_m = 2 * _USUAL_THICKNESS * face.half_sides.max() * np.sign(axes[2] @ (face.centre - eye))
    ends[:, 2] = np.sort(axes[2] @ face.centre + np.array([0, depth_m]))
    return Box(axes, ends)


def panel_of(points: np.ndarray, mechanism: Mechanism, part: int, people: People, camera: Camera) -> Box:
    """From the hinge to the furthest tracks, and then to its edges and to all that moves with it."""
    joint = mechanism.links[part - 1].joint
    level = _around(points, joint, 0, _HELD[0])
    carrying, size_m = Carrying(level, mechanism, part, people, camera), level.sides.max()
    _, cells, counts = np.unique(
        joint.track_coordinates(points)[:, :2] // (_CELL * size_m), axis=0, return_inverse=True, return_counts=True
    )
    weights = (1.01 - carrying.under_hand(points)) / np.sqrt(counts[cells])  # a handle may have most of the tracks

    def worth(box: Box) -> float:
        inset_m = np.min((joint.pivot @ box.axes[2] - box.ends[:, 2]) * [1, -1])  # hinges are mostly on a face
        if inset_m < -1e-6:
            return -np.inf
        held = np.all(np.abs(points @ box.axes.T - box.ends.mean(0)) < box.sides / 2 + 0.03 * size_m, 1)
        evidence = carrying.carried(box) + _EDGES_WORTH * carrying.edged(box)
        price = (_THICKNESS_PRICE * box.sides[2] + _INSET_PRICE * inset_m) / box.sides[1]
        return float(evidence + _TRACKS_WORTH * np.average(held, weights=weights) - price)

    starts = (max((_around(points, joint, tilt, held) for tilt in _TILTS_RAD), key=worth) for held in _HELD)
    return max((_climbed(one, joint, worth, (0, 0), (1, 0), (1, 1), (0, 2), (1, 2)) for one in starts), key=worth)


def base_under(
    panel: Box, link: Link, mechanism: Mechanism, pictures: list[np.ndarray], camera: Camera
) -> tuple[Box, int]:
    """Also the end of its last axis that the panel lies on.

    It shuts where its outline shows while it is away, and more likely where it both starts and ends.
    """
    camera, ends = camera.within(_SIDE_PX), (int(link.travels.argmin()), int(link.travels.argmax()))
    colours, side_m = np.array([reduced(pictures[frame], camera) for frame in ends]), panel.sides[:2].prod() ** 0.5

    def under(end: int, share: float, overshoot_rad: float) -> Box:
        way, bounds = 2 * end - 1, panel.ends.copy()
        bounds[:, 2] = np.sort(bounds[end, 2] + way * np.array([0, share * side_m]))
        return replace(panel, ends=bounds).moved(link.at(link.travels[ends[end]] + way * overshoot_rad).T)

    def seen(box: Box, end: int) -> np.ndarray:
        return box.moved(mechanism.T_camera_base[ends[end]]).corners()

    def shown(box: Box, end: int) -> float:
        return standing_out(colours[end], camera, seen(box, end), 6)

    def shuts_at(end: int) -> float:
        rests = np.abs(link.travels[[0, -1]] - link.travels[ends[end]]) < _AT_END * np.ptp(link.travels)
        outline = max(shown(under(end, 0.1, turn), 1 - end) for turn in (-0.3, -0.15, *_OVERSHOOTS_RAD))
        return outline + _RETURN_WORTH * bool(rests.all())

    shut = max((0, 1), key=shuts_at)
    flush, way = under(shut, _DEPTHS[-1], 0), 2 * shut - 1
    if abs(flush.axes[2, 1]) < _UPRIGHT_COSINE:  # a door hides how deep its cupboard is
        return flush, 1 - shut
    starts = [under(shut, share, turn) for share in _DEPTHS for turn in _OVERSHOOTS_RAD]
    start = max(starts, key=lambda box: shown(box, 0) + shown(box, 1))
    hidden = np.array([covered(camera, seen(panel.moved(link.at(link.travels[ends[e]]).T), e)) for e in (0, 1)])
    inside = np.array([covered(camera, seen(start, end)) for end in (0, 1)])
    gains = belonging(colours, inside | hidden) * ~hidden / (1 + inside.sum())

    def worth(box: Box) -> float:
        if way * box.axes[1] @ flush.axes[2] < -1e-6:  # the panel would shut into it
            return -np.inf
        grown = (box.ends - link.joint.pivot @ box.axes.T) - (flush.ends - link.joint.pivot @ flush.axes.T)
        colour = sum(gains[end, covered(camera, seen(box, end))].sum() for end in (0, 1))
        edges = edged(colours[1 - shut], camera.project(seen(box, 1 - shut)), 1)
        strayed = np.sum((grown[:, :2] / panel.sides[:2]) ** 2)
        return float(
            colour + _EDGES_WORTH * edges - _STRAYING_PRICE * strayed - _THICKNESS_PRICE * box.sides[2] / side_m
        )

    faces = (0, 0), (1, 0), (1, 1), (shut, 2)
    fits = [_climbed(one, link.joint, worth, *faces) for one in (start, max(starts, key=worth))]
    return max(fits, key=worth), 1 - shut


def _around(points: np.ndarray, joint: JointMotion, tilt_rad: float, held: tuple[float, float]) -> Box:
    radial = np.cross(joint.axis, np.cross(points - joint.pivot, joint.axis))
    outward = rigid.rotation(tilt_rad * joint.axis) @ np.median(radial * rigid.length(radial)[:, None], axis=0)
    outward = rigid.unit(outward - joint.axis * (outward @ joint.axis))
    axes = np.array([joint.axis, outward, np.cross(joint.axis, outward)])
    local, shares = (points - joint.pivot) @ axes.T, 0.5 + np.outer(held, [-0.5, 0.5])
    ends = np.quantile(local, shares[0], axis=0)
    low, high = np.quantile(local[:, 2], shares[1]) if held[1] else (0, 0)
    margin_m = _THINNEST * np.ptp(ends, axis=0).max()
    ends[0, 1], ends[:, 2] = 0, (min(low - margin_m, 0), max(high + margin_m, 0))
    return Box(axes, ends + axes @ joint.pivot)


def _climbed(box: Box, joint: JointMotion, worth: Callable[[Box], float], *faces: tuple[int, int]) -> Box:
    """By ever smaller steps: of some faces, each given by its end and axis, and round the hinge."""
    size_m, best = box.sides.max(), worth(box)

    def trials(face: tuple[int, int] | None, step: float) -> Iterator[Box]:
        for way in -step, step:
            if face is None:
                yield box.moved(replace(joint, travel=way / 2).T)
                continue
            ends = box.ends.copy()
            ends[face] += way * size_m
            if np.diff(ends, axis=0).min() > _THINNEST * size_m:
                yield replace(box, ends=ends)

    for step in _STEPS:
        for face in *faces, None:
            for trial in trials(face, step):
                if (score := worth(trial)) > best:
                    box, best = trial, score
                    break
    return box
