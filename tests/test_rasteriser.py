import os
import sysconfig

import numpy as np
import pytest
import torch
from filelock import FileLock, Timeout

from kinetwin import InputError
from kinetwin.geometry.rigid import look_at
from kinetwin.geometry.views import Camera
from kinetwin.splats.rasteriser import choose_device, rasterise
from kinetwin.splats.reference import rasterise_reference

CAMERA = Camera(53, 37, 60, 70, 25, 20, look_at(np.array([1.5, 0.4, 0.7]), np.zeros(3)))
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def scene(seed, count, channels=3, spread=0.3):
    rng = np.random.default_rng(seed)
    shapes = rng.normal(0, spread, (count, 3)), rng.normal(size=(count, 4)), np.exp(rng.normal(-3.3, 0.8, (count, 3)))
    return *shapes, rng.uniform(0, 0.99, count), rng.random((count, channels))


def values_and_gradients(function, arrays, **where):
    inputs = [torch.tensor(array, requires_grad=True, **where) for array in arrays]
    image = function(*inputs, CAMERA)
    weights = image.new_tensor(np.random.default_rng(0).normal(size=image.shape))
    return [one.detach().cpu().double() for one in (image, *torch.autograd.grad((image * weights).sum(), inputs))]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "arrays",
    [scene(0, 40), scene(1, 600, channels=1), scene(2, 200, channels=9), scene(3, 600, spread=1.5)],
    ids=["sparse", "saturated", "extra channels", "beside and behind the camera"],
)
def test_values_and_gradients_match_the_reference(arrays, device):
    expected = values_and_gradients(rasterise_reference, arrays, dtype=torch.float64)
    found = values_and_gradients(rasterise, arrays, dtype=torch.float32, device=device)
    for one, other in zip(found, expected, strict=True):
        # In float32, the odd splat falls on the other side of the alpha threshold at a pixel.
        assert (one - other).norm() < 1e-3 * other.norm()


def test_one_splat_has_its_analytic_footprint():
    camera = Camera(32, 32, 100, 100, 16.5, 16.5, np.eye(4))
    inputs = [torch.tensor([one]) for one in ([0.0, 0, 2], [1.0, 0, 0, 0], [0.04] * 3, 0.5, [0.2])]
    colour, depth, alpha = rasterise(*inputs, camera)[:, 16, 19]
    assert alpha.item() == pytest.approx(0.5 * np.exp(-9 / (2 * 4.3)), rel=1e-4)
    assert (colour / alpha, depth / alpha) == pytest.approx((0.2, 2))


def test_no_splats_give_an_empty_image():
    image = rasterise(*(torch.tensor(array, dtype=torch.float32) for array in scene(0, 0)), CAMERA)
    assert image.shape == (5, 37, 53) and not image.any()


def test_gsplats_first_build_finds_ninja_and_is_locked_and_its_failure_is_told(monkeypatch, tmp_path, caplog):
    def build(*_, **__):
        assert sysconfig.get_path("scripts") in os.environ["PATH"]
        with pytest.raises(Timeout):
            FileLock(*tmp_path.glob("*.lock")).acquire(blocking=False)
        raise RuntimeError("no nvcc")

    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", build)
    assert choose_device("auto").type == "cpu"
    assert "no nvcc" in caplog.text


def test_without_cuda_auto_takes_the_cpu_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match="no CUDA device"):
        choose_device("cuda")
