"""Which surfels touch."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kinetwin.geometry.rigid import dot
from kinetwin.geometry.surfels import Surfels

_NEIGHBOURS = 10


@dataclass(frozen=True)
class SurfaceGraph:
    size: int
    first: np.ndarray  # (E,) surfel indices, ascending
    second: np.ndarray  # (E,) each greater than its `first`
    cosine: np.ndarray  # (E,) between the two normals

    @staticmethod
    def of(surfels: Surfels, spacing_m: float) -> "SurfaceGraph":
        size = len(surfels)
        near = KDTree(surfels.points).query(surfels.points, _NEIGHBOURS + 1, distance_upper_bound=2 * spacing_m)[1]
        own = np.broadcast_to(np.arange(size)[:, None], near.shape)
        real = (near < size) & (near != own)
        keys = np.sort((np.minimum(own, near) * size + np.maximum(own, near))[real])
        first, second = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(size, 1))
        return SurfaceGraph(size, first, second, dot(surfels.normals[first], surfels.normals[second]))

    def groups(self, inside: np.ndarray, edges: np.ndarray | bool = True, least: int = 1) -> list[np.ndarray]:
        """The connected sets of at least `least` surfels within a mask, along some edges only; largest first."""
        used = inside[self.first] & inside[self.second] & edges
        links = coo_array((np.ones(used.sum(), bool), (self.first[used], self.second[used])), (self.size, self.size))
        group = connected_components(links, directed=False)[1]
        members = np.flatnonzero(inside & (np.bincount(group)[group] >= least))
        members = members[np.argsort(group[members], kind="stable")]
        sets = np.split(members, np.flatnonzero(np.diff(group[members])) + 1) if len(members) else []
        return sorted(sets, key=len, reverse=True)

    def smooth_edges(self) -> np.ndarray:
        """Edges that stay on one face, allowing for how noisy the normals are."""
        typical = np.arccos(min(np.median(self.cosine), 1)) if len(self.cosine) else 0
        return self.cosine > np.cos(np.clip(1.5 * typical, np.radians(8), np.radians(20)))

    def grown(self, chosen: np.ndarray, steps: int, inside: np.ndarray | None = None) -> np.ndarray:
        """A mask of `chosen` (a mask or indices) and what lies a few edges from it, within `inside`."""
        first, second = self.first, self.second
        if inside is not None:
            used = inside[first] & inside[second]
            first, second = first[used], second[used]
        mask = np.zeros(self.size, bool)
        mask[chosen] = True
        for _ in range(steps):
            border = mask[first] != mask[second]
            mask[first[border]] = mask[second[border]] = True
        return mask
