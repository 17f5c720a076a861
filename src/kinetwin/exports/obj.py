"""Meshes as OBJ, the one mesh format that every simulator reads."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from kinetwin.surfaces.mesh import Mesh, Texture


def write_shape(path: Path, vertices: np.ndarray, faces: np.ndarray) -> None:
    path.write_text(_lines("v %.6f %.6f %.6f", vertices) + _lines("f %d %d %d", faces + 1), encoding="ascii")


def write_mesh(path: Path, mesh: Mesh) -> None:
    """With a texture, a `.mtl` and a `.png` go beside it."""
    text = _lines("v %.6f %.6f %.6f %.3f %.3f %.3f", np.hstack([mesh.vertices, mesh.colours]))
    if mesh.texture is None:
        text += _lines("f %d %d %d", mesh.faces + 1)
    else:
        uv, uv_indices = _distinct(mesh.texture.uv * [1, -1] + [0, 1], 6)
        normals, normal_indices = _distinct(mesh.corner_normals(), 3)
        text = f"mtllib {path.stem}.mtl\nusemtl surface\n{text}"
        text += _lines("vt %.6f %.6f", uv) + _lines("vn %.3f %.3f %.3f", normals)
        text += _lines("f" + " %d/%d/%d" * 3, np.dstack([mesh.faces, uv_indices, normal_indices]) + 1)
        material = f"newmtl surface\nKd 1 1 1\nKs 0 0 0\nmap_Kd {path.stem}.png\n"
        path.with_suffix(".mtl").write_text(material, encoding="ascii")
        Image.fromarray(mesh.texture.image).save(path.with_suffix(".png"), compress_level=3)
    path.write_text(text, encoding="ascii")


def read_mesh(path: Path, texture_path: Path | None = None) -> Mesh:
    """Read an OBJ with its vertices as they are listed, which keeps a closed mesh closed across its texture's seams.

    One without texture coordinates has no texture. Raises `OSError`, `ValueError` or `IndexError` if it is damaged.
    """
    vertices, uv, corners = list[list[str]](), list[list[str]](), list[tuple[int, int]]()
    for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        match line.partition("#")[0].split():
            case "v", x, y, z, *rest:
                vertices.append([x, y, z, *(rest[:3] if len(rest) >= 3 else ["0.7"] * 3)])
            case "vt", u, v, *_:
                uv.append([u, v])
            case "f", *words:
                polygon = [_corner(word, len(vertices), len(uv)) for word in words]
                corners += [corner for pair in pairwise(polygon[1:]) for corner in (polygon[0], *pair)]
    table, indices = np.array(vertices, float), np.array(corners, int).reshape(-1, 3, 2)
    if not len(indices) or indices[..., 0].min() < 0 or indices[..., 0].max() >= len(table):
        raise ValueError("it has no faces, or one names a vertex that is not there")
    mesh = Mesh(table[:, [0, 1, 2]], indices[..., 0], table[:, 3:].clip(0, 1))
    if not ((np.abs(table) < 1e4).all() and mesh.area_vectors().any()):
        raise ValueError("it has no surface, or a vertex that is no number of metres")
    if texture_path is None or (indices[..., 1] < 0).all():
        return mesh
    places = np.nan_to_num(np.array(uv, float)[indices[..., 1]]) * [1, -1] + [0, 1]
    return replace(mesh, texture=Texture(np.asarray(Image.open(texture_path).convert("RGB")), places))


def _corner(word: str, vertex_count: int, uv_count: int) -> tuple[int, int]:
    """Return its vertex and its texture coordinates, from 0. A negative number counts back from the last so far."""
    vertex, uv = (int(number or 0) for number in f"{word}/".split("/")[:2])
    return vertex + (vertex_count if vertex < 0 else -1), uv + (uv_count if uv < 0 else -1)


def _distinct(corner_values: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray]:
    values, indices = np.unique(
        corner_values.reshape(-1, corner_values.shape[2]).round(digits), axis=0, return_inverse=True
    )
    return values, indices.reshape(-1, 3)


def _lines(pattern: str, rows: np.ndarray) -> str:
    return (f"{pattern}\n" * len(rows)) % tuple(rows.ravel().tolist())
