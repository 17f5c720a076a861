import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scenes import surfels_on
from skimage.metrics import structural_similarity

from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.motion import JointMotion
from kinetwin.splats.gaussians import Gaussians, Shares
from kinetwin.splats.joints import Joints
from kinetwin.splats.losses import Target, ssim
from kinetwin.splats.quaternions import rotation_matrices
from kinetwin.storage.splats import read_splats, write_splats
from kinetwin.surfaces.drawing import draw
from kinetwin.synthetic.joinery import box

CPU = torch.device("cpu")
BLOCK = box((-0.1, 0.1), (-0.1, 0.1), (-0.1, 0.1), (0.2, 0.5, 0.8))
CAMERA = Camera(64, 64, 120, 120, 32, 32, rigid.look_at(np.array([0.8, 0.3, 0.4]), np.zeros(3)))
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def chain(rng):
    return [
        Link(
            parent,
            JointMotion(kind, rigid.unit(rng.normal(size=3)), rng.normal(size=3), 0),
            np.r_[0, rng.normal(size=2)],
            None,
        )
        for parent, kind in [(0, "revolute"), (1, "prismatic"), (2, "revolute"), (0, "prismatic")]
    ]


def block(parts=1):
    surfels = surfels_on(BLOCK, 0.02)
    return Gaussians.on_surface(surfels, np.arange(len(surfels)) % parts, 0.02, CPU)


@given(rngs, st.integers(0, 2))
def test_posing_through_the_tree_agrees_with_the_links_that_it_hands_back(rng, state):
    joints, gaussians = Joints(chain(rng), 2.0, CPU), block(parts=5)
    for parameter in joints.parameters:
        parameter.data.copy_(torch.tensor(rng.normal(0, 0.1, parameter.shape)))
    joints.parameters[2].data[:, 0] = 0
    means, quaternions = gaussians.posed(joints.poses(state))
    expected = gaussians.splats().moved(np.array(poses_in(joints.fitted(), state)))
    assert np.allclose(means.detach(), expected.means, atol=1e-4)
    assert np.allclose(
        rotation_matrices(quaternions).detach(), rotation_matrices(torch.tensor(expected.quaternions)), atol=1e-4
    )


def test_loose_types_let_a_slide_turn_and_strict_ones_do_not():
    for is_loose in True, False:
        joints = Joints(chain(np.random.default_rng(0)), 1.0, CPU, is_loose)
        joints.parameters[3].data += 0.1
        assert (joints.poses(1)[4][0][0] < 0.999) == is_loose


def test_a_shared_gaussian_is_drawn_on_each_part_as_opaque_as_is_probable():
    gaussians = Gaussians(
        {name: tensor[:1] for name, tensor in block().tensors.items()}, np.zeros(1, int), np.eye(1, 3), 0.02
    )
    poses = [(torch.tensor([1.0, 0, 0, 0]), torch.tensor([0, 0.0, z])) for z in (0, 0.1)]
    whole = gaussians.render(poses, CAMERA)[4]
    shared = gaussians.render(poses, CAMERA, shares=Shares(torch.tensor([0]), torch.tensor([[0.25, 0.75]])))[4]
    assert shared.flatten()[whole.argmax()].item() == pytest.approx(0.25 * whole.max().item())
    assert shared.sum().item() == pytest.approx(whole.sum().item(), rel=0.15)


def test_densifying_drops_the_faint_and_splits_the_most_pulled():
    gaussians = block(parts=2)
    gaussians.tensors["opacity_logits"].data[:10] = -9
    pulls, count = torch.zeros(len(gaussians.parts)), len(gaussians.parts)
    pulls[-3:] = 1
    denser = gaussians.densified(pulls, 3)
    assert (np.bincount(denser.parts) - np.bincount(gaussians.parts)).tolist() == [-10, 3]
    assert torch.allclose(denser.means[-6:].mean(0), gaussians.means[count - 3 :].mean(0), atol=1e-6)


def test_ssim_agrees_with_scikit_image():
    rng = np.random.default_rng(0)
    first = rng.random((3, 90, 120))
    second = 0.8 * first + rng.normal(0, 0.2, first.shape)
    expected = structural_similarity(first, second, channel_axis=0, gaussian_weights=True, data_range=1)
    assert ssim(torch.tensor(first).float(), torch.tensor(second).float()).item() == pytest.approx(expected, abs=0.01)


def test_the_image_loss_counts_stray_alpha_only_where_the_camera_saw_nothing():
    view = draw(BLOCK, CAMERA)
    view.depth_m[:, 32:][~view.keep[:, 32:]] = 0.3  # something in front, such as a hand
    exact = torch.tensor(np.dstack([view.colour / 255, view.depth_m.clip(max=9), view.keep]) * view.keep[..., None])

    def loss(smudged_column):
        image = exact.permute(2, 0, 1).float().clone()
        if smudged_column is not None:
            image[:, 2, smudged_column] = torch.tensor([0, 0, 0, 1, 1])
        return Target(0, view).loss(image, 0.2, np.ones(3)).item()

    assert loss(None) == pytest.approx(0, abs=1e-5) and loss(60) == pytest.approx(0, abs=1e-5)
    assert loss(3) > 1e-4


def test_splats_are_stored_as_3dgs_viewers_expect(tmp_path):
    splats = block(parts=3).splats()
    write_splats(tmp_path / "splats.ply", splats)
    for name, array in vars(read_splats(tmp_path / "splats.ply")).items():
        assert np.allclose(array, getattr(splats, name), atol=1e-6)
    stored = trimesh.load(tmp_path / "splats.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert np.allclose(0.5 + 0.2820948 * stored["f_dc_2"], 0.8)
    assert np.allclose(1 / (1 + np.exp(-stored["opacity"])), splats.opacities)
    assert np.allclose(np.exp(stored["scale_0"]), 0.01)
    assert np.allclose(stored["rot_0"], splats.quaternions[:, 0])
    assert np.array_equal(stored["part"], splats.parts)
