"""Proposing motions for the surface that no part explains yet, in rounds, until the search takes no more."""

from dataclasses import dataclass

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import commonest_direction
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.kinematics.motion import JointMotion, slide_alike
from kinetwin.scans.change import Side, Sides
from kinetwin.scans.evidence import ScanEvidence
from kinetwin.scans.landing import STILL_FIT, explained
from kinetwin.scans.parts import ScanPart
from kinetwin.scans.pieces import Piece, patch_numbers, split_into_pieces
from kinetwin.scans.proposals import Targets, propose
from kinetwin.scans.settings import Stages
from kinetwin.scans.siblings import sibling_slides
from kinetwin.structure.priors import PRICES
from kinetwin.structure.search import Search

_MOST_ROUNDS = 10
_CELL, _BESIDE = 2.5, 10  # surfel spacings
_LEAST_CHILD, _LEAST_CHILD_SHARE = 5 * FEWEST_SURFELS, 0.1  # in surfels, and of its parent's
_LARGEST_PIECES = 3


@dataclass(frozen=True)
class _Leftovers:
    """What is still to be explained in one state."""

    side: Side
    is_open: np.ndarray  # (N,) bool: it neither stayed nor fits a part
    is_shadowed: np.ndarray  # (N,) bool: a part may have carried it out of sight

    @property
    def unexplained(self) -> np.ndarray:
        return self.side.moved & self.is_open & ~self.is_shadowed


def discover(
    pairs: list[Sides], stages: Stages, most_joints: int | None, rng: np.random.Generator, rounds: int = _MOST_ROUNDS
) -> Search[ScanPart]:
    """Return the finished search. Each pair holds the first state against another."""
    evidence = ScanEvidence(pairs, stages.collisions, rng)
    search = Search(evidence, most_joints)
    for state, sides in evidence.pairs.items():
        parents: list[ScanPart | None] = [None]
        for _ in range(rounds if sides[0].still.sum() >= FEWEST_SURFELS else 0):
            left, known = (
                [_leftovers(side, state, search.parts) for side in sides],
                {one.origin for one in search.parts},
            )
            parents = [one for one in parents if not one or _may_carry(one, left[0])]
            found = [one for parent in parents for one in _proposed(evidence, state, parent, left, stages, rng)]
            search.offer([*found, *_siblings(evidence, state, search.parts if stages.motion_search else [], left)])
            parents = [None, *(one for one in search.parts if one.origin not in known)]
            if len(parents) == 1:
                break
    return search


def _leftovers(side: Side, state: int, parts: list[ScanPart]) -> _Leftovers:
    is_open, is_shadowed, patches = ~side.still, np.zeros_like(side.still), patch_numbers(side.own)
    for part in (one for one in parts if one.link.travels[state]):
        is_open[explained(side, part.poses[state], is_open, patches)] = False
        rest = np.flatnonzero(is_open)
        is_shadowed[rest[part.sweeps(side, state, rest) & ~side.probe(part.poses[state], rest).contradicted]] = True
    return _Leftovers(side, is_open, is_shadowed)


def _may_carry(part: ScanPart, left: _Leftovers) -> bool:
    """Return whether much that the part cannot have hidden lies unexplained beside it."""
    first = left.side.own
    members = first.index.nearest(part.body.points, part.body.normals, first.spacing_m, 0)
    beside, least = first.graph.grown(members[members >= 0], _BESIDE), _LEAST_CHILD_SHARE * len(np.unique(members))
    regions = first.graph.groups(left.unexplained, least=max(_LEAST_CHILD, int(least)))
    return any(beside[region].any() for region in regions)


def _proposed(
    evidence: ScanEvidence,
    state: int,
    parent: ScanPart | None,
    left: list[_Leftovers],
    stages: Stages,
    rng: np.random.Generator,
) -> list[ScanPart]:
    sides, mount = evidence.doubter.seen_from(parent, state), evidence.doubter.mount(parent)

    def split(index: int) -> list[Piece]:
        return split_into_pieces(sides[index], left[index].unexplained, stages.over_segmentation)

    def searched(piece: Piece, targets: Targets, rng: np.random.Generator) -> list[ScanPart]:
        found = propose(piece, targets, mount, stages.motion_search, rng)
        return [one for motion, body in found for one in evidence.proposed(motion, body, state, parent)]

    pieces = parallel_map(split, (0, 1))
    targets = [_targets(side.own.surfels, one, own) for side, one, own in zip(sides, left, pieces, strict=True)]
    searches = [
        (piece, theirs, rng.spawn(1)[0])
        for own, theirs in zip(pieces, targets[::-1], strict=True)
        for piece in own
        if len(theirs.unexplained) and 2 * len(piece.members) > min(PRICES.values()) * evidence.block_surfels
    ]
    return [one for some in parallel_map(lambda search: searched(*search), searches) for one in some]


def _siblings(evidence: ScanEvidence, state: int, parts: list[ScanPart], left: list[_Leftovers]) -> list[ScanPart]:
    slides = [part.link.joint for part in parts if part.link.joint.type == "prismatic" and not part.parent]
    slides = [one for index, one in enumerate(slides) if not any(slide_alike(one, other) for other in slides[:index])]

    def sought(slide: JointMotion, own: _Leftovers) -> list[ScanPart]:
        found = sibling_slides(own.side, own.side.moved & own.is_open, slide, evidence.doubter.mount(None).size_m / 2)
        return [one for motion, body in found for one in evidence.proposed(motion, body, state, None)]

    searches = [(slide, own) for slide in slides for own in left if own.unexplained.sum() >= FEWEST_SURFELS]
    return [one for some in parallel_map(lambda search: sought(*search), searches) for one in some]


def _targets(surfels: Surfels, left: _Leftovers, pieces: list[Piece]) -> Targets:
    cell_m = _CELL * left.side.own.spacing_m
    normals = [commonest_direction(surfels.normals[piece.members[::5]])[0] for piece in pieces[:_LARGEST_PIECES]]
    worth = np.where(left.side.still, STILL_FIT, left.is_open)
    return Targets(worth, surfels[left.is_open].merged(0.8 * cell_m), cell_m, np.reshape(normals, (-1, 3)))
