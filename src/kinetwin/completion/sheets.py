"""Flat, assumed surface."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.surfels import Surfels

EmptinessTest = Callable[[Surfels], np.ndarray]

MOST_SEEN_EMPTY = 0.25  # of a sheet; with more, there is no such sheet


def sheet(
    axes: np.ndarray, low: np.ndarray, high: np.ndarray, normal: np.ndarray, like: Surfels, spacing_m: float
) -> Surfels:
    """The rectangle between two corners that differ along two of the `axes`, coloured like some other surface."""
    steps = [
        np.linspace(a, b, int(np.ceil(abs(b - a) / (0.8 * spacing_m))) + 1) for a, b in zip(low, high, strict=True)
    ]
    points = np.stack(np.meshgrid(*steps), -1).reshape(-1, 3) @ axes
    same = np.ones((len(points), 1))
    return Surfels(points, same * normal, same * np.median(like.colours, axis=0), same[:, 0] * np.median(like.weights))


def not_covered(new: Surfels, body: Surfels, reach_m: float, spacing_m: float) -> np.ndarray:
    """Where the body has no parallel surface within `reach_m` before or behind the sheet."""
    normal = new.normals[0]
    heights_m = (body.points - new.points[0]) @ normal
    is_near = (np.abs(heights_m) < reach_m) & (np.abs(body.normals @ normal) > 0.8)
    flattened = (body.points - np.outer(heights_m, normal))[is_near]
    return np.isinf(KDTree(flattened).query(new.points, distance_upper_bound=0.8 * spacing_m)[0])
