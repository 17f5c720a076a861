"""Giving every surfel to the base, to one motion, or to nothing."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.potts import smoothest_labels
from kinetwin.geometry.rigid import dot
from kinetwin.kinematics.fitting import Term
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.track import Track
from kinetwin.scans.change import FEWEST_SURFELS, Side, Sides

BASE, STRAY = 0, -1  # motion k is label k + 1. A stray, such as a hand, moved but fits no joint

# Costs per surfel. Surface that the other state hides costs nothing.
_CONTRADICTED, _STRAY, _MATCHED = 1.0, 0.06, -0.3
_ON_ANOTHER_PART = 0.05
_MOVING = 0.002  # what nothing speaks for is the base's
_OFF_TRACK = (1, 3, 8, 20), (0, 0.015, 0.02, 0.08)  # distances in surfel spacings, and their costs
# Costs per cut edge. Parts end at hollow creases and gaps far more often than in the middle of a face.
_SMOOTH, _RIDGE, _BACK_TO_BACK, _HOLLOW = 0.4, 0.2, 0.1, 0.03


@dataclass(frozen=True)
class Labelling:
    labels: list[np.ndarray]  # per state, (N,)
    targets: list[np.ndarray]  # per state, (N, L): the surfel that each label lays it on, or -1
    excluded: list[np.ndarray]  # per state, (N, L): the label would put it in free space, or it is off that track

    def paired(self, state: int, label: int) -> np.ndarray:
        """The part's surfels that land on the same part in the other state."""
        targets = self.targets[state][:, label]
        return (self.labels[state] == label) & (targets >= 0) & (self.labels[1 - state][targets] == label)


def label_surfels(sides: Sides, motions: list[JointMotion]) -> Labelling:
    transforms = [np.eye(4), *(motion.T for motion in motions)]
    targets, contradicted = [], []
    for side in sides:
        evidence = parallel_map(side.probe_all, transforms)
        targets.append(np.column_stack([one.target for one in evidence]))
        contradicted.append(np.column_stack([one.contradicted for one in evidence]))
    penalties = parallel_map(lambda side: _cut_penalties(side.own), sides)

    def solve(state: int, theirs: np.ndarray | None) -> np.ndarray:
        target, own = targets[state], sides[state].own
        matched = target >= 0
        taken = np.zeros_like(matched) if theirs is None else matched & (theirs[target] != np.arange(len(transforms)))
        # A face that slides along itself matches at any travel, so such a match speaks for all of them alike.
        supported = ((matched & ~taken)[:, None, :] & coplanar[state]).any(2)
        costs = np.where(contradicted[state], _CONTRADICTED, _MATCHED * supported + _ON_ANOTHER_PART * taken)
        costs[:, 1:] += _MOVING + astray[state]
        costs = np.column_stack([np.full(len(costs), _STRAY), costs])
        weights = own.surfels.weights
        costs *= np.minimum(weights / (0.25 * np.median(weights)), 1)[:, None]  # a glimpse is weak evidence
        return smoothest_labels(costs, own.graph.first, own.graph.second, penalties[state]) - 1

    coplanar = parallel_map(lambda side: _coplanar(side, transforms), sides)
    astray = _off_track_costs(sides, motions, targets)
    alone = parallel_map(lambda state: solve(state, None), (0, 1))
    excluded = [contradicted[s] | np.pad(astray[s] >= _OFF_TRACK[1][1], ((0, 0), (1, 0))) for s in (0, 1)]
    return Labelling(parallel_map(lambda state: solve(state, alone[1 - state]), (0, 1)), targets, excluded)


def _off_track_costs(sides: Sides, motions: list[JointMotion], targets: list[np.ndarray]) -> list[np.ndarray]:
    """Per state, (N, L - 1): a cost for lying off the track of the surface that surely is a part's.

    A drawer's sides fit any drawer's motion, but lie behind one front only.
    """

    def costs(label: int) -> list[np.ndarray]:
        motion, cores = motions[label - 1], []
        for side, target in zip(sides, targets, strict=True):
            surfels = side.own.surfels
            sole = (target[:, label] >= 0) & ((target >= 0).sum(1) == 1)
            leading = sole & motion.is_leading(surfels.points, surfels.normals)
            cores += [surfels.points[group] for group in side.own.graph.groups(leading, least=FEWEST_SURFELS // 2)]
        if not cores:
            return [np.zeros(len(target)) for target in targets]
        track = Track(motion, np.concatenate(cores), sides[0].own.spacing_m)
        return [np.interp(track.cells_away(side.own.surfels.points), *_OFF_TRACK) for side in sides]

    by_label = parallel_map(costs, range(1, len(motions) + 1))
    return [np.reshape([one[s] for one in by_label], (-1, len(targets[s]))).T for s in (0, 1)]


def _coplanar(side: Side, transforms: list[np.ndarray]) -> np.ndarray:
    """(N, L, L): whether two labels carry a surfel into one plane, as far as its normal can tell."""
    term, count = Term(side.own.surfels, side.other, side.is_second), len(transforms)
    placed = [term.placed(T) for T in transforms]
    same = np.tile(np.eye(count, dtype=bool), (len(term.source), 1, 1))
    for a, b in combinations(range(count), 2):
        offsets, (one, two) = placed[a][0] - placed[b][0], (placed[a][1], placed[b][1])
        allowed_m = side.own.tolerance_m + 0.2 * np.sqrt(dot(offsets, offsets))
        same[:, a, b] = same[:, b, a] = (np.abs(dot(offsets, one + two)) < 2 * allowed_m) & (dot(one, two) > 0.97)
    return same


def _cut_penalties(state: Observation) -> np.ndarray:
    graph, surfels = state.graph, state.surfels
    step = surfels.points[graph.second] - surfels.points[graph.first]
    rise, fall = dot(step, surfels.normals[graph.first]), -dot(step, surfels.normals[graph.second])
    is_convex = np.maximum(rise, fall) < 0.5 * state.tolerance_m
    is_smooth = (graph.cosine > 0.9) & (np.abs(rise - fall) < 2 * state.tolerance_m)
    penalties = np.select(
        [is_smooth, is_convex & (graph.cosine > -0.5), is_convex, graph.cosine > -0.5],
        [_SMOOTH, _RIDGE, _BACK_TO_BACK, _HOLLOW],
    )
    contrast = surfels.colours[graph.second] - surfels.colours[graph.first]
    return penalties * (0.4 + 0.6 * np.exp(-dot(contrast, contrast) / 0.15**2))
