"""`model.urdf`."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from kinetwin.exports.links import Attachment, Link, numbers
from kinetwin.exports.mjcf import SOLVER_OPTIONS
from kinetwin.model.twin import Twin


def urdf(twin: Twin, links: list[Link]) -> bytes:
    robot = Element("robot", name="twin")
    # MuJoCo drops visual meshes and their folders unless told otherwise. Other readers skip this element.
    mujoco = SubElement(robot, "mujoco")
    SubElement(mujoco, "compiler", discardvisual="false", strippath="false")
    SubElement(mujoco, "option", SOLVER_OPTIONS)
    for link in links:
        _add_link(robot, link)
    for link in links:
        if link.attachment:
            _add_joint(robot, link.name, link.attachment)
    indent(robot)
    return tostring(robot, encoding="utf-8", xml_declaration=True) + b"\n"


def _add_link(robot: Element, link: Link) -> None:
    element = SubElement(
        robot, "link", {"name": link.name} | ({"label": link.label} if link.label != link.name else {})
    )
    inertial = SubElement(element, "inertial")
    SubElement(inertial, "origin", xyz=numbers(link.inertial.centre), rpy="0 0 0")
    SubElement(inertial, "mass", value=numbers([link.inertial.mass_kg]))
    pairs = zip(*np.triu_indices(3), strict=True)
    SubElement(
        inertial, "inertia", {f"i{'xyz'[i]}{'xyz'[j]}": numbers([link.inertial.inertia[i, j]]) for i, j in pairs}
    )
    # It gets no colour, which PyBullet would multiply into the texture, and SAPIEN would show instead.
    SubElement(SubElement(SubElement(element, "visual"), "geometry"), "mesh", filename=link.mesh_path)
    for path in link.hull_paths:
        SubElement(SubElement(SubElement(element, "collision"), "geometry"), "mesh", filename=path)


def _add_joint(robot: Element, child: str, attachment: Attachment) -> None:
    joint, dynamics = attachment.joint, attachment.dynamics
    element = SubElement(robot, "joint", name=joint.name, type=joint.type)
    SubElement(element, "parent", link=attachment.parent.name)
    SubElement(element, "child", link=child)
    SubElement(element, "origin", xyz=numbers(attachment.offset), rpy="0 0 0")
    SubElement(element, "axis", xyz=numbers(joint.axis))
    limit = {"lower": joint.lower, "upper": joint.upper, "effort": dynamics.effort, "velocity": dynamics.speed}
    SubElement(element, "limit", {key: numbers([value]) for key, value in limit.items()})
    SubElement(element, "dynamics", damping=numbers([dynamics.damping]), friction=numbers([dynamics.friction]))
