"""Reading a twin's folder, with whatever was changed in it by hand."""

import io
import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from kinetwin.errors import InputError
from kinetwin.exports.obj import read_mesh
from kinetwin.geometry.rigid import transform
from kinetwin.model.frames import Frame
from kinetwin.model.settings import SimulationSettings
from kinetwin.model.twin import Twin
from kinetwin.outputs.ledger import digest, read_ledger
from kinetwin.outputs.staging import settle
from kinetwin.physics.collision import with_collision_pieces
from kinetwin.splats.record import Splats
from kinetwin.storage.manifest import AS_WRITTEN, FrameRecord, Manifest, PartRecord, read_manifest
from kinetwin.storage.splats import read_splats
from kinetwin.surfaces.hull import Hull
from kinetwin.surfaces.lighting import Lighting
from kinetwin.surfaces.mesh import Mesh

log = logging.getLogger(__name__)


def load_twin(folder: str | os.PathLike[str]) -> Twin:
    """Read a twin. If its meshes or joints were changed by hand, its collision pieces are cut again."""
    root = Path(folder)
    settle(root)
    manifest, ledger = read_manifest(root), read_ledger(root)
    for path in manifest.inputs():
        if not Path(os.path.realpath(root / path)).is_relative_to(os.path.realpath(root)):
            raise InputError(f"{root / path}: a link leads out of the twin's folder. Put a copy of the file there")
    written = read_manifest(root, AS_WRITTEN) if (root / AS_WRITTEN).exists() else manifest
    intact = {path for path in manifest.inputs() if not ledger or digest(root / path) == ledger.get(path)}
    origins, old_origins = manifest.link_origins(), written.link_origins()

    def mesh(path: str, texture: str | None = None) -> Mesh:
        # Moving a joint's origin moves its axis, and leaves the part where it was.
        origin = old_origins.get(path, origins[path]) if path in intact else origins[path]
        try:
            return read_mesh(root / path, root / texture if texture else None).moved(transform(translation=origin))
        except (OSError, ValueError, IndexError, OverflowError) as error:
            raise InputError(f"{root / path}: the mesh is missing or damaged ({error})") from None

    def hulls(part: PartRecord) -> list[Hull]:
        return [hull for path in part.collision if (hull := Hull.around(mesh(path).vertices))]

    twin = Twin(
        {part.name: mesh(part.mesh, part.texture) for part in manifest.parts},
        manifest.joints,
        manifest.states,
        np.array(manifest.world_from_model),
        manifest.is_metric,
        manifest.settings,
        _on_listed_parts(read_splats(root / manifest.splats), manifest, written) if manifest.splats else None,
        Lighting(np.array(manifest.lighting, float)),
        {part.name: hulls(part) for part in manifest.parts if any(one.collision for one in manifest.parts)},
        _with_listed_masses(manifest, written),
        # People may well delete the frames before they pass a twin on.
        [_frame(record, root) for record in manifest.frames if (root / record.image).exists()],
        manifest.first_camera.camera(np.eye(4)) if manifest.first_camera else None,
        "shape" in manifest.assumed,
        tuple(manifest.refused),
    )
    if twin.hulls and ({part.mesh for part in manifest.parts} - intact or _layout(manifest) != _layout(written)):
        log.info("Cutting collision shapes for what was changed in %s", root)
        return with_collision_pieces(twin)
    return twin


def _layout(manifest: Manifest) -> object:
    """Return all that the collision pieces depend on besides the meshes' contents."""
    meshes = {part.name: part.mesh for part in manifest.parts}
    joints = [(meshes[one.parent], meshes[one.child], one.type, one.axis, one.origin) for one in manifest.joints]
    return (
        joints,
        manifest.parts[0].mesh,
        [list(state.values()) for state in manifest.states],
        manifest.simulation.pieces,
    )


def _on_listed_parts(splats: Splats, manifest: Manifest, written: Manifest) -> Splats:
    """A splat's part is an index into the list as it was written, which may have been cut or sorted since."""
    numbers = {key: number for number, part in enumerate(manifest.parts) for key in (part.name, part.mesh)}
    parts = np.array([*(numbers.get(part.mesh, numbers.get(part.name, -1)) for part in written.parts), -1])
    parts = parts[splats.parts.clip(-1, len(written.parts))]
    return replace(splats, parts=parts)[parts >= 0]


def _with_listed_masses(manifest: Manifest, written: Manifest) -> SimulationSettings:
    """Once a part's mass is changed by hand, each part has the mass that is listed for it."""
    old_kg, simulation = {part.mesh: part.mass_kg for part in written.parts}, manifest.simulation
    is_changed = any(part.mass_kg not in (None, old_kg.get(part.mesh)) for part in manifest.parts)
    if not (is_changed or simulation.part_masses):
        return simulation
    is_total_outdated = is_changed and simulation.mass == written.simulation.mass
    masses_kg = {part.name: part.mass_kg for part in manifest.parts if part.mass_kg}
    return replace(simulation, part_masses=masses_kg, mass=None if is_total_outdated else simulation.mass)


def _frame(record: FrameRecord, root: Path) -> Frame:
    data = (root / record.image).read_bytes()
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            if image.size != (record.width, record.height):
                raise ValueError(f"it is not {record.width}x{record.height}")
            image.load()
    except (OSError, ValueError, Image.DecompressionBombError):
        raise InputError(f"{root / record.image}: not the JPEG that twin.json describes. Delete it") from None
    return Frame(record.state, record.camera(np.array(record.model_from_camera)), data, record.is_cut_out)
