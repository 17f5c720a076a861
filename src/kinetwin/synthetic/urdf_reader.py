"""Any URDF as a twin to render. Links on fixed joints become one part."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from kinetwin.captures.files import find
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.kinematics.tree import Joint
from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh

_TEXTURE_STEPS = 100  # textures become vertex colours, at about this many across a mesh


def read_urdf(path: Path) -> Twin:
    try:
        return _twin_of(ElementTree.parse(path).getroot(), path)
    except KeyError as error:
        raise InputError(f"{path}: the URDF lacks {error}") from None
    except (OSError, ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: not a usable URDF ({error})") from None


def _twin_of(robot: Element, path: Path) -> Twin:
    links = {link.attrib["name"]: link for link in robot.findall("link")}
    below: dict[str, list[Element]] = {}
    for element in robot.findall("joint"):
        below.setdefault(_child(element, "parent").attrib["link"], []).append(element)
    children = [_child(element, "child").attrib["link"] for element in robot.findall("joint")]
    roots = set(links) - set(children)
    if len(roots) != 1 or len(set(children)) != len(children):
        raise ValueError("its links do not form one tree")
    palette = {material.get("name"): material for material in robot.iter("material") if len(material)}

    root = roots.pop()
    meshes: dict[str, list[Mesh]] = {root: []}
    joints, waiting = [], [(root, root, np.eye(4))]
    while waiting:
        link, part, T_model_link = waiting.pop(0)
        for visual in links[link].findall("visual"):
            meshes[part] += [mesh.moved(T_model_link @ _origin(visual)) for mesh in _meshes(visual, palette, path)]
        for element in below.get(link, []):
            child, T_model_child = _child(element, "child").attrib["link"], T_model_link @ _origin(element)
            if joint := _joint(element, part, child, T_model_child):
                joints.append(joint)
                meshes[child] = []
            waiting.append((child, child if joint else part, T_model_child))
    if bare := [name for name, own in meshes.items() if not own]:
        raise ValueError(f"the link {bare[0]!r} has nothing to see")
    if not joints:
        raise ValueError("it has no joint that can move")
    return Twin({name: Mesh.joined(own) for name, own in meshes.items()}, joints)


def _joint(element: Element, parent: str, child: str, T_model_child: np.ndarray) -> Joint | None:
    kind, lower, upper = element.attrib["type"], 0.0, np.pi / 2
    if kind in ("revolute", "prismatic"):
        lower, upper = sorted(float(_child(element, "limit").get(end, 0)) for end in ("lower", "upper"))
    elif kind != "continuous":
        return None
    axis = _numbers(element.find("axis"), "xyz", "1 0 0")
    if lower == upper == 0 or not axis.any():
        return None
    return Joint(
        name=element.attrib["name"],
        type="prismatic" if kind == "prismatic" else "revolute",
        parent=parent,
        child=child,
        axis=tuple(rigid.rotate(T_model_child, rigid.unit(axis))),
        origin=tuple(T_model_child[:3, 3]),
        lower=lower,
        upper=upper,
    )


def _meshes(visual: Element, palette: dict[str | None, Element], path: Path) -> list[Mesh]:
    shapes: list[Any] = []
    for shape in _child(visual, "geometry"):
        if shape.tag == "box":
            shapes.append(trimesh.creation.box(_numbers(shape, "size", "")))
        elif shape.tag == "cylinder":
            shapes.append(trimesh.creation.cylinder(float(shape.attrib["radius"]), float(shape.attrib["length"])))
        elif shape.tag == "sphere":
            shapes.append(trimesh.creation.icosphere(radius=float(shape.attrib["radius"])))
        elif shape.tag == "mesh":
            scale = _numbers(shape, "scale", "1 1 1")
            shapes += [mesh.apply_scale(scale) for mesh in _load(shape.attrib["filename"], path)]
    material = visual.find("material")
    material = None if material is None else palette.get(material.get("name"), material)
    plain = _numbers(None if material is None else material.find("color"), "rgba", "0.7 0.7 0.7 1")[:3]
    return [_coloured(shape, plain) for shape in shapes]


def _load(filename: str, urdf: Path) -> list[trimesh.Trimesh]:
    """A `package://NAME/` path is looked for from each folder above the URDF."""
    relative, folders = filename.removeprefix("file://"), [urdf.parent]
    if filename.startswith("package://"):
        relative, folders = filename.split("/", 3)[-1], list(urdf.resolve().parents)
    file = next((found for folder in folders if (found := find(folder, relative))), None)
    if file is None:
        raise ValueError(f"the mesh {filename} is missing")
    try:
        return [
            mesh
            for mesh in trimesh.load_scene(str(file)).dump()
            if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)
        ]
    except Exception as error:  # trimesh reports a damaged file with many kinds of error
        raise ValueError(f"the mesh {filename} cannot be read: {error}") from None


def _coloured(shape: Any, plain: np.ndarray) -> Mesh:
    vertices, faces, visual = np.array(shape.vertices), np.array(shape.faces), shape.visual
    mesh = Mesh(vertices, faces, np.tile(plain, (len(vertices), 1)))
    if visual.kind in ("vertex", "face"):
        return replace(mesh, colours=visual.vertex_colors[:, :3] / 255)
    if visual.kind != "texture":
        return mesh
    image = getattr(visual.material, "image", None) or getattr(visual.material, "baseColorTexture", None)
    if image is None or visual.uv is None or min(image.size) <= 2:
        return replace(mesh, colours=np.tile(visual.material.main_color[:3] / 255, (len(vertices), 1)))
    fine, fine_faces, source = trimesh.remesh.subdivide_to_size(
        vertices, faces, max(shape.scale / _TEXTURE_STEPS, 1e-6), return_index=True
    )
    owner = np.zeros(len(fine), int)
    owner[fine_faces] = source[:, None]
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(trimesh.triangles.points_to_barycentric(vertices[faces[owner]], fine))
    uv = np.einsum("vk,vkd->vd", np.clip(weights, 0, 1), visual.uv[faces[owner]])
    return Mesh(fine, fine_faces, trimesh.visual.color.uv_to_color(uv % 1, image)[:, :3] / 255)


def _child(element: Element, tag: str) -> Element:
    child = element.find(tag)
    if child is None:
        raise ValueError(f"<{element.tag} name={element.get('name')!r}> has no <{tag}>")
    return child


def _numbers(element: Element | None, attribute: str, default: str) -> np.ndarray:
    numbers = np.array((default if element is None else element.get(attribute, default)).split(), float)
    if len(numbers) < 3 or not np.isfinite(numbers).all():
        raise ValueError(f"{attribute} needs three finite numbers")
    return numbers


def _origin(element: Element) -> np.ndarray:
    origin = element.find("origin")
    R = Rotation.from_euler("xyz", _numbers(origin, "rpy", "0 0 0")).as_matrix()
    return rigid.transform(R, _numbers(origin, "xyz", "0 0 0"))
