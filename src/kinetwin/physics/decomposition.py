"""Cutting a part into convex pieces that leave its cavities open.

The piece that covers most empty space is cut in two, across one of the part's own axes. No single cut makes an open
box any more convex, so a cut is also favoured where the cross-section changes abruptly, which peels off a wall.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import ndimage

from kinetwin.compute import lean_kernel
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.rigid import length
from kinetwin.surfaces.hull import Hull
from kinetwin.surfaces.mesh import Mesh

# Lengths are in cells from here on.
_SAMPLES_PER_CELL, _TRIAL_SAMPLES = 4, 1500
_BACKING = 0.4  # the least thickness of a piece
_NEGLIGIBLE_CELLS = 4


@dataclass(frozen=True)
class _Piece:
    points: np.ndarray  # (N, 2, 3): samples of the surface in random order, each with a point just under it
    hull: Hull
    excess: int  # empty cells that it covers


def convex_pieces(mesh: Mesh, cell_m: float, most: int) -> list[Hull]:
    """At most `most` pieces, which stray from the mesh by a cell or two if that many suffice."""
    count = int(_SAMPLES_PER_CELL * length(mesh.area_vectors()).sum() / cell_m**2)
    surfels = mesh.surfels(min(max(count, 500), 1_000_000), np.random.default_rng(0))
    axes = box_axes(surfels)
    points = surfels.points @ axes.T / cell_m
    corner = points.min(0) - 2.5
    points = np.stack([points, points - _BACKING * surfels.normals @ axes.T], axis=1) - corner

    solid = np.zeros(points.max((0, 1)).astype(int) + 3, bool)
    solid[tuple(points.reshape(-1, 3).astype(int).T)] = True
    empty = _outside(ndimage.maximum_filter(solid, 3))
    solid |= ndimage.minimum_filter(~empty, 3)
    empty_below = np.pad(empty, ((0, 0), (0, 0), (1, 0))).cumsum(2, dtype=np.int16)

    whole = _piece(points, empty_below)
    pieces, settled = [whole] if whole else [], list[_Piece]()
    for _ in range(3):  # joining frees some of the budget
        while pieces and len(pieces) + len(settled) < most:
            worst = pieces.pop(int(np.argmax([piece.excess for piece in pieces])))
            halves = _halves(worst, solid, empty_below) if worst.excess > _NEGLIGIBLE_CELLS else []
            pieces, settled = pieces + halves, settled + [worst] * (not halves)
        pieces, settled = _joined(pieces + settled, empty_below), []
    return [hull for piece in pieces if (hull := Hull.around(cell_m * (piece.hull.vertices + corner) @ axes))]


def _outside(solid: np.ndarray) -> np.ndarray:
    regions = ndimage.label(~solid)[0]
    return regions == regions[0, 0, 0]


def _piece(points: np.ndarray, empty_below: np.ndarray) -> _Piece | None:
    hull = Hull.around(points.reshape(-1, 3))
    return _Piece(points, hull, _excess(hull, empty_below)) if hull else None


def _halves(piece: _Piece, solid: np.ndarray, empty_below: np.ndarray) -> list[_Piece]:
    low, high = piece.hull.vertices.min(0).astype(int), piece.hull.vertices.max(0).astype(int) + 1
    block, some = solid[tuple(map(slice, low, high))], piece.points[:_TRIAL_SAMPLES]

    def split(points: np.ndarray, axis: int, at: int) -> list[_Piece]:
        is_low = points[:, 0, axis] < at
        return [half for side in (is_low, ~is_low) if (half := _piece(points[side], empty_below))]

    trials, rough = [], _piece(some, empty_below) or piece
    for axis in np.flatnonzero(high - low > 1).tolist():
        for at, abruptness in _likely_cuts(np.moveaxis(block, axis, 0)):
            if len(halves := split(some, axis, low[axis] + at)) == 2:
                left = sum(half.excess for half in halves) / max(rough.excess, 1)
                trials.append((left - 0.5 * abruptness - 0.05 * block.shape[axis] / max(block.shape), axis, at))
    if not trials:
        return []
    _, axis, at = min(trials)
    return split(piece.points, axis, low[axis] + at)


def _likely_cuts(slices: np.ndarray) -> list[tuple[int, float]]:
    """The middle, and the far side of the sharpest rise and fall in section, each with its share of the section."""
    areas = slices.mean((1, 2))
    padded = np.pad(areas, 2, mode="edge")
    changes = padded[4:-1] - padded[1:-4]  # over three cells, since a scanned wall is not quite flat
    rise, fall = int(changes.argmax()), int(changes.argmin())
    cuts = {len(areas) // 2: 0.0}
    for index, way in (rise, -1), (fall, 1):
        at = index + 1
        thin = min(padded[index + 1], padded[index + 4]) + 0.02 * abs(changes[index])
        while 0 < at + way < len(areas) and abs(at - index - 1) < 3 and areas[at - (way < 0)] > thin:
            at += way
        cuts[at] = abs(changes[index])
    return list(cuts.items())


def _joined(pieces: list[_Piece], empty_below: np.ndarray) -> list[_Piece]:
    """Neighbours that one hull covers as well. A cut through a shelf also cuts the walls around it."""
    alive, waiting = dict(enumerate(pieces)), list(combinations(range(len(pieces)), 2))
    bounds = [(piece.hull.vertices.min(0), piece.hull.vertices.max(0)) for piece in pieces]
    for first, second in waiting:
        if first not in alive or second not in alive:
            continue
        if max(*(bounds[first][0] - bounds[second][1]), *(bounds[second][0] - bounds[first][1])) > 2:
            continue
        pair = alive[first], alive[second]
        hull = Hull.around(np.vstack([piece.hull.vertices for piece in pair]))
        if hull and (excess := _excess(hull, empty_below)) <= max(piece.excess for piece in pair):
            del alive[first], alive[second]
            waiting += [(other, len(bounds)) for other in alive]
            points = np.random.default_rng(0).permutation(np.concatenate([piece.points for piece in pair]))
            alive[len(bounds)] = _Piece(points, hull, excess)
            bounds.append((hull.vertices.min(0), hull.vertices.max(0)))
    return list(alive.values())


def _excess(hull: Hull, empty_below: np.ndarray) -> int:
    return _count_inside(hull.planes, hull.vertices.min(0), hull.vertices.max(0), empty_below)


@lean_kernel
def _count_inside(planes: np.ndarray, low: np.ndarray, high: np.ndarray, counts_below: np.ndarray) -> int:
    """The sum over the cells whose centres are inside, from running sums along z."""
    total = 0
    for x in range(int(low[0]), int(high[0]) + 1):
        for y in range(int(low[1]), int(high[1]) + 1):
            bottom, top = low[2], high[2]
            for k in range(len(planes)):
                room = -(planes[k, 0] * (x + 0.5) + planes[k, 1] * (y + 0.5) + planes[k, 3])
                if planes[k, 2] * top > room:
                    top = room / planes[k, 2] if planes[k, 2] > 0 else -np.inf
                if planes[k, 2] * bottom > room:
                    bottom = room / planes[k, 2] if planes[k, 2] < 0 else np.inf
                if top <= bottom:
                    break
            if top > bottom:
                total += counts_below[x, y, int(top + 0.5)] - counts_below[x, y, int(bottom + 0.5)]
    return total
