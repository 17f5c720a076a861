"""What an object is cut out of."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kinetwin.geometry.surfels import Surfels


@dataclass(frozen=True)
class Scene:
    surfels: Surfels  # with the moving parts wherever they were seen
    moved: np.ndarray  # (N,) bool
    spacing_m: float
    tolerance_m: float  # how far apart two measurements of one surface may lie


def touching(points: np.ndarray, reach_m: float) -> np.ndarray:
    """A group number per point, shared by points that a chain of short steps joins."""
    pairs = KDTree(points).query_pairs(reach_m, output_type="ndarray")
    return connected_components(coo_array((np.ones(len(pairs), bool), pairs.T), (len(points),) * 2), directed=False)[1]
