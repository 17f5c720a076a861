"""A picture of a twin opening."""

import numpy as np
from PIL import Image

from kinetwin.compute import parallel_map
from kinetwin.geometry.rigid import unit
from kinetwin.geometry.views import cameras_facing
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.model import Twin

_BASE_COLOUR = 204, 204, 204
# Okabe and Ito's, which colour-blind readers can tell apart
_PART_COLOURS = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
)
_TOWARDS_VIEWER = unit(np.array([1.0, -0.65, 0.55]))


def part_colour(index: int) -> tuple[int, int, int]:
    return _PART_COLOURS[(index - 1) % len(_PART_COLOURS)] if index else _BASE_COLOUR


def opening_picture(twin: Twin, steps: int = 4, side_px: int = 320) -> Image.Image:
    """From shut to open: above as it looks, below with a colour per part."""
    stages = [list(twin.posed(twin.opened(share)).values()) for share in np.linspace(0, 1, steps)]
    points = np.concatenate([mesh.vertices for stage in stages for mesh in stage])
    (camera,) = cameras_facing(points, _TOWARDS_VIEWER[None], 2 * side_px)  # drawn large, for smooth edges

    def tinted(index: int, mesh: Mesh) -> Mesh:
        return Mesh(mesh.vertices, mesh.faces, np.tile(part_colour(index), (len(mesh.vertices), 1)) / 255)

    rows = stages, [[tinted(index, mesh) for index, mesh in enumerate(stage)] for stage in stages]
    pixels = [np.hstack(parallel_map(lambda meshes: draw(Mesh.joined(meshes), camera).colour, row)) for row in rows]
    return Image.fromarray(np.vstack(pixels)).reduce(2)
