"""The track of a body: the space that it would pass through at any travel of its joint."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from kinetwin.kinematics.motion import JointMotion

_REACH = 20  # cells


class Sweep:
    def __init__(self, motion: JointMotion, points: np.ndarray, cell_m: float) -> None:
        self._motion, self._cell_m = motion, cell_m
        body = motion.track_coordinates(points)[:, :2] / cell_m
        self._corner = body.min(0) - _REACH
        outside = np.ones((np.ptp(body, axis=0) + 2 * _REACH + 1).astype(int), bool)
        outside[tuple((body - self._corner).astype(int).T)] = False
        self._distances = distance_transform_edt(outside)

    def cells_away(self, points: np.ndarray) -> np.ndarray:
        """Each point's distance from the track. Beyond 20 cells it is only known to be that far."""
        cells = self._motion.track_coordinates(points)[:, :2] / self._cell_m - self._corner
        return self._distances[tuple(np.clip(cells, 0, np.array(self._distances.shape) - 1).astype(int).T)]
