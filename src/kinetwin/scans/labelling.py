"""Giving every surfel to the base, to one motion, or to nothing."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.potts import smoothest_labels
from kinetwin.geometry.rigid import apply, dot, invert, length
from kinetwin.geometry.surfels import FEWEST_SURFELS
from kinetwin.kinematics.fitting import SurfacePair
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.sweep import Sweep
from kinetwin.scans.change import Side, Sides

BASE, STRAY = 0, -1  # motion k is label k + 1. A stray, such as a hand, moved but fits no joint

# Costs per surfel. Surface that the other state hides costs nothing.
_CONTRADICTED, _STRAY, _MATCHED = 1.0, 0.06, -0.3
_ON_ANOTHER_PART = 0.05
_MOVING = 0.002  # what nothing speaks for is the base's
_OFF_TRACK = (1, 3, 8, 20), (0, 0.015, 0.02, 0.08)  # distances in surfel spacings, and their costs
# Costs per cut edge. Parts end at hollow creases and gaps far more often than in the middle of a face.
_SMOOTH, _RIDGE, _BACK_TO_BACK, _HOLLOW = 0.4, 0.2, 0.1, 0.03


@dataclass(frozen=True)
class _Step:
    """How a part got from the first state to another."""

    motion: JointMotion  # against its parent
    T_parent: np.ndarray

    @property
    def T(self) -> np.ndarray:
        return self.T_parent @ self.motion.T


@dataclass(frozen=True)
class _Testimony:
    """What the other state of a pair says of each label. Arrays are (N, L)."""

    side: Side
    targets: np.ndarray
    contradicted: np.ndarray
    backed: np.ndarray
    coplanar: np.ndarray  # (N, L, L)
    alike: np.ndarray  # (L, L) bool: labels that this pair cannot tell apart

    def costs(self, theirs: np.ndarray | None) -> np.ndarray:
        """`theirs` are the other state's labels, once known."""
        matched = self.targets >= 0
        taken = np.zeros_like(matched)
        if theirs is not None:  # only the first state, which is in every pair, can tell all labels apart
            same = np.eye(len(self.alike), dtype=bool) if self.side.is_second else self.alike
            landed = theirs[self.targets]
            taken = matched & ~(same[landed, np.arange(len(same))] & (landed != STRAY))
        # A face that slides along itself matches at any travel, so such a match speaks for all of them alike.
        supported = ((matched & ~taken)[:, None, :] & self.coplanar).any(2)
        return np.where(self.contradicted, _CONTRADICTED, _MATCHED * supported + _ON_ANOTHER_PART * taken)


def label_surfels(pairs: list[Sides], links: list[Link]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the labels of each pair's two states. Each pair holds the first state against another."""
    motions = [
        [_Step(link.at(link.travels[state]), poses_in(links, state)[link.parent]) for link in links]
        for state in range(1, len(pairs) + 1)
    ]
    heard = [[_hear(side, some) for side in sides] for sides, some in zip(pairs, motions, strict=True)]
    astray = [_off_track_costs(both, some) for both, some in zip(heard, motions, strict=True)]
    states = [pairs[0][0].own, *(sides[1].own for sides in pairs)]
    penalties = parallel_map(_cut_penalties, states)

    def solve(state: int, known: list[np.ndarray] | list[None]) -> np.ndarray:
        sources = [(state - 1, 1, 0)] if state else [(pair, 0, pair + 1) for pair in range(len(pairs))]
        costs = np.sum([heard[pair][side].costs(known[other]) for pair, side, other in sources], axis=0)
        costs[:, 1:] += _MOVING + np.mean([astray[pair][side] for pair, side, _ in sources], axis=0)
        costs = np.column_stack([np.full(len(costs), _STRAY * len(sources)), costs])
        costs, graph = costs * states[state].surfels.trust()[:, None], states[state].graph
        return smoothest_labels(costs, graph.first, graph.second, penalties[state]) - 1

    alone = parallel_map(lambda state: solve(state, [None] * len(states)), range(len(states)))
    first, *others = parallel_map(lambda state: solve(state, alone), range(len(states)))
    return [(first, own) for own in others]


def _hear(side: Side, motions: list[_Step]) -> _Testimony:
    transforms = [np.eye(4), *(one.T for one in motions)]
    evidence = parallel_map(side.probe_all, transforms)
    targets, contradicted = ([one.target for one in evidence], [one.contradicted for one in evidence])
    placed = np.array([apply(T, side.own.surfels.points[::100]) for T in transforms])
    alike = length(placed[:, None] - placed).max(2) < side.own.spacing_m

    def backed(label: int) -> np.ndarray:
        """Only a part that turns shows another face."""
        is_backed = np.zeros_like(side.moved)
        if label and motions[label - 1].motion.type == "revolute":
            hidden = np.flatnonzero(~(side.still | evidence[label].matched | evidence[label].contradicted))
            is_backed[hidden] = side.other.other_faces(*side.term(hidden).placed(transforms[label])) >= 0
        return is_backed

    is_backed = np.column_stack(parallel_map(backed, range(len(transforms))))
    return _Testimony(
        side, np.column_stack(targets), np.column_stack(contradicted), is_backed, _coplanar(side, transforms), alike
    )


def _off_track_costs(both: list[_Testimony], motions: list[_Step]) -> list[np.ndarray]:
    """Per state, (N, L - 1): a cost for lying off the track of the surface that surely is a part's.

    A drawer's sides fit any drawer's motion, but lie behind one front only.
    """
    first, second = (one.side.own for one in both)
    is_sole = [(one.targets >= 0).sum(1) == 1 for one in both]

    def costs(label: int) -> list[np.ndarray]:
        motion, cores = motions[label - 1].motion, []
        on_parent = first.surfels, second.surfels.moved(invert(motions[label - 1].T_parent))
        for one, sole, surfels in zip(both, is_sole, on_parent, strict=True):
            is_found = (sole & (one.targets[:, label] >= 0)) | (one.backed[:, label] & one.side.moved)
            leading = is_found & motion.is_leading(surfels.points, surfels.normals)
            cores += [surfels.points[group] for group in one.side.own.graph.groups(leading, least=FEWEST_SURFELS // 2)]
        if not cores:
            return [np.zeros(len(surfels)) for surfels in on_parent]
        track = Sweep(motion, np.concatenate(cores), first.spacing_m)
        return [np.interp(track.cells_away(surfels.points), *_OFF_TRACK) for surfels in on_parent]

    by_label = parallel_map(costs, range(1, len(motions) + 1))
    return [np.reshape([one[s] for one in by_label], (-1, len(both[s].targets))).T for s in (0, 1)]


def _coplanar(side: Side, transforms: list[np.ndarray]) -> np.ndarray:
    """(N, L, L): whether two labels carry a surfel into one plane, as far as its normal can tell."""
    term, count = SurfacePair(side.own.surfels, side.other, side.is_second), len(transforms)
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
