"""The three directions along which a piece of surface is built."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.geometry.rigid import frame_around, unit
from kinetwin.geometry.surfels import Surfels

_PARALLEL_COSINE = np.cos(np.radians(10))


@dataclass(frozen=True)
class Box:
    axes: np.ndarray  # (3, 3) rows
    ends: np.ndarray  # (2, 3) the least and the most along each

    @staticmethod
    def around(body: Surfels) -> "Box":
        """Without its few outermost points."""
        axes = box_axes(body)
        return Box(axes, np.quantile(body.points @ axes.T, [0.005, 0.995], axis=0))

    @property
    def sides(self) -> np.ndarray:
        return np.ptp(self.ends, axis=0)

    def corners(self) -> np.ndarray:
        return np.stack(np.meshgrid(*self.ends.T), -1).reshape(-1, 3) @ self.axes

    def moved(self, T_new_old: np.ndarray) -> "Box":
        axes = self.axes @ T_new_old[:3, :3].T
        return Box(axes, self.ends + axes @ T_new_old[:3, 3])

    def depths(self, rays: np.ndarray) -> np.ndarray:
        """By what each of (N, 3) rays from the origin must be multiplied to reach it. Infinite for a miss."""
        spans = self.ends[:, :, None] / (self.axes @ rays.T + 1e-30)
        near, far = spans.min(0).max(0), spans.max(0).min(0)
        return np.where((near > 0) & (near <= far), near, np.inf)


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
