"""The Gaussian stages, started from a geometric result that is right or has been spoilt on purpose."""

from dataclasses import fields, replace
from functools import partial

import numpy as np
import pytest
import torch
from scenes import assert_joints, edit_cameras, novel_view_psnr, rendered, scanned, surfels_on

import kinetwin
from kinetwin.captures.reading import read_states
from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion
from kinetwin.scans.estimate import ScanEstimate
from kinetwin.scans.pipeline import find_mechanism
from kinetwin.scans.refinement.collisions import collision_weights, without_collisions
from kinetwin.scans.refinement.fields import Fields
from kinetwin.scans.refinement.scene import Judge, seeds_of
from kinetwin.scans.refinement.stages import refine
from kinetwin.scans.settings import Stages
from kinetwin.splats.gaussians import Gaussians
from kinetwin.surfaces.lighting import EVEN_LIGHT
from kinetwin.synthetic import joinery, objects

CPU = torch.device("cpu")
GREY = (0.5, 0.5, 0.5)


@pytest.fixture(scope="module")
def drawers(tmp_path_factory):
    """The geometric result for two drawers whose travels differ by 15 mm."""

    def states(twin, _):
        return [twin.opened(0), {"drawer_0_0_joint": 0.15, "drawer_1_0_joint": 0.165}]

    folder = tmp_path_factory.mktemp("drawers")
    rendered(folder, partial(objects.chest, rows=2), states, views=12, size=130)
    captures = read_states([folder / "state0", folder / "state1"])
    return find_mechanism(captures, kinetwin.ScanSettings(), np.random.default_rng(0))


def refined(estimate, captures, states, **stages):
    return refine(
        estimate,
        captures,
        states,
        EVEN_LIGHT,
        Stages(**{"adaptation": True, "merging": True} | stages),
        CPU,
        np.random.default_rng(0),
    )[0]


def travels(estimate):
    return sorted(abs(link.travels[1]) for link in estimate.links)


def test_a_part_found_twice_is_merged_and_its_close_neighbour_is_not(drawers):
    estimate, captures, states = drawers
    link, labels = estimate.links[0], [own.copy() for own in estimate.labels]
    sideways = np.cross(link.joint.axis, [0, 0, 1])
    for own, state in zip(labels, states, strict=True):
        own[(own == 1) & ((state.surfels.points - link.joint.pivot) @ sideways > 0)] = 3
    split = ScanEstimate([*estimate.links, replace(link, travels=link.travels * 1.001)], labels)
    assert travels(refined(split, captures, states, last_refinement=False)) == pytest.approx([0.15, 0.165], abs=5e-4)
    assert len(refined(split, captures, states, adaptation=False, merging=False, last_refinement=False).links) == 3


def test_rendering_pulls_a_joint_that_is_off_towards_the_data(drawers):
    estimate, captures, states = drawers
    off = replace(estimate, links=[replace(link, travels=link.travels * 0.97) for link in estimate.links])
    assert travels(refined(off, captures, states)) == pytest.approx([0.15, 0.165], abs=0.002)


def test_the_judge_takes_a_better_joint_and_refuses_a_worse(drawers):
    estimate, _, states = drawers
    good, bad = estimate.links, [replace(link, travels=link.travels * 1.01) for link in estimate.links]
    kept = Judge(estimate, states, np.random.default_rng(0)).better([good[0], bad[1]], [bad[0], good[1]])
    assert kept[0] is good[0] and kept[1] is good[1]


def test_fields_start_as_geometry_left_them_and_only_where_it_is_in_doubt(drawers):
    estimate, _, states = drawers
    seeds = seeds_of(estimate, states, EVEN_LIGHT)
    doubt = Fields(seeds, estimate.links, states, 0.5, CPU)
    probabilities = doubt.shares().probabilities.detach().numpy()
    assert 0 < len(doubt.members) < 0.1 * len(seeds.parts)
    assert np.allclose(probabilities.sum(1), 1)
    assert np.mean(probabilities.argmax(1) == seeds.parts[doubt.members]) > 0.99


