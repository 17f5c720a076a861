"""A scan's joints, and the part that each surfel of each state is on."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.geometry.trajectories import at_rest
from kinetwin.kinematics.fitting import SurfacePair, narrowing
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.scans.change import Side, Sides
from kinetwin.scans.joints import Pairs, adjusted
from kinetwin.scans.labelling import BASE, STRAY, label_surfels
from kinetwin.scans.parts import ScanPart
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.surfels import SurfelTerm
from kinetwin.solver.uncertainty import with_uncertainty
from kinetwin.structure.search import Search
from kinetwin.structure.verdict import judged_links, refusals
from kinetwin.surfaces.lighting import EVEN_LIGHT, Lighting, fit_lighting

_JUDGED_SURFELS = 4000  # per part and state
_STEPS = 4  # while the scale narrows, and again at its finest
_RIM = 2  # surfel spacings


@dataclass(frozen=True)
class ScanEstimate:
    links: list[Link]
    labels: list[np.ndarray]  # per state and surfel: its part, or -1 for a stray
    refused: tuple[str, ...] = ()  # why other motions are no joints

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

    def is_seen_empty(self, states: list[Observation], part: int, surfels: Surfels) -> np.ndarray:
        placed = [surfels.moved(poses_in(self.links, state)[part]) for state in range(len(states))]
        return np.any([one.is_empty_at(p.points, p.normals) for one, p in zip(states, placed, strict=True)], axis=0)


def estimated(search: Search[ScanPart], pairs: list[Sides], rng: np.random.Generator) -> ScanEstimate:
    """Return the search's joints, fitted once more to all the surface that is labelled as each part's."""
    first, links = pairs[0][0].own, judged_links(search)
    labellings = label_surfels(pairs, links)
    labels = [labellings[0][0], *(own[1] for own in labellings)]
    for number, part in enumerate(search.parts, 1):
        if np.sum(labels[0] == number) < FEWEST_SURFELS:  # smoothing can wipe out a small part
            for state, observed in (0, first), (part.furthest_state, pairs[part.furthest_state - 1][1].own):
                body = part.body.moved(part.poses[state])
                found = observed.probe(body.points, body.normals, observed.spacing_m / 2)
                labels[state][found.target[found.matched]] = number

    def surface(part: int) -> Pairs:
        is_one_sided = search.parts[part - 1].is_one_sided
        return [
            [],
            *(
                [replace(_labelled(*one, part, rng), is_one_sided=is_one_sided) for one in zip(*both, strict=True)]
                for both in zip(pairs, labellings, strict=True)
            ),
        ]

    if links:
        parents = [first.surfels[labels[0] == link.parent] for link in links]
        edges = [box_axes(parent) if len(parent) >= FEWEST_SURFELS else None for parent in parents]
        scales_m = [*narrowing(first.tolerance_m, first.finest_m, _STEPS), *[first.finest_m] * _STEPS]
        surfaces = [surface(part) for part in range(1, len(links) + 1)]
        links = adjusted(Mechanism(at_rest(len(labels)), links), surfaces, edges, scales_m)
    return ScanEstimate(links, labels, tuple(refusals(search)))


def _labelled(side: Side, labels: np.ndarray, part: int, rng: np.random.Generator) -> SurfacePair:
    """Return a part's surface with the strays at its rim, since a motion that is a little off leaves them out."""
    body = side.own.graph.grown(labels == part, _RIM, (labels == part) | (labels == STRAY))
    return side.term(body).thinned(_JUDGED_SURFELS, rng)
