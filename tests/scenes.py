"""Making captures with a known truth, and checking twins against it."""

import json
from dataclasses import replace
from unittest import mock

import numpy as np

import kinetwin
from kinetwin.evaluation.appearance import novel_views, psnr_db
from kinetwin.evaluation.joints import compare_joints
from kinetwin.evaluation.pairing import Pairing
from kinetwin.geometry import rigid
from kinetwin.outputs.ledger import RECORDS
from kinetwin.storage.manifest import read_manifest
from kinetwin.synthetic.recording import choose_states, record
from kinetwin.synthetic.settings import SynthSettings
from kinetwin.twin import finishing

FAST = kinetwin.ScanSettings(fast=True)
ODD_NAME = '<b>&"1 tür'


def rendered(folder, make, states=None, **options):
    """Record `make(rng)`. `states(twin, usual_states)` may choose others."""
    settings = SynthSettings(**options)
    rng = np.random.default_rng(settings.seed)
    twin = make(rng)
    usual = choose_states(twin, rng)
    return record(replace(twin, states=states(twin, usual) if states else usual), folder, settings)


def scanned(folder, settings=FAST):
    """Without textures and collision pieces, which take a while and which saving adds."""
    with mock.patch.multiple(finishing, textured=lambda twin, *_: twin, with_collision_pieces=lambda twin: twin):
        return kinetwin.scan(*sorted(folder.glob("state*")), settings=settings)


def assert_joints(twin, truth, degrees=0.3, metres=0.002):
    """The twin has the truth's joints that moved, and no others."""
    errors = {error.true: error for error in joint_errors(twin, truth)}
    moved = [joint.name for joint in truth.joints if len({state[joint.name] for state in truth.states}) > 1]
    assert len(twin.joints) == len(moved)
    for error in (errors[name] for name in moved):
        assert error.fault is None, error
        assert error.axis_deg < degrees, error
        assert (error.pivot_m or 0) < metres, error
        assert error.travel < (np.radians(degrees) if error.type == "revolute" else metres), error


def joint_errors(twin, truth):
    """In the world that the two share."""
    return compare_joints(Pairing(twin, truth, np.linalg.inv(truth.world_from_model) @ twin.world_from_model))


def novel_view_psnr(twin, truth, count, side_px):
    return psnr_db(*novel_views(Pairing.of(twin, truth), count, side_px))


def edit_cameras(state, change):
    path = state / "transforms.json"
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def surfels_on(mesh, spacing_m, seed=0):
    """Surfels all over a mesh, hidden faces too."""
    count = int(12 * rigid.length(mesh.area_vectors()).sum() / spacing_m**2)
    return mesh.surfels(count, np.random.default_rng(seed)).merged(spacing_m)


def write_ply(path, points, colours=None, normals=None, as_text=False):
    columns = [(name, "f4", points[:, i]) for i, name in enumerate("xyz")]
    if normals is not None:
        columns += [(f"n{name}", "f4", normals[:, i]) for i, name in enumerate("xyz")]
    if colours is not None:
        columns += [(name, "u1", np.rint(255 * colours[:, i])) for i, name in enumerate(["red", "green", "blue"])]
    rows = np.rec.fromarrays([values for *_, values in columns], [(name, kind) for name, kind, _ in columns])
    header = ["ply", f"format {'ascii' if as_text else 'binary_little_endian'} 1.0", f"element vertex {len(rows)}"]
    header += [f"property {'float' if kind == 'f4' else 'uchar'} {name}" for name, kind, _ in columns]
    body = "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist()).encode() if as_text else rows.tobytes()
    path.write_bytes("\n".join([*header, "end_header", ""]).encode() + body)
    return path


def assert_whole(folder):
    """It opens, and holds just the files that it lists."""
    assert kinetwin.load_twin(folder).joints
    assert sorted(str(one) for one in contents(folder) if one.parts[0] != RECORDS) == sorted(
        read_manifest(folder).files()
    )
    assert (folder / "report.html").read_text(encoding="utf-8").rstrip().endswith("</html>")
