"""Keeping each part near where it is known to be.

While two bodies both rest, the frames cannot tell whose a pixel is.
"""

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.kinematics.mechanism import Mechanism

_REACH, _PRICE = 0.25, 0.6  # as a share of the part's size, and in the cost of a spot


class Bounds:
    def __init__(self, mechanism: Mechanism, points: dict[int, np.ndarray]) -> None:
        """For some of the parts, each in its own frame."""
        self._mechanism, self._trees = mechanism, {part: KDTree(own) for part, own in points.items() if len(own)}

    def prices(self, frame: int, spots: np.ndarray) -> np.ndarray:
        """(N, bodies)."""
        prices = np.zeros((len(spots), len(self._mechanism.bodies)))
        for part, tree in self._trees.items():
            points = rigid.apply(rigid.invert(self._mechanism.poses[part, frame]), spots[:, :3])
            reach_m = _REACH * (tree.maxes - tree.mins).max()
            is_near = np.all((points > tree.mins - reach_m) & (points < tree.maxes + reach_m), 1)
            is_near[is_near] = np.isfinite(tree.query(points[is_near], distance_upper_bound=reach_m)[0])
            prices[:, part] = _PRICE * ~is_near
        return prices
