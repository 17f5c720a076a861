"""The inside of a drawer, which may come into view only once it has stopped. Then nothing shows whose it is."""

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.videos.patches import Patch
from kinetwin.videos.rig import Rig

_PREFERENCE = 0.15  # in the cost of a spot
_INSET = 0.04  # of the front's size, since it overlaps its frame


class Drawers:
    """Prices that favour a sliding part for the walls and floor behind its front."""

    def __init__(self, rig: Rig, patches: list[Patch]) -> None:
        self._rig, self._outlines = rig, {}
        for part, (link, patch) in enumerate(zip(rig.links, patches, strict=True), 1):
            if link.joint.type == "prismatic" and len(patch) > 10:
                flat = link.joint.track_coordinates(patch.on(rig.poses[part])[:, :3])[:, :2]
                middle, size_m, angle_deg = cv2.minAreaRect(flat.astype(np.float32))
                turn = rigid.rotation([0, 0, np.radians(angle_deg)])[:2, :2]
                self._outlines[part] = np.array(middle), turn, (0.5 - _INSET) * np.array(size_m)

    def prices(self, frame: int, spots: np.ndarray) -> np.ndarray:
        """(N, bodies)."""
        prices = np.zeros((len(spots), len(self._rig.bodies)))
        for part, (middle, turn, reach_m) in self._outlines.items():
            joint, T = self._rig.links[part - 1].joint, rigid.invert(self._rig.poses[part, frame])
            flat = joint.track_coordinates(rigid.apply(T, spots[:, :3]))[:, :2]
            is_along = np.abs(rigid.rotate(T, spots[:, 3:6]) @ joint.axis) < 0.5
            is_inside = is_along & np.all(np.abs((flat - middle) @ turn) < reach_m, 1)
            prices += _PREFERENCE * np.outer(is_inside, np.arange(prices.shape[1]) != part)
        return prices
