"""A picture of a twin opening."""

import numpy as np
from PIL import Image

from kinetwin.compute import parallel_map
from kinetwin.geometry.rigid import unit
from kinetwin.geometry.views import cameras_facing
from kinetwin.model.twin import Twin
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh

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
    pictures = _drawn([*stages, *map(_tinted, stages)], side_px)
    return Image.fromarray(np.vstack([np.hstack(pictures[:steps]), np.hstack(pictures[steps:])]))


def thumbnail(twin: Twin, side_px: int = 200) -> np.ndarray:
    """Shut as it looks, beside open with a colour per part."""
    shut, opened = (list(twin.posed(twin.opened(share)).values()) for share in (0, 1))
    return np.hstack(_drawn([shut, _tinted(opened)], side_px))


def _drawn(scenes: list[list[Mesh]], side_px: int) -> list[np.ndarray]:
    points = np.concatenate([mesh.vertices for scene in scenes for mesh in scene])
    (camera,) = cameras_facing(points, _TOWARDS_VIEWER[None], 2 * side_px)  # drawn large, for smooth edges
    pictures = parallel_map(lambda meshes: draw(Mesh.joined(meshes), camera).colour, scenes)
    return [np.asarray(Image.fromarray(picture).reduce(2)) for picture in pictures]


def _tinted(parts: list[Mesh]) -> list[Mesh]:
    return [
        Mesh(mesh.vertices, mesh.faces, np.tile(part_colour(index), (len(mesh.vertices), 1)) / 255)
        for index, mesh in enumerate(parts)
    ]
