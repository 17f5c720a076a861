"""The inside of a drawer, which may come into view only once it has stopped. Then nothing shows whose it is."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.videos.patches import Patch
from kinetwin.videos.plausibility import slide_alike
from kinetwin.videos.rig import Rig

_PREFERENCE, _TRESPASS = 0.15, 0.5  # in the cost of a spot


class Drawers:
    """Prices that favour a sliding part for the walls and floor behind its front, and keep it out of its neighbours."""

    def __init__(self, rig: Rig, patches: list[Patch], margin_m: float) -> None:
        self._rig, self._margin_m, self._outlines = rig, margin_m, {}
        for part, (link, patch) in enumerate(zip(rig.links, patches, strict=True), 1):
            if link.joint.type == "prismatic" and len(patch) > 10:
                self._outlines[part] = _outline(link.joint.track_coordinates(patch.on(rig.poses[part])[:, :3])[:, :2])

    def prices(self, frame: int, spots: np.ndarray) -> np.ndarray:
        """(N, bodies)."""
        prices = np.zeros((len(spots), len(self._rig.bodies)))
        outside_m = {}
        for part, (middle, turn, reach_m) in self._outlines.items():
            joint, T = self._rig.links[part - 1].joint, rigid.invert(self._rig.poses[part, frame])
            flat = joint.track_coordinates(rigid.apply(T, spots[:, :3]))[:, :2]
            outside_m[part] = (np.abs((flat - middle) @ turn) - reach_m).max(1)
            is_along = np.abs(rigid.rotate(T, spots[:, 3:6]) @ joint.axis) < 0.5
            prices += _PREFERENCE * np.outer(
                is_along & (outside_m[part] < self._margin_m), np.arange(prices.shape[1]) != part
            )
        for part, own_m in outside_m.items():
            joint = self._rig.links[part - 1].joint
            alike_m = [one for other, one in outside_m.items() if slide_alike(joint, self._rig.links[other - 1].joint)]
            prices[:, part] += _TRESPASS * (own_m > np.min(alike_m, axis=0).clip(min=0) + self._margin_m)
        return prices


def _outline(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The middle, axes and half sides of the least rectangle around most points. A few may be a neighbour's."""
    turns = [rigid.rotation([0, 0, angle])[:2, :2] for angle in np.radians(np.arange(90))]
    ends, turn = min(
        ((np.quantile(flat @ one, [0.03, 0.97], axis=0), one) for one in turns),
        key=lambda entry: np.ptp(entry[0], axis=0).prod(),
    )
    return turn @ ends.mean(0), turn, np.ptp(ends, axis=0) / 2
