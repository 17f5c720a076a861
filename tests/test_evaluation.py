import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from safetensors.torch import save_file
from torch import nn
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

import kinetwin
from kinetwin.cli import main
from kinetwin.evaluation import shapes
from kinetwin.evaluation.appearance import psnr_db, ssim
from kinetwin.evaluation.joints import compare_joints, line_gap
from kinetwin.evaluation.pairing import Pairing
from kinetwin.evaluation.perceptual import ClipSimilarity, Lpips
from kinetwin.geometry import rigid
from kinetwin.model.twin import Twin
from kinetwin.storage.saving import write_twin
from kinetwin.synthetic import joinery, objects
from kinetwin.twin import editing

PICTURES = np.random.default_rng(0).uniform(0.2, 0.8, (2, 2, 64, 64, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def truth():
    twin = objects.cabinet(np.random.default_rng(0))
    return replace(twin, states=[twin.opened(0), twin.opened(0.5)])


def first(twin, kind):
    return next(joint for joint in twin.joints if joint.type == kind)


def with_joint(twin, joint):
    return replace(twin, joints=[joint if one.name == joint.name else one for one in twin.joints])


def errors_of(twin, truth):
    return {error.true: error for error in compare_joints(Pairing.of(twin, truth))}


def test_known_errors_of_a_hinge_and_a_slide_are_measured(truth):
    hinge, slide = first(truth, "revolute"), first(truth, "prismatic")
    twin = with_joint(truth, hinge.moved(rigid.transform(translation=[0.003, 0.004, 0])))
    twin = with_joint(twin, slide.moved(rigid.turn_about(np.zeros(3), [0, 0, np.radians(2)])))
    twin = replace(twin, states=[twin.states[0], twin.states[1] | {hinge.name: twin.states[1][hinge.name] + 0.05}])
    errors = errors_of(twin, truth)
    found = errors[hinge.name]
    assert (found.axis_deg, found.pivot_m, found.line_gap_m, found.motion) == pytest.approx((0, 0.005, 0.005, 0.05))
    found, chord_m = errors[slide.name], 2 * np.sin(np.radians(1)) * truth.states[1][slide.name]
    assert (found.axis_deg, found.pivot_m, found.travel, found.motion) == pytest.approx((2, None, 0, chord_m))


def test_lines_that_cross_have_no_gap():
    x, y, z = np.eye(3)
    assert line_gap(0 * x, z, x + 9 * z, rigid.unit(x + z)) == pytest.approx(0)
    assert line_gap(0 * x, z, 0.2 * y, x) == pytest.approx(0.2)


def test_a_missing_or_extra_part_counts_against_the_twin(truth):
    hinge = first(truth, "revolute")
    fewer = editing.merged(truth, hinge.child, truth.base)
    missing, extra = errors_of(fewer, truth)[hinge.name], errors_of(truth, fewer)[None]
    assert (missing.fault, missing.axis_deg, missing.travel) == ("missing", 90, truth.states[1][hinge.name])
    assert (extra.fault, extra.found, extra.axis_deg) == ("extra", hinge.name, 90)
    exact = shapes.chamfers_m2(Pairing.of(truth, truth))[1]
    assert shapes.chamfers_m2(Pairing.of(fewer, truth))[1] > 100 * exact
    assert shapes.chamfers_m2(Pairing.of(truth, fewer))[1] > 100 * exact
    assert shapes.end_point_error_m(Pairing.of(fewer, truth)) > 0.005
    assert errors_of(with_joint(truth, hinge.model_copy(update={"type": "prismatic"})), truth)[hinge.name].fault


def test_the_distances_between_two_parallel_sheets():
    sheet = joinery.box((0, 1), (0, 1), (0, 1e-4), (0.5, 0.5, 0.5))
    parts = {"base": sheet, "lid": sheet.moved(rigid.transform(translation=[0, 0, 0.9]))}
    lid = kinetwin.Joint(
        name="j", type="prismatic", parent="base", child="lid", axis=(1, 0, 0), origin=(0, 0, 0), lower=0, upper=1
    )
    truth = Twin(parts, [lid], [{"j": 0.0}, {"j": 0.2}])
    twin = replace(truth, states=[{"j": 0.0}, {"j": 0.21}])
    near, far = (Pairing(twin, truth, rigid.transform(translation=[0, 0, gap_m])) for gap_m in (0.04, 0.1))
    assert shapes.chamfers_m2(far) == pytest.approx([2 * 0.1**2] * 3, rel=0.02)
    assert shapes.f_score_and_distance(near) == pytest.approx((1, 0.04), rel=0.02)
    assert shapes.f_score_and_distance(far)[0] == 0
    assert shapes.end_point_error_m(near) == pytest.approx(0.005, rel=0.02)


def test_a_twin_with_no_scale_is_laid_on_the_truth(truth):
    T = rigid.turn_about(np.ones(3), [0.3, -0.2, 2.0])
    twin = replace(editing.resized(truth, 0.4 * truth.size_m), is_metric=False, world_from_model=T)
    pairing = Pairing.of(twin, truth)
    assert pairing.scale == pytest.approx(2.5, rel=0.01)
    assert all(error.axis_deg < 0.5 and (error.pivot_m or 0) < 0.005 for error in compare_joints(pairing))


def test_eval_prints_each_papers_figures(cabinet_folder, cabinet_scans, capsys):
    assert main(["eval", str(cabinet_folder), str(cabinet_scans), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    artpro, articulat3d, freeart = result["papers"].values()
    assert result["has_right_joints"] and not result["is_aligned"]
    assert (
        artpro["Axis angle (°)"] == pytest.approx(np.degrees(freeart["Axis (rad)"])) and freeart["Axis (rad)"] < 0.005
    )
    assert articulat3d["Position (cm)"] == pytest.approx(10 * artpro["Axis position (0.1 m)"])
    assert articulat3d["PSNR (dB)"] > 22 and articulat3d["SSIM"] > 0.9 and articulat3d["EPE (m)"] < 0.02
    assert freeart["F-score"] > 0.9


@pytest.mark.parametrize("count", [1, 4])
def test_the_gt_folder_of_paris_or_artgs(truth, tmp_path, capsys, count):
    for joint in truth.joints[count:]:
        truth = editing.merged(truth, joint.child, truth.base)
    write_twin(truth, tmp_path / "twin", ["model.urdf"])
    (tmp_path / "gt/start").mkdir(parents=True)
    names = ["static", *(f"dynamic_{index}" if count > 1 else "dynamic" for index in range(count))]
    for name, mesh in zip(names, truth.parts.values(), strict=True):
        trimesh.Trimesh(mesh.vertices, mesh.faces).export(tmp_path / f"gt/start/start_{name}_rotate.ply")
    motions = []
    for joint in truth.joints:
        kind, travel = ("rotate", np.degrees(1)) if joint.type == "revolute" else ("translate", 1)
        ends = {"l": 7, "r": 7 - travel * truth.states[1][joint.name]}  # backwards, about the opposite axis
        motions.append({"type": kind, "axis": {"o": joint.origin, "d": [-x for x in joint.axis]}, kind: ends})
    (tmp_path / "gt/trans.json").write_text(json.dumps({"trans_info": motions if count > 1 else motions[0]}))

    result = kinetwin.evaluate(tmp_path / "twin", tmp_path)
    assert len(result.joints) == count and result.has_right_joints and result.psnr_db is None
    assert max(error.motion + error.axis_deg for error in result.joints) < 1e-5
    assert result.chamfer_whole_m2 < 1e-3
    (tmp_path / "gt/trans.json").write_text('{"trans_info": {"type": "rotate", "axis": {"o": [0,0,0], "d": [0,0,1]}}}')
    assert main(["eval", str(tmp_path / "twin"), str(tmp_path / "gt")]) == 2
    shutil.rmtree(tmp_path / "gt")
    assert main(["eval", str(tmp_path / "twin"), str(tmp_path / "twin/meshes")]) == 2
    assert [("trans.json" in line) for line in capsys.readouterr().err.splitlines()] == [True, True]


def test_psnr_and_ssim():
    assert psnr_db(PICTURES[0], PICTURES[0] + 0.1) == pytest.approx(20, abs=1e-3)
    assert ssim(PICTURES[0], PICTURES[0]) == pytest.approx(1)
    assert abs(ssim(*PICTURES)) < 0.1


def test_lpips_on_a_narrow_alexnet(tmp_path):
    torch.manual_seed(0)
    relu, pool = nn.ReLU(), nn.MaxPool2d(3, 2)
    layers = [nn.Conv2d(3, 4, 11, 4, 2), relu, pool, nn.Conv2d(4, 4, 5, 1, 2), relu, pool]
    layers += [layer for _ in range(3) for layer in (nn.Conv2d(4, 4, 3, 1, 1), relu)]
    shift, scale = torch.tensor([-0.030, -0.088, -0.188]), torch.tensor([0.458, 0.448, 0.450])
    one, two = ((2 * torch.tensor(PICTURES) - 1 - shift) / scale).permute(0, 1, 4, 2, 3)
    weights, wanted = {}, 0.0
    for stage, index in enumerate([0, 3, 6, 8, 10]):
        weights |= {f"net.slice{stage + 1}.{index}.{key}": value for key, value in layers[index].state_dict().items()}
        weights[f"lin{stage}.model.1.weight"] = channels = torch.rand(1, 4, 1, 1)
        a, b = (nn.functional.normalize(nn.Sequential(*layers[: index + 2])(x), eps=1e-10) for x in (one, two))
        wanted += (channels * (a - b) ** 2).sum(1).mean().item()
    save_file(weights, tmp_path / "lpips.safetensors")
    assert Lpips(str(tmp_path / "lpips.safetensors"))(*PICTURES) == pytest.approx(wanted, rel=1e-3)
    torch.save(weights, tmp_path / "lpips.pth")
    with pytest.raises(kinetwin.InputError, match="as safetensors"):
        Lpips(str(tmp_path / "lpips.pth"))


def test_clip_similarity_on_tiny_weights(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    CLIPVisionModelWithProjection(CLIPVisionConfig(image_size=32, patch_size=8, **sizes)).save_pretrained(tmp_path)
    similarity = ClipSimilarity(str(tmp_path))
    assert similarity(PICTURES[0], PICTURES[0]) == pytest.approx(1)
    assert similarity(PICTURES[0], 0 * PICTURES[1]) < similarity(PICTURES[0], 0.9 * PICTURES[0]) < 1
