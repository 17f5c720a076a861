"""How believable a motion is as a mechanism. It breaks ties between motions that fit alike, and vetoes none."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.neighbours import OrientedIndex
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.motion import JointMotion


class Physics:
    def __init__(self, still: Surfels, spacing_m: float) -> None:
        self.axes = box_axes(still)
        self.size_m = float(np.ptp(still.points @ self.axes.T, axis=0).max())
        self._still, self._spacing_m = still, spacing_m
        self._index = OrientedIndex(still.points, still.normals)
        self._outline = still.merged(3 * spacing_m).points

    def plausibility(self, motion: JointMotion, body: Surfels, own_axes: np.ndarray) -> float:
        """0 to 1, for `body` setting out on `motion`."""
        return self.placement(motion, body, own_axes) * (1 - 0.6 * min(3 * self.collision(motion, body), 1))

    def placement(self, motion: JointMotion, body: Surfels, own_axes: np.ndarray) -> float:
        """0 to 1: hinges touch both sides, axes follow edges, and short motions are commoner than long ones."""
        off_axis = np.arccos(min(np.abs(np.vstack([self.axes, own_axes]) @ motion.axis).max(), 1))
        aligned = 1 / (1 + (off_axis / np.radians(4)) ** 2)
        if motion.type == "prismatic":
            return float((0.5 + 0.5 * aligned) * (1 - 0.3 * min(abs(motion.travel) / self.size_m, 1)))
        to_body_m = rigid.distance_to_line(body.points, motion.pivot, motion.axis)
        to_still_m = rigid.distance_to_line(self._outline, motion.pivot, motion.axis).min()
        allowed_m = 3 * self._spacing_m + 0.1 * np.ptp(to_body_m)
        touching = 1 / (1 + ((0.5 * to_body_m.min()) ** 2 + to_still_m**2) / allowed_m**2)
        return float((0.8 + 0.2 * aligned) * (0.4 + 0.6 * touching) * (1 - 0.2 * abs(motion.travel) / np.pi))

    def collision(self, motion: JointMotion, body: Surfels) -> float:
        """The share of the body that runs into still surface on the way. Sliding along it is free."""
        points = body.points[:: 1 + len(body) // 100]
        radius_m = rigid.distance_to_line(points, motion.pivot, motion.axis).max() if motion.type == "revolute" else 1
        steps = int(np.clip(abs(motion.travel) * radius_m / (1.5 * self._spacing_m), 2, 60))
        path = np.array([rigid.apply(motion.scaled(share).T, points) for share in np.linspace(0.05, 0.95, steps + 1)])
        here, heading = path[:-1].reshape(-1, 3), rigid.unit(np.diff(path, axis=0)).reshape(-1, 3)
        hits = self._index.nearest(here, -heading, self._spacing_m, 0.5) >= 0
        return float(hits.reshape(steps, -1).any(0).mean())
