"""Shadows, which move with a part and so look like one."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View
from kinetwin.surfaces.drawing import visible_faces
from kinetwin.surfaces.mesh import Mesh

_TOWARDS_SUN = rigid.unit(np.array([0.7, -0.4, 0.9]))
_SIDE_PX, _REACH, _DISTANCE = 768, 2.5, 8  # of its picture; and in radii of the object
_SHADE, _SLACK = 0.6, 0.03  # the light that is left, and the radii by which a point must lie behind another


@dataclass(frozen=True)
class Sun:
    centre: np.ndarray  # of the object
    radius_m: float

    def shading(self, view: View, scene: Mesh) -> View:
        """Return a view of the scene, darker wherever the sun does not reach."""
        pose = rigid.look_at(self.centre + _DISTANCE * self.radius_m * _TOWARDS_SUN, self.centre)
        focal, points = _SIDE_PX / 2 * _DISTANCE / _REACH, view.points()
        camera = Camera(_SIDE_PX, _SIDE_PX, focal, focal, _SIDE_PX / 2, _SIDE_PX / 2, pose)
        lit_m = visible_faces(scene.vertices, scene.faces, camera)[0][camera.looked_up(points)]
        is_behind = rigid.apply(rigid.invert(pose), points)[:, 2] > lit_m + _SLACK * self.radius_m
        is_near = np.abs(camera.project(points) - _SIDE_PX / 2).max(1) < _SIDE_PX / 2
        colour = view.colour.copy()
        colour[view.keep] = colour[view.keep] * np.where(is_behind & is_near, _SHADE, 1)[:, None]
        return replace(view, colour=colour)
