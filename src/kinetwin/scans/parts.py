"""A candidate for a part of a scanned object."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinetwin.geometry.rigid import apply, invert
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.sweep import Sweep
from kinetwin.scans.change import Side
from kinetwin.structure.candidates import Candidate
from kinetwin.structure.priors import Doubt

JUDGED_SURFELS = 500  # of a part
_ON_TRACK = 2  # surfel spacings


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanPart(Candidate):
    body: Surfels  # as it lay in the first state
    spacing_m: float

    @property
    def furthest_state(self) -> int:
        return int(np.abs(self.link.travels).argmax())

    @property
    def motion(self) -> JointMotion:
        return self.link.at(self.link.travels[self.furthest_state])

    @cached_property
    def _track(self) -> Sweep | None:
        leading = self.body.points[self.motion.is_leading(self.body.points, self.body.normals)]
        return Sweep(self.motion, leading, self.spacing_m) if len(leading) else None

    def sweeps(self, side: Side, state: int, chosen: np.ndarray) -> np.ndarray:
        """Return which of some surfels lie on the track of its leading faces."""
        T = invert(self.parent.poses[state]) if self.parent and side.is_second else np.eye(4)
        points = apply(T, side.own.surfels.points[chosen])
        return self._track.cells_away(points) < _ON_TRACK if self._track else np.zeros(len(chosen), bool)

    @property
    def sample(self) -> Surfels:
        return self.body[np.arange(0, len(self.body), 1 + len(self.body) // JUDGED_SURFELS)]

    @property
    def is_one_sided(self) -> bool:
        """Whether hardly any of it is seen in two states, so that its thickness and its hinge's place are assumed."""
        return self.doubts.get(Doubt.ONE_SIDED, 0) > 1 / 2

    def rests(self, state: int) -> bool:
        return is_rest(self.poses[state])

    def on(self, link: Link, parent: Self | None) -> Self:
        poses = link.joint.at_each(link.travels)
        return replace(self, link=link, parent=parent, poses=parent.poses @ poses if parent else poses, is_fitted=False)


def is_rest(T: np.ndarray) -> bool:
    return bool(np.abs(T - np.eye(4)).max() < 1e-9)
