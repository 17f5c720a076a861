"""Stereo is too rough to tell alone whose a pixel is, so a part stays near its tracks, and the base clear of it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.cutout.scene import FEWEST_SURFELS
from kinetwin.geometry import rigid
from kinetwin.geometry.neighbours import OrientedIndex
from kinetwin.geometry.surfels import Surfels
from kinetwin.videos.bodies import Surfaces
from kinetwin.videos.rig import Rig

_REACH, _PRICE = 0.25, 0.6  # as a share of the part's size, and in the cost of a spot


class Bounds:
    def __init__(self, rig: Rig, points: list[np.ndarray]) -> None:
        self._rig, self._trees = rig, [KDTree(own) for own in points]

    def prices(self, frame: int, spots: np.ndarray) -> np.ndarray:
        """(N, parts)."""
        prices = np.zeros((len(spots), len(self._rig.poses)))
        for part, tree in enumerate(self._trees, 1):
            points = rigid.apply(rigid.invert(self._rig.poses[part, frame]), spots[:, :3])
            reach_m = _REACH * (tree.maxes - tree.mins).max()
            is_near = np.all((points > tree.mins - reach_m) & (points < tree.maxes + reach_m), 1)
            is_near[is_near] = np.isfinite(tree.query(points[is_near], distance_upper_bound=reach_m)[0])
            prices[:, part] = _PRICE * ~is_near
        return prices


def without_ghosts(surfaces: Surfaces, reach_m: float) -> Surfaces:
    """A part at rest passes for the base, unless something is seen behind where it was. Stereo often sees nothing."""
    rig, (base, *moving) = surfaces.sights.rig, surfaces.bodies
    resting = Surfels.joined(
        [
            body.moved(rigid.invert(rig.poses[0, frame]) @ rig.poses[part, frame])
            for part, body in enumerate(moving, 1)
            for frame in {0, -1, int(rig.links[part - 1].travels.argmin()), int(rig.links[part - 1].travels.argmax())}
        ]
    )
    is_own = OrientedIndex(resting.points, resting.normals).nearest(base.points, base.normals, reach_m, 0.5) < 0
    return replace(surfaces, bodies=[base[is_own] if is_own.sum() > FEWEST_SURFELS else base, *moving])
