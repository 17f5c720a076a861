"""The boards, fronts and handles that procedural objects are built from. Their front is +x, and they stand on z = 0."""

import colorsys
from dataclasses import dataclass, field

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from kinetwin.kinematics.motion import JointType
from kinetwin.kinematics.tree import Joint, Vector
from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh

Span = tuple[float, float]

PANEL_M, GAP_M = 0.016, 0.003
METAL, DARK = (0.3, 0.3, 0.33), (0.1, 0.1, 0.12)


def box(x: Span, y: Span, z: Span, colour: ArrayLike) -> Mesh:
    return _painted(trimesh.creation.box(bounds=np.sort([x, y, z]).T), colour)


def rod(start: ArrayLike, end: ArrayLike, radius_m: float, colour: ArrayLike) -> Mesh:
    return _painted(trimesh.creation.cylinder(radius_m, segment=np.array([start, end]), sections=32), colour)


def paint(rng: np.random.Generator) -> np.ndarray:
    return np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.2, 0.5), rng.uniform(0.6, 0.85)))


def _painted(shape: trimesh.Trimesh, colour: ArrayLike) -> Mesh:
    return Mesh(np.array(shape.vertices), np.array(shape.faces), np.tile(colour, (len(shape.vertices), 1)))


@dataclass
class Builder:
    base: list[Mesh]
    parts: dict[str, Mesh] = field(default_factory=dict)
    joints: list[Joint] = field(default_factory=list)

    def add(
        self,
        name: str,
        meshes: list[Mesh],
        kind: JointType,
        axis: Vector,
        at: Vector,
        upper: float,
        parent: str = "base",
    ) -> None:
        self.parts[name] = Mesh.joined(meshes)
        self.joints.append(
            Joint(
                name=f"{name}_joint", type=kind, parent=parent, child=name, axis=axis, origin=at, lower=0, upper=upper
            )
        )

    def twin(self) -> Twin:
        return Twin({"base": Mesh.joined(self.base)} | self.parts, self.joints)


def carcass(depth_m: float, width_m: float, height_m: float, colour: np.ndarray) -> list[Mesh]:
    """A box that is open at the front."""
    x, y, z, t = depth_m / 2, width_m / 2, height_m, PANEL_M
    sides = [box((-x, x), (side * y, side * (y - t)), (0, z), colour) for side in (-1, 1)]
    boards = [box((-x, x), (t - y, y - t), span, colour) for span in ((0, t), (z - t, z))]
    return [*sides, *boards, box((-x, t - x), (t - y, y - t), (t, z - t), colour)]


def front(x: float, y: Span, z: Span, colour: np.ndarray) -> Mesh:
    return box((x + 0.001, x + PANEL_M), (min(y) + GAP_M, max(y) - GAP_M), (z[0] + GAP_M, z[1] - GAP_M), colour)


def handle(x: float, start: Span, end: Span) -> list[Mesh]:
    """A bar between two points (y, z), on posts."""
    posts = [rod((x + PANEL_M, *at), (x + 0.045, *at), 0.005, METAL) for at in (start, end)]
    return [*posts, rod((x + 0.045, *start), (x + 0.045, *end), 0.007, METAL)]


def add_drawer(builder: Builder, name: str, depth_m: float, y: Span, z: Span, colour: np.ndarray) -> None:
    x, inset, wall, wood = depth_m / 2, PANEL_M + 0.006, 0.01, (0.85, 0.74, 0.55)
    back, left, right, low, high = 0.03 - x, y[0] + inset, y[1] - inset, z[0] + inset, z[1] - inset
    middle_y, middle_z = sum(y) / 2, sum(z) / 2
    meshes = [
        front(x, y, z, colour),
        *handle(x, (middle_y - 0.05, middle_z), (middle_y + 0.05, middle_z)),
        *(box((back, x + 0.001), span, (low, high), wood) for span in ((left, left + wall), (right - wall, right))),
        box((back, x + 0.001), (left + wall, right - wall), (low, low + wall), wood),
        box((back, back + wall), (left + wall, right - wall), (low + wall, high), wood),
    ]
    builder.add(name, meshes, "prismatic", (1, 0, 0), (x, middle_y, middle_z), 0.7 * depth_m)


def add_drawers(builder: Builder, depth_m: float, y: np.ndarray, z: np.ndarray, colour: np.ndarray) -> None:
    """Add one in each cell of a grid, whose lines are at `y` and `z`."""
    for row, column in np.ndindex(len(z) - 1, len(y) - 1):
        add_drawer(builder, f"drawer_{row}_{column}", depth_m, (y[column], y[column + 1]), (z[row], z[row + 1]), colour)
