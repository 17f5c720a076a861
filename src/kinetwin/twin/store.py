"""The twin folder: `twin.json`, `model.urdf` and a mesh per part."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from kinetwin.errors import InputError
from kinetwin.folders import check_output, staged
from kinetwin.geometry.rigid import transform
from kinetwin.kinematics.tree import Joint
from kinetwin.surfaces.lighting import Lighting
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.model import Twin
from kinetwin.twin.splats import read_splats, write_splats
from kinetwin.twin.urdf import link_origins, urdf_text

FORMAT_VERSION = 1
_ASSUMED = ["mass", "inertia", "effort", "velocity", "damping", "unseen surface"]


class _Part(BaseModel):
    name: str
    mesh: str  # relative to the folder; in the link's frame


class _Manifest(BaseModel):
    format_version: int
    world_from_model: list[tuple[float, float, float, float]]
    is_metric: bool
    parts: list[_Part]
    splats: str | None = None
    joints: list[Joint]
    states: list[dict[str, float]]
    lighting: list[tuple[float, float, float, float]] = [(0, 0, 0, 0)] * 4
    assumed: list[str]
    settings: dict[str, Any]


def check_twin_output(folder: Path, overwrite: bool) -> list[str]:
    """Raise unless a twin may be saved here. Returns the files of the twin that it would replace."""
    try:
        manifest = _read_manifest(folder)
        old = ["twin.json", "model.urdf", *(part.mesh for part in manifest.parts), *filter(None, [manifest.splats])]
    except InputError:
        old = []
    check_output(folder, overwrite, "twin", is_that_kind=bool(old))
    return old


def save_twin(twin: Twin, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a twin folder, whole or not at all. `overwrite` replaces an earlier twin, and nothing else."""
    origins = link_origins(twin)
    paths = {
        name: f"meshes/{index}_{re.sub(r'[^A-Za-z0-9]+', '_', name)[:60]}.obj" for index, name in enumerate(twin.parts)
    }
    manifest = _Manifest(
        format_version=FORMAT_VERSION,
        world_from_model=twin.world_from_model.tolist(),
        is_metric=twin.is_metric,
        parts=[_Part(name=name, mesh=path) for name, path in paths.items()],
        splats="splats.ply" if twin.splats else None,
        joints=twin.joints,
        states=twin.states,
        lighting=twin.lighting.form.tolist(),
        assumed=_ASSUMED,
        settings=twin.settings,
    )
    with staged(Path(folder), check_twin_output(Path(folder), overwrite)) as new:
        (new / "meshes").mkdir()
        for name, mesh in twin.parts.items():
            _write_obj(new / paths[name], mesh.moved(transform(translation=-origins[name])))
        if twin.splats:
            write_splats(new / "splats.ply", twin.splats)
        (new / "model.urdf").write_text(urdf_text(twin, paths), encoding="utf-8")
        (new / "twin.json").write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_twin(folder: str | os.PathLike[str]) -> Twin:
    manifest = _read_manifest(Path(folder))
    origins = {joint.child: joint.origin for joint in manifest.joints}
    parts = {
        part.name: _read_obj(Path(folder, part.mesh)).moved(transform(translation=origins.get(part.name, 0.0)))
        for part in manifest.parts
    }
    world_from_model = np.array(manifest.world_from_model)
    splats = read_splats(Path(folder, manifest.splats)) if manifest.splats else None
    return Twin(
        parts,
        manifest.joints,
        manifest.states,
        world_from_model,
        manifest.is_metric,
        manifest.settings,
        splats,
        Lighting(np.array(manifest.lighting)),
    )


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / "twin.json"
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: format version {document['format_version']} needs a newer Kinetwin")
        return _Manifest.model_validate(document)
    except (OSError, ValueError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a twin's description ({error})") from None


def _write_obj(path: Path, mesh: Mesh) -> None:
    vertices, faces = np.hstack([mesh.vertices, mesh.colours]), mesh.faces + 1
    text = ("v %.6f %.6f %.6f %.3f %.3f %.3f\n" * len(vertices)) % tuple(vertices.ravel().tolist())
    path.write_text(text + ("f %d %d %d\n" * len(faces)) % tuple(faces.ravel().tolist()), encoding="ascii")


def _read_obj(path: Path) -> Mesh:
    import trimesh  # slow to load, and not needed to write a twin

    try:
        mesh: Any = trimesh.load_mesh(path, process=False, maintain_order=True)
        return Mesh(np.array(mesh.vertices), np.array(mesh.faces), mesh.visual.vertex_colors[:, :3] / 255)
    except Exception as error:  # trimesh reports a damaged file with many kinds of error
        raise InputError(f"{path}: the mesh is missing or damaged ({error})") from None
