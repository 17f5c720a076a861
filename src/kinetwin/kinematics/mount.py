"""How believable a joint's place on its parent is."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import Surfels, voxel_keys
from kinetwin.kinematics.motion import JointMotion


class Mount:
    """A parent's surface, as something for a joint to sit on."""

    def __init__(self, parent: Surfels, spacing_m: float) -> None:
        self.axes = box_axes(parent)
        self.size_m = float(np.ptp(parent.points @ self.axes.T, axis=0).max()) + spacing_m
        self._spacing_m = spacing_m
        self._outline = parent.points[np.unique(voxel_keys(parent.points, 3 * spacing_m), return_index=True)[1]]

    def touches(self, body: Surfels) -> bool:
        return bool(
            np.isfinite(KDTree(self._outline).query(body.points, distance_upper_bound=5 * self._spacing_m)[0]).any()
        )

    def placement(self, motion: JointMotion, body: Surfels, own_axes: np.ndarray) -> float:
        """0 to 1: hinges touch both sides, axes follow edges, and short motions are commoner than long ones."""
        off_axis = np.arccos(min(np.abs(np.vstack([self.axes, own_axes]) @ motion.axis).max(), 1))
        aligned = 1 / (1 + (off_axis / np.radians(4)) ** 2)
        if motion.type == "prismatic":
            return float((0.5 + 0.5 * aligned) * (1 - 0.3 * min(abs(motion.travel) / self.size_m, 1)))
        to_body_m = rigid.distance_to_line(body.points, motion.pivot, motion.axis)
        to_parent_m = rigid.distance_to_line(self._outline, motion.pivot, motion.axis).min()
        allowed_m = 3 * self._spacing_m + 0.1 * np.ptp(to_body_m)
        touching = 1 / (1 + ((0.5 * to_body_m.min()) ** 2 + to_parent_m**2) / allowed_m**2)
        return float((0.8 + 0.2 * aligned) * (0.4 + 0.6 * touching) * (1 - 0.2 * abs(motion.travel) / np.pi))

    def straightened(self, motion: JointMotion) -> JointMotion:
        """The like motion along the nearest of the object's axes: a start for a fit, which may leave it again."""
        cosines = self.axes @ motion.axis
        nearest = np.argmax(np.abs(cosines))
        share = abs(cosines[nearest]) if motion.type == "prismatic" else 1
        return replace(motion, axis=self.axes[nearest] * np.sign(cosines[nearest])).scaled(share)
