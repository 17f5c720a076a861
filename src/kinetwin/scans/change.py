"""Which surface moved. Unseen is not moved: only what the other state's cameras looked through has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.observation import Observation, Probe
from kinetwin.geometry.surfels import FEWEST_SURFELS
from kinetwin.kinematics.fitting import SurfacePair

_STILL_FACE_SHARE = 0.25
_FORGIVEN_WARP = 0.2  # as a share of how far surface may be bent


@dataclass(frozen=True)
class Side:
    """One state held against the other. Motions lead from the first state to the second."""

    own: Observation
    other: Observation
    is_second: bool
    twins: np.ndarray  # (N,) the other state's surfel at the same place, or -1
    moved: np.ndarray  # (N,) bool: the other state has free space there
    other_twins: np.ndarray  # those two, of the other state
    other_moved: np.ndarray

    @cached_property
    def still(self) -> np.ndarray:
        return self.twins >= 0

    @cached_property
    def is_on_still_face(self) -> np.ndarray:
        """(N,) bool: much of the smooth face that it lies on has stayed."""
        faces = self.own.faces
        return (np.bincount(faces, self.still) > _STILL_FACE_SHARE * np.bincount(faces))[faces] & (faces > 0)

    @property
    def slack_m(self) -> float:
        """What is forgiven of a whole part, which may be a little bent."""
        return _FORGIVEN_WARP * self.own.warp_m

    def term(self, chosen: np.ndarray) -> SurfacePair:
        return SurfacePair(self.own.surfels[chosen], self.other, self.is_second)

    def probe(self, T_second_first: np.ndarray, chosen: np.ndarray) -> Probe:
        return self.other.probe(*self.term(chosen).placed(T_second_first))

    def probe_all(self, T_second_first: np.ndarray) -> Probe:
        placed = SurfacePair(self.own.surfels, self.other, self.is_second).placed(T_second_first)
        return self.other.probe(*placed, self.slack_m)


Sides = tuple[Side, Side]


def compare(first: Observation, second: Observation) -> Sides:
    def held_against(own: Observation, other: Observation) -> tuple[np.ndarray, np.ndarray]:
        found, moved = other.probe(own.surfels.points, own.surfels.normals), np.zeros(len(own.surfels), bool)
        for group in own.graph.groups(found.contradicted, least=FEWEST_SURFELS // 2):  # specks are noise
            moved[group] = True
        return found.target, moved

    one, two = parallel_map(lambda both: held_against(*both), [(first, second), (second, first)])
    return Side(first, second, False, *one, *two), Side(second, first, True, *two, *one)
