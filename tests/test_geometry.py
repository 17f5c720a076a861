import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import surfels_on
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.free_space import FreeSpace
from kinetwin.geometry.neighbours import OrientedIndex
from kinetwin.geometry.pair_features import propose_transforms
from kinetwin.geometry.potts import smoothest_labels
from kinetwin.geometry.surfels import surfels_of
from kinetwin.geometry.views import Camera, View, depth_noise_m
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.objects import box, lamp

rngs = st.integers(0, 2**32).map(np.random.default_rng)
GREY = (0.5, 0.5, 0.5)


def camera_at(*eye):
    return Camera(160, 120, 200, 200, 80, 60, rigid.look_at(np.array(eye, float), np.zeros(3)))


@given(rngs, st.sampled_from([0, 1e-12, 1e-6, 1, 3]))
def test_rotation_agrees_with_scipy_down_to_tiny_angles(rng, size):
    vector = size * rng.normal(size=3)
    assert np.allclose(rigid.rotation(vector), Rotation.from_rotvec(vector).as_matrix(), atol=1e-12)


@given(rngs)
def test_inverse_and_adjoint_compose(rng):
    A, B = (rigid.transform(rigid.rotation(rng.normal(size=3)), rng.normal(size=3)) for _ in range(2))
    assert np.allclose(rigid.invert(A) @ A, np.eye(4))
    assert np.allclose(rigid.adjoint(A @ B), rigid.adjoint(A) @ rigid.adjoint(B))


@given(rngs, st.integers(0, 300))
def test_nearest_agrees_with_brute_force(rng, count):
    points, normals = rng.random((count, 3)), rigid.unit(rng.normal(size=(count, 3)))
    queries, facing = rng.random((50, 3)), rigid.unit(rng.normal(size=(50, 3)))
    distances = np.where(facing @ normals.T >= 0.3, rigid.length(queries[:, None] - points), np.inf)
    expected = np.column_stack([np.full(50, 0.25), distances]).argmin(1) - 1
    assert np.array_equal(OrientedIndex(points, normals).nearest(queries, facing, 0.25, 0.3), expected)


@given(rngs)
def test_labelling_is_optimal_on_a_chain(rng):
    costs, penalties, first = rng.random((6, 3)), rng.random(5), np.arange(5)

    def energy(labels):
        return costs[np.arange(6), labels].sum() + penalties @ (np.diff(labels) != 0)

    best = min(energy(list(labels)) for labels in itertools.product(range(3), repeat=6))
    assert energy(smoothest_labels(costs, first, first + 1, penalties)) == pytest.approx(best, abs=1e-5)


def test_both_faces_of_a_thin_panel_become_surfels():
    panel = box((-0.0005, 0.0005), (-0.2, 0.2), (-0.2, 0.2), GREY)
    surfels = surfels_of([draw(panel, camera_at(x, 0.3, 0.2)) for x in (-1, 1)], 0.02, 0.005, 1e-4)
    for side in (-1, 1):
        face = surfels[surfels.normals[:, 0] * side > 0.99]
        assert len(face) == pytest.approx(400, rel=0.1)
        assert np.allclose(face.points[:, 0], side * 0.0005, atol=1e-4)


def test_free_space_is_in_front_of_and_beside_a_surface_but_not_behind_it():
    free = FreeSpace([draw(box((-0.01, 0), (-0.1, 0.1), (-0.1, 0.1), GREY), camera_at(1, 0, 0))])
    points = np.array([[0.05, 0, 0], [-0.1, 0.2, 0], [0, 0, 0], [-0.1, 0, 0], [2, 0, 0], [0, 5, 0]])
    assert free.contains(points, np.tile([1.0, 0, 0], (6, 1)), 0.005).tolist() == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("shape", [(120, 160), (120, 1)], ids=["per pixel", "in stripes"])
def test_depth_noise_is_measured(shape):
    depth_m = np.ones((120, 160), np.float32) + np.random.default_rng(0).normal(0, 0.002, shape).astype(np.float32)
    view = View(camera_at(1, 0, 0), depth_m, np.zeros((120, 160, 3), np.uint8), depth_m > 0)
    assert depth_noise_m([view]) == pytest.approx(0.002, rel=0.25)


@given(rngs)
def test_box_axes_follow_a_turned_panel(rng):
    R = rigid.rotation(rng.normal(size=3))
    surfels = surfels_on(box((0, 0.001), (0, 0.3), (0, 0.5), GREY), 0.02).moved(rigid.transform(R))
    assert np.abs(box_axes(surfels) @ R).max(1) == pytest.approx(1, abs=1e-3)


def test_pair_features_find_a_large_motion():
    shape = Mesh.joined(list(lamp(np.random.default_rng(0)).parts.values()))
    T = rigid.transform(rigid.rotation([1, -2, 0.5]), [3, 0, 1])
    source, target = surfels_on(shape, 0.015, seed=1), surfels_on(shape.moved(T), 0.015, seed=2)
    best = propose_transforms(source, target, 0.015, 5, lambda _: 1.0)[0]
    assert rigid.length(rigid.apply(best - T, source.points)).mean() < 0.04
