"""Kernels that lay the four sides of a face on the edges of a picture. Edges are (S, 4) pixels of both ends."""

import numpy as np

from kinetwin.compute import kernel, lean_kernel

_FASTEST_PX = 5.0  # that a side goes from one value to the next
_CHUNK = 64  # values whose sides share a bounding box
_EDGE_ON = 2.5  # slacks between two sides, within which the edges of one thin line may serve both
_ALIGNED_SLOPE = 0.3  # beyond which an edge crosses a side, and is not on it


@lean_kernel
def _project(P: np.ndarray, corners: np.ndarray, sides: np.ndarray) -> None:
    """Fill in each side's start, direction and length. It has no length if it reaches behind the camera."""
    for k in range(4):
        x, y, z = corners[k, 0], corners[k, 1], corners[k, 2]
        depth = P[2, 0] * x + P[2, 1] * y + P[2, 2] * z + P[2, 3]
        scale = 1 / depth if depth > 1e-6 else np.nan
        sides[k, 0] = (P[0, 0] * x + P[0, 1] * y + P[0, 2] * z + P[0, 3]) * scale
        sides[k, 1] = (P[1, 0] * x + P[1, 1] * y + P[1, 2] * z + P[1, 3]) * scale
    for k in range(4):
        dx, dy = sides[(k + 1) % 4, 0] - sides[k, 0], sides[(k + 1) % 4, 1] - sides[k, 1]
        size = np.sqrt(dx * dx + dy * dy)
        sides[k, 2], sides[k, 3], sides[k, 4] = dx / size, dy / size, size if size > 0 else 0.0


@lean_kernel
def _overlap(side: np.ndarray, ends: np.ndarray, slack_px: float) -> tuple[float, float, float]:
    """Return how many pixels of an edge lie along a side, fewer for being off it, and where on the edge they are.

    For an edge that is not on the side, the first is minus how far the side must go to meet it, at the least.
    """
    if not side[4]:
        return 0.0, 0.0, 0.0
    x0, y0, x1, y1 = ends[0] - side[0], ends[1] - side[1], ends[2] - side[0], ends[3] - side[1]
    gap0, gap1 = y0 * side[2] - x0 * side[3], y1 * side[2] - x1 * side[3]
    start, end = x0 * side[2] + y0 * side[3], x1 * side[2] + y1 * side[3]
    gap_px = np.sqrt((gap0 * gap0 + gap1 * gap1) / 2)
    away_px = max(gap_px - slack_px, min(start, end) - side[4], -max(start, end))
    if away_px >= 0:
        return -away_px, 0.0, 0.0
    first, last = min(max(start, 0.0), side[4]), min(max(end, 0.0), side[4])
    closeness = (1 - (gap_px / slack_px) ** 2) * max(1 - ((gap1 - gap0) / (end - start) / _ALIGNED_SLOPE) ** 2, 0.0)
    return abs(last - first) * closeness, (first - start) / (end - start), (last - start) / (end - start)


@kernel
def outline_scores(
    corners: np.ndarray,
    projections: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    worths: np.ndarray,
    slack_px: float,
) -> np.ndarray:
    """Return (T, V, 4): the worth of the edges on each side of a face, for its (V, 4, 3) corners at values in a row."""
    count = len(corners)
    scores, sides, sums = np.empty((len(projections), count, 4)), np.empty((count, 4, 5)), np.empty((count, 4, 2))
    for frame in range(len(projections)):
        sums[:] = 0
        for value in range(count):
            _project(projections[frame], corners[value], sides[value])
        _add_overlaps(sides, ends[rows[frame, 0] : rows[frame, 1]], worths[rows[frame, 0] :], slack_px, sums)
        for value in range(count):
            for k in range(4):  # a thin line has an edge on each side, and counts once
                share = min(sides[value, k, 4] / (sums[value, k, 0] + 1e-9), 1.0)
                scores[frame, value, k] = sums[value, k, 1] * share * _own_share(sides[value], k, slack_px)
    return scores


@lean_kernel
def _own_share(sides: np.ndarray, k: int, slack_px: float) -> float:
    """Return a half or 1. Seen edge-on, a side lies on the one across from it, and they share their edges."""
    own, across = sides[k], sides[(k + 2) % 4]
    x, y = across[0] + across[2] * across[4] / 2 - own[0], across[1] + across[3] * across[4] / 2 - own[1]
    gap_px = abs(y * own[2] - x * own[3])
    return 0.5 if gap_px < _EDGE_ON * slack_px else 1.0


@lean_kernel
def _add_overlaps(sides: np.ndarray, ends: np.ndarray, worths: np.ndarray, slack_px: float, sums: np.ndarray) -> None:
    for k in range(4):
        for start in range(0, len(sides), _CHUNK):
            some = sides[start : start + _CHUNK, k]
            left, top, right, bottom = _bounds(some, slack_px)
            for edge in range(len(ends)):
                if _is_outside(ends[edge], left, top, right, bottom):
                    continue
                value = 0
                while value < len(some):
                    own_px, _, _ = _overlap(some[value], ends[edge], slack_px)
                    if own_px > 0:
                        sums[start + value, k, 0] += own_px
                        sums[start + value, k, 1] += own_px * worths[edge]
                    value += 1 + int(min(max(-own_px / _FASTEST_PX, 0.0), _CHUNK))


@lean_kernel
def _bounds(sides: np.ndarray, margin_px: float) -> tuple[float, float, float, float]:
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for k in range(len(sides)):
        if sides[k, 4]:
            x, y = sides[k, 0] + sides[k, 2] * sides[k, 4], sides[k, 1] + sides[k, 3] * sides[k, 4]
            left, right = min(left, x, sides[k, 0]), max(right, x, sides[k, 0])
            top, bottom = min(top, y, sides[k, 1]), max(bottom, y, sides[k, 1])
    return left - margin_px, top - margin_px, right + margin_px, bottom + margin_px


@lean_kernel
def _is_outside(ends: np.ndarray, left: float, top: float, right: float, bottom: float) -> bool:
    is_beside = (max(ends[0], ends[2]) < left) | (min(ends[0], ends[2]) > right)
    return bool(is_beside | (max(ends[1], ends[3]) < top) | (min(ends[1], ends[3]) > bottom))


@kernel
def outline_matches(
    corners: np.ndarray, projections: np.ndarray, rows: np.ndarray, ends: np.ndarray, slack_px: float
) -> np.ndarray:
    """Return a row for each edge on a face with (T, 4, 3) corners: its index, its side, and what `_overlap` gives."""
    found, sides, count = np.empty((np.sum(rows[:, 1] - rows[:, 0]), 5)), np.empty((4, 5)), 0
    for frame in range(len(projections)):
        _project(projections[frame], corners[frame], sides)
        left, top, right, bottom = _bounds(sides, slack_px)
        for edge in range(rows[frame, 0], rows[frame, 1]):
            if _is_outside(ends[edge], left, top, right, bottom):
                continue
            found[count, 2] = 0
            for k in range(4):
                own_px, first, last = _overlap(sides[k], ends[edge], slack_px)
                if own_px > found[count, 2]:
                    for column, entry in enumerate((float(edge), float(k), own_px, first, last)):
                        found[count, column] = entry
            count += found[count, 2] > 0
    return found[:count]
