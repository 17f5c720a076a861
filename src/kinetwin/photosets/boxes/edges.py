"""How well a box's edges lie on the photos'. Its outline alone does not say where its nearest corner is."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.views import Camera

_ALONG_RAD, _NEAR_PX = 0.04, 1.5
# Points on a unit cube's edges, and the axis along which each edge runs.
_POINTS = np.array(
    [np.roll([share, a, b], axis) for axis, a, b in np.ndindex(3, 2, 2) for share in np.linspace(0.05, 0.95, 12)]
)
_AXES = np.repeat(np.arange(3), len(_POINTS) // 3)


@dataclass(frozen=True)
class Edges:
    grid: Camera
    axes: np.ndarray
    nearness: np.ndarray  # (3, H, W) from 0 to 1: to an edge along each axis that most photos have

    @staticmethod
    def of(segments: list[np.ndarray], lens: Camera, axes: np.ndarray, grid: Camera) -> "Edges":
        """From each photo's line segments."""
        counts = np.zeros((3, grid.height, grid.width))
        for own in segments:
            rays = lens.unproject(own[..., 1].ravel() - 0.5, own[..., 0].ravel() - 0.5, np.ones(2 * len(own)))
            ends = (16 * (grid.project(rays) - 0.5)).astype(np.int32).reshape(-1, 2, 2)
            planes = rigid.unit(np.cross(rays[::2], rays[1::2]))
            for count, axis in zip(counts, axes, strict=True):
                is_off = np.ones(count.shape, np.uint8)
                cv2.polylines(is_off, list(ends[np.abs(planes @ axis) < _ALONG_RAD]), False, 0, shift=4)
                count += 1 / (1 + (np.minimum(cv2.distanceTransform(is_off, cv2.DIST_L2, 3), 100) / _NEAR_PX) ** 2)
        return Edges(grid, axes, np.minimum(counts / (0.6 * len(segments)), 1))

    def along(self, box: Box) -> float:
        """0 to 1, over the edges of the faces that the camera sees."""
        is_seen = (((_POINTS == 0) & (box.ends[0] > 0)) | ((_POINTS == 1) & (box.ends[1] < 0))).any(1)
        points = (box.ends[0] + _POINTS[is_seen] * box.sides) @ box.axes
        maps, (rows, columns) = np.abs(box.axes @ self.axes.T).argmax(1)[_AXES[is_seen]], self.grid.looked_up(points)
        return float(self.nearness[maps, rows, columns].sum() / max(len(maps), 1))
