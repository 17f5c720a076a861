"""Procedural objects. Each faces +x, stands on z = 0, and is shut with its joints at zero."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from kinetwin.kinematics.motion import JointType
from kinetwin.kinematics.tree import Joint, Vector
from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh

Span = tuple[float, float]

_PANEL_M, _GAP_M = 0.016, 0.003
_METAL, _DARK = (0.3, 0.3, 0.33), (0.1, 0.1, 0.12)


def box(x: Span, y: Span, z: Span, colour: ArrayLike) -> Mesh:
    return _painted(trimesh.creation.box(bounds=np.sort([x, y, z]).T), colour)


def rod(start: ArrayLike, end: ArrayLike, radius_m: float, colour: ArrayLike) -> Mesh:
    return _painted(trimesh.creation.cylinder(radius_m, segment=np.array([start, end]), sections=32), colour)


def paint(rng: np.random.Generator) -> np.ndarray:
    return np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.2, 0.5), rng.uniform(0.6, 0.85)))


def _painted(shape: trimesh.Trimesh, colour: ArrayLike) -> Mesh:
    return Mesh(np.array(shape.vertices), np.array(shape.faces), np.tile(colour, (len(shape.vertices), 1)))


@dataclass
class _Builder:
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


def _carcass(depth_m: float, width_m: float, height_m: float, colour: np.ndarray) -> list[Mesh]:
    """A box that is open at the front."""
    x, y, z, t = depth_m / 2, width_m / 2, height_m, _PANEL_M
    sides = [box((-x, x), (side * y, side * (y - t)), (0, z), colour) for side in (-1, 1)]
    boards = [box((-x, x), (t - y, y - t), span, colour) for span in ((0, t), (z - t, z))]
    return [*sides, *boards, box((-x, t - x), (t - y, y - t), (t, z - t), colour)]


def _front(x: float, y: Span, z: Span, colour: np.ndarray) -> Mesh:
    return box((x + 0.001, x + _PANEL_M), (min(y) + _GAP_M, max(y) - _GAP_M), (z[0] + _GAP_M, z[1] - _GAP_M), colour)


def _handle(x: float, start: Span, end: Span) -> list[Mesh]:
    """A bar between two points (y, z), on posts."""
    posts = [rod((x + _PANEL_M, *at), (x + 0.045, *at), 0.005, _METAL) for at in (start, end)]
    return [*posts, rod((x + 0.045, *start), (x + 0.045, *end), 0.007, _METAL)]


def _add_drawer(builder: _Builder, name: str, depth_m: float, y: Span, z: Span, colour: np.ndarray) -> None:
    x, inset, wall, wood = depth_m / 2, _PANEL_M + 0.006, 0.01, (0.85, 0.74, 0.55)
    back, left, right, low, high = 0.03 - x, y[0] + inset, y[1] - inset, z[0] + inset, z[1] - inset
    middle_y, middle_z = sum(y) / 2, sum(z) / 2
    meshes = [
        _front(x, y, z, colour),
        *_handle(x, (middle_y - 0.05, middle_z), (middle_y + 0.05, middle_z)),
        *(box((back, x + 0.001), span, (low, high), wood) for span in ((left, left + wall), (right - wall, right))),
        box((back, x + 0.001), (left + wall, right - wall), (low, low + wall), wood),
        box((back, back + wall), (left + wall, right - wall), (low + wall, high), wood),
    ]
    builder.add(name, meshes, "prismatic", (1, 0, 0), (x, middle_y, middle_z), 0.7 * depth_m)


def cabinet(rng: np.random.Generator) -> Twin:
    """Two drawers side by side, above two doors."""
    depth_m, width_m, height_m = rng.uniform([0.38, 0.7, 0.7], [0.5, 0.9, 0.9])
    x, y, rail_m = depth_m / 2, width_m / 2, height_m - rng.uniform(0.16, 0.22)
    body, fronts = paint(rng), paint(rng)
    inner = (_PANEL_M - x, x), (_PANEL_M - y, y - _PANEL_M)
    builder = _Builder(_carcass(depth_m, width_m, height_m, body))
    builder.base += [box(*inner, (z - _PANEL_M / 2, z + _PANEL_M / 2), body) for z in (rail_m / 2, rail_m)]
    for name, side in ("left", -1), ("right", 1):
        _add_drawer(
            builder, f"{name}_drawer", depth_m, (min(0, side * y), max(0, side * y)), (rail_m, height_m), fronts
        )
        grip = _handle(x, (side * 0.05, 0.6 * rail_m), (side * 0.05, 0.6 * rail_m + 0.12))
        door = [_front(x, (0, side * y), (0, rail_m), fronts), *grip]
        builder.add(f"{name}_door", door, "revolute", (0, 0, side), (x + _PANEL_M, side * y, rail_m / 2), 1.9)
    return builder.twin()


def chest(rng: np.random.Generator, rows: int = 3, columns: int = 1) -> Twin:
    """Drawers that are all alike, so that each fits the others' motions."""
    depth_m, width_m, height_m = rng.uniform([0.35, 0.35, 0.16], [0.45, 0.5, 0.22]) * [1, columns, rows]
    colour = paint(rng)
    builder = _Builder(_carcass(depth_m, width_m, height_m, colour))
    y, z = np.linspace(-width_m / 2, width_m / 2, columns + 1).tolist(), np.linspace(0, height_m, rows + 1).tolist()
    for row, column in np.ndindex(rows, columns):
        _add_drawer(
            builder, f"drawer_{row}_{column}", depth_m, (y[column], y[column + 1]), (z[row], z[row + 1]), colour
        )
    return builder.twin()


