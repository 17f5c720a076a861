"""A picture of a twin opening."""

from dataclasses import replace

import numpy as np
from PIL import Image

from kinetwin.compute import parallel_map
from kinetwin.geometry.rigid import look_at, unit
from kinetwin.geometry.views import Camera
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.model import Twin

_BASE_COLOUR = 0.8, 0.8, 0.8
_PART_COLOURS = np.array(
    [[230, 159, 0], [86, 180, 233], [0, 158, 115], [240, 228, 66], [0, 114, 178], [213, 94, 0], [204, 121, 167]]
)  # Okabe and Ito's, which colour-blind readers can tell apart
_TOWARDS_VIEWER = unit(np.array([1.0, -0.65, 0.55]))


def opening_picture(twin: Twin, steps: int = 4, side_px: int = 320) -> Image.Image:
    """From shut to open: above as it looks, below with a colour per part."""
    stages = [list(twin.posed(twin.opened(share)).values()) for share in np.linspace(0, 1, steps)]
    points = np.concatenate([mesh.vertices for stage in stages for mesh in stage])
    centre = (points.min(0) + points.max(0)) / 2
    eye = centre + 4 * np.linalg.norm(points - centre, axis=1).max() * _TOWARDS_VIEWER
    fine_px = 2 * side_px  # drawn large and reduced, for smooth edges
    camera = Camera(fine_px, fine_px, 2 * fine_px, 2 * fine_px, side_px, side_px, look_at(eye, centre))

    def tinted(index: int, mesh: Mesh) -> Mesh:
        colour = _PART_COLOURS[(index - 1) % len(_PART_COLOURS)] / 255 if index else _BASE_COLOUR
        return replace(mesh, colours=np.tile(colour, (len(mesh.vertices), 1)))

    rows = stages, [[tinted(index, mesh) for index, mesh in enumerate(stage)] for stage in stages]
    pixels = [np.hstack(parallel_map(lambda meshes: draw(Mesh.joined(meshes), camera).colour, row)) for row in rows]
    return Image.fromarray(np.vstack(pixels)).reduce(2)
