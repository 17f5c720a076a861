"""Nearest neighbours among oriented points, skipping those that face another way."""

import numpy as np
from scipy.spatial import KDTree

from kinetwin.compute import kernel, lean_kernel, parallel_rows

_LEAF_SIZE = 12


class OrientedIndex:
    """A balanced tree of bounding boxes, stored as a heap. Node k has children 2k and 2k + 1."""

    def __init__(self, points: np.ndarray, normals: np.ndarray) -> None:
        levels = max(int(np.ceil(np.log2(max(len(points), 1) / _LEAF_SIZE))), 0)
        self._order = KDTree(points, leafsize=_LEAF_SIZE // 2).indices.astype(np.int64)
        self._rows = np.hstack([points, normals])[self._order]
        self._starts = np.array([0, len(points)])
        for _ in range(levels):  # halved as SciPy halves them, which keeps the boxes tight
            self._starts = np.sort(np.r_[self._starts, (self._starts[:-1] + self._starts[1:]) // 2])
        self._boxes = np.zeros((2 << levels, 6))
        if len(points):
            low, high = (f.reduceat(self._rows[:, :3], self._starts[:-1]) for f in (np.minimum, np.maximum))
            for level in range(levels, -1, -1):
                self._boxes[1 << level : 2 << level] = np.hstack([low, high])
                low, high = np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])

    def nearest(self, points: np.ndarray, normals: np.ndarray, radius_m: float, min_cosine: float) -> np.ndarray:
        """Per point, the index of the nearest one within the radius whose normal agrees; -1 if there is none."""
        tree = self._boxes, self._starts, self._rows, self._order
        return parallel_rows(lambda p, n: _nearest(*tree, p, n, float(radius_m), float(min_cosine)), points, normals)


@lean_kernel
def _box_distance2(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    dx = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@kernel
def _nearest(
    boxes: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    radius: float,
    min_cosine: float,
) -> np.ndarray:
    found = np.empty(len(points), np.int64)
    first_leaf = len(boxes) // 2
    nodes, bounds = np.empty(64, np.int64), np.empty(64)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        best, best_row = radius * radius, -1
        nodes[0], bounds[0], depth = 1, _box_distance2(boxes, 1, x, y, z), 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if bounds[depth] >= best:
                continue
            if node < first_leaf:
                left, right = _box_distance2(boxes, 2 * node, x, y, z), _box_distance2(boxes, 2 * node + 1, x, y, z)
                near = 2 * node + (right < left)
                nodes[depth], bounds[depth] = near ^ 1, max(left, right)
                nodes[depth + 1], bounds[depth + 1] = near, min(left, right)
                depth += 2
                continue
            for j in range(starts[node - first_leaf], starts[node - first_leaf + 1]):
                distance2 = (rows[j, 0] - x) ** 2 + (rows[j, 1] - y) ** 2 + (rows[j, 2] - z) ** 2
                cosine = rows[j, 3] * normals[i, 0] + rows[j, 4] * normals[i, 1] + rows[j, 5] * normals[i, 2]
                if distance2 < best and cosine >= min_cosine:
                    best, best_row = distance2, j
        found[i] = order[best_row] if best_row >= 0 else -1
    return found
