"""Meshes as OBJ, the one mesh format that every simulator reads."""

from dataclasses import replace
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
    """Reads what this module writes. Raises `OSError`, `ValueError` or `IndexError` on anything else."""
    lines = path.read_text(encoding="utf-8-sig").replace("/", " ").splitlines()

    def table(kind: str) -> np.ndarray:
        rows = np.array([line.split()[1:] for line in lines if line.startswith(f"{kind} ")], float)
        if not (len(rows) and np.isfinite(rows).all()):
            raise ValueError(f"it has no sound `{kind}` lines")
        return rows

    vertices, corners = table("v"), table("f").astype(int) - 1
    corners = corners.reshape(len(corners), 3, -1)
    if corners.min() < 0 or corners[..., 0].max() >= len(vertices):
        raise ValueError("a face names a vertex that is not there")
    colours = vertices[:, 3:6] if vertices.shape[1] >= 6 else np.full((len(vertices), 3), 0.7)
    mesh = Mesh(vertices[:, [0, 1, 2]], corners[..., 0], colours)
    if texture_path is None:
        return mesh
    uv = table("vt")[corners[..., 1], :2] * [1, -1] + [0, 1]
    return replace(mesh, texture=Texture(np.asarray(Image.open(texture_path).convert("RGB")), uv))


def _distinct(corner_values: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray]:
    values, indices = np.unique(
        corner_values.reshape(-1, corner_values.shape[2]).round(digits), axis=0, return_inverse=True
    )
    return values, indices.reshape(-1, 3)


def _lines(pattern: str, rows: np.ndarray) -> str:
    return (f"{pattern}\n" * len(rows)) % tuple(rows.ravel().tolist())
