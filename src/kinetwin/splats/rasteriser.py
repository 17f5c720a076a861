"""One differentiable rasteriser: our kernels on a CPU, gsplat's on CUDA."""

import logging
import os
import shutil
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from kinetwin.errors import InputError, install_command
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.views import Camera
from kinetwin.splats.blending import FOOTPRINT, blend, blend_backward
from kinetwin.splats.conventions import BLUR_PX2, NEAR_M
from kinetwin.splats.projection import project, project_backward
from kinetwin.splats.tiles import Tiles

log = logging.getLogger(__name__)


def rasterise(
    means: Tensor,  # (N, 3) in the world, metres
    quaternions: Tensor,  # (N, 4) w x y z, of any length
    scales: Tensor,  # (N, 3) standard deviations, metres
    opacities: Tensor,  # (N,) 0 to 1
    features: Tensor,  # (N, C): colour, and whatever else is to be blended
    camera: Camera,
) -> Tensor:
    """(C + 2, H, W): the features, depth, then alpha. Features and depth are over nothing, so weighted by alpha."""
    if means.is_cuda:
        return _with_gsplat(means, quaternions, scales, opacities, features, camera)
    return _OnCpu.apply(means, quaternions, scales, opacities, features, camera)


def choose_device(wish: str) -> torch.device:
    """For `auto`, CUDA only if gsplat really draws there. Its kernels are built on first use, and that can fail."""
    if wish == "cpu" or (wish == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    try:
        if not torch.cuda.is_available():
            raise RuntimeError("PyTorch finds no CUDA device")
        _build_gsplat()
    except Exception as error:  # gsplat reports a missing toolkit with many kinds of error
        cause = f"needs a GPU and gsplat ({error}). For gsplat, run: {install_command('cuda')}"
        if wish == "cuda":
            raise InputError(f"--device cuda {cause}") from None
        log.warning("Using the CPU, since CUDA %s", cause)
        return torch.device("cpu")
    return torch.device("cuda")


def _build_gsplat() -> None:
    """Draw one splat. gsplat deletes PyTorch's own lock, so workers that start together would spoil its build."""
    if not shutil.which("ninja"):  # gsplat installs it, but PyTorch looks on PATH, and no environment need be active
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
    builds = Path(os.environ.get("TORCH_EXTENSIONS_DIR") or Path.home() / ".cache" / "torch_extensions")
    with ExitStack() as stack:
        with suppress(OSError):  # a wheel that is already built needs no folder
            stack.enter_context(FileLock(builds / "kinetwin-gsplat.lock"))
        one = torch.ones(1, 4, device="cuda")
        rasterise(one[:, :3], one, one[:, :3], one[:, 0], one[:, :3], Camera(16, 16, 16, 16, 8, 8, np.eye(4)))


class _OnCpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        *tensors, camera = inputs
        means, quaternions, scales, opacities, features = (_array(tensor) for tensor in tensors)
        footprints, depths = project(means, quaternions, scales, opacities, camera)
        tiles, features = (
            Tiles.sorted(footprints, depths, camera.width, camera.height),
            np.column_stack([features, depths]),
        )
        image = torch.from_numpy(blend(tiles, footprints, features))
        ctx.save_for_backward(*tensors[:3], image)
        ctx.camera, ctx.blended = camera, (tiles, footprints, features)
        return image

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        means, quaternions, scales, image = map(_array, ctx.saved_tensors)
        tiles, footprints, features = ctx.blended
        gradients = blend_backward(tiles, footprints, features, image, _array(d_outputs[0]))
        d_shapes = project_backward(means, quaternions, scales, ctx.camera, gradients)
        return *map(torch.from_numpy, (*d_shapes, gradients[:, FOOTPRINT - 1], gradients[:, FOOTPRINT:-1])), None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().contiguous().numpy()


def _with_gsplat(
    means: Tensor, quaternions: Tensor, scales: Tensor, opacities: Tensor, features: Tensor, camera: Camera
) -> Tensor:
    from gsplat import rasterization

    view = means.new_tensor(invert(camera.T_world_camera))
    K = means.new_tensor([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    blended, alpha, _ = rasterization(
        means,
        quaternions,
        scales,
        opacities,
        features,
        view[None],
        K[None],
        camera.width,
        camera.height,
        near_plane=NEAR_M,
        eps2d=BLUR_PX2,
        packed=False,
        render_mode="RGB+D",
    )
    return torch.cat([blended[0], alpha[0]], -1).permute(2, 0, 1)
