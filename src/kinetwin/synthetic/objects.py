"""Procedural objects of one design each, whose proportions vary. Each is shut with its joints at zero."""

import numpy as np

from kinetwin.kinematics.tree import Vector
from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.joinery import (
    DARK,
    METAL,
    PANEL_M,
    Builder,
    add_drawer,
    add_drawers,
    box,
    carcass,
    front,
    handle,
    paint,
    rod,
)


def cabinet(rng: np.random.Generator) -> Twin:
    """Two drawers side by side, above two doors."""
    depth_m, width_m, height_m = rng.uniform([0.38, 0.7, 0.7], [0.5, 0.9, 0.9])
    x, y, rail_m = depth_m / 2, width_m / 2, height_m - rng.uniform(0.16, 0.22)
    body, fronts = paint(rng), paint(rng)
    inner = (PANEL_M - x, x), (PANEL_M - y, y - PANEL_M)
    builder = Builder(carcass(depth_m, width_m, height_m, body))
    builder.base += [box(*inner, (z - PANEL_M / 2, z + PANEL_M / 2), body) for z in (rail_m / 2, rail_m)]
    for name, side in ("left", -1), ("right", 1):
        add_drawer(builder, f"{name}_drawer", depth_m, (min(0, side * y), max(0, side * y)), (rail_m, height_m), fronts)
        grip = handle(x, (side * 0.05, 0.6 * rail_m), (side * 0.05, 0.6 * rail_m + 0.12))
        door = [front(x, (0, side * y), (0, rail_m), fronts), *grip]
        builder.add(f"{name}_door", door, "revolute", (0, 0, side), (x + PANEL_M, side * y, rail_m / 2), 1.9)
    return builder.twin()


def chest(rng: np.random.Generator, rows: int = 3, columns: int = 1) -> Twin:
    """Drawers that are all alike, so that each fits the others' motions."""
    depth_m, width_m, height_m = rng.uniform([0.35, 0.35, 0.16], [0.45, 0.5, 0.22]) * [1, columns, rows]
    colour = paint(rng)
    builder = Builder(carcass(depth_m, width_m, height_m, colour))
    y, z = np.linspace(-width_m / 2, width_m / 2, columns + 1), np.linspace(0, height_m, rows + 1)
    add_drawers(builder, depth_m, y, z, colour)
    return builder.twin()


def laptop(rng: np.random.Generator) -> Twin:
    x, y, top = rng.uniform([0.1, 0.15, 0.012], [0.125, 0.18, 0.018])
    shell = paint(rng)
    keys = [
        box((key_x, key_x + 0.015), (key_y, key_y + 0.015), (top, top + 0.001), DARK)
        for key_x in np.arange(5) * 0.019 - 0.8 * x
        for key_y in np.arange(-7, 7) * 0.019
    ]
    pad = box((0.3 * x, 0.85 * x), (-0.05, 0.05), (top, top + 0.0003), 0.8 * shell)
    builder = Builder([box((-x, x), (-y, y), (0, top), shell), pad, *keys])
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
        return rod(np.add(at, [0, -0.025, 0]), np.add(at, [0, 0.025, 0]), 0.02, METAL)

    foot = [rod((0, 0, 0), (0, 0, 0.025), 0.11, colour), box((-0.02, 0.02), (-0.02, 0.02), (0.025, 0.07), colour)]
    builder = Builder([*foot, knuckle(shoulder)])
    lower = [box((-0.013, 0.013), (-0.016, 0.016), (shoulder[2], elbow[2]), colour), knuckle(elbow)]
    builder.add("lower_arm", lower, "revolute", (0, -1, 0), shoulder, 0.8)
    head = rod((upper_m, 0, elbow[2] + 0.03), (upper_m + 0.03, 0, elbow[2] - 0.07), 0.05, shade)
    upper = [box((0, upper_m), (-0.012, 0.012), (elbow[2] - 0.012, elbow[2] + 0.012), colour), head]
    builder.add("upper_arm", upper, "revolute", (0, -1, 0), elbow, 1.0, parent="lower_arm")
    return builder.twin()
