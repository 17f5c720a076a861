"""`model.xml`, for MuJoCo."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kinetwin.exports.links import Link, numbers
from kinetwin.model.twin import Twin

# Without this solver, joint friction only slows a falling lid. A chain needs many sweeps, and a light one a low bar.
SOLVER_OPTIONS = {"noslip_iterations": "50", "noslip_tolerance": "1e-9"}
_MOST_KEYFRAMES = 24
# Not default classes, whose names would clash in a scene that includes two twins.
_VISUAL = {"type": "mesh", "group": "2", "contype": "0", "conaffinity": "0"}
_COLLISION = {"type": "mesh", "group": "3"}


def mjcf(twin: Twin, links: list[Link]) -> bytes:
    root = Element("mujoco", model="twin")
    SubElement(root, "compiler", angle="radian")
    SubElement(root, "option", SOLVER_OPTIONS)
    # The textures hold the light of the room already.
    SubElement(
        SubElement(root, "visual"), "headlight", ambient="0.8 0.8 0.8", diffuse="0.25 0.25 0.25", specular="0 0 0"
    )

    assets, bodies = SubElement(root, "asset"), {link.name: Element("body", name=link.name) for link in links}
    SubElement(root, "worldbody").append(bodies[links[0].name])
    if twin.simulation.free_base:
        SubElement(bodies[links[0].name], "freejoint")
    for link in links:
        _fill_body(bodies[link.name], assets, link)
    for link in links:
        if link.attachment:
            bodies[link.attachment.parent.name].append(bodies[link.name])

    if labelled := [link for link in links if link.label != link.name]:
        custom = SubElement(root, "custom")
        for link in labelled:
            SubElement(custom, "text", name=link.name, data=link.label)
    if twin.joints and 0 < len(twin.states) <= _MOST_KEYFRAMES:
        order, keyframes = [joint.attrib["name"] for joint in root.iter("joint")], SubElement(root, "keyframe")
        for index, state in enumerate(twin.states):
            held = {joint.name: min(max(state.get(joint.name, 0), joint.lower), joint.upper) for joint in twin.joints}
            values = [0, 0, 0, 1, 0, 0, 0] * twin.simulation.free_base + [held[name] for name in order]
            SubElement(keyframes, "key", name=f"{links[0].name}_state{index}", qpos=numbers(values))
    indent(root)
    return tostring(root, encoding="utf-8") + b"\n"


def _fill_body(body: Element, assets: Element, link: Link) -> None:
    inertial = link.inertial
    SubElement(
        body,
        "inertial",
        pos=numbers(inertial.centre),
        mass=numbers([inertial.mass_kg]),
        fullinertia=numbers(inertial.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]),
    )
    if link.attachment:
        joint, dynamics = link.attachment.joint, link.attachment.dynamics
        body.set("pos", numbers(link.attachment.offset))
        SubElement(
            body,
            "joint",
            name=joint.name,
            type="hinge" if joint.type == "revolute" else "slide",
            axis=numbers(joint.axis),
            range=numbers([joint.lower, joint.upper]),
            damping=numbers([dynamics.damping]),
            frictionloss=numbers([dynamics.friction]),
            actuatorfrcrange=numbers([-dynamics.effort, dynamics.effort]),
        )
    SubElement(assets, "texture", name=link.name, type="2d", file=str(link.texture_path))
    SubElement(assets, "material", name=link.name, texture=link.name, specular="0.1")
    SubElement(assets, "mesh", name=link.stem, file=link.mesh_path, inertia="shell")
    SubElement(body, "geom", _VISUAL, mesh=link.stem, material=link.name)
    for index, path in enumerate(link.hull_paths):
        SubElement(assets, "mesh", name=f"{link.stem}_piece{index}", file=path)
        SubElement(body, "geom", _COLLISION, mesh=f"{link.stem}_piece{index}")
