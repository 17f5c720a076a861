"""Scans as evidence: patches of the surface that did not stay, and where each motion lays them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinetwin.geometry.rigid import angle_of, invert
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.geometry.trajectories import at_rest
from kinetwin.kinematics.fitting import SurfacePair
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion, nearest_joint_motion
from kinetwin.scans.blocks import Blocks
from kinetwin.scans.change import Sides
from kinetwin.scans.doubts import Doubter
from kinetwin.scans.joints import both_types, shared_axis
from kinetwin.scans.landing import explained
from kinetwin.scans.panels import turned_over
from kinetwin.scans.parts import ScanPart, is_rest
from kinetwin.structure.candidates import Evidence
from kinetwin.structure.mount import EDGE_SLACK_RAD
from kinetwin.structure.priors import Doubt, Doubts

_FAINT = 0.1  # the degree of a doubt
_SURFELS_PER_BLOCK, _MOST_BLOCKS = 10, 700  # the weight of a block, and of all that moved


class ScanEvidence(Evidence[ScanPart]):
    """`pairs` hold the first state against each of the others."""

    def __init__(self, pairs: Sequence[Sides], with_collisions: bool, rng: np.random.Generator) -> None:
        self.pairs, self._rng, self._spacing_m = dict(enumerate(pairs, 1)), rng, pairs[0][0].own.spacing_m
        self.doubter = Doubter(self.pairs, with_collisions)
        self._blocks = [Blocks({state: sides[0] for state, sides in self.pairs.items()}, rng)]
        self._blocks += [Blocks({state: sides[1]}, rng) for state, sides in self.pairs.items()]
        moved = sum(side.moved.sum() for sides in pairs for side in sides) / len(pairs)
        self.block_surfels = max(_SURFELS_PER_BLOCK, moved / _MOST_BLOCKS)
        self.weights = np.concatenate([own.weights for own in self._blocks]) / self.block_surfels
        self.base_fits = np.concatenate([own.fits(None)[0] for own in self._blocks])

    def fits(self, candidate: ScanPart) -> np.ndarray:
        """A part also explains what it carries out of sight, but no more of that than of surface that is seen twice."""
        sure, more = np.hstack([own.fits(candidate) for own in self._blocks])
        confirmed = self.weights @ np.maximum(sure - self.base_fits, 0)
        return sure + more * min(confirmed / max(self.weights @ more, 1), 1)

    def fitted(self, candidate: ScanPart, others: Sequence[ScanPart], is_open: np.ndarray) -> list[ScanPart]:
        parent, state = candidate.parent, candidate.furthest_state
        T_parent = parent.poses if parent else at_rest(len(candidate.poses))

        def surface(poses: np.ndarray, rim: int) -> tuple[list[list[SurfacePair]], Surfels]:
            pairs = [self._surface(other, T, is_open, rim) for other, T in enumerate(poses)]
            return pairs, Surfels.joined([pairs[state][0].source, pairs[state][1].source.moved(invert(poses[state]))])

        if candidate.rests(state) or len(surface(candidate.poses, 0)[1]) < FEWEST_SURFELS:
            return []
        second = self.doubter.seen_from(parent, state)[1].own
        links, body = both_types(
            candidate.link, candidate.poses, T_parent, second, surface, self.doubter.mount(parent), self._rng
        )
        return [self.doubter.doubted(replace(candidate, body=body).on(link, parent)) for link in links]

    def hung(self, candidate: ScanPart) -> ScanPart | None:
        parent, state, mount = candidate.parent, candidate.furthest_state, self.doubter.mount(candidate.parent)
        points = candidate.sample.points
        if parent and (candidate.is_one_sided or mount.gap_m(points) > 2 * mount.slack_m):
            return None
        T = (invert(parent.poses[state]) if parent else np.eye(4)) @ candidate.poses[state]
        motion = nearest_joint_motion("revolute" if angle_of(T) > EDGE_SLACK_RAD else "prismatic", T, points.mean(0))
        link = Link(0, motion, candidate.link.travels * motion.travel / candidate.motion.travel)
        return replace(candidate, link=link, doubts={**candidate.doubts, **mount.doubts(motion, points)})

    def variants(self, part: ScanPart, others: Sequence[ScanPart]) -> Iterator[ScanPart]:
        yield from self._turned_over(part)
        for other in others:
            if (part.link.travels * other.link.travels).any() or other in part.ancestors or part in other.ancestors:
                continue
            # They moved in different states, so they may be one joint, or one may carry the other.
            if both := shared_axis(part.link, other.link, self._spacing_m):
                for parent in dict.fromkeys([part.parent, other.parent]):
                    yield self.doubter.doubted(part.on(both, parent))
            yield from (
                self.doubter.doubted(one.on(one.link, parent)) for one, parent in ((part, other), (other, part))
            )

    def doubts_beside(self, part: ScanPart, other: ScanPart) -> Doubts:
        return self.doubter.beside(part, other)

    def proposed(self, motion: JointMotion, body: Surfels, state: int, parent: ScanPart | None) -> list[ScanPart]:
        """Return the readings of a part that moved on its parent in one state."""
        link = Link(0, motion, motion.travel * (np.arange(len(self.pairs) + 1) == state))
        part = ScanPart(link=link, poses=np.empty(0), body=body, spacing_m=self._spacing_m)
        part = self.doubter.doubted(part.on(link, parent))
        return [part, *self._turned_over(part)]

    def _turned_over(self, part: ScanPart) -> Iterator[ScanPart]:
        is_in_the_air = not part.parent and part.doubts.get(Doubt.HINGE_IN_THE_AIR, 0) > _FAINT
        for motion in turned_over(part.motion, part.body, self._spacing_m) if is_in_the_air else ():
            link = Link(0, motion, part.link.travels * motion.travel / part.motion.travel)
            yield self.doubter.doubted(replace(part, origin=object()).on(link, part.parent))

    def _surface(self, state: int, T: np.ndarray, is_open: np.ndarray, rim: int) -> list[SurfacePair]:
        """Return what a motion explains of the open blocks in the first state and another, with a rim."""
        if is_rest(T):
            return []
        opens, pairs = np.split(is_open, np.cumsum([len(own.weights) for own in self._blocks])), []
        for side, index in zip(self.pairs[state], (0, state), strict=True):
            blocks = self._blocks[index].block_of
            is_free = np.append(opens[index], True)[blocks] & ~side.still
            pairs.append(side.term(side.own.graph.grown(explained(side, T, is_free, blocks), rim, is_free)))
        return pairs
