"""Which surface moved. Unseen is not moved: only what the other state's cameras looked through has."""

from dataclasses import dataclass

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.observation import Evidence, Observation
from kinetwin.geometry.surfels import FEWEST_SURFELS
from kinetwin.kinematics.fitting import SurfacePair


@dataclass(frozen=True)
class Side:
    """One state held against the other. Motions lead from the first state to the second."""

    own: Observation
    other: Observation
    is_second: bool
    still: np.ndarray  # (N,) bool: the other state has surface at the same place
    moved: np.ndarray  # (N,) bool: the other state has free space there

    def term(self, chosen: np.ndarray) -> SurfacePair:
        return SurfacePair(self.own.surfels[chosen], self.other, self.is_second)

    def probe(self, T_second_first: np.ndarray, chosen: np.ndarray) -> Evidence:
        return self.other.probe(*self.term(chosen).placed(T_second_first))

    def probe_all(self, T_second_first: np.ndarray) -> Evidence:
        """Forgiving enough for a whole part, which may be a little bent."""
        placed = SurfacePair(self.own.surfels, self.other, self.is_second).placed(T_second_first)
        return self.other.probe(*placed, 0.2 * self.own.warp_m)


Sides = tuple[Side, Side]


def compare(first: Observation, second: Observation) -> Sides:
    def side(is_second: bool) -> Side:
        own, other = (second, first) if is_second else (first, second)
        evidence = other.probe(own.surfels.points, own.surfels.normals)
        moved = np.zeros(len(own.surfels), bool)
        for group in own.graph.groups(evidence.contradicted, least=FEWEST_SURFELS // 2):  # specks are noise
            moved[group] = True
        return Side(own, other, is_second, evidence.matched, moved)

    one, two = parallel_map(side, (False, True))
    return one, two
