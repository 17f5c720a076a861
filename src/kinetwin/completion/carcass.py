"""The sides of a box-like base that no camera faced: its underside, and often its back."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from kinetwin.completion.sheets import MOST_SEEN_EMPTY, EmptinessTest, not_covered, sheet
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.links import Link

_RIM = 6  # surfel spacings from a side of the box
_NEAR_PANEL = 0.15  # of the object's size: a panel this far in, such as a floor on a plinth, closes that side
_PARTLY_SEEN = 0.15  # of a side, which then gives the plane for the rest


def closing_panels(
    bodies: list[Surfels], links: list[Link], up: np.ndarray, spacing_m: float, is_seen_empty: EmptinessTest
) -> Iterator[Surfels]:
    base, axes = bodies[0], box_axes(bodies[0], up)
    local = base.points @ axes.T
    ends = np.quantile(local, [0.002, 0.998], axis=0)
    extents_m = ends[1] - ends[0] + spacing_m
    offsets = [(body.points.mean(0) @ axes.T - ends.mean(0)) / extents_m for body in bodies[1:]]
    for offset, link in zip(offsets, links, strict=True):
        if link.joint.type == "prismatic":  # a top drawer does not come out through the top
            offset *= np.abs(axes @ link.joint.axis) > 0.5
    for axis, end in np.ndindex(3, 2):
        way = 2 * end - 1
        if any(way * offset[axis] > 0.25 for offset in offsets) and (axis, end) != (0, 0):  # parts come out here
            continue
        corners, across = ends.copy(), np.arange(3) != axis
        corners[:, axis] = ends[end, axis]
        is_near = np.abs(local[:, axis] - ends[end, axis]) < _NEAR_PANEL * extents_m.max()
        seen_m = local[is_near & (way * base.normals @ axes[axis] > 0.9), axis]
        if len(seen_m) > _PARTLY_SEEN * extents_m[across].prod() / spacing_m**2:  # a top may overhang it
            corners[:, axis] = np.median(seen_m)
        is_rim = np.abs(local[:, axis] - corners[0, axis]) < _RIM * spacing_m
        whole = sheet(axes, corners[0], corners[1], way * axes[axis], base[is_rim], spacing_m)
        try:
            sides = ConvexHull(local[is_rim][::3, across]).equations
        except QhullError:
            continue
        panel = whole[((whole.points @ axes.T)[:, across] @ sides[:, :2].T + sides[:, 2] <= 0).all(1)]
        if len(panel) < 0.6 * len(whole):
            continue
        panel = panel[not_covered(panel, base, _NEAR_PANEL * extents_m.max(), spacing_m)]
        # Tested a little way in, since a ray that ends on the floor under a table says nothing of the floor's level.
        is_open = is_seen_empty(panel) | is_seen_empty(
            replace(panel, points=panel.points - _RIM * spacing_m * panel.normals)
        )
        if len(panel) > 0.3 * len(whole) and is_open.mean() < MOST_SEEN_EMPTY:
            yield panel[~is_open]
