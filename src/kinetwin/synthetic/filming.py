"""A video of an object: how its parts move, and markings for points to be followed by."""

from dataclasses import replace

import numpy as np
import trimesh

from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh


def film_states(twin: Twin, ends: list[dict[str, float]], frames: int) -> list[dict[str, float]]:
    """From one state to another. The parts start one after another, and some are moving at any time."""
    starts = np.linspace(0, 0.5, len(twin.joints), endpoint=False)
    shares = (1 - np.cos(np.pi * np.clip((np.linspace(0, 1, frames)[:, None] - starts) / (1 - starts[-1]), 0, 1))) / 2
    return [
        {
            name: ends[0][name] + share * (ends[1][name] - ends[0][name])
            for name, share in zip(ends[0], row, strict=True)
        }
        for row in shares.tolist()
    ]


def mottled(mesh: Mesh, size_m: float) -> Mesh:
    """With blotches that stay on the surface, as wood has."""
    vertices, faces, source = trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, size_m, return_index=True)
    colours = np.zeros_like(vertices)
    colours[faces] = mesh.colours[mesh.faces[source, :1]]
    noise = np.sin(vertices.round(4) @ [1291.3, 783.1, 377.7]) * 4375.85 % 1
    return Mesh(vertices, faces, colours * (0.7 + 0.5 * noise[:, None]))


def all_mottled(twin: Twin) -> Twin:
    return replace(twin, parts={name: mottled(mesh, twin.size_m / 20) for name, mesh in twin.parts.items()})
