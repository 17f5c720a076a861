"""A twin as every format wants it: links in their own frames, with safe names and files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.rigid import transform
from kinetwin.kinematics.tree import Joint
from kinetwin.model.names import identifiers
from kinetwin.model.twin import Twin
from kinetwin.physics.dynamics import Inertial, JointDynamics, inertials, joint_dynamics
from kinetwin.surfaces.hull import Hull
from kinetwin.surfaces.mesh import Mesh


@dataclass(frozen=True)
class Attachment:
    joint: Joint
    parent: "Link"
    offset: np.ndarray  # (3,) from the parent's frame, at zero
    dynamics: JointDynamics


@dataclass(frozen=True)
class Link:
    label: str  # the part's name, which may be any text
    name: str  # an identifier
    stem: str  # of its files: an identifier too, and distinct in any letter case
    origin: np.ndarray  # (3,) in the model's frame
    mesh: Mesh
    hulls: list[Hull]
    inertial: Inertial
    attachment: Attachment | None  # None for the base

    @property
    def mesh_path(self) -> str:
        return f"meshes/{self.stem}.obj"

    @property
    def texture_path(self) -> str | None:
        return f"meshes/{self.stem}.png" if self.mesh.texture else None

    @property
    def hull_paths(self) -> list[str]:
        return [f"collision/{self.stem}_piece{index}.obj" for index in range(len(self.hulls))]


def links_of(twin: Twin) -> list[Link]:
    """In the order of the parts."""
    names, masses = dict(zip(twin.parts, identifiers(twin.parts), strict=True)), inertials(twin)
    links: dict[str, Link] = {}

    def add(label: str, attachment: Attachment | None) -> None:
        origin, stem = twin.origins[label], f"{names[label]}_{list(twin.parts).index(label)}"
        mesh = twin.parts[label].moved(transform(translation=-origin))
        hulls = [hull.shifted(-origin) for hull in twin.hulls.get(label, [])]
        inertial = replace(masses[label], centre=masses[label].centre - origin)
        links[label] = Link(label, names[label], stem, origin, mesh, hulls, inertial, attachment)

    add(twin.base, None)
    for joint in twin.joints:
        offset = twin.origins[joint.child] - twin.origins[joint.parent]
        add(joint.child, Attachment(joint, links[joint.parent], offset, joint_dynamics(twin, joint, masses)))
    return [links[label] for label in twin.parts]


def numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.9g}" for value in values)
