"""The inside of a drawer, which may come into view only once it has stopped. Then nothing shows whose it is."""

from dataclasses import dataclass

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import slide_alike
from kinetwin.videos.labels.patches import Patch

_PREFERENCE, _TRESPASS = 0.15, 0.5  # in the cost of a spot
_FEWEST_SPOTS = 10


@dataclass(frozen=True)
class _Outline:
    """The least rectangle across a slide that holds most of some points. A few may be a neighbour's."""

    axes: np.ndarray  # (3, 2) columns
    ends: np.ndarray  # (2, 2) the least and the most along each

    @staticmethod
    def around(points: np.ndarray, axis: np.ndarray) -> "_Outline":
        across = rigid.frame_around(axis)[:2].T
        turned = (rigid.rotation(angle * axis) @ across for angle in np.radians(np.arange(90)))
        outlines = (_Outline(axes, np.quantile(points @ axes, [0.03, 0.97], axis=0)) for axes in turned)
        return min(outlines, key=lambda one: np.ptp(one.ends, axis=0).prod())

    def offsets_m(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes - self.ends.mean(0)

    def outside_m(self, points: np.ndarray) -> np.ndarray:
        return (np.abs(self.offsets_m(points)) - np.ptp(self.ends, axis=0) / 2).max(1)


class Drawers:
    """Prices that favour a sliding part for the walls and floor behind its front, and keep it out of its neighbours."""

    def __init__(self, mechanism: Mechanism, patches: list[Patch], margin_m: float) -> None:
        self._mechanism, self._margin_m, self._outlines = mechanism, margin_m, {}
        for part, (link, patch) in enumerate(zip(mechanism.links, patches, strict=True), 1):
            spots = patch.on(mechanism.poses[part])
            front = spots[link.joint.is_leading(spots[:, :3], spots[:, 3:6])]
            if link.joint.type == "prismatic" and len(front) > _FEWEST_SPOTS:
                self._outlines[part] = [_Outline.around(some[:, :3], link.joint.axis) for some in (front, spots)]

    def prices(self, frame: int, spots: np.ndarray) -> np.ndarray:
        """(N, bodies)."""
        prices, outside_m = np.zeros((len(spots), len(self._mechanism.bodies))), {}
        joints = {part: self._mechanism.links[part - 1].joint for part in self._outlines}
        for part, (front, whole) in self._outlines.items():
            T = rigid.invert(self._mechanism.poses[part, frame])
            points, normals = rigid.apply(T, spots[:, :3]), rigid.rotate(T, spots[:, 3:6])
            outside_m[part] = whole.outside_m(points)
            # At the rim, what faces outwards may as well be the side of the carcass.
            faces_in = rigid.dot(normals @ whole.axes, whole.offsets_m(points) / np.ptp(whole.ends, axis=0)) < 0
            is_inside = (front.outside_m(points) < 0) | (faces_in & (outside_m[part] < self._margin_m))
            is_along = np.abs(normals @ joints[part].axis) < 0.5
            prices += _PREFERENCE * np.outer(is_inside & is_along, np.arange(prices.shape[1]) != part)
        for part, own_m in outside_m.items():
            nearest_m = np.min([one for other, one in outside_m.items() if slide_alike(joints[part], joints[other])], 0)
            prices[:, part] += _TRESPASS * (own_m > nearest_m.clip(min=0) + self._margin_m)
        return prices
