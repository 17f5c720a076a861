"""Sorting projected splats by depth, into tiles of 16 x 16 pixels."""

from dataclasses import dataclass

import numpy as np

from kinetwin.compute import kernel, parallel_map
from kinetwin.splats.conventions import LEAST_ALPHA
from kinetwin.splats.lanes import WIDTH as TILE


@dataclass(frozen=True)
class Tiles:
    """Which splats touch each tile, nearest first."""

    width: int
    height: int
    starts: np.ndarray  # (tiles + 1,) into `entries`
    entries: np.ndarray  # (E,) a splat × 256 + the first × 16 + the last of the tile's rows that it reaches

    @staticmethod
    def sorted(footprints: np.ndarray, depths: np.ndarray, width: int, height: int) -> "Tiles":
        # Positive floats order as their bits do. With the index in the key, ties fall alike on every CPU.
        keys = depths.view(np.int32).astype(np.int64) << 32 | np.arange(len(depths))
        ordered, boxes = parallel_map(
            lambda job: job(), [lambda: np.sort(keys), lambda: _boxes(footprints, width, height)]
        )
        order = ordered.astype(np.int32)
        return Tiles(width, height, *_bin(boxes.take(order, 0), order, width, height))


@kernel
def _boxes(footprints: np.ndarray, width: int, height: int) -> np.ndarray:
    """The first and last column, then row, in which each splat's alpha can count."""
    boxes = np.empty((len(footprints), 4), np.int16)
    for i in range(len(footprints)):
        x, y, a, b, c = (
            footprints[i, 0] - 0.5,
            footprints[i, 1] - 0.5,
            footprints[i, 2],
            footprints[i, 3],
            footprints[i, 4],
        )
        reach = 2 * np.log(footprints[i, 5] * np.float32(1 / LEAST_ALPHA)) / (a * c - b * b)
        half_width, half_height = np.sqrt(reach * c), np.sqrt(reach * a)
        left, right = max(np.ceil(x - half_width), 0.0), min(np.floor(x + half_width), width - 1.0)
        top, bottom = max(np.ceil(y - half_height), 0.0), min(np.floor(y + half_height), height - 1.0)
        if not (reach >= 0 and left <= right and top <= bottom):
            left, right, top, bottom = 0.0, -1.0, 0.0, -1.0
        boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = left, right, top, bottom
    return boxes


@kernel
def _bin(boxes: np.ndarray, splats: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = (width + TILE - 1) // TILE, (height + TILE - 1) // TILE
    corners = np.zeros((rows + 1, columns + 1), np.int64)  # summed along both axes, these count each tile's boxes
    for i in range(len(boxes)):
        left, right, top, bottom = boxes[i, 0] >> 4, (boxes[i, 1] >> 4) + 1, boxes[i, 2] >> 4, (boxes[i, 3] >> 4) + 1
        corners[top, left] += 1
        corners[top, right] -= 1
        corners[bottom, left] -= 1
        corners[bottom, right] += 1
    starts, count = np.zeros(rows * columns + 1, np.int64), 0
    for row in range(rows):
        here = 0
        for column in range(columns):
            corners[row + 1, column] += corners[row, column]
            here += corners[row, column]
            starts[row * columns + column + 1], count = count, count + here
    entries = np.empty(count, np.int64)
    for i in range(len(boxes)):
        for row in range(boxes[i, 2] >> 4, (boxes[i, 3] >> 4) + 1):
            entry = splats[i] * 256 + max(boxes[i, 2] - row * TILE, 0) * 16 + min(boxes[i, 3] - row * TILE, TILE - 1)
            for tile in range(row * columns + (boxes[i, 0] >> 4), row * columns + (boxes[i, 1] >> 4) + 1):
                entries[starts[tile + 1]] = entry
                starts[tile + 1] += 1
    return starts, entries
