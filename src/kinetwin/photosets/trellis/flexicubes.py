"""A mesh from the decoder's cubes, by FlexiCubes (Shen et al., 2023): dual marching cubes with learned weights."""

from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from kinetwin.surfaces.mesh import Mesh

# A cube's values: per corner a distance, then a shift; the weights of its edges, its corners and itself; colours.
_DISTANCES, _SHIFTS, _WEIGHTS, _LOOKS = np.s_[:, :8], np.s_[:, 8:32], np.s_[:, 32:53], np.s_[:, 53:]
CHANNELS = 101
_CORNERS = np.array(list(product((0, 1), repeat=3)))[:, ::-1]
_EDGES = np.array([[0, 1, 4, 0, 2, 3, 6, 2, 2, 3, 7, 6], [1, 5, 5, 4, 3, 7, 7, 6, 0, 1, 5, 4]]).T
_EDGE_STARTS, _EDGE_AXES = _CORNERS[_EDGES].min(1), np.ptp(_CORNERS[_EDGES], axis=1).argmax(1)


def extracted(cells: np.ndarray, values: np.ndarray, side: int) -> Mesh:
    """For (N, 3) cubes of a grid that fills [-0.5, 0.5]³ with so many a side."""
    lattice = _Lattice(cells, values, side)
    inside = lattice.cells[lattice.distances < 0]
    cubes = (inside[:, None] - _CORNERS).reshape(-1, 3)
    cubes = lattice.cells_of(np.unique(lattice.keys(cubes[np.all((cubes >= 0) & (cubes < side), 1)])))
    distances, positions = lattice.at(cubes[:, None] + _CORNERS)
    cases = (distances < 0) @ (1 << np.arange(8))
    cubes, distances, positions, cases = (one[cases < 255] for one in (cubes, distances, positions, cases))
    groups = _tables()[0][_without_holes(cases, cubes, lattice)]
    weights = _looked_up(lattice.keys(cells), values[_WEIGHTS], lattice.keys(cubes), 0)

    cube, edge = np.nonzero(groups >= 0)
    names, vertex = np.unique(4 * cube + groups[cube, edge], return_inverse=True)
    ends = cube[:, None], _EDGES[edge]
    pulls = ((1 + 0.99 * np.tanh(weights[:, 12:20])) * distances)[ends][:, ::-1] * [1, -1]
    crossings = np.einsum("ne,ned->nd", pulls / pulls.sum(1, keepdims=True), positions[ends])
    worth = 1 + 0.99 * np.tanh(weights[cube, edge])
    means = _means(vertex, crossings, worth)

    quads, firsts = _quads(3 * lattice.keys(cubes[cube] + _EDGE_STARTS[edge]) + _EDGE_AXES[edge], vertex)
    is_outside = distances[cube[firsts], _EDGES[edge[firsts], 0]] > 0
    quads = np.where(is_outside[:, None], quads[:, [0, 1, 3, 2]], quads[:, [2, 3, 1, 0]])
    a, b, c, d = (0.005 + 0.99 * expit(weights[names // 4, 20]))[quads].T
    faces = np.where((a * c > b * d)[:, None], quads[:, [0, 1, 2, 0, 2, 3]], quads[:, [0, 1, 3, 3, 1, 2]])
    return Mesh(means[:, :3], faces.reshape(-1, 3), means[:, 3:])


class _Lattice:
    """The cubes' corners, each with the mean of what its cubes say. The others are outside."""

    def __init__(self, cells: np.ndarray, values: np.ndarray, side: int) -> None:
        self._side, self._shape = side, (side + 3,) * 3
        self._keys, corner = np.unique(self.keys(cells[:, None] + _CORNERS).ravel(), return_inverse=True)
        own = [values[_DISTANCES] - 1 / side, values[_SHIFTS], values[_LOOKS].reshape(-1, 6)[:, :3]]
        self._values = _means(corner, np.hstack([one.reshape(len(corner), -1) for one in own]), np.ones(len(corner)))
        self.cells, self.distances = self.cells_of(self._keys), self._values[:, 0]

    def keys(self, cells: np.ndarray) -> np.ndarray:
        """In the order of x, y, z. A cell may lie one step outside."""
        return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(cells + 1, -1, 0)), self._shape))

    def cells_of(self, keys: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(keys, self._shape)) - 1

    def at(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distances, and places with the colour after them."""
        values = _looked_up(self._keys, self._values, self.keys(cells), np.eye(7)[0])
        places = (cells + np.tanh(values[..., 1:4]) / 2) / self._side - 0.5
        return values[..., 0], np.concatenate([places, expit(values[..., 4:])], -1)


def _looked_up(keys: np.ndarray, rows: np.ndarray, wanted: np.ndarray, default: np.ndarray | float) -> np.ndarray:
    order = np.argsort(keys)
    places = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    return np.where((keys[places] == wanted)[..., None], rows[places], default)


def _means(groups: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(groups, weights * column) for column in rows.T])
    return sums / np.bincount(groups, weights)[:, None]


def _quads(edges: np.ndarray, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(Q, 4) vertices around each lattice edge that has four, in their cubes' order, and a row of each edge."""
    order = np.argsort(edges, kind="stable")
    starts = np.flatnonzero(edges[order][:-3] == edges[order][3:])
    return vertices[order[starts[:, None] + np.arange(4)]], order[starts]


def _without_holes(cases: np.ndarray, cubes: np.ndarray, lattice: _Lattice) -> np.ndarray:
    """Two cubes that each have one sheet through the ambiguous face between them would pinch. Both are inverted."""
    steps = _tables()[1][cases]
    is_open = steps.any(1)
    faces_another = np.isin(lattice.keys(cubes + steps), lattice.keys(cubes[is_open]))
    return np.where(is_open & faces_another, 255 - cases, cases)


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Per case: each edge's sheet, or -1. And the step through its one ambiguous face, if it also has one sheet."""
    groups, steps = np.full((256, 12), -1), np.zeros((256, 3), int)
    for case in range(1, 255):
        is_inside = (case >> np.arange(8)) & 1 > 0
        is_crossed, links, ambiguous = is_inside[_EDGES].sum(1) == 1, np.zeros((12, 12), bool), []
        for axis, end in product(range(3), (0, 1)):
            edges = np.flatnonzero(is_crossed & np.all(_CORNERS[_EDGES, axis] == end, 1))
            ambiguous += [np.eye(3, dtype=int)[axis] * (2 * end - 1)] * (len(edges) == 4)
            for one, other in combinations(edges, 2):
                links[one, other] = len(edges) == 2 or is_inside[np.intersect1d(_EDGES[one], _EDGES[other])].any()
        count, groups[case, is_crossed] = connected_components(links[np.ix_(is_crossed, is_crossed)], directed=False)
        if count == len(ambiguous) == 1:
            steps[case] = ambiguous[0]
    return groups, steps
