"""Copies of a part that the base takes while both rest. Only what is seen behind where it was could refute them."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.neighbours import OrientedIndex
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.trajectories import paths
from kinetwin.geometry.views import View
from kinetwin.videos.fusion.part_maps import PartMaps

_AWAY, _FEWEST_VIEWS = 3, 2  # the first is in reaches


def without_ghosts(part_maps: PartMaps, bodies: list[Surfels], reach_m: float) -> Surfels:
    """The base without what is near a part's resting place, and is seen only while the part is there."""
    base, mechanism, views = bodies[0], part_maps.mechanism, part_maps.of_part(0)
    is_ghost = np.zeros(len(base), bool)
    for part, link in enumerate(mechanism.links, 1):
        faces = bodies[part][link.joint.is_leading(bodies[part].points, bodies[part].normals)]
        index, poses = OrientedIndex(faces.points, faces.normals), mechanism.T_base_part[part]
        for rest in {0, len(link.travels) - 1, int(link.travels.argmin()), int(link.travels.argmax())}:
            carried = base.moved(rigid.invert(poses[rest]))
            near = np.flatnonzero(index.nearest(carried.points, carried.normals, reach_m, 0.7) >= 0)
            points = base.points[near]
            apart_m = rigid.length(paths(poses[list(part_maps.views)], carried.points[near]) - points)
            is_away = apart_m > np.minimum(_AWAY * reach_m, 0.7 * apart_m.max(0))  # beside a hinge, it never goes far
            is_seen = np.array([_gaps_m(view, points) < reach_m for view in views])
            is_ghost[near] |= np.sum(is_away & is_seen, axis=0) < _FEWEST_VIEWS
    return base[~is_ghost]


def _gaps_m(view: View, points: np.ndarray) -> np.ndarray:
    """From what the view keeps on their rays. NaN where that is nothing."""
    pixels = view.camera.looked_up(points)
    return rigid.length(
        view.camera.unproject(*pixels, np.where(view.keep[pixels], view.depth_m[pixels], np.nan)) - points
    )
