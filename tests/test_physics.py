"""Collision shapes, mass and friction, and how a twin behaves in MuJoCo."""

from dataclasses import replace
from functools import partial

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import rendered, scanned

import kinetwin
from kinetwin.cli import main
from kinetwin.geometry import rigid
from kinetwin.physics.decomposition import convex_pieces
from kinetwin.physics.dynamics import inertials
from kinetwin.surfaces.hull import MOST_VERTICES, Hull
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import joinery, objects
from kinetwin.twin.editing import with_limits, with_simulation

GREY = (0.5, 0.5, 0.5)


def depths(hulls, points):
    """How far inside the nearest hull each point is."""
    return np.max([-(points @ hull.planes[:, :3].T + hull.planes[:, 3]).max(1) for hull in hulls], axis=0)


@given(st.integers(0, 10**6), st.integers(8, 25))
def test_a_cut_shares_a_hulls_volume_between_its_sides(seed, count):
    rng = np.random.default_rng(seed)
    hull, normal = Hull.around(rng.normal(size=(count, 3))), rigid.unit(rng.normal(size=3))
    height = hull.vertices.mean(0) @ normal
    below, above = hull.clipped(normal, height, 0), hull.clipped(-normal, -height, 0)
    assert below.volume + above.volume == pytest.approx(hull.volume)
    assert Mesh(below.vertices, below.faces, below.vertices).volume() == pytest.approx(below.volume)


def test_a_flat_hull_is_none():
    points = np.random.default_rng(0).random((30, 3))
    assert Hull.around(points * [1, 1, 0]) is None
    assert Hull.around(points * [1, 1, 1e-4], thinnest=1e-3) is None


def test_pieces_cover_a_tilted_drawer_and_leave_it_hollow():
    tilt, rng = rigid.turn_about(np.zeros(3), [0.3, 0.2, 0.5]), np.random.default_rng(0)
    drawer = objects.chest(rng, rows=1).parts["drawer_0_0"]
    pieces = convex_pieces(drawer.moved(tilt), 0.004, 32)
    inside = rng.uniform(drawer.vertices.min(0) + 0.045, drawer.vertices.max(0) - [0.07, 0.045, 0], (2000, 3))
    assert 5 <= len(pieces) <= 16
    assert max(len(piece.vertices) for piece in pieces) <= MOST_VERTICES
    assert depths(pieces, rigid.apply(tilt, inside)).max() < 0
    assert np.quantile(depths(pieces, drawer.moved(tilt).surfels(2000, rng).points), 0.01) > -0.003


def test_a_solid_block_is_one_piece_and_a_sheet_gets_a_thickness():
    assert len(convex_pieces(joinery.box((0, 0.2), (0, 0.3), (0, 0.1), GREY), 0.004, 32)) == 1
    (sheet,) = convex_pieces(Mesh(np.eye(3), np.array([[0, 1, 2]]), np.eye(3)), 0.01, 32)
    assert sheet.volume > 0.002


def test_mass_follows_the_density_or_is_given(lamp):
    plank = kinetwin.Twin({"base": joinery.box((0, 1), (0, 0.5), (0, 0.008), GREY)}, [])
    (inertial,) = inertials(with_simulation(plank, density=700)).values()
    assert inertial.mass_kg == pytest.approx(700 * 0.004)
    assert inertial.inertia[2, 2] == pytest.approx(2.8 * (1 + 0.25) / 12, rel=0.03)
    assert sum(one.mass_kg for one in inertials(with_simulation(lamp, mass=3)).values()) == pytest.approx(3)


@pytest.mark.parametrize("option", [[], ["--urdf"]])
def test_a_scanned_cabinet_rests_and_opens(cabinet_folder, capsys, option):
    assert main(["check", str(cabinet_folder), *option]) == 0
    assert capsys.readouterr().out.count("100%") == 4


def test_an_arm_stays_where_it_is_left_and_the_check_sees_one_that_does_not(lamp, tmp_path):
    kinetwin.save_twin(lamp, tmp_path / "twin")
    assert all(kinetwin.check(tmp_path / "twin", model).passes for model in ("model.xml", "model.urdf"))
    path = tmp_path / "twin/model.xml"
    path.write_text(path.read_text().replace("frictionloss", "springref"))
    assert kinetwin.check(tmp_path / "twin").joints[1].drifts


def test_a_drawer_behind_a_door_is_not_carved_through_it_and_a_jam_is_reported(tmp_path, capsys):
    chest = objects.chest(np.random.default_rng(0), rows=1)
    x, y, z = chest.parts["drawer_0_0"].vertices.max(0) + 0.005
    hinge = kinetwin.Joint(
        name="hinge",
        type="revolute",
        parent="base",
        child="door",
        axis=(0, 0, 1),
        origin=(x, y + 0.05, 0),
        lower=0,
        upper=1.6,
    )
    door = joinery.box((x, x + 0.02), (-y, y + 0.05), (0, z), GREY)
    twin = replace(chest, parts=chest.parts | {"door": door}, joints=[*chest.joints, hinge])
    kinetwin.save_twin(replace(twin, states=[twin.opened(0), twin.opened(1)]), tmp_path / "twin")
    twin = kinetwin.load_twin(tmp_path / "twin")
    assert sum(hull.volume for hull in twin.hulls["door"]) == pytest.approx(door.volume(), rel=0.1)
    assert kinetwin.check(tmp_path / "twin").passes

    kinetwin.save_twin(with_limits(twin, "drawer_0_0_joint", -0.1, 0.2), tmp_path / "twin", overwrite=True)
    assert main(["check", str(tmp_path / "twin")]) == 1
    assert "JAMS on base" in capsys.readouterr().out


def test_a_ball_dropped_into_a_scanned_drawer_rides_along_as_it_shuts(tmp_path):
    """The drawer is seen half open, so its back and most of its floor are assumed."""

    def states(twin, _):
        return [twin.opened(0), twin.opened(0) | {"drawer_1_0_joint": 0.16}]

    truth = rendered(tmp_path, partial(objects.chest, rows=2), states, views=16, size=200)
    kinetwin.save_twin(twin := scanned(tmp_path), tmp_path / "twin")
    spec, (joint,) = mujoco.MjSpec.from_file(str(tmp_path / "twin/model.xml")), twin.joints
    low, high = (end(truth.parts["drawer_1_0"].vertices, axis=0) for end in (np.min, np.max))
    start = np.array([high[0] + 0.03, 0.05, high[2] + 0.05])
    ball = spec.worldbody.add_body(name="ball", pos=start)
    ball.add_freejoint()
    ball.add_geom(size=[0.02, 0, 0])
    spec.delete(spec.keys[1]), spec.delete(spec.keys[0])
    model = spec.compile()
    data = mujoco.MjData(model)
    drawer = data.joint(joint.name)
    drawer.qpos = joint.upper
    mujoco.mj_step(model, data, nstep=500)
    assert data.body("ball").xpos[2] == pytest.approx(low[2] + 0.05, abs=0.015)  # on the drawer's floor

    drawer.qfrc_applied = -model.joint(joint.name).frictionloss - 0.5 * model.joint(joint.name).damping
    mujoco.mj_step(model, data, nstep=2500)
    assert drawer.qpos == pytest.approx(0, abs=0.002)
    assert np.all((low < data.body("ball").xpos) & (data.body("ball").xpos < high))
    assert data.body("ball").xpos[0] < start[0] - 0.05
