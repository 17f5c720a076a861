"""One mechanism from what moved between the first state and each of the others."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.geometry.trajectories import at_rest
from kinetwin.kinematics.choice import JointFits
from kinetwin.kinematics.fitting import SurfacePair, narrowing
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import OTHER_TYPE
from kinetwin.kinematics.tree import subtree
from kinetwin.scans.change import Sides
from kinetwin.scans.labelling import BASE, STRAY, Labelling, label_surfels
from kinetwin.scans.parts import MovedPart, MovedParts, part_terms
from kinetwin.scans.proposals import Proposal
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.surfels import SurfelTerm
from kinetwin.solver.uncertainty import with_uncertainty
from kinetwin.surfaces.lighting import EVEN_LIGHT, Lighting, fit_lighting

_DAMPING = 1e-4
_JUDGED_SURFELS = 4000  # per part and state


@dataclass(frozen=True)
class ScanEstimate:
    links: list[Link]
    labels: list[np.ndarray]  # per state and surfel: its part, or -1 for a stray
    fits: list[JointFits]  # per link, where it was first found

    def bodies(self, states: list[Observation], lighting: Lighting = EVEN_LIGHT) -> list[Surfels]:
        """Per part, its surfels of all states, placed and lit as in the first."""
        poses = [poses_in(self.links, state) for state in range(len(states))]
        return [
            Surfels.joined(
                [
                    lighting.carry(one.surfels[self.labels[s] == part], rigid.invert(poses[s][part]))
                    for s, one in enumerate(states)
                ]
            )
            for part in range(len(self.links) + 1)
        ]

    def lighting(self, states: list[Observation]) -> Lighting:
        """From how the colour of each part's surface differs between the first state and the others."""
        sightings = []
        for index, state in enumerate(states[1:], 1):
            before, after = [], []
            for part, T in enumerate(poses_in(self.links, index)):
                own = states[0].surfels[np.flatnonzero(self.labels[0] == part)[::5]]
                targets = state.probe(rigid.apply(T, own.points), rigid.rotate(T, own.normals)).target
                is_paired = (targets >= 0) & (self.labels[index][targets] == part)
                before.append(own[is_paired])
                after.append(replace(own[is_paired].moved(T), colours=state.surfels.colours[targets[is_paired]]))
            sightings.append((Surfels.joined(before), Surfels.joined(after)))
        return fit_lighting(sightings)

    def without(self, dropped: np.ndarray) -> "ScanEstimate":
        """With some of the base's surfels, in the order of `bodies`, made strays."""
        labels = np.concatenate(self.labels)
        labels[np.flatnonzero(labels == BASE)[dropped]] = STRAY
        return replace(self, labels=np.split(labels, np.cumsum([len(own) for own in self.labels[:-1]])))

    def with_uncertainty(self, states: list[Observation]) -> "ScanEstimate":
        """The base is a body too, so the doubt in how the states were aligned on it counts."""

        def some(state: int, part: int) -> Surfels:
            own = np.flatnonzero(self.labels[state] == part)
            return states[state].surfels[own[:: 1 + len(own) // _JUDGED_SURFELS]]

        def term(part: int) -> SurfelTerm:
            pairs = [
                [SurfacePair(some(0, part), states[state]), SurfacePair(some(state, part), states[0], backward=True)]
                for state in range(1, len(states))
            ]
            return SurfelTerm(part, [[], *pairs], states[0].finest_m)

        terms = [term(part) for part in range(len(self.links) + 1)]
        centres = [body.points.mean(0) for body in self.bodies(states)[1:]]
        judged = with_uncertainty(Mechanism(at_rest(len(states)), self.links), terms, Free(cameras=True), centres)
        return replace(self, links=judged.links)

    def with_rivals(self) -> list[Link]:
        return [
            replace(link, rival=_as_other_type(link, both)) for link, both in zip(self.links, self.fits, strict=True)
        ]

    def is_seen_empty(self, states: list[Observation], part: int, surfels: Surfels) -> np.ndarray:
        placed = [surfels.moved(poses_in(self.links, state)[part]) for state in range(len(states))]
        return np.any([one.is_empty_at(p.points, p.normals) for one, p in zip(states, placed, strict=True)], axis=0)


def unite(pairs: list[Sides], findings: list[MovedParts], most: int | None, rng: np.random.Generator) -> ScanEstimate:
    """Joints that lie alike and carry the same surface are one. Their axes are then fitted to all states."""
    count, spacing_m = len(pairs) + 1, pairs[0][0].own.spacing_m
    joints: list[_Joint] = []
    for state, found in enumerate(findings, 1):
        for part in found.parts:
            carried = np.isin(
                found.labelling.labels[0], subtree(part.label, ((p.label, p.parent) for p in found.parts))
            )
            same = next(
                (one for one in joints if not one.travels[state] and one.is_like(part, carried, spacing_m)), None
            )
            if same is None:
                joints.append(same := _Joint(part, found, carried, np.zeros(count)))
            same.travels[state] = part.best.motion.travel * np.sign(part.best.motion.axis @ same.part.best.motion.axis)

    if len(pairs) == 1:
        numbers = np.zeros(len(joints) + 2, int)  # the last stays for strays
        numbers[[joint.part.label for joint in joints]], numbers[-1] = np.arange(1, len(joints) + 1), -1
        links = [joint.link(int(numbers[joint.part.parent])) for joint in joints]
        return ScanEstimate(
            links, [numbers[own] for own in findings[0].labelling.labels], [j.part.fits for j in joints]
        )

    joints.sort(key=lambda joint: -joint.carried.sum())
    while True:
        links = []
        for index, joint in enumerate(joints):  # the parent is the smallest joint that carries it
            carriers = [i + 1 for i, other in enumerate(joints[:index]) if other.carried[joint.carried].mean() > 0.7]
            links.append(joint.link(max(carriers, default=BASE)))
        labellings = _labelled(pairs, links)
        sizes = np.bincount(labellings[0].labels[0] + 1, minlength=len(links) + 2)[2:]
        if len(joints) == 1 or (sizes.min() >= FEWEST_SURFELS and len(joints) <= (most or len(joints))):
            break
        del joints[np.argmin(sizes)]  # a second finding of another joint, which took its surface, or one too many
    labels = [labellings[0].labels[0], *(one.labels[1] for one in labellings)]
    return ScanEstimate(_refitted(pairs, links, labellings, rng), labels, [joint.part.fits for joint in joints])


@dataclass(frozen=True)
class _Joint:
    part: MovedPart  # as first found
    among: MovedParts
    carried: np.ndarray  # (N,) bool: the first state's surfels that move with it
    travels: np.ndarray

    def is_like(self, part: MovedPart, carried: np.ndarray, spacing_m: float) -> bool:
        own, other = self.part.best.motion, part.best.motion
        apart_m = rigid.distance_to_line(other.pivot, own.pivot, own.axis) if own.type == "revolute" else 0
        overlap = np.sum(carried & self.carried) / max(np.sum(carried | self.carried), 1)
        return bool(
            own.type == other.type and abs(own.axis @ other.axis) > 0.98 and apart_m < 8 * spacing_m and overlap > 0.3
        )

    def link(self, parent: int) -> Link:
        return Link(parent, self.part.best.motion, self.travels, self.among.support(self.part))


def _labelled(pairs: list[Sides], links: list[Link]) -> list[Labelling]:
    motions = [
        [Proposal(link.at(link.travels[state]), 1.0, poses_in(links, state)[link.parent]) for link in links]
        for state in range(1, len(pairs) + 1)
    ]
    return label_surfels(pairs, motions)


def _refitted(
    pairs: list[Sides], links: list[Link], labellings: list[Labelling], rng: np.random.Generator
) -> list[Link]:
    first, mechanism = pairs[0][0].own, Mechanism(at_rest(len(pairs) + 1), links)
    surfaces = {
        part: [
            [],
            *(part_terms(sides, labelling, part, rng) for sides, labelling in zip(pairs, labellings, strict=True)),
        ]
        for part in range(1, len(links) + 1)
    }
    for scale_m in narrowing(first.spacing_m, first.finest_m, 10):
        terms = [SurfelTerm(part, own, scale_m) for part, own in surfaces.items()]
        mechanism = adjust(mechanism, terms, damping=_DAMPING)
    return mechanism.links


def _as_other_type(link: Link, fits: JointFits) -> Link:
    own, other = fits.motions[link.joint.type], fits.motions[OTHER_TYPE[link.joint.type]]
    return Link(link.parent, other, link.travels * other.travel / own.travel, link.support.of_other_type())
