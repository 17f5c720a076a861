"""Procedural objects whose design varies too: where the hinge is, and how many drawers or links there are."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.joinery import (
    METAL,
    PANEL_M,
    Builder,
    add_drawers,
    box,
    carcass,
    front,
    handle,
    paint,
    rod,
)


def door(rng: np.random.Generator) -> Twin:
    """Return a cupboard, an oven or a wall unit: one door, hinged on any side, whose inside is unlike its front."""
    depth_m, width_m, height_m = rng.uniform([0.3, 0.35, 0.35], [0.55, 0.7, 0.8])
    x, y, body = depth_m / 2, width_m / 2, paint(rng)
    builder = Builder(carcass(depth_m, width_m, height_m, body))
    for z in np.linspace(0, height_m, rng.integers(2, 5))[1:-1]:
        builder.base.append(box((PANEL_M - x, x - 0.03), (PANEL_M - y, y - PANEL_M), (z, z + PANEL_M), body))
    half, middle = np.array([y, height_m / 2]), np.array([0, height_m / 2])
    outward = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)][rng.integers(4)])  # from its middle to its hinge, in y and z
    grip, along = middle - (half - 0.05) * outward, rng.uniform(0.2, 0.7) * half * np.abs(outward[::-1])
    lining = box((x - 0.006, x + 0.001), (0.04 - y, y - 0.04), (0.04, height_m - 0.04), paint(rng))
    meshes = [
        front(x, (-y, y), (0, height_m), paint(rng)),
        lining,
        *handle(x, tuple(grip - along), tuple(grip + along)),
    ]
    at = (x + PANEL_M, *(middle + half * outward))
    builder.add("door", meshes, "revolute", (0, -outward[1], outward[0]), at, 1.9 if outward[0] else 1.55)
    return builder.twin()


def sliding_doors(rng: np.random.Generator) -> Twin:
    """Return a sideboard whose two doors pass each other."""
    depth_m, width_m, height_m = rng.uniform([0.3, 0.7, 0.4], [0.45, 1.2, 0.8])
    x, y, fronts = depth_m / 2, width_m / 2 - PANEL_M, paint(rng)
    builder = Builder(carcass(depth_m, width_m, height_m, paint(rng)))
    for name, side, track in ("left", -1, x - 0.03), ("right", 1, x - 0.065):
        knob = rod(
            (track + PANEL_M, side * (y - 0.05), height_m / 2),
            (track + 0.032, side * (y - 0.05), height_m / 2),
            0.018,
            METAL,
        )
        meshes = [front(track, (-side * 0.01, side * y), (PANEL_M, height_m - PANEL_M), fronts), knob]
        builder.add(f"{name}_door", meshes, "prismatic", (0, -side, 0), (track, side * y / 2, height_m / 2), 0.8 * y)
    return builder.twin()


def lidded_box(rng: np.random.Generator) -> Twin:
    """Return a box whose lid is flat, or as deep as a suitcase's."""
    (x, y, top), wall, colour = rng.uniform([0.1, 0.12, 0.08], [0.25, 0.35, 0.3]), 0.01, paint(rng)

    def rim(z: tuple[float, float], own: np.ndarray) -> list[Mesh]:
        ends = [box((side * x, side * (x - wall)), (-y, y), z, own) for side in (-1, 1)]
        return ends + [box((wall - x, x - wall), (side * y, side * (y - wall)), z, own) for side in (-1, 1)]

    builder = Builder([box((-x, x), (-y, y), (0, wall), colour), *rim((wall, top), colour)])
    low, high, lid_colour = top + 0.002, top + rng.choice([0.004, rng.uniform(0.03, 0.08)]), paint(rng)
    lid = [box((-x, x), (-y, y), (high, high + wall), lid_colour), *rim((low, high), lid_colour)]
    builder.add("lid", lid, "revolute", (0, -1, 0), (-x, 0, low), 1.9)
    return builder.twin()


def stack(rng: np.random.Generator) -> Twin:
    """Return four to eight small drawers that are all alike."""
    columns = int(rng.integers(1, 3))
    rows = int(rng.integers(4, 7) if columns == 1 else rng.integers(2, 5))
    depth_m, width_m, height_m = rng.uniform([0.25, 0.2, 0.08], [0.35, 0.3, 0.11]) * [1, columns, rows]
    builder = Builder(carcass(depth_m, width_m, height_m, colour := paint(rng)))
    add_drawers(
        builder,
        depth_m,
        np.linspace(-width_m / 2, width_m / 2, columns + 1),
        np.linspace(0, height_m, rows + 1),
        colour,
    )
    return builder.twin()


def sideboard(rng: np.random.Generator) -> Twin:
    """Return a door with two or three drawers on one side of it."""
    depth_m, width_m, height_m = rng.uniform([0.35, 0.7, 0.5], [0.5, 1.1, 0.8])
    x, y, side, body, fronts = depth_m / 2, width_m / 2, int(rng.choice([-1, 1])), paint(rng), paint(rng)
    divide = rng.uniform(-0.2, 0.2) * y
    builder = Builder(carcass(depth_m, width_m, height_m, body))
    builder.base.append(
        box((PANEL_M - x, x), (divide - PANEL_M / 2, divide + PANEL_M / 2), (PANEL_M, height_m - PANEL_M), body)
    )
    add_drawers(builder, depth_m, np.sort([divide, -side * y]), np.linspace(0, height_m, rng.integers(3, 5)), fronts)
    grip = handle(x, *((divide + side * 0.05, share * height_m) for share in (0.55, 0.75)))
    meshes = [front(x, (divide, side * y), (0, height_m), fronts), *grip]
    builder.add("door", meshes, "revolute", (0, 0, side), (x + PANEL_M, side * y, height_m / 2), 1.9)
    return builder.twin()


def chain(rng: np.random.Generator) -> Twin:
    """Return an arm of two or three links on a foot. The first may swivel, and the others fold."""
    colour, at, parent = paint(rng), np.array([0, 0, 0.12]), "base"
    builder = Builder([box((-0.12, 0.12), (-0.09, 0.09), (0, 0.04), colour), rod((0, 0, 0.04), at, 0.035, colour)])
    for number in range(1, rng.integers(3, 5)):
        slope_rad, half = 1.2 - 0.55 * number, 0.034 - 0.005 * number
        link = box((0, length_m := rng.uniform(0.18, 0.28)), (-half, half), (-half, half), paint(rng))
        T = rigid.transform(rigid.rotation([0, -slope_rad, 0]), at)
        across = np.array([0, half + 0.006, 0])
        knuckle = rod(at - across, at + across, half + 0.008, METAL)
        axis = (0, 0, 1) if number == 1 and rng.random() < 0.5 else (0, -1, 0)
        builder.add(
            f"link_{number}", [link.moved(T), knuckle], "revolute", axis, tuple(at), rng.uniform(0.8, 1.1), parent
        )
        at, parent = rigid.apply(T, np.array([length_m, 0, 0])), f"link_{number}"
    return builder.twin()
