"""Writing and reading the twin folder."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetwin.errors import InputError
from kinetwin.exports.glb import glb
from kinetwin.exports.links import Link, links_of
from kinetwin.exports.mjcf import mjcf
from kinetwin.exports.obj import read_mesh, write_mesh, write_shape
from kinetwin.exports.report import report
from kinetwin.exports.urdf import urdf
from kinetwin.exports.usd import usdz
from kinetwin.folders import check_output, staged
from kinetwin.geometry.rigid import transform
from kinetwin.geometry.views import Camera
from kinetwin.physics.collision import collision_pieces
from kinetwin.surfaces.hull import Hull
from kinetwin.surfaces.lighting import Lighting
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.appearance import textured
from kinetwin.twin.frames import Frame
from kinetwin.twin.manifest import (
    FORMAT_VERSION,
    FrameRecord,
    LensRecord,
    Manifest,
    NewerFormatError,
    PartRecord,
    read_manifest,
)
from kinetwin.twin.model import Twin
from kinetwin.twin.splats import read_splats, write_splats

EXPORTERS: dict[str, Callable[[Twin, list[Link]], bytes]] = {
    "model.urdf": urdf,
    "model.xml": mjcf,
    "model.usdz": usdz,
    "model.glb": glb,
    "report.html": report,
}


def check_twin_output(folder: Path, overwrite: bool) -> list[str]:
    """Raise unless a twin may be saved here. Returns the files of the twin that it would replace."""
    try:
        old = read_manifest(folder).files()
    except NewerFormatError:
        raise
    except InputError:
        old = []
    check_output(folder, overwrite, "twin", is_that_kind=bool(old))
    return old


def save_twin(twin: Twin, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a twin folder with every export, whole or not at all. `overwrite` replaces an earlier twin only.

    A twin that lacks textures or collision pieces gets them from its meshes.
    """
    outdated = check_twin_output(Path(folder), overwrite)
    twin = replace(textured(twin), hulls=twin.hulls or collision_pieces(twin, twin.simulation.pieces))
    with staged(Path(folder), outdated) as new:
        write_twin(twin, new, EXPORTERS)


def write_twin(twin: Twin, folder: Path, exports: Collection[str]) -> None:
    """The twin as it is, into a new folder. Only the URDF can do without textures."""
    links = links_of(twin)
    manifest = _manifest(twin, links, exports)
    for parent in {(folder / path).parent for path in manifest.files()}:
        parent.mkdir(parents=True, exist_ok=True)
    for link in links:
        write_mesh(folder / link.mesh_path, link.mesh)
        for path, hull in zip(link.hull_paths, link.hulls, strict=True):
            write_shape(folder / path, hull.vertices, hull.faces)
    for record, frame in zip(manifest.frames, twin.frames, strict=True):
        (folder / record.image).write_bytes(frame.jpeg)
    if twin.splats:
        write_splats(folder / "splats.ply", twin.splats)
    for name in exports:
        (folder / name).write_bytes(EXPORTERS[name](twin, links))
    (folder / "twin.json").write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_twin(folder: str | os.PathLike[str]) -> Twin:
    root = Path(folder)
    manifest = read_manifest(root)
    origins = {joint.child: joint.origin for joint in manifest.joints}

    def mesh(part: PartRecord, path: str, texture: str | None = None) -> Mesh:
        try:
            local = read_mesh(root / path, root / texture if texture else None)
        except (OSError, ValueError, IndexError) as error:
            raise InputError(f"{root / path}: the mesh is missing or damaged ({error})") from None
        return local.moved(transform(translation=origins.get(part.name, 0.0)))

    hulls = {
        part.name: [hull for path in part.collision if (hull := Hull.around(mesh(part, path).vertices))]
        for part in manifest.parts
    }
    return Twin(
        {part.name: mesh(part, part.mesh, part.texture) for part in manifest.parts},
        manifest.joints,
        manifest.states,
        np.array(manifest.world_from_model),
        manifest.is_metric,
        manifest.settings,
        read_splats(root / manifest.splats) if manifest.splats else None,
        Lighting(np.array(manifest.lighting, float)),
        hulls if any(hulls.values()) else {},
        manifest.simulation,
        # People may well delete the frames before they pass a twin on.
        [_frame(record, root) for record in manifest.frames if (root / record.image).exists()],
        _camera(manifest.first_camera, np.eye(4)) if manifest.first_camera else None,
        "shape" in manifest.assumed,
    )


def _frame(record: FrameRecord, root: Path) -> Frame:
    return Frame(record.state, _camera(record, np.array(record.model_from_camera)), (root / record.image).read_bytes())


def _camera(lens: LensRecord, T_world_camera: np.ndarray) -> Camera:
    return Camera(lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy, T_world_camera)


def _lens(camera: Camera) -> dict[str, Any]:
    return {name: getattr(camera, name) for name in LensRecord.model_fields}


def _manifest(twin: Twin, links: list[Link], exports: Collection[str]) -> Manifest:
    parts = [
        PartRecord(
            name=link.label,
            link=link.name,
            mesh=link.mesh_path,
            texture=link.texture_path,
            collision=link.hull_paths,
            mass_kg=round(link.inertial.mass_kg, 6),
        )
        for link in links
    ]
    frames = [
        FrameRecord(
            image=f"frames/{index}.jpg",
            state=frame.state,
            model_from_camera=frame.camera.T_world_camera.tolist(),
            **_lens(frame.camera),
        )
        for index, frame in enumerate(twin.frames)
    ]
    return Manifest(
        format_version=FORMAT_VERSION,
        world_from_model=twin.world_from_model.tolist(),
        is_metric=twin.is_metric,
        parts=parts,
        splats="splats.ply" if twin.splats else None,
        joints=twin.joints,
        states=twin.states,
        first_camera=LensRecord(**_lens(twin.first_camera)) if twin.first_camera else None,
        lighting=twin.lighting.form.tolist(),
        frames=frames,
        simulation=twin.simulation,
        exports=list(exports),
        assumed=twin.assumed,
        settings=twin.settings,
    )
