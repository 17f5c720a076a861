"""Simulated annealing of one moving box against a table of costs. A step redraws only the pixels that change.

In a face's frame (u, v, n), with n outward and the face at n = 0, a shape is the box's least and most u, its least and
most v, its thickness, how far through that its hinge lies, and then a value per photo. The hinge is at the least u.
"""

import numpy as np

from kinetwin.compute import kernel

THICKNESS, HINGE, VALUES = 4, 5, 6
MOST_TURN_RAD = 2.6
_EDGES = np.array([(a, a | bit) for bit in (1, 2, 4) for a in range(8) if not a & bit])


@kernel
def corners(shape: np.ndarray, value: float, is_hinged: bool, out: np.ndarray) -> None:
    """(8, 3) of what shows outside the face."""
    thickness, hinge = shape[THICKNESS], shape[HINGE] * shape[THICKNESS]
    cosine, sine = (np.cos(value), np.sin(value)) if is_hinged else (1.0, 0.0)
    for k in range(8):
        along, up = (shape[1] - shape[0]) * (k & 1), (thickness + value * (not is_hinged)) * (k >> 2) - hinge
        out[k, 0], out[k, 1] = shape[0] + along * cosine - up * sine, shape[2 + (k >> 1 & 1)]
        out[k, 2] = hinge + along * sine + up * cosine


@kernel
def outline(points: np.ndarray, P: np.ndarray, width: int, spans: np.ndarray, ends: np.ndarray) -> None:
    """Per row, the first column of a box and the one after its last. `points` and `ends` are overwritten."""
    for k in range(8):
        u, v, n = points[k, 0], points[k, 1], points[k, 2]
        z = max(P[2, 0] * u + P[2, 1] * v + P[2, 2] * n + P[2, 3], 0.05)
        for d in range(2):
            points[k, d] = (P[d, 0] * u + P[d, 1] * v + P[d, 2] * n + P[d, 3]) / z
    ends[:, 0], ends[:, 1] = np.inf, -np.inf
    for k in range(len(_EDGES)):
        a, b = _EDGES[k, 0], _EDGES[k, 1]
        x, y, top, bottom = points[a, 0], points[a, 1], min(points[a, 1], points[b, 1]), max(points[a, 1], points[b, 1])
        slope = (points[b, 0] - x) / (points[b, 1] - y + 1e-9)
        for row in range(max(int(np.ceil(top - 0.5)), 0), min(int(np.ceil(bottom - 0.5)), len(ends))):
            at = x + slope * (row + 0.5 - y)
            ends[row, 0], ends[row, 1] = min(ends[row, 0], at), max(ends[row, 1], at)
    for row in range(len(ends)):
        for d in range(2):
            spans[row, d] = int(min(max(ends[row, d] + 0.5, 0), width)) if ends[row, 0] < np.inf else 0


@kernel
def _redrawn(table: np.ndarray, patterns: np.ndarray, bit: int, before: np.ndarray, after: np.ndarray) -> float:
    """The change of cost. Between each end's two places the bit flips, and twice where the spans do not overlap."""
    change = 0.0
    for row in range(len(before)):
        for d in range(2):
            for column in range(min(before[row, d], after[row, d]), max(before[row, d], after[row, d])):
                pattern = patterns[row, column]
                change += table[row, column, pattern ^ bit] - table[row, column, pattern]
                patterns[row, column] = pattern ^ bit
    return change


@kernel
def _is_possible(shape: np.ndarray, is_hinged: bool, size: float) -> bool:
    sides = shape[1] - shape[0], shape[3] - shape[2]
    thickest = 0.5 * sides[0] if is_hinged else 0.03 * size
    is_solid = min(sides) > 0.02 * size and 0.01 * size < shape[THICKNESS] < max(thickest, 0.02 * size)
    is_in_range = shape[VALUES:].min() >= 0 and shape[VALUES:].max() < (MOST_TURN_RAD if is_hinged else size)
    return is_solid and is_in_range and 0 <= shape[HINGE] <= 1


@kernel
def annealed(
    table: np.ndarray,
    P: np.ndarray,
    start: np.ndarray,
    is_hinged: bool,
    size: float,
    free: np.ndarray,
    heats: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The best shape, and how much less it costs than no part. `P` leads to pixels, and each heat is a step."""
    count, (height, width) = len(start) - VALUES, table.shape[:2]
    patterns, points, ends = np.zeros((height, width), np.uint8), np.empty((8, 3)), np.empty((height, 2))
    spans, trial_spans = np.zeros((count, height, 2), np.int64), np.zeros((count, height, 2), np.int64)
    shape, trial, best, cost, least = start.copy(), start.copy(), start.copy(), 0.0, np.inf
    span = MOST_TURN_RAD if is_hinged else size
    for step in range(len(heats)):
        trial[:], which = shape, free[rng.integers(0, len(free))]
        first, last = (which - VALUES, which - VALUES + 1) if step and which >= VALUES else (0, count)
        if step:
            leap = rng.normal() * 0.004 * 70 ** rng.random()
            trial[which] += leap * (span if which >= VALUES else 3 if which == HINGE else size)
            if which < THICKNESS and rng.random() < 0.25:  # both sides at once
                trial[which ^ 1] += leap * size
            if not _is_possible(trial, is_hinged, size):
                continue
        change = 0.0
        for k in range(first, last):
            corners(trial, trial[VALUES + k], is_hinged, points)
            outline(points, P, width, trial_spans[k], ends)
            change += _redrawn(table, patterns, 1 << k, spans[k], trial_spans[k])
        if step == 0 or change < heats[step] * rng.exponential():
            shape[:], spans[first:last], cost = trial, trial_spans[first:last], cost + change
            if cost < least:
                best[:], least = shape, cost
        else:
            for k in range(first, last):
                _redrawn(table, patterns, 1 << k, trial_spans[k], spans[k])
    return best, -least
