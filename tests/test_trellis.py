"""TRELLIS's modules against the official code's outputs on small random weights, where those are at hand."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from safetensors.torch import load_file
from scipy.spatial import KDTree

from kinetwin.photosets.trellis import condition
from kinetwin.photosets.trellis.checkpoints import built, loaded
from kinetwin.photosets.trellis.flexicubes import CHANNELS, extracted
from kinetwin.photosets.trellis.sampler import Sampler
from kinetwin.photosets.trellis.sparse import SparseConvolution, Voxels
from kinetwin.splats.conventions import SH_0

REFERENCE = Path(__file__).parents[2] / "shared" / "trellis"
with_reference = pytest.mark.skipif(not REFERENCE.exists(), reason="the reference outputs are not in the repository")


def model_of(name):
    return loaded(REFERENCE / name / "config.json", REFERENCE / name / "model.safetensors", torch.device("cpu"))


def values_of(name):
    return load_file(REFERENCE / name / "io.safetensors")


def assert_close(found, wanted):
    np.testing.assert_allclose(torch.as_tensor(found).detach(), wanted, atol=1e-4, rtol=0)


def samples_of(values):
    """Each object's rows, and its voxels."""
    batch = values["in.coords"][:, 0]
    return [(batch == index, Voxels(values["in.coords"][batch == index, 1:].long())) for index in batch.unique()]


def assert_same_mesh(mesh, values):
    gaps, partners = KDTree(values["out.vertices"]).query(mesh.vertices)
    assert gaps.max() < 1e-4 and len(set(partners)) == len(values["out.vertices"]) == len(gaps)
    assert_close(mesh.colours, values["out.vertex_attrs"][partners, :3])

    def triangles(faces):
        return sorted(tuple(np.roll(face, -face.argmin())) for face in faces)

    assert triangles(partners[mesh.faces]) == triangles(values["out.faces"].numpy())


@with_reference
def test_the_encoder_and_its_gradient():
    values = values_of("ss_encoder")
    mean, spread = model_of("ss_encoder")(values["in.x"].requires_grad_())
    mean.backward(values["in.grad_mean"])
    for found, name in (mean, "mean"), (spread, "logvar"), (values["in.x"].grad, "grad_x"):
        assert_close(found, values[f"out.{name}"])


@with_reference
def test_the_decoder():
    values = values_of("ss_decoder")
    assert_close(model_of("ss_decoder")(values["in.z"]), values["out.logits"])


@with_reference
def test_the_occupancy_flow():
    values, model = values_of("ss_flow"), model_of("ss_flow")
    assert_close(model(values["in.x"], values["in.t"] / 1000, model.prepared(values["in.cond"])), values["out.v"])


@with_reference
def test_the_sampler():
    values, model = values_of("sampler"), model_of("ss_flow")
    flow, noise = partial(model, condition=model.prepared(values["in.cond"])), values["in.noise"][0]
    assert_close(Sampler().sampled(flow, noise), values["out.samples"][0])
    assert_close(Sampler(cfg_strength=3).velocity(flow, noise, 0.8), values["out.single.v"][0])
    assert_close(Sampler(cfg_strength=3).predicted(flow, noise, 0.8), values["out.single.x0"][0])


@with_reference
def test_the_detail_flow():
    values, model = values_of("slat_flow"), model_of("slat_flow")
    for index, (rows, voxels) in enumerate(samples_of(values)):
        times, prepared = values["in.t"][[index]] / 1000, model.prepared(values["in.cond"][[index]])
        assert_close(model(values["in.feats"][rows][None], times, prepared, voxels)[0], values["out.v"][rows])


@with_reference
def test_the_gaussian_decoder():
    values = values_of("slat_decoder_gs")
    for rows, voxels in samples_of(values):
        splats, own = model_of("slat_decoder_gs")(values["in.feats"][rows], voxels), rows.repeat_interleave(32)
        assert_close(splats.means, values["out.xyz"][own])
        assert_close((splats.colours - 0.5) / SH_0, values["out.features_dc"][own, 0])
        assert_close(splats.scales, values["out.scaling"][own])
        assert_close(splats.quaternions, values["out.rotation"][own])
        assert_close(splats.opacities, values["out.opacity"][own, 0])


@with_reference
def test_the_mesh_decoder_and_its_triangles():
    values = values_of("slat_decoder_mesh")
    cubes, voxels = model_of("slat_decoder_mesh")(values["in.feats"], samples_of(values)[0][1])
    assert_close(cubes, values["out.feats"])
    assert voxels.cells.tolist() == values["out.coords"][:, 1:].tolist()
    assert_same_mesh(extracted(voxels.cells.numpy(), cubes.numpy(), 128), values)


@with_reference
def test_the_triangles_of_a_noisy_torus():
    values = values_of("mesh_extraction")
    assert_same_mesh(extracted(values["in.coords"][:, 1:].numpy(), values["in.feats"].numpy(), 16), values)


@with_reference
def test_the_image_condition():
    from transformers import AutoModel

    folder = REFERENCE / "image_cond"
    pixels = condition.over_black(*condition.cropped(Image.open(folder / "input.png")))
    np.testing.assert_array_equal(pixels, Image.open(folder / "preprocessed.png"))
    assert_close(
        condition.tokens(AutoModel.from_pretrained(folder).eval(), pixels), values_of("image_cond")["out.cond"]
    )


@with_reference
@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("ss_encoder", "ss_enc"),
        ("ss_decoder", "ss_dec"),
        ("ss_flow", "ss_flow"),
        ("slat_flow", "slat_flow"),
        ("slat_decoder_gs", "slat_dec_gs"),
        ("slat_decoder_mesh", "slat_dec_mesh"),
    ],
)
def test_the_released_sizes_have_the_released_tensors(name, stem):
    (config,) = (REFERENCE / "released/ckpts").glob(f"{stem}_*.json")
    with torch.device("meta"):
        tensors = built(json.loads(config.read_text())).state_dict()
    wanted = json.loads((REFERENCE / name / "keys.json").read_text())
    assert {key: list(tensor.shape) for key, tensor in tensors.items()} == wanted


def test_a_sparse_convolution_is_a_dense_one_with_zeros_between():
    torch.manual_seed(0)
    is_there, layer = torch.rand(6, 6, 6) < 0.4, SparseConvolution(3, 5)
    dense = torch.randn(3, 6, 6, 6) * is_there
    wanted = torch.conv3d(dense, layer.conv["weight"].movedim(-1, 1), padding=1)[:, is_there].T
    assert_close(layer(dense[:, is_there].T, Voxels(is_there.nonzero())), wanted.detach())


@pytest.mark.parametrize("seed", range(4))
def test_any_weights_give_a_closed_mesh_of_a_ball(seed):
    cells, values = np.argwhere(np.ones((12, 12, 12))), np.random.default_rng(seed).normal(0, 0.3, (12**3, CHANNELS))
    corners = cells[:, None] + np.argwhere(np.ones((2, 2, 2)))[:, ::-1]
    values[:, :8] = np.linalg.norm(corners / 12 - 0.5, axis=2) - 0.35 + 1 / 12
    mesh = extracted(cells, values, 12)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_watertight
    assert mesh.volume() == pytest.approx(4 / 3 * np.pi * 0.35**3, rel=0.1)
