"""What the Gaussians start from and are fitted to: the geometric result, and the views."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.captures.capture import Capture
from kinetwin.geometry.neighbours import OrientedIndex
from kinetwin.geometry.observation import AGREEING_COSINE, Observation
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import View
from kinetwin.kinematics.fitting import SurfacePair, misfit
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.motion import FreeMotion
from kinetwin.kinematics.tree import subtree
from kinetwin.scans.estimate import ScanEstimate
from kinetwin.scans.labelling import STRAY
from kinetwin.splats.losses import Target
from kinetwin.surfaces.lighting import Lighting


@dataclass(frozen=True)
class Seeds:
    """A surfel for each Gaussian, sorted by part and placed as in the first state."""

    surfels: Surfels
    parts: np.ndarray
    origins: np.ndarray  # its index among the first state's surfels, or -1 if only a later state shows it


def seeds_of(estimate: ScanEstimate, states: list[Observation], lighting: Lighting) -> Seeds:
    poses = [poses_in(estimate.links, state) for state in range(len(states))]
    bodies, origins = [], []
    for part in range(len(estimate.links) + 1):
        own = np.flatnonzero(estimate.labels[0] == part)
        body = states[0].surfels[own]
        for state in range(1, len(states)):
            more = lighting.carry(states[state].surfels[estimate.labels[state] == part], invert(poses[state][part]))
            reach_m = states[0].spacing_m + states[0].tolerance_m
            is_new = (
                OrientedIndex(body.points, body.normals).nearest(more.points, more.normals, reach_m, AGREEING_COSINE)
                < 0
            )
            body = Surfels.joined([body, more[is_new]])
        bodies.append(body)
        origins.append(np.pad(own, (0, len(body) - len(own)), constant_values=-1))
    parts = np.repeat(np.arange(len(bodies)), [len(body) for body in bodies])
    return Seeds(Surfels.joined(bodies), parts, np.concatenate(origins))


def targets_of(captures: list[Capture], states: list[Observation], estimate: ScanEstimate) -> list[Target]:
    """The views that a sensor had, without their strays. Nothing is painted in behind a hand."""
    targets = []
    for index, (capture, state, labels) in enumerate(zip(captures, states, estimate.labels, strict=True)):
        views = capture.sensor_views
        if np.mean(labels == STRAY) > 0.005:
            strays = KDTree(state.surfels.points[labels == STRAY])
            views = [_without(view, strays, 1.5 * state.spacing_m) for view in views]
        targets += [Target.of(index, view) for view in views if view.keep.any()]
    return targets


def _without(view: View, strays: KDTree, reach_m: float) -> View:
    keep = view.keep.copy()
    keep[view.keep] = np.isinf(strays.query(view.points(), distance_upper_bound=reach_m)[0])
    return replace(view, keep=keep)


class Judge:
    """Holds changed joints against the measured surfaces, so that refinement never makes one worse."""

    def __init__(self, estimate: ScanEstimate, states: list[Observation], rng: np.random.Generator) -> None:
        def terms(part: int, state: int) -> list[SurfacePair]:
            first, other = (states[s].surfels[estimate.labels[s] == part] for s in (0, state))
            return [
                SurfacePair(first, states[state]).thinned(2000, rng),
                SurfacePair(other, states[0], True).thinned(2000, rng),
            ]

        self._scale_m = states[0].finest_m
        self._terms = [[terms(part, s) for s in range(1, len(states))] for part in range(1, len(estimate.links) + 1)]

    def misfits(self, links: list[Link], parts: list[int]) -> np.ndarray:
        poses = [poses_in(links, state) for state in range(1, len(links[0].travels))]
        return np.array(
            [
                sum(
                    misfit(FreeMotion(pose[part], np.zeros(3)), terms, self._scale_m)
                    for pose, terms in zip(poses, self._terms[part - 1], strict=True)
                )
                for part in parts
            ]
        )

    def better(self, links: list[Link], changed: list[Link]) -> list[Link]:
        """Each link changed if that fits neither its part nor any that it carries worse."""
        for index, link in enumerate(changed):
            if link is not links[index]:
                carried = subtree(index + 1, ((part, other.parent) for part, other in enumerate(links, 1)))
                trial = [*links[:index], link, *links[index + 1 :]]
                links = trial if np.all(self.misfits(trial, carried) <= self.misfits(links, carried)) else links
        return links
