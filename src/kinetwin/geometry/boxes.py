"""The three directions along which a piece of surface is built."""

import cv2
import numpy as np

from kinetwin.geometry.rigid import frame_around, unit
from kinetwin.geometry.surfels import Surfels

_PARALLEL_COSINE = np.cos(np.radians(10))


def commonest_direction(normals: np.ndarray) -> tuple[np.ndarray, int]:
    """The direction, up to sign, that most normals share, and how many do."""
    trials = normals[:: 1 + len(normals) // 100]
    direction = trials[np.argmax((np.abs(trials @ normals.T) > _PARALLEL_COSINE).sum(1))]
    for _ in range(3):
        cosines = normals @ direction
        parallel = np.abs(cosines) > _PARALLEL_COSINE
        direction = unit(np.sign(cosines[parallel]) @ normals[parallel])
    return direction, int(parallel.sum())


def box_axes(surfels: Surfels, first_axis: np.ndarray | None = None) -> np.ndarray:
    """Rows of a rotation: the commonest normal or `first_axis`, then the side faces' or else the outline's axes."""
    normals = surfels.normals[:: 1 + len(surfels) // 4000]
    first = commonest_direction(normals)[0] if first_axis is None else first_axis
    sides = normals[np.abs(normals @ first) < 0.15]
    second, count = commonest_direction(sides) if len(sides) else (first, 0)
    if count < 0.1 * len(normals):
        plane = frame_around(first)[:2]
        flat = ((surfels.points - surfels.points[0]) @ plane.T).astype(np.float32)
        angle = np.radians(cv2.minAreaRect(flat)[2])
        second = np.array([np.cos(angle), np.sin(angle)]) @ plane
    second = unit(second - first * (second @ first))
    return np.array([first, second, np.cross(first, second)])


def distinct_axes(axes: np.ndarray, within_deg: float) -> np.ndarray:
    """The axes without those that are parallel to an earlier one."""
    parallel = np.abs(axes @ axes.T) > np.cos(np.radians(within_deg))
    return axes[~np.tril(parallel, -1).any(1)]
