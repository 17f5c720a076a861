"""Alpha blending of projected splats on a CPU, and its gradient. A tile's row of 16 pixels is one vector.

A footprint is a row of x, y, the inverse covariance's a, b and c, and opacity. Alpha is blended as one more
channel that is 1 for every splat.
"""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from kinetwin.compute import THREADS, kernel, parallel_map
from kinetwin.splats.conventions import LEAST_ALPHA, LEAST_TRANSMITTANCE, MOST_ALPHA
from kinetwin.splats.lanes import WIDTH as TILE
from kinetwin.splats.lanes import filled, if_less, load, store, total

FOOTPRINT = 6


@dataclass(frozen=True)
class Tiles:
    """Which splats touch each tile, nearest first."""

    width: int
    height: int
    starts: np.ndarray  # (tiles + 1,) into `entries`
    entries: np.ndarray  # (E, 3) int32: a splat, and the first and last pixel row that it reaches

    @staticmethod
    def sorted(footprints: np.ndarray, depths: np.ndarray, width: int, height: int) -> "Tiles":
        # Positive floats order as their bits do. With the index in the key, ties fall alike on every CPU.
        keys = depths.view(np.int32).astype(np.int64) << 32 | np.arange(len(depths))
        return Tiles(width, height, *_bin(footprints, np.sort(keys) & 0xFFFFFFFF, width, height))


def blend(tiles: Tiles, footprints: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(C + 1, H, W): the features, then alpha."""
    image = np.empty((features.shape[1] + 1, tiles.height, tiles.width), np.float32)
    parallel_map(
        lambda lot: _blend(lot, THREADS, tiles.starts, tiles.entries, footprints, features, image), range(THREADS)
    )
    return image


def blend_backward(
    tiles: Tiles, footprints: np.ndarray, features: np.ndarray, image: np.ndarray, d_image: np.ndarray
) -> np.ndarray:
    """(N, 6 + C): the gradients of the footprints and of the features."""
    inputs = THREADS, tiles.starts, tiles.entries, footprints, features, image, d_image
    gradients, *others = parallel_map(lambda lot: _blend_backward(lot, *inputs), range(THREADS))
    for other in others:
        gradients += other
    return gradients


@kernel
def _bin(footprints: np.ndarray, order: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    columns = (width + TILE - 1) // TILE
    starts = np.zeros(columns * ((height + TILE - 1) // TILE) + 2, np.int64)
    boxes = np.empty((len(footprints), 4), np.int32)  # the first and last pixel at which alpha can count
    for i in range(len(footprints)):
        x, y, a, b, c, opacity = footprints[i]
        boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = 0, -1, 0, -1
        if opacity >= LEAST_ALPHA:
            reach = 2 * np.log(opacity / LEAST_ALPHA) / (a * c - b * b)
            half_width, half_height = np.sqrt(reach * c), np.sqrt(reach * a)
            left, right = max(np.ceil(x - half_width - 0.5), 0), min(np.floor(x + half_width - 0.5), width - 1)
            top, bottom = max(np.ceil(y - half_height - 0.5), 0), min(np.floor(y + half_height - 0.5), height - 1)
            if reach >= 0 and left <= right and top <= bottom:
                boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = left, right, top, bottom
        for row in range(boxes[i, 2] // TILE, boxes[i, 3] // TILE + 1):
            for column in range(boxes[i, 0] // TILE, boxes[i, 1] // TILE + 1):
                starts[row * columns + column + 2] += 1
    starts = np.cumsum(starts)
    entries = np.empty((starts[-1], 3), np.int32)
    for i in order:
        for row in range(boxes[i, 2] // TILE, boxes[i, 3] // TILE + 1):
            top, bottom = max(boxes[i, 2] - row * TILE, 0), min(boxes[i, 3] - row * TILE, TILE - 1)
            for column in range(boxes[i, 0] // TILE, boxes[i, 1] // TILE + 1):
                slot = starts[row * columns + column + 1]
                entries[slot, 0], entries[slot, 1], entries[slot, 2] = i, top, bottom
                starts[row * columns + column + 1] += 1
    return starts[:-1], entries


@numba.njit(inline="always")
def _cover(dx: Any, dy: Any, a: float, b: float, c: float, opacity: float, before: Any) -> tuple[Any, Any]:
    """A splat's alpha along a row, and the transmittance after it. That is 0 once a pixel is finished."""
    x = (dx * (dx * (0.5 * a) + b * dy) + 0.5 * c * dy * dy) * (-1 / 16)
    x = if_less(x, -1.0, -1.0, x)
    x = 1.0 + x * (1.0 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))  # exp, then to the 16th power
    x = x * x
    x = x * x
    x = x * x
    alpha = x * x * opacity
    alpha = if_less(alpha, LEAST_ALPHA, 0.0, if_less(alpha, MOST_ALPHA, alpha, MOST_ALPHA))
    after = before - before * alpha
    return if_less(LEAST_TRANSMITTANCE, after, alpha, 0.0), if_less(LEAST_TRANSMITTANCE, after, after, 0.0)


@numba.njit(inline="always")
def _is_finished(transmittance: np.ndarray) -> bool:
    rest = filled(0.0)
    for row in range(TILE):
        rest = rest + load(transmittance, row)
    return bool(total(rest) == 0)


