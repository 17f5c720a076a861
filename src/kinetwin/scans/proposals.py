"""Searching for the motions that may have carried one piece into the other state."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes, distinct_axes
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.fitting import SurfacePair, fit, narrowing
from kinetwin.kinematics.motion import FreeMotion, JointMotion, JointType, nearest_joint_motion
from kinetwin.scans.pieces import Piece
from kinetwin.scans.voting import propose_turns
from kinetwin.structure.mount import Mount
from kinetwin.structure.priors import plausibility

_TURNS_PER_AXIS = 10
_REFINED_TURNS, _REFINED_SLIDES = 5, 3
_KEPT = 3
_LEAST_SCORE = 0.05


@dataclass(frozen=True)
class Targets:
    """Where a piece may land in the other state."""

    worth: np.ndarray  # (N,) per surfel of that state: 1 if nothing explains it yet, else little
    unexplained: Surfels  # those worth 1, thinned to one per cell
    cell_m: float
    face_normals: np.ndarray  # (F, 3) of its largest pieces


def propose(
    piece: Piece, targets: Targets, mount: Mount, with_search: bool, rng: np.random.Generator
) -> list[tuple[JointMotion, Surfels]]:
    """Return the best few motions over axis, angle and distance, each with the piece as it lay in the first state."""
    body, other = piece.side.own.surfels[piece.members], piece.side.other
    own_axes = box_axes(body)
    term, rough = (SurfacePair(body, other).thinned(count, rng) for count in (250, 100))

    if with_search:
        starts = _starts(rough, targets, mount, own_axes)
    else:
        centre = body.points.mean(0)
        free = fit(FreeMotion(np.eye(4), centre), [term], narrowing(4 * targets.cell_m, other.tolerance_m, 12))
        starts = [nearest_joint_motion(kind, free.T, centre) for kind in get_args(JointType)]
    motions = [fit(start, [term], narrowing(targets.cell_m, other.tolerance_m, 8)) for start in starts]
    ranked = []
    for motion, score in zip(motions, _scores(motions, term, targets, 0.0), strict=True):
        if score > _LEAST_SCORE:
            forward, start = (motion.scaled(-1), body.moved(motion.T)) if piece.side.is_second else (motion, body)
            ranked.append((score * plausibility(mount.doubts(forward, start.points, own_axes)), forward, start))
    ranked.sort(key=lambda entry: -entry[0])
    return [(motion, start) for score, motion, start in ranked[:_KEPT] if score > 0.5 * ranked[0][0]]


def _starts(rough: SurfacePair, targets: Targets, mount: Mount, own_axes: np.ndarray) -> list[JointMotion]:
    # A panel turns about the line where its two planes meet, whatever its outline.
    creases = np.cross(own_axes[0], targets.face_normals)
    creases = rigid.unit(creases[np.linalg.norm(creases, axis=1) > 0.1])
    assert mount.edges is not None
    axes = distinct_axes(np.vstack([mount.edges, own_axes]), 5)
    turns = [
        turn
        for axis in distinct_axes(np.vstack([axes, creases]), 5)
        for turn in propose_turns(rough.source, targets.unexplained, axis, targets.cell_m, _TURNS_PER_AXIS)
    ]
    scores = _scores(turns, rough, targets, 0.7 * targets.cell_m)
    scores *= [plausibility(mount.doubts(turn, rough.source.points, own_axes)) for turn in turns]
    starts = [turns[i] for i in np.argsort(-scores)[:_REFINED_TURNS] if scores[i] > 0]
    return starts + _best_slides(rough, targets, axes, mount)


def _best_slides(term: SurfacePair, targets: Targets, axes: np.ndarray, mount: Mount) -> list[JointMotion]:
    """The peaks of the score along each axis."""
    step_m, centre = 1.5 * term.target.spacing_m, term.source.points.mean(0)
    term = SurfacePair(term.source[np.arange(0, len(term.source), 2)], term.target)
    peaks = []
    for axis in axes:
        heights_m = (targets.unexplained.points - centre) @ axis
        extent_m = np.ptp(term.source.points @ axis) / 2 + 2 * step_m
        travels_m = np.arange(heights_m.min() - extent_m, heights_m.max() + extent_m, step_m)
        slides = [JointMotion("prismatic", axis, centre, travel_m) for travel_m in travels_m]
        scores = _scores(slides, term, targets, 0.5 * step_m) * (1 - 0.3 * np.abs(travels_m) / mount.size_m)
        is_peak = (scores > _LEAST_SCORE) & (scores > np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
        peaks += [(scores[i], slides[i]) for i in np.flatnonzero(is_peak)]
    return [slide for _, slide in sorted(peaks, key=lambda peak: -peak[0])[:_REFINED_SLIDES]]


def _scores(motions: list[JointMotion], term: SurfacePair, targets: Targets, slack_m: float) -> np.ndarray:
    """Per motion, the share of the surface that lands on something unexplained, less the share in free space."""
    if not motions:
        return np.empty(0)
    T = np.array([motion.T for motion in motions])
    R = T[:, :3, :3].transpose(0, 2, 1)
    points, normals = term.source.points @ R + T[:, None, :3, 3], term.source.normals @ R
    points, normals = points.reshape(-1, 3), normals.reshape(-1, 3)
    found = term.target.probe(points, normals, slack_m)
    repeated = SurfacePair(term.source[np.tile(np.arange(len(term.source)), len(motions))], term.target)
    worth = targets.worth[found.target]
    worth = np.where(term.target.slides_along(repeated.source, points, normals), np.sqrt(worth), worth)
    gains = repeated.likeness(found) * worth - found.contradicted
    return gains.reshape(len(motions), -1).mean(1)
