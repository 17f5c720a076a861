"""The inside of a drawer, which may come into view only once it has stopped. Then nothing shows whose it is."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.videos.patches import Patch
from kinetwin.videos.rig import Rig

_PREFERENCE = 0.15  # in the cost of a spot


class Drawers:
    """Prices that favour a sliding part for the walls and floor behind its front."""

    def __init__(self, rig: Rig, patches: list[Patch]) -> None:
        self._rig, self._outlines = rig, {}
        for part, (link, patch) in enumerate(zip(rig.links, patches, strict=True), 1):
            spots = patch.on(rig.poses[part])
            front = spots[link.joint.is_leading(spots[:, :3], spots[:, 3:6]), :3]
            if link.joint.type == "prismatic" and len(front) > 10:
                self._outlines[part] = _outline(link.joint.track_coordinates(front)[:, :2])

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


def _outline(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The middle, axes and half sides of the least rectangle around most points. A few may be a neighbour's."""
    turns = [rigid.rotation([0, 0, angle])[:2, :2] for angle in np.radians(np.arange(90))]
    ends, turn = min(
        ((np.quantile(flat @ one, [0.03, 0.97], axis=0), one) for one in turns),
        key=lambda entry: np.ptp(entry[0], axis=0).prod(),
    )
    return turn @ ends.mean(0), turn, np.ptp(ends, axis=0) / 2
