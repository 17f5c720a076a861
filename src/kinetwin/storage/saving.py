"""Writing the twin folder."""

import os
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kinetwin.errors import InputError, KinetwinError
from kinetwin.exports.glb import glb
from kinetwin.exports.links import Link, links_of
from kinetwin.exports.mjcf import mjcf
from kinetwin.exports.obj import write_mesh, write_shape
from kinetwin.exports.report import report
from kinetwin.exports.urdf import urdf
from kinetwin.exports.usd import usdz
from kinetwin.model.twin import Twin
from kinetwin.outputs.ledger import Ledger, digest, is_direct, seal
from kinetwin.outputs.privacy import portable
from kinetwin.outputs.staging import check_output, locked, settle, staged
from kinetwin.physics.collision import with_collision_pieces
from kinetwin.storage.loading import load_twin
from kinetwin.storage.manifest import (
    AS_WRITTEN,
    FORMAT_VERSION,
    FrameRecord,
    LensRecord,
    Manifest,
    NewerFormatError,
    PartRecord,
    read_manifest,
)
from kinetwin.storage.splats import write_splats
from kinetwin.twin.appearance import textured
from kinetwin.twin.filmstrip import cut_out

EXPORTERS: dict[str, Callable[[Twin, list[Link]], bytes]] = {
    "model.urdf": urdf,
    "model.xml": mjcf,
    "model.usdz": usdz,
    "model.glb": glb,
    "report.html": report,
}


def check_twin_output(folder: Path, overwrite: bool) -> Manifest | None:
    """Raise unless a twin may be saved here, and return the description of the one that it would replace."""
    settle(folder)
    try:
        old = read_manifest(folder)
    except NewerFormatError:
        raise
    except InputError:
        old = None
    check_output(folder, overwrite, "twin", is_that_kind=bool(old))
    return old


def save_twin(twin: Twin, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a twin folder with every export, whole or not at all. `overwrite` replaces an earlier twin only.

    A twin that lacks textures or collision pieces gets them from its meshes. Whatever was changed by hand in the
    earlier twin is kept in a folder `backup-N` inside the new one.
    """
    root = Path(folder)
    check_twin_output(root, overwrite)
    twin = textured(twin if twin.hulls else with_collision_pieces(twin))
    twin = replace(twin, frames=[cut_out(twin, frame) for frame in twin.frames])
    with locked(root):
        old = check_twin_output(root, overwrite)  # another command may have been there meanwhile
        with staged(root, _presumed_ledger(old, root) if old else None) as new:
            write_twin(twin, new, EXPORTERS)


def save_or_rescue(twin: Twin, folder: Path, overwrite: bool) -> None:
    """Save a twin that took long to make. If that fails, it is saved elsewhere, and the error says where."""
    try:
        save_twin(twin, folder, overwrite=overwrite)
    except (InputError, OSError) as error:
        for place in folder.absolute().parent, Path(), Path(tempfile.gettempdir()):
            with suppress(InputError, OSError):
                rescue = place.absolute() / f"{folder.absolute().name[:40]}-rescued-{os.urandom(3).hex()}"
                if place.is_dir():
                    save_twin(twin, rescue)
                    raise KinetwinError(f"{error}. The twin is saved as {rescue} instead") from None
        raise


def update_twin(folder: Path, change: Callable[[Twin], Twin], output: Path | None, overwrite: bool) -> Twin:
    """Load a twin, change it, and save it there or as `output`. Other commands on that twin wait their turn."""
    settle(folder)
    read_manifest(folder)  # any other folder gets no lock
    if output:
        check_twin_output(output, overwrite)
    with locked(folder):
        twin = load_twin(folder)
        # With no record of how they were written, the meshes may have been changed since the pieces were cut.
        twin = change(twin if (folder / AS_WRITTEN).exists() else replace(twin, hulls={}))
        if not output:
            save_twin(twin, folder, overwrite=True)
    if output:
        save_twin(twin, output, overwrite=overwrite)
    return twin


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
    (folder / AS_WRITTEN).parent.mkdir()
    for name in "twin.json", AS_WRITTEN:
        (folder / name).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    seal(folder)


def _presumed_ledger(manifest: Manifest, folder: Path) -> Ledger:
    """Any file of a twin that has no ledger may have been changed. Its pictures of the room must not live on."""
    pictures = {"report.html", *(frame.image for frame in manifest.frames)}
    paths = [path for path in manifest.files() if is_direct(folder, path)]
    return {path: (path in pictures and digest(folder / path)) or "" for path in paths}


def _manifest(twin: Twin, links: list[Link], exports: Collection[str]) -> Manifest:
    parts = [
        PartRecord(
            name=link.label,
            link=link.name,
            mesh=link.mesh_path,
            texture=link.texture_path,
            collision=link.hull_paths,
            mass_kg=float(f"{link.inertial.mass_kg:.7g}"),
        )
        for link in links
    ]
    frames = [
        FrameRecord(
            image=f"frames/{index}.jpg",
            state=frame.state,
            model_from_camera=frame.camera.T_world_camera.tolist(),
            is_cut_out=frame.is_cut_out,
            **LensRecord.of(frame.camera).model_dump(),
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
        first_camera=LensRecord.of(twin.first_camera) if twin.first_camera else None,
        lighting=twin.lighting.form.tolist(),
        frames=frames,
        simulation=twin.simulation,
        exports=list(exports),
        assumed=twin.assumed,
        refused=list(twin.refused),
        settings=portable(twin.settings),
    )
