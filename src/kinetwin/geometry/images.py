"""Looking places up in an image."""

import numpy as np

from kinetwin.compute import lean_kernel


def rows_and_columns(pixels: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Of the pixels that (N, 2) places fall in, x then y. One outside the image gets the nearest on its border."""
    columns, rows = np.nan_to_num(pixels).clip(0, np.array(shape[1::-1]) - 1).astype(int).T
    return rows, columns


@lean_kernel
def bilinear(image: np.ndarray, x: float, y: float) -> float:
    """Pixel centres are at whole numbers, and the place is inside the last of them."""
    column, row = int(x), int(y)
    upper = image[row, column] + (x - column) * (1.0 * image[row, column + 1] - image[row, column])
    lower = image[row + 1, column] + (x - column) * (1.0 * image[row + 1, column + 1] - image[row + 1, column])
    return float(upper + (y - row) * (lower - upper))


def reduced_size(size: tuple[int, int], most_side_px: int) -> tuple[int, int]:
    shrink = min(most_side_px / max(size), 1)
    return max(round(shrink * size[0]), 1), max(round(shrink * size[1]), 1)
