"""Quadrilaterals in one keyframe that may be a part's face: those that its edges enclose, and those of its masks."""

import cv2
import numpy as np

from kinetwin.compute import kernel, lean_kernel
from kinetwin.geometry.rigid import length

_BASES, _LINES, _PER_BASE = 3, 36, 2  # moving edges that quads are built on, edges around each, and quads kept
_ON_LINE_PX, _CELL_PX = 2.0, 3.0
_STILL_WORTH, _GAP_PRICE = 0.5, 0.5  # of a pixel of outline, against one on a moving edge
_LEAST_SIDE_PX, _LEAST_MASK_SIDE_PX = 12.0, 5
_OPPOSITE_SINE, _CORNER_SINE = 0.6, 0.3  # the most between opposite sides, and the least between neighbours
_SAME_QUAD = 0.12  # of its size, between corners
_LEAST_FILL = 0.8  # of a quad by its mask, and the other way round


def enclosed(ends_px: np.ndarray, moving: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return (N, 4, 2) corners, from (S, 2, 2) edges and how surely each moves. The picture's border may be a side."""
    lengths_px, quads = length(ends_px[:, 1] - ends_px[:, 0]), np.empty((0, 4, 2))
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    borders, worths = np.stack([corners, np.roll(corners, -1, axis=0)], 1), np.maximum(moving, _STILL_WORTH)
    for base in np.argsort(-lengths_px * moving)[: min(_BASES, np.sum(moving > 0.5))]:
        apart_px = length(ends_px[:, :, None] - ends_px[base]).min((1, 2))
        nearness = lengths_px * worths / (1 + apart_px / lengths_px[base]) ** 2 * (apart_px > 0)
        lines = np.vstack([ends_px[[base, *np.argsort(-nearness)[:_LINES]]], borders])
        found, scores = _best_quads(lines, _running_worths(lines, ends_px, worths, float(length(size))))
        count = len(quads)
        for quad in found[np.argsort(-scores)[: min(np.sum(scores > 0), 200)]]:
            if len(quads) < count + _PER_BASE and not is_among(quad, quads):
                quads = np.vstack([quads, [quad]])
    return quads


def is_among(quad: np.ndarray, quads: np.ndarray) -> bool:
    gaps_px = length(quads[:, :, None] - quad).min(1).max(1)
    return bool(np.any(gaps_px < _SAME_QUAD * np.sqrt(cv2.contourArea(quad.astype(np.float32)))))


def outlining(mask: np.ndarray) -> np.ndarray | None:
    """Return the (4, 2) corners of a mask that has about four, though a hand may hide some of it."""
    outline = max(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    if len(hull := cv2.convexHull(outline)) < 4:
        return None
    quad = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(-1, 2)
    is_stout = len(quad) == 4 and length(quad - np.roll(quad, 1, axis=0)).min() > _LEAST_MASK_SIDE_PX
    return quad + 0.5 if is_stout and cv2.contourArea(outline) > _LEAST_FILL * cv2.contourArea(quad) else None


@lean_kernel
def _local(line: np.ndarray, x: float, y: float) -> tuple[float, float]:
    """Return how far a point is along a line from its first end, and how far beside it."""
    dx, dy = line[1, 0] - line[0, 0], line[1, 1] - line[0, 1]
    size, x, y = np.hypot(dx, dy), x - line[0, 0], y - line[0, 1]
    return (x * dx + y * dy) / size, (y * dx - x * dy) / size


@kernel
def _running_worths(lines: np.ndarray, ends: np.ndarray, worths: np.ndarray, reach_px: float) -> np.ndarray:
    """Return the sums of what each line is worth as an outline, up to each cell. Its first end is in the middle."""
    middle = int(reach_px / _CELL_PX)
    totals = np.zeros((len(lines), 2 * middle))
    for index in range(len(lines) - 4):  # the borders are worth nothing, and cost nothing
        cells = np.full(2 * middle, -_GAP_PRICE)
        for edge in range(len(ends)):
            first, first_gap = _local(lines[index], ends[edge, 0, 0], ends[edge, 0, 1])
            last, last_gap = _local(lines[index], ends[edge, 1, 0], ends[edge, 1, 1])
            if max(abs(first_gap), abs(last_gap)) < _ON_LINE_PX:
                on = cells[middle + int(min(first, last) / _CELL_PX) : middle + int(max(first, last) / _CELL_PX) + 1]
                on[:] = np.maximum(on, worths[edge])
        totals[index] = np.cumsum(cells) * _CELL_PX
    return totals


@kernel
def _best_quads(lines: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the quads that have the first line as a side, and their scores: the best for each pair of other sides."""
    count, middle = len(lines), totals.shape[1] // 2
    along, sines = np.zeros((count, count)), np.zeros((count, count))  # where, and how steeply, two lines cross
    for i in range(count):
        for j in range(count):
            first, first_gap = _local(lines[i], lines[j, 0, 0], lines[j, 0, 1])
            last, last_gap = _local(lines[i], lines[j, 1, 0], lines[j, 1, 1])
            sines[i, j] = abs(last_gap - first_gap) / np.hypot(last - first, last_gap - first_gap)
            along[i, j] = first + (last - first) * first_gap / (first_gap - last_gap + 1e-12)
    cells = np.clip(along / _CELL_PX + middle, 0, 2 * middle - 1).astype(np.int64)
    quads, scores, sides = np.zeros((count**2, 4, 2)), np.zeros(count**2), np.zeros(4, np.int64)
    corners, base_px = np.empty((4, 2)), np.hypot(lines[0, 1, 0] - lines[0, 0, 0], lines[0, 1, 1] - lines[0, 0, 1])
    for left in range(1, count):
        for right in range(1, count):
            is_spanned = along[0, left] < base_px / 3 and along[0, right] > 2 * base_px / 3
            if (
                not is_spanned
                or min(sines[0, left], sines[0, right]) < _CORNER_SINE
                or sines[left, right] > _OPPOSITE_SINE
            ):
                continue
            for far in range(1, count):
                if sines[0, far] > _OPPOSITE_SINE or min(sines[far, left], sines[far, right]) < _CORNER_SINE:
                    continue
                sides[1], sides[2], sides[3], score = right, far, left, 0.0
                for k in range(4):
                    own, before, after = sides[k], sides[k - 1], sides[(k + 1) % 4]
                    low, high = min(cells[own, before], cells[own, after]), max(cells[own, before], cells[own, after])
                    score += (
                        totals[own, high] - totals[own, low] if (high - low) * _CELL_PX > _LEAST_SIDE_PX else -np.inf
                    )
                    dx, dy = lines[own, 1, 0] - lines[own, 0, 0], lines[own, 1, 1] - lines[own, 0, 1]
                    share = along[own, before] / np.hypot(dx, dy)
                    corners[k, 0], corners[k, 1] = lines[own, 0, 0] + share * dx, lines[own, 0, 1] + share * dy
                if score > scores[left * count + right] and _is_convex(corners):
                    scores[left * count + right], quads[left * count + right] = score, corners
    return quads, scores


@lean_kernel
def _is_convex(corners: np.ndarray) -> bool:
    turns = 0.0
    for k in range(4):
        a, b, c = corners[k - 2], corners[k - 1], corners[k]
        turns += np.sign((b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0]))
    return abs(turns) == 4
