"""`model.glb`: the parts as a hierarchy, and an animation in which they open."""

import json
import struct
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.exports.links import Attachment, Link
from kinetwin.model.twin import Twin
from kinetwin.surfaces.images import jpeg
from kinetwin.surfaces.mesh import Mesh

_OPENING_S, _KEYS = 2.0, 9
_Y_UP = Rotation.from_matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]])  # glTF has y up and the front towards +z
_FLOAT, _UNSIGNED_INT, _VERTICES, _INDICES = 5126, 5125, 34962, 34963


def glb(twin: Twin, links: list[Link]) -> bytes:
    file = _File()
    nodes = {link.name: file.add("nodes", name=link.label, mesh=file.mesh(link.name, link.mesh)) for link in links}
    root = file.add("nodes", name="(y up)", rotation=_Y_UP.as_quat().tolist(), children=[0])
    file.add("scenes", nodes=[root])
    attached = [(nodes[link.name], link.attachment) for link in links if link.attachment]
    for node, attachment in attached:
        file.tables["nodes"][nodes[attachment.parent.name]].setdefault("children", []).append(node)
        file.tables["nodes"][node] |= {
            "translation": attachment.offset.tolist(),
            "extras": {"joint": attachment.joint.model_dump(include={"name", "type", "axis", "lower", "upper"})},
        }
    if attached:
        times, tracks = file.accessor(np.linspace(0, _OPENING_S, _KEYS)), [_track(one) for _, one in attached]
        file.add(
            "animations",
            name="open",
            samplers=[{"input": times, "output": file.accessor(keys)} for _, keys in tracks],
            channels=[
                {"sampler": index, "target": {"node": node, "path": tracks[index][0]}}
                for index, (node, _) in enumerate(attached)
            ],
        )
    return file.packed()


def _track(attachment: Attachment) -> tuple[str, np.ndarray]:
    joint = attachment.joint
    travels = np.outer(np.linspace(joint.lower, joint.upper, _KEYS), joint.axis)
    if joint.type == "revolute":
        return "rotation", Rotation.from_rotvec(travels).as_quat()
    return "translation", attachment.offset + travels


class _File:
    def __init__(self) -> None:
        self.tables: dict[str, list[dict[str, Any]]] = {}
        self._data = bytearray()

    def add(self, table: str, **entry: Any) -> int:
        self.tables.setdefault(table, []).append(entry)
        return len(self.tables[table]) - 1

    def accessor(self, values: np.ndarray, **view: int) -> int:
        is_float = values.dtype.kind == "f"
        rows = values.astype("<f4" if is_float else "<u4").reshape(len(values), -1)
        return self.add(
            "accessors",
            bufferView=self._view(rows.tobytes(), **view),
            componentType=_FLOAT if is_float else _UNSIGNED_INT,
            count=len(rows),
            type=f"VEC{rows.shape[1]}" if values.ndim > 1 else "SCALAR",
            min=rows.min(0).tolist(),
            max=rows.max(0).tolist(),
        )

    def mesh(self, name: str, mesh: Mesh) -> int:
        assert mesh.texture
        image = self.add("images", bufferView=self._view(jpeg(mesh.texture.image)), mimeType="image/jpeg")
        surface = {"baseColorTexture": {"index": self.add("textures", source=image)}, "metallicFactor": 0}
        corners, indices = mesh.split_corners()
        columns = zip(("POSITION", "NORMAL", "TEXCOORD_0"), np.split(corners, [3, 6], axis=1), strict=True)
        primitive = {
            "attributes": {kind: self.accessor(values, target=_VERTICES) for kind, values in columns},
            "indices": self.accessor(indices.ravel(), target=_INDICES),
            "material": self.add("materials", name=name, pbrMetallicRoughness=surface),
        }
        return self.add("meshes", name=name, primitives=[primitive])

    def packed(self) -> bytes:
        header = {"asset": {"version": "2.0", "generator": "Kinetwin"}, "scene": 0}
        text = json.dumps(header | self.tables | {"buffers": [{"byteLength": len(self._data)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = (
            struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self._data), b"BIN") + self._data
        )
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def _view(self, data: bytes, **view: int) -> int:
        start = len(self._data)
        self._data += data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **view)
