from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scenes import surfels_on

from kinetwin import Twin
from kinetwin.geometry.rigid import look_at, turn_about, unit
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import Camera, cameras_facing
from kinetwin.splats.gaussians import Gaussians
from kinetwin.surfaces.baking import PosedViews, baked
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.fusion import fuse
from kinetwin.surfaces.lighting import Lighting, fit_lighting
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.joinery import box
from kinetwin.twin.appearance import textured

RED = (0.8, 0.1, 0.1)
TILT = turn_about(np.zeros(3), [0.3, 0.2, 0.5])


def test_a_block_fuses_into_its_own_volume_and_colour():
    mesh = fuse(surfels_on(box((0, 0.2), (0, 0.3), (0, 0.4), RED).moved(TILT), 0.01), 0.01, 2000)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(0.024, rel=0.02)
    assert np.allclose(mesh.colours, RED)


@pytest.mark.parametrize("both_sides", [True, False])
def test_a_panel_thinner_than_a_cell_survives_whole(both_sides):
    surfels = surfels_on(box((0, 0.3), (0, 0.3), (0, 1e-4), RED), 0.01)
    surfels = surfels if both_sides else surfels[surfels.normals[:, 2] > 0]
    mesh = fuse(surfels.moved(TILT), 0.01, 2000).moved(np.linalg.inv(TILT))
    view = draw(mesh, Camera(50, 50, 180, 180, 25, 25, look_at(np.array([0.15, 0.15, 1]), np.array([0.15, 0.15, 0]))))
    assert np.abs(view.depth_m - 1).max() < 0.006
    assert np.abs(mesh.vertices[:, 2]).max() < 0.012


def test_shell_moments_of_a_cube():
    area, centroid, inertia = box((0, 2), (0, 2), (0, 2), RED).shell_moments()
    assert area == pytest.approx(24)
    assert np.allclose(centroid, 1)
    assert np.allclose(inertia, 5 / 18 * 4 * np.eye(3))


def test_a_floor_that_passes_behind_the_camera_is_drawn_at_its_depth():
    camera = Camera(40, 30, 60, 60, 20, 15, look_at(np.array([0.0, 0, 1]), np.array([1.0, 0, 0])))
    view = draw(box((-9, 9), (-9, 9), (-1, 0), RED), camera)
    assert view.keep.all()
    assert np.abs(view.points()[:, 2]).max() < 1e-5


def test_lighting_is_recovered_despite_exposure_and_outliers():
    rng = np.random.default_rng(0)
    true = Lighting(np.pad([[0.05], [-0.1], [0.2]], ((0, 1), (3, 0))))
    before = Surfels(np.zeros((900, 3)), unit(rng.normal(size=(900, 3))), rng.uniform(0.3, 0.7, (900, 3)), np.ones(900))
    after = true.carry(before, turn_about(np.zeros(3), [0, 1.5, 0]))
    after.colours[:] *= 1.2
    after.colours[:90] = rng.random((90, 3))
    found, half = fit_lighting([(before, after)]), turn_about(np.zeros(3), [0, 0.7, 0])
    assert np.allclose(found.carry(before, half).colours, true.carry(before, half).colours, atol=0.005)
    turned = found.moved(TILT).carry(before.moved(TILT), TILT @ half @ np.linalg.inv(TILT))
    assert np.allclose(turned.colours, found.carry(before, half).colours)


def test_a_texture_shows_a_pattern_finer_than_the_mesh_and_not_what_hid_it():
    block = box((0, 0.02), (0, 0.4), (0, 0.4), RED)
    patch, hand = (
        box((0.02, 0.0201), (0.1, 0.2), (0.1, 0.3), (0, 0, 1)),
        box((0.2, 0.22), (0.2, 0.3), (0, 0.4), (0, 1, 0)),
    )
    cameras = cameras_facing(block.vertices, unit(np.array([[1, -0.6, 0], [1, 0.6, 0.1], [1, 0.1, 0.1]])), 200)
    views = [
        draw(Mesh.joined([block, patch, hand]).moved(TILT), replace(c, T_world_camera=TILT @ c.T_world_camera))
        for c in cameras
    ]
    painted = baked(block, 0.002, [PosedViews(TILT, views)], 0.003)
    wanted, found = (draw(mesh, cameras[2]).colour / 255 for mesh in (Mesh.joined([block, patch]), painted))
    assert np.mean((wanted[..., 2] > wanted[..., 0]) != (found[..., 2] > found[..., 0])) < 0.003
    assert not np.any(found[..., 1] > found[..., [0, 2]].max(2))


def test_with_no_views_the_texture_comes_from_the_splats():
    surfels = surfels_on(box((0, 0.2), (0, 0.3), (0, 0.4), (0.1, 0.1, 0.8)), 0.01)
    splats = Gaussians.on_surface(surfels, np.zeros(len(surfels), int), 0.01, "cpu").splats()
    texture = textured(Twin({"base": box((0, 0.2), (0, 0.3), (0, 0.4), RED)}, [], splats=splats)).parts["base"].texture
    assert np.allclose(texture.at(texture.uv.mean(1)), (0.1, 0.1, 0.8), atol=0.02)
