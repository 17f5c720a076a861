"""Alpha blending of projected splats on a CPU, and its gradient. A tile's row of 16 pixels is one vector.

A footprint is a row of x, y, the inverse covariance's a, b and c, and opacity. Alpha is blended as one more
channel that is 1 for every splat.
"""

from typing import Any

import numba
import numpy as np

from kinetwin.compute import THREADS, kernel, parallel_map
from kinetwin.splats.conventions import LEAST_ALPHA, LEAST_TRANSMITTANCE, MOST_ALPHA
from kinetwin.splats.lanes import WIDTH as TILE
from kinetwin.splats.lanes import filled, if_less, load, store, total
from kinetwin.splats.tiles import Tiles

FOOTPRINT = 6
_BATCH = 64  # splats fetched at once, so that their cache misses overlap


def blend(tiles: Tiles, footprints: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(C + 1, H, W): the features, then alpha."""
    image = np.empty((features.shape[1] + 1, tiles.height, tiles.width), np.float32)
    inputs = THREADS, tiles.starts, tiles.entries, footprints, features, (0,) * features.shape[1], image
    parallel_map(lambda lot: _blend(lot, *inputs), range(THREADS))
    return image


def blend_backward(
    tiles: Tiles, footprints: np.ndarray, features: np.ndarray, image: np.ndarray, d_image: np.ndarray
) -> np.ndarray:
    """(N, 6 + C): the gradients of the footprints and of the features."""
    inputs = THREADS, tiles.starts, tiles.entries, footprints, features, (0,) * features.shape[1], image, d_image
    gradients, *others = parallel_map(lambda lot: _blend_backward(lot, *inputs), range(THREADS))
    for other in others:
        gradients += other
    return gradients


@numba.njit(inline="always")
def _fetch(batch: np.ndarray, entries: np.ndarray, footprints: np.ndarray, features: np.ndarray, channels: int) -> None:
    for n in range(len(entries)):
        i = np.uint64(entries[n] >> 8)
        for k in range(FOOTPRINT):
            batch[n, k] = footprints[i, k]
        for k in range(channels):
            batch[n, FOOTPRINT + k] = features[i, k]


@numba.njit(inline="always")
def _cover(power: Any, opacity: float, before: Any) -> tuple[Any, Any]:
    """Alpha for a sixteenth of the exponent, and the transmittance after it. That is 0 once a pixel is finished."""
    x = if_less(power, -1.0, -1.0, power)
    square = x * x
    x = (1.0 + x) + square * ((1 / 2 + x * (1 / 6)) + square * (1 / 24 + x * (1 / 120)))  # exp, then its 16th power
    x = x * x
    x = x * x
    x = x * x
    alpha = x * (x * opacity)
    alpha = if_less(alpha, LEAST_ALPHA, 0.0, if_less(alpha, MOST_ALPHA, alpha, MOST_ALPHA))
    after = before - before * alpha
    return if_less(LEAST_TRANSMITTANCE, after, alpha, 0.0), if_less(LEAST_TRANSMITTANCE, after, after, 0.0)


@numba.njit(inline="always")
def _exponent(dx: Any, a: float, b: float, c: float) -> tuple[Any, Any, Any]:
    """A sixteenth of the Gaussian's exponent along a row, as the coefficients of 1, dy and dy²."""
    return dx * dx * a * (-1 / 32), dx * b * (-1 / 16), filled(c) * (-1 / 32)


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
    per_channel: tuple[int, ...],  # its length is part of its type, so that loops over channels unroll
    image: np.ndarray,
) -> None:
    channels, (_, height, width) = len(per_channel), image.shape
    columns, centres = (width + TILE - 1) // TILE, load(np.arange(0.5, TILE).astype(np.float32), 0)
    transmittance, sums = np.empty((TILE, TILE), np.float32), np.empty((TILE, channels + 1, TILE), np.float32)
    batch = np.empty((_BATCH, FOOTPRINT + channels), np.float32)
    for tile in range(lot, len(starts) - 1, lots):
        left, top = tile % columns * TILE, tile // columns * TILE
        transmittance[:], sums[:] = 1, 0
        for start in range(starts[tile], starts[tile + 1], _BATCH):
            some = entries[start : min(start + _BATCH, starts[tile + 1])]
            _fetch(batch, some, footprints, features, channels)
            for n in range(len(some)):
                first_row, opacity = some[n] >> 4 & 15, batch[n, 5]
                p0, p1, p2 = _exponent(centres + left - batch[n, 0], batch[n, 2], batch[n, 3], batch[n, 4])
                dy = filled(top + first_row + 0.5) - batch[n, 1]
                for row in range(first_row, (some[n] & 15) + 1):
                    before = load(transmittance, row)
                    alpha, after = _cover(p0 + dy * (p1 + dy * p2), opacity, before)
                    store(transmittance, row, after)
                    weight, first, dy = alpha * before, row * (channels + 1), dy + 1.0
                    for k in range(channels):
                        store(sums, first + k, load(sums, first + k) + weight * batch[n, FOOTPRINT + k])
                    store(sums, first + channels, load(sums, first + channels) + weight)
            if _is_finished(transmittance):
                break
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
    per_channel: tuple[int, ...],
    image: np.ndarray,
    d_image: np.ndarray,
) -> np.ndarray:
    """Front to back, like the forward pass, so that nothing per splat need be stored.

    Let s be a splat's features dotted with the pixel's gradient, and R the sum of weight × s over the splats
    behind it. Then d/d alpha = T s - R / (1 - alpha), and R starts as the pixel dotted with its gradient.
    """
    channels, (_, height, width) = len(per_channel), image.shape
    columns, centres = (width + TILE - 1) // TILE, load(np.arange(0.5, TILE).astype(np.float32), 0)
    gradients = np.zeros((len(footprints), FOOTPRINT + channels), np.float32)
    transmittance, behind = np.empty((TILE, TILE), np.float32), np.empty((TILE, TILE), np.float32)
    d_pixels, d_features = np.empty((TILE, channels + 1, TILE), np.float32), np.zeros((channels, TILE), np.float32)
    batch = np.empty((_BATCH, FOOTPRINT + channels), np.float32)  # each splat's values, and then their gradients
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
        for start in range(starts[tile], starts[tile + 1], _BATCH):
            some = entries[start : min(start + _BATCH, starts[tile + 1])]
            _fetch(batch, some, footprints, features, channels)
            for n in range(len(some)):
                first_row, a, b, c, opacity = some[n] >> 4 & 15, batch[n, 2], batch[n, 3], batch[n, 4], batch[n, 5]
                dx, dy = centres + left - batch[n, 0], filled(top + first_row + 0.5) - batch[n, 1]
                p0, p1, p2 = _exponent(dx, a, b, c)
                m0 = m1 = m2 = filled(0.0)  # d/d log alpha, summed over rows with 1, dy and dy²
                for row in range(first_row, (some[n] & 15) + 1):
                    before = load(transmittance, row)
                    alpha, after = _cover(p0 + dy * (p1 + dy * p2), opacity, before)
                    store(transmittance, row, after)
                    weight, first = alpha * before, row * (channels + 1)
                    s = load(d_pixels, first + channels)
                    for k in range(channels):
                        d_pixel = load(d_pixels, first + k)
                        s = s + d_pixel * batch[n, FOOTPRINT + k]
                        store(d_features, k, load(d_features, k) + weight * d_pixel)
                    rest = load(behind, row) - weight * s
                    store(behind, row, rest)
                    d_log = if_less(alpha, MOST_ALPHA, weight * s - rest * (alpha / (1.0 - alpha)), 0.0)
                    m0, m1, m2, dy = m0 + d_log, m1 + d_log * dy, m2 + d_log * (dy * dy), dy + 1.0
                along_x, along_y = total(m0 * dx), total(m1)
                batch[n, 0], batch[n, 1] = a * along_x + b * along_y, b * along_x + c * along_y
                batch[n, 2], batch[n, 3], batch[n, 4] = total(m0 * dx * dx * -0.5), -total(m1 * dx), total(m2 * -0.5)
                batch[n, 5] = total(m0) / opacity
                for k in range(channels):
                    batch[n, FOOTPRINT + k] = total(load(d_features, k))
                    store(d_features, k, 0.0)
            for n in range(len(some)):
                for k in range(FOOTPRINT + channels):
                    gradients[np.uint64(some[n] >> 8), k] += batch[n, k]
            if _is_finished(transmittance):
                break
    return gradients
