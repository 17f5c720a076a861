"""Writing `model.urdf`."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from kinetwin.kinematics.tree import Joint
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.model import Twin

# Assumed, since a scan shows no material: about that of 10 mm wooden panels, whose two sides both count.
KG_PER_M2 = 2.5
_GRAVITY = 9.81


def link_origins(twin: Twin) -> dict[str, np.ndarray]:
    """Each link's frame has the model's axes, and sits on its joint."""
    return {twin.base: np.zeros(3)} | {joint.child: np.array(joint.origin) for joint in twin.joints}


def urdf_text(twin: Twin, mesh_paths: Mapping[str, str]) -> str:
    """`mesh_paths` lead to each part's mesh in its link's frame."""
    robot, origins = Element("robot", name="twin"), link_origins(twin)
    # MuJoCo drops visual meshes and their folders unless told otherwise. Other readers skip this element.
    SubElement(SubElement(robot, "mujoco"), "compiler", discardvisual="false", strippath="false")
    masses_kg = {
        name: _add_link(robot, name, mesh, origins[name], mesh_paths[name]) for name, mesh in twin.parts.items()
    }
    for joint in reversed(twin.joints):
        masses_kg[joint.parent] += masses_kg[joint.child]
    for joint in twin.joints:
        lever_m = np.linalg.norm(twin.parts[joint.child].vertices - origins[joint.child], axis=1).max()
        load = masses_kg[joint.child] * _GRAVITY * (lever_m if joint.type == "revolute" else 1)
        _add_joint(robot, joint, origins[joint.child] - origins[joint.parent], load)
    indent(robot)
    return tostring(robot, encoding="unicode", xml_declaration=True) + "\n"


def _add_link(robot: Element, name: str, mesh: Mesh, origin: np.ndarray, mesh_path: str) -> float:
    """Returns the mass."""
    area_m2, centroid, inertia_per_kg = mesh.shell_moments()
    mass_kg = KG_PER_M2 * area_m2
    # A flat part lies on the edge of what is physical, where rounding would make simulators refuse it.
    inertia = mass_kg * (inertia_per_kg + 1e-4 * inertia_per_kg.trace() * np.eye(3))
    link = SubElement(robot, "link", name=name)
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=_numbers(centroid - origin), rpy="0 0 0")
    SubElement(inertial, "mass", value=_numbers([mass_kg]))
    pairs = zip(*np.triu_indices(3), strict=True)
    SubElement(inertial, "inertia", {f"i{'xyz'[i]}{'xyz'[j]}": _numbers([inertia[i, j]]) for i, j in pairs})
    visual = SubElement(link, "visual")
    SubElement(SubElement(visual, "geometry"), "mesh", filename=mesh_path)
    # For readers that ignore vertex colours.
    SubElement(SubElement(visual, "material", name=name), "color", rgba=_numbers([*mesh.colours.mean(0).round(3), 1]))
    return mass_kg


def _add_joint(robot: Element, joint: Joint, offset: np.ndarray, load: float) -> None:
    """`load` is the force or torque that gravity can put on the joint."""
    element = SubElement(robot, "joint", name=joint.name, type=joint.type)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    SubElement(element, "origin", xyz=_numbers(offset), rpy="0 0 0")
    SubElement(element, "axis", xyz=_numbers(joint.axis))
    limit = {"lower": joint.lower, "upper": joint.upper, "effort": 10 * load, "velocity": 3.0}
    SubElement(element, "limit", {key: _numbers([value]) for key, value in limit.items()})
    SubElement(element, "dynamics", damping=_numbers([0.1 * load]))


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.9g}" for value in values)
