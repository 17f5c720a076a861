"""What an object is cut out of."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kinetwin.geometry.surfels import Surfels, voxel_keys


@dataclass(frozen=True)
class Scene:
    surfels: Surfels  # with the moving parts wherever they were seen
    moved: np.ndarray  # (N,) bool
    spacing_m: float
    tolerance_m: float  # how far apart two measurements of one surface may lie
    hole_m: float = 0.0  # how wide a gap the depth may leave within one thing


def touching(points: np.ndarray, reach_m: float, hole_m: float = 0.0) -> np.ndarray:
    """A group number per point, shared by points that a chain of short steps joins."""
    if hole_m:  # long steps would give too many pairs
        _, firsts, cells = np.unique(voxel_keys(points, hole_m / 3), return_index=True, return_inverse=True)
        return touching(points[firsts], reach_m + hole_m)[cells]
    pairs = KDTree(points).query_pairs(reach_m, output_type="ndarray")
    return connected_components(coo_array((np.ones(len(pairs), bool), pairs.T), (len(points),) * 2), directed=False)[1]
