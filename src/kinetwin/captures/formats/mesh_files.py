"""A mesh file and the files that it names, as a piece for each material."""

import io
import logging
import re
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from kinetwin.captures.colour import as_rgba
from kinetwin.captures.files import Location, contents, find, folder_of, read_bytes
from kinetwin.captures.formats.gltf import plain_glb
from kinetwin.captures.formats.ply import MOST_POINTS, header_of
from kinetwin.captures.pixels import IMAGES, decoding, require_small
from kinetwin.captures.records import read_text
from kinetwin.errors import InputError
from kinetwin.surfaces.mesh import Mesh, Texture

log = logging.getLogger(__name__)

_MAP_OPTIONS = r"(?:-\w+(?:[ \t]+(?:[-+]?[\d.]+|on|off|[rgbmlz])(?=[ \t]))+[ \t]+)*"  # such as -s 1 1 1


def read_pieces(file: Location) -> list[Mesh]:
    suffix, data = file.name.lower().rpartition(".")[2], read_bytes(file).removeprefix(b"\xef\xbb\xbf")
    with decoding(file), np.errstate(all="ignore"):
        beside, data = _Beside(file), plain_glb(data, file) if suffix == "glb" else data
        if suffix == "obj":
            beside.join_libraries(re.findall(rb"(?m)^[ \t]*mtllib[ \t]+([^\r\n]+)", data))
        scene = trimesh.load_scene(io.BytesIO(data), file_type=suffix, resolver=beside, process=False)
        shapes = [shape for shape in scene.dump() if isinstance(shape, trimesh.Trimesh) and len(shape.faces)]
        pieces = [_piece(shape, file) for shape in shapes]
        names = re.findall(rb"(?i)comment\s+TextureFile\s+([^\r\n]+)", header_of(file)) if suffix == "ply" else []
        if len(names) > 1 and pieces and pieces[0].texture:
            pieces = _by_texture(pieces[0], shapes[0], [beside.get(name.decode()) for name in names], file)
    if not pieces:
        raise InputError(f"{file}: holds no faces")
    if (count := sum(len(piece.faces) for piece in pieces)) > MOST_POINTS:
        raise InputError(f"{file}: {count:,} faces are more than the limit of {MOST_POINTS:,}")
    return pieces


class _Beside(trimesh.resolvers.ZipResolver):
    """Materials and textures are found as every other file of a capture is. trimesh would drop them in silence."""

    def __init__(self, file: Location) -> None:
        super().__init__({})
        self._file, self._known, self._used = file, dict[str, bytes | None](), set[str]()

    def get(self, name: str) -> bytes:
        if (name := name.strip()) not in self._known:
            found = self._found(name, IMAGES)
            self._known[name] = read_bytes(found) if found else None
        if (data := self._known[name]) is None:
            raise FileNotFoundError(name)
        return data

    def join_libraries(self, lines: list[bytes]) -> None:
        """trimesh reads only the first of an OBJ's material libraries, so that one is given the text of all."""
        names, texts = list(dict.fromkeys(line.decode(errors="replace").strip() for line in lines)), []
        for name in (one for line in names for one in re.split(r"(?i)(?<=\.mtl)\s+", line)):
            if library := self._found(name, (".mtl",)):
                folder = name.removesuffix(PureWindowsPath(name).name).replace("\\", "/")
                texts.append(re.sub(rf"(?i)(map_Kd[ \t]+){_MAP_OPTIONS}", rf"\g<1>{folder}", read_text(library)))
        if names:
            self._known[names[0]] = "\n".join(texts).encode()

    def _found(self, name: str, extensions: tuple[str, ...]) -> Location | None:
        """A name may be a path on another machine, or outdated. One file of that kind, named like the mesh, will do."""
        folder, last = folder_of(self._file), PureWindowsPath(name).name
        if found := find(folder, name) or find(folder, last) or find(folder, f"textures/{last}"):
            self._used.add(found.name)
            return found
        stem = PureWindowsPath(self._file.name).stem
        alike = [one for one in contents(folder) if one.name.startswith(stem) and one.name.lower().endswith(extensions)]
        if len(alike) == 1 and alike[0].name not in self._used:
            self._used.add(alike[0].name)
            log.warning("%s: %s is missing, so %s is used", self._file, name, alike[0].name)
            return alike[0]
        log.warning("%s: %s is missing, so its faces have no texture", self._file, name)
        return None


def _piece(shape: Any, file: Location) -> Mesh:
    vertices, faces, visual = np.array(shape.vertices, float), np.array(shape.faces), shape.visual
    if not (np.abs(vertices) < 1e8).all() or faces.min() < 0 or faces.max() >= len(vertices):
        raise ValueError("a vertex is missing or is no number")
    if visual.kind != "texture":
        return Mesh(vertices, faces, visual.vertex_colors[:, :3] / 255)
    plain = np.tile(visual.material.main_color[:3] / 255, (len(vertices), 1))
    image = getattr(visual.material, "image", None) or getattr(visual.material, "baseColorTexture", None)
    if image is None or visual.uv is None:
        return Mesh(vertices, faces, plain)
    uv = np.nan_to_num(np.array(visual.uv)[faces, :2], posinf=0, neginf=0) * [1, -1] + [0, 1]
    return Mesh(vertices, faces, plain, Texture(_pixels(image, file), uv))


def _by_texture(whole: Mesh, shape: Any, images: list[bytes], file: Location) -> list[Mesh]:
    """Split a PLY whose faces each name one of several textures, as MeshLab and OpenMVS write it."""
    assert whole.texture
    numbers = np.ravel(shape.metadata["_ply_raw"]["face"]["data"]["texnumber"])
    textures = [
        Texture(_pixels(Image.open(io.BytesIO(one)), file), whole.texture.uv[numbers == number])
        for number, one in enumerate(images)
    ]
    return [
        Mesh(whole.vertices, whole.faces[numbers == number], whole.colours, one)
        for number, one in enumerate(textures)
        if len(one.uv)
    ]


def _pixels(image: Image.Image, file: Location) -> np.ndarray:
    require_small((image.width // 2, image.height // 2), file)  # atlases are larger than frames
    return np.asarray(as_rgba(image).convert("RGB"))