def test_a_slide_that_runs_into_its_neighbour_is_straightened():
    boxes = [Box.around(surfels_on(joinery.box((0, 0.4), (0, 0.3), (z, z + 0.1), GREY), 0.01)) for z in (0, 0.11)]
    skewed, straight = (
        Link(0, JointMotion("prismatic", rigid.unit(np.array([1, 0, rise])), np.zeros(3), 0), np.array([0, 0.2]), None)
        for rise in (0.2, 0)
    )
    assert np.allclose(without_collisions([skewed, straight], boxes, 0.5)[0].joint.axis, [1, 0, 0], atol=1e-3)
    assert without_collisions([straight, straight], boxes, 0.5)[0] is straight


def test_the_collision_loss_falls_only_on_gaussians_that_meet():
    surfels = surfels_on(joinery.box((0, 0.2), (0, 0.2), (0, 0.001), GREY), 0.01)
    both = type(surfels).joined([surfels, surfels.moved(rigid.transform(translation=[0.3, 0, 0]))])
    splats = Gaussians.on_surface(both, np.repeat([0, 1], len(surfels)), 0.01, CPU).splats()
    link = Link(0, JointMotion("prismatic", np.eye(3)[0], np.zeros(3), 0), np.array([0, -0.15]), None)
    x = splats.means[collision_weights(splats, [link], 0.007) > 0, 0]
    assert (x.min(), x.max()) == pytest.approx((0.15, 0.35), abs=0.012)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_chain_looks_right_from_new_views_in_a_new_state(tmp_path, device):
    truth = rendered(tmp_path, objects.lamp, views=20, size=240)
    twin = scanned(tmp_path, kinetwin.ScanSettings(device=device, also="adaptation,merging"))
    assert_joints(twin, truth, degrees=0.5)
    assert novel_view_psnr(twin, truth, 5, 240) > 30


@pytest.mark.slow
def test_a_lid_darkens_as_it_turns_from_the_light(tmp_path):
    truth = rendered(tmp_path, objects.laptop)
    kinetwin.save_twin(scanned(tmp_path, kinetwin.ScanSettings()), tmp_path / "twin")
    assert novel_view_psnr(kinetwin.load_twin(tmp_path / "twin"), truth, 20, 400) > 30


def test_a_world_far_from_its_origin_loses_no_precision(scans):
    near, offset = scanned(scans, kinetwin.ScanSettings(also="adaptation", without="last-refinement")), [5e5, 4e6, 100]

    def shift(document):
        for frame in document["frames"]:
            frame["transform_matrix"] = (rigid.transform(translation=offset) @ frame["transform_matrix"]).tolist()

    for state in "state0", "state1":
        edit_cameras(scans / state, shift)
    far = scanned(scans, kinetwin.ScanSettings(also="adaptation", without="last-refinement"))
    assert np.allclose(far.world_from_model[:3, 3] - offset, near.world_from_model[:3, 3], atol=1e-3)
    assert np.allclose(np.ptp(far.splats.means, axis=0), np.ptp(near.splats.means, axis=0), atol=0.005)


def test_with_every_stage_off_a_slight_motion_is_still_found(tmp_path):
    truth = rendered(
        tmp_path, objects.laptop, lambda twin, _: [twin.opened(0.5), twin.opened(0.55)], views=10, size=140
    )
    everything = ",".join(field.name.replace("_", "-") for field in fields(Stages))
    twin = scanned(tmp_path, kinetwin.ScanSettings(without=everything))
    assert_joints(twin, truth, degrees=0.5)
    assert np.ptp(twin.splats.opacities) == 0
    with pytest.raises(kinetwin.InputError, match="motion-search"):
        kinetwin.ScanSettings(without="search")
