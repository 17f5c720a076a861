"""A video of an object: how its parts move, and markings for points to be followed by."""

from dataclasses import replace

import numpy as np
import trimesh

from kinetwin.geometry import rigid
from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.joinery import rod

_SKIN, _SLEEVE = (0.85, 0.6, 0.48), (0.25, 0.3, 0.45)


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


def arm_in(twin: Twin, frame: int) -> list[Mesh]:
    """Return a hand on the part that moves fastest, and its arm in a sleeve, which reaches in from the side."""
    around = [twin.states[np.clip(frame + way, 0, len(twin.states) - 1)] for way in (-1, 1)]
    joint = max(twin.joints, key=lambda one: abs(around[1][one.name] - around[0][one.name]) / (one.upper - one.lower))
    points = twin.parts[joint.child].vertices
    # A part is held far from its hinge, and otherwise at its front.
    is_hinge = joint.type == "revolute"
    reach = rigid.distance_to_line(points, np.array(joint.origin), np.array(joint.axis)) if is_hinge else points[:, 0]
    grip = rigid.apply(twin.poses(twin.states[frame])[joint.child], points[reach > reach.max() - 0.02].mean(0))
    shoulder = np.array([1.5, 2.0, 1.3]) * twin.size_m
    elbow = (grip + shoulder) / 2 - [0, 0, 0.2 * twin.size_m]
    wrist, radius_m = grip + 0.1 * rigid.unit(elbow - grip), min(0.04, 0.08 * twin.size_m)
    sleeve = Mesh.joined([rod(wrist, elbow, radius_m, _SLEEVE), rod(elbow, shoulder, 1.2 * radius_m, _SLEEVE)])
    return [rod(grip, wrist, 0.7 * radius_m, _SKIN), sleeve]


def mottled(mesh: Mesh, size_m: float) -> Mesh:
    """With blotches that stay on the surface, as wood has."""
    vertices, faces, source = trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, size_m, return_index=True)
    colours = np.zeros_like(vertices)
    colours[faces] = mesh.colours[mesh.faces[source, :1]]
    noise = np.sin(vertices.round(4) @ [1291.3, 783.1, 377.7]) * 4375.85 % 1
    return Mesh(vertices, faces, colours * (0.7 + 0.5 * noise[:, None]))


def all_mottled(twin: Twin) -> Twin:
    return replace(twin, parts={name: mottled(mesh, twin.size_m / 20) for name, mesh in twin.parts.items()})
