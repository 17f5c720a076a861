"""FreeArt3D's start, optimisation and clean-up, with a prior whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from films import staged
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

import kinetwin
from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.motion import JointMotion
from kinetwin.photosets.freeart import optimisation
from kinetwin.photosets.freeart.checkpoint import Checkpoint
from kinetwin.photosets.freeart.cleaning import labelled
from kinetwin.photosets.freeart.fields import centres
from kinetwin.photosets.freeart.joints import Matches, fit_joints
from kinetwin.photosets.freeart.matching import by_features, sharpened
from kinetwin.photosets.freeart.optimisation import Guide, optimise, started
from kinetwin.photosets.freeart.start import States, matched
from kinetwin.photosets.settings import Stages
from kinetwin.photosets.trellis.sampler import Sampler
from kinetwin.splats.record import Splats
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import objects

SIDE, SIZE = 32, 0.56
POINTS = centres(SIDE).double().numpy()


def box(x, y, z):
    return Box(np.eye(3), np.array([x, y, z], float).T)


def link(kind, axis, pivot, travels):
    return Link(0, JointMotion(kind, np.array(axis, float), np.array(pivot, float), 0), np.array(travels), None)


BODY = [
    *(box((-0.3, 0.05), span, (-0.31, 0.25)) for span in ((-0.25, -0.2), (0.2, 0.25))),
    *(box((-0.3, 0.05), (-0.25, 0.25), span) for span in ((-0.31, -0.26), (0.2, 0.25))),
    box((-0.3, -0.25), (-0.25, 0.25), (-0.31, 0.25)),
]
DOOR = (
    [box((0.05, 0.11), (-0.25, 0.25), (-0.25, -0.03))],
    link("revolute", (0, 0, 1), (0.06, 0.25, 0), [0, 0.35, 0.7, 1, 1.4]),
)
DRAWER = (
    [box((0.05, 0.11), (-0.2, 0.2), (0.02, 0.22)), box((-0.2, 0.05), (-0.14, 0.14), (0.03, 0.08))],
    link("prismatic", (1, 0, 0), (0.08, 0, 0.13), [0, 0.3, 0.08, 0.23, 0.15]),
)


def inside(boxes, T=None):
    """Soft, so that it shows where a face lies within a voxel."""
    points = POINTS if T is None else rigid.apply(rigid.invert(T), POINTS)
    gaps = np.min([(np.abs(points - one.ends.mean(0)) - np.ptp(one.ends, axis=0) / 2).max(-1) for one in boxes], axis=0)
    return np.clip(0.5 - gaps * SIDE, 0, 1)


def true_parts(parts, state):
    poses = poses_in([own for _, own in parts], state)[1:]
    return np.array([inside(BODY), *(inside(boxes, T) for (boxes, _), T in zip(parts, poses, strict=True))])


class KnownPrior:
    """Its latent is the grid itself. Told of a photo, it denoises to that state, a little out of shape."""

    sampler = Sampler(steps=4)

    def __init__(self, parts):
        rng, disk = np.random.default_rng(0), np.hypot(*POINTS[..., :2].transpose(3, 0, 1, 2)) < 0.5
        disk = disk & (np.abs(POINTS[..., 2] + 0.33) < 0.02)
        grids = [np.maximum(true_parts(parts, state).max(0), disk) for state in range(5)]
        dents = [gaussian_filter(grid, 1) * gaussian_filter(rng.normal(0, 1, grid.shape), 1) for grid in grids]
        self.grids = torch.tensor(np.clip(np.add(grids, dents), 0, 1), dtype=torch.float32)
        self.flows = [self.towards(self.encoded(grid)) for grid in self.grids]

    def encoded(self, occupancy):
        return occupancy[None]

    def decoded(self, latent):
        return 10 * (latent[0] - 0.45)

    def towards(self, data):
        return lambda latents, times: (
            ((1 - self.sampler.sigma_min) * latents - data)
            / (self.sampler.sigma_min + (1 - self.sampler.sigma_min) * times[0])
        )


def off(true):
    """By 20°, and by a tenth of the size."""
    across = rigid.frame_around(true.joint.axis)
    axis = rigid.rotation(np.radians(20) * rigid.unit(across[0] + across[1])) @ true.joint.axis
    joint = replace(true.joint, axis=axis, pivot=true.joint.pivot + 0.1 * SIZE * rigid.unit(across[0] - across[1]))
    return replace(true, joint=joint, travels=0.85 * true.travels)


def optimised(parts, stages=Stages(), steps=400, checkpoint=None):  # noqa: B008
    prior = KnownPrior(parts)
    model, guide = (
        started(prior.grids[0] > 0.5, [off(own) for _, own in parts], stages, 0, 4),
        Guide(prior, prior.flows, stages),
    )
    optimise(model, guide, steps, 0, checkpoint)
    return model, guide


def assert_recovered(model, guide, parts):
    for found, (boxes, true) in zip(model.links(), parts, strict=True):
        assert np.degrees(np.arccos(found.joint.axis @ true.joint.axis)) < 3
        if true.joint.type == "revolute":
            hinge = true.joint.beside(boxes[0].ends.mean(0)).pivot
            assert rigid.distance_to_line(hinge, found.joint.pivot, found.joint.axis) < 0.03 * SIZE
        assert np.abs(found.travels - true.travels).mean() < (
            np.radians(3) if true.joint.type == "revolute" else 0.03 * SIZE
        )
    posed = model.posed(3).detach()
    labels = labelled(guide.denoised(posed.amax(0), 3, np.random.default_rng(0)).numpy(), posed.numpy(), True)
    for part, true in enumerate(true_parts(parts, 3) > 0.5):
        for own, other in (labels == part, true), (true, labels == part):
            assert np.mean(KDTree(POINTS[other]).query(POINTS[own])[0] < 1.5 / SIDE) > 0.95
    assert not (labels[:3] >= 0).any(), "the disk reached there"


@pytest.mark.parametrize("parts", [[DOOR], [DRAWER], [DOOR, DRAWER]], ids=["hinge", "slide", "both"])
def test_from_a_poor_start_the_joints_are_found_the_parts_separate_and_the_disk_goes(parts):
    assert_recovered(*optimised(parts), parts)


def test_without_guidance_they_are_not():
    with pytest.raises(AssertionError):
        assert_recovered(*optimised([DOOR], Stages(sds=False, voxel_loss=False), steps=100), [DOOR])


def test_a_run_that_was_stopped_ends_as_one_that_was_not(tmp_path, monkeypatch):
    monkeypatch.setattr(optimisation, "_CHECK_STEPS", 6)
    checkpoint, stages = Checkpoint(tmp_path / "run", "one"), Stages(hash_grid=False)
    whole = optimised([DOOR], stages, 10, checkpoint)[0]
    monkeypatch.setattr(optimisation, "_COPY_STEPS", 1)  # so only the checkpoint can make them alike
    torch.testing.assert_close(optimised([DOOR], stages, 10, checkpoint)[0].state_dict(), whole.state_dict())
    with pytest.raises(kinetwin.InputError, match="other photos"):
        replace(checkpoint, run="another").require_usable()
    checkpoint.file.write_text("notes")
    with pytest.raises(kinetwin.InputError, match="not a checkpoint"):
        checkpoint.require_usable()


def test_matches_give_each_joint_and_its_type_though_a_third_are_wrong():
    rng, parts, states, points = np.random.default_rng(0), [DOOR, DRAWER], [], []
    for pair in (0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (2, 4), (3, 4):
        for boxes, true in parts:
            own = rng.uniform(*boxes[0].ends, (40, 3))
            both = np.stack([rigid.apply(true.at(true.travels[state]).T, own) for state in pair], 1)
            both[:13, 1] = rng.uniform(-0.3, 0.3, (13, 3))
            states, points = states + [pair] * 40, [*points, both + rng.normal(0, 0.004, both.shape)]
    found = fit_joints(Matches(np.array(states), np.concatenate(points)), 5, [], rng)
    assert sorted(one.joint.type for one in found) == ["prismatic", "revolute"]
    for one, (_, true) in zip(sorted(found, key=lambda one: one.joint.type, reverse=True), parts, strict=True):
        np.testing.assert_allclose(one.joint.at_each(one.travels), true.joint.at_each(true.travels), atol=0.03)


def test_flow_sharpens_a_rough_match_and_drops_a_wrong_one():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(120, 200)), 3)
    first = (128 + 900 * noise).clip(0, 255).astype(np.uint8)
    rough = np.array([[[50, 60], [70, 40]], [[93, 57], [20, 90]]])
    np.testing.assert_allclose(sharpened(first, np.roll(first, 40, 1), rough, 7), [[[50, 60]], [[90, 60]]], atol=0.1)


@pytest.mark.slow
def test_dinov2_matches_between_rendered_states_give_the_hinge():
    import transformers

    truth, rng, splats = staged(objects.laptop, [0.8, 0.55]), np.random.default_rng(0), []
    for state in truth.states:
        own = Mesh.joined(list(truth.posed(state).values())).surfels(120_000, rng)
        ones = np.ones(len(own))
        splats.append(
            Splats(
                2 * own.points,
                np.outer(ones, [1, 0, 0, 0]),
                np.outer(ones, [0.002] * 3),
                ones,
                own.colours,
                ones,
                own.normals,
            )
        )
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
    matches = matched(States([one.means[::50] for one in splats]), splats, by_features(network))
    (found,), (true,) = fit_joints(matches, 2, [], rng), truth.joints
    assert found.joint.type == "revolute"
    assert found.travels[1] * found.joint.axis == pytest.approx(-0.25 * true.upper * np.array(true.axis), abs=0.08)