@kernel
def _blend(
    lot: int,
    lots: int,
    starts: np.ndarray,
    entries: np.ndarray,
    footprints: np.ndarray,
    features: np.ndarray,
    image: np.ndarray,
) -> None:
    channels, (_, height, width) = features.shape[1], image.shape
    columns, centres = (width + TILE - 1) // TILE, load(np.arange(0.5, TILE).astype(np.float32), 0)
    transmittance, sums = np.empty((TILE, TILE), np.float32), np.empty((TILE, channels + 1, TILE), np.float32)
    for tile in range(lot, len(starts) - 1, lots):
        left, top = tile % columns * TILE, tile // columns * TILE
        transmittance[:], sums[:] = 1, 0
        for entry in range(starts[tile], starts[tile + 1]):
            if entry % 32 == 0 and _is_finished(transmittance):
                break
            i = entries[entry, 0]
            a, b, c, opacity = footprints[i, 2], footprints[i, 3], footprints[i, 4], footprints[i, 5]
            dx, y = centres + (left - footprints[i, 0]), np.float32(top + 0.5 - footprints[i, 1])
            for row in range(entries[entry, 1], entries[entry, 2] + 1):
                before = load(transmittance, row)
                alpha, after = _cover(dx, y + np.float32(row), a, b, c, opacity, before)
                store(transmittance, row, after)
                weight, first = alpha * before, row * (channels + 1)
                for k in range(channels):
                    store(sums, first + k, load(sums, first + k) + weight * features[i, np.uint64(k)])
                store(sums, first + channels, load(sums, first + channels) + weight)
        for k in range(channels + 1):
            for row in range(min(TILE, height - top)):
                for column in range(min(TILE, width - left)):
                    image[k, top + row, left + column] = sums[row, k, column]


@kernel
def _blend_backward(
    lot: int,
    lots: int,
    starts: np.ndarray,
    entries: np.ndarray,
    footprints: np.ndarray,
    features: np.ndarray,
    image: np.ndarray,
    d_image: np.ndarray,
) -> np.ndarray:
    """Front to back, like the forward pass, so that nothing per splat need be stored.

    Let s be a splat's features dotted with the pixel's gradient, and R the sum of weight × s over the splats
    behind it. Then d/d alpha = T s - R / (1 - alpha), and R starts as the pixel dotted with its gradient.
    """
    channels, (_, height, width) = features.shape[1], image.shape
    columns, centres = (width + TILE - 1) // TILE, load(np.arange(0.5, TILE).astype(np.float32), 0)
    gradients = np.zeros((len(footprints), FOOTPRINT + channels), np.float32)
    transmittance, behind = np.empty((TILE, TILE), np.float32), np.empty((TILE, TILE), np.float32)
    d_pixels, d_features = np.empty((TILE, channels + 1, TILE), np.float32), np.zeros((channels, TILE), np.float32)
    for tile in range(lot, len(starts) - 1, lots):
        if starts[tile] == starts[tile + 1]:
            continue
        left, top = tile % columns * TILE, tile // columns * TILE
        transmittance[:], behind[:], d_pixels[:] = 1, 0, 0
        for k in range(channels + 1):
            for row in range(min(TILE, height - top)):
                for column in range(min(TILE, width - left)):
                    d_pixels[row, k, column] = d_image[k, top + row, left + column]
                    behind[row, column] += d_pixels[row, k, column] * image[k, top + row, left + column]
        for entry in range(starts[tile], starts[tile + 1]):
            if entry % 32 == 0 and _is_finished(transmittance):
                break
            i = entries[entry, 0]
            a, b, c, opacity = footprints[i, 2], footprints[i, 3], footprints[i, 4], footprints[i, 5]
            dx, y = centres + (left - footprints[i, 0]), np.float32(top + 0.5 - footprints[i, 1])
            m0 = m1 = m2 = filled(0.0)  # d/d log alpha, summed over rows with 1, dy and dy²
            for row in range(entries[entry, 1], entries[entry, 2] + 1):
                before, dy = load(transmittance, row), y + np.float32(row)
                alpha, after = _cover(dx, dy, a, b, c, opacity, before)
                store(transmittance, row, after)
                weight, first = alpha * before, row * (channels + 1)
                s = load(d_pixels, first + channels)
                for k in range(channels):
                    d_pixel = load(d_pixels, first + k)
                    s = s + d_pixel * features[i, np.uint64(k)]
                    store(d_features, k, load(d_features, k) + weight * d_pixel)
                rest = load(behind, row) - weight * s
                store(behind, row, rest)
                d_log = if_less(alpha, MOST_ALPHA, weight * s - rest * alpha / (1.0 - alpha), 0.0)
                m0, m1, m2 = m0 + d_log, m1 + d_log * dy, m2 + d_log * (dy * dy)
            along_x, along_y = total(m0 * dx), total(m1)
            gradients[i, 0] += a * along_x + b * along_y
            gradients[i, 1] += b * along_x + c * along_y
            gradients[i, 2] -= 0.5 * total(m0 * dx * dx)
            gradients[i, 3] -= total(m1 * dx)
            gradients[i, 4] -= 0.5 * total(m2)
            gradients[i, 5] += total(m0) / opacity
            for k in range(channels):
                gradients[i, FOOTPRINT + k] += total(load(d_features, k))
                store(d_features, k, 0.0)
    return gradients
