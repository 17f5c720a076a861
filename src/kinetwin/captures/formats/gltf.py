"""Rewriting a GLB in the plain form that trimesh reads rightly. It passes over quantisation and texture transforms."""

import json
import struct
from typing import Any

import numpy as np

from kinetwin.captures.files import Location
from kinetwin.errors import InputError

_COMPRESSIONS = {"draco": "Draco", "meshopt": "meshopt", "basisu": "Basis Universal"}
_FLOAT = 5126
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", _FLOAT: "<f4"}
_WIDTHS = {"VEC2": 2, "VEC3": 3}


def plain_glb(data: bytes, file: Location) -> bytes:
    """Return the same scene, with positions and final texture coordinates as floats."""
    (length,) = struct.unpack_from("<I", data, 12)
    document, binary = json.loads(data[20 : 20 + length]), bytearray(data[28 + length :])
    for word, name in _COMPRESSIONS.items():
        if any(word in extension for extension in document.get("extensionsRequired", [])):
            raise InputError(f"{file}: it is compressed with {name}. Export it again without compression")
    if not binary:
        return data

    def floats(index: int) -> np.ndarray:
        accessor = document["accessors"][index]
        view, kind = document["bufferViews"][accessor["bufferView"]], np.dtype(_COMPONENTS[accessor["componentType"]])
        width, start = _WIDTHS[accessor["type"]], view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = view.get("byteStride") or width * kind.itemsize, kind.itemsize
        values = np.ndarray((accessor["count"], width), kind, binary, start, strides).astype(np.float32)
        return np.maximum(values / np.iinfo(kind).max, -1) if accessor.get("normalized") else values

    def added(values: np.ndarray) -> int:
        document["bufferViews"].append({"buffer": 0, "byteOffset": len(binary), "byteLength": 4 * values.size})
        accessor = {"componentType": _FLOAT, "count": len(values), "type": f"VEC{values.shape[1]}"}
        document["accessors"].append(accessor | {"bufferView": len(document["bufferViews"]) - 1})
        binary.extend(values.astype("<f4").tobytes())
        return len(document["accessors"]) - 1

    for primitive in (one for mesh in document.get("meshes", []) for one in mesh["primitives"]):
        attributes, texture = primitive["attributes"], _colour_texture(document, primitive)
        if document["accessors"][attributes["POSITION"]].get("normalized"):
            attributes["POSITION"] = added(floats(attributes["POSITION"]))
        transform = texture.get("extensions", {}).get("KHR_texture_transform", {})
        if texture and (key := f"TEXCOORD_{transform.get('texCoord', texture.get('texCoord', 0))}") in attributes:
            uv, angle = floats(attributes[key]) * transform.get("scale", 1), transform.get("rotation", 0)
            turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            attributes["TEXCOORD_0"] = added(uv @ turn + transform.get("offset", 0))
        elif "COLOR_0" in attributes:  # a material's plain colour would take their place
            primitive.pop("material", None)
    document["buffers"][0]["byteLength"] = len(binary)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN") + binary
    return data[:8] + struct.pack("<I", 12 + len(chunks)) + chunks


def _colour_texture(document: dict[str, Any], primitive: dict[str, Any]) -> dict[str, Any]:
    material = document["materials"][primitive["material"]] if "material" in primitive else {}
    return dict(material.get("pbrMetallicRoughness", {}).get("baseColorTexture", {}))