def laptop(rng: np.random.Generator) -> Twin:
    x, y, top = rng.uniform([0.1, 0.15, 0.012], [0.125, 0.18, 0.018])
    shell = paint(rng)
    keys = [
        box((key_x, key_x + 0.015), (key_y, key_y + 0.015), (top, top + 0.001), _DARK)
        for key_x in np.arange(5) * 0.019 - 0.8 * x
        for key_y in np.arange(-7, 7) * 0.019
    ]
    pad = box((0.3 * x, 0.85 * x), (-0.05, 0.05), (top, top + 0.0003), 0.8 * shell)
    builder = _Builder([box((-x, x), (-y, y), (0, top), shell), pad, *keys])
    screen = box((0.012 - x, x - 0.008), (0.008 - y, y - 0.008), (top + 0.0017, top + 0.002), (0.15, 0.25, 0.45))
    lid = [box((-x, x), (-y, y), (top + 0.002, top + 0.008), shell), screen]
    builder.add("lid", lid, "revolute", (0, -1, 0), (-x, 0, top + 0.002), 2.2)
    return builder.twin()


def lamp(rng: np.random.Generator) -> Twin:
    """A chain: the head's arm turns on the lower arm, which turns on the foot."""
    lower_m, upper_m = rng.uniform(0.26, 0.34, 2)
    colour, shade = paint(rng), paint(rng)
    shoulder, elbow = (0.0, 0.0, 0.07), (0.0, 0.0, 0.07 + lower_m)

    def knuckle(at: Vector) -> Mesh:
        return rod(np.add(at, [0, -0.025, 0]), np.add(at, [0, 0.025, 0]), 0.02, _METAL)

    foot = [rod((0, 0, 0), (0, 0, 0.025), 0.11, colour), box((-0.02, 0.02), (-0.02, 0.02), (0.025, 0.07), colour)]
    builder = _Builder([*foot, knuckle(shoulder)])
    lower = [box((-0.013, 0.013), (-0.016, 0.016), (shoulder[2], elbow[2]), colour), knuckle(elbow)]
    builder.add("lower_arm", lower, "revolute", (0, -1, 0), shoulder, 0.8)
    head = rod((upper_m, 0, elbow[2] + 0.03), (upper_m + 0.03, 0, elbow[2] - 0.07), 0.05, shade)
    upper = [box((0, upper_m), (-0.012, 0.012), (elbow[2] - 0.012, elbow[2] + 0.012), colour), head]
    builder.add("upper_arm", upper, "revolute", (0, -1, 0), elbow, 1.0, parent="lower_arm")
    return builder.twin()


OBJECTS: dict[str, Callable[[np.random.Generator], Twin]] = {
    "cabinet": cabinet,
    "chest": chest,
    "laptop": laptop,
    "lamp": lamp,
}
