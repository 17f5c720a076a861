"""How far a rendering is from a captured view."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from kinetwin.geometry.views import View

_SSIM_WEIGHT, _SSIM_SIGMA_PX, _SSIM_STRIDE_PX = 0.2, 1.5, 3
_BORDER_PX = 8


@dataclass(frozen=True)
class Target:
    """A view of one state, cropped to the object."""

    state: int
    view: View

    @staticmethod
    def of(state: int, view: View) -> "Target":
        rows, columns = (
            slice(max(used[0] - _BORDER_PX, 0), used[-1] + _BORDER_PX + 1)
            for used in (np.flatnonzero(view.keep.any(axis)) for axis in (1, 0))
        )
        depth_m, colour, keep = (pixels[rows, columns] for pixels in (view.depth_m, view.colour, view.keep))
        camera = view.camera.cropped(columns.start, rows.start, columns.start + keep.shape[1], rows.start + len(keep))
        return Target(state, View(camera, depth_m, colour, keep))

    def loss(self, image: Tensor, size_m: float, backdrop: np.ndarray) -> Tensor:
        """L1 and SSIM of colour over a backdrop, which also holds the outline, and log(1 + L1) of depth."""
        colour, depth, alpha = image.split([3, 1, 1])
        keep, seen_m = (torch.as_tensor(pixels, device=image.device) for pixels in (self.view.keep, self.view.depth_m))
        wanted = torch.as_tensor(self.view.colour.transpose(2, 0, 1).astype(np.float32, order="C") / 255).to(image)
        behind, depth_m = image.new_tensor(backdrop)[:, None, None], depth / alpha.clamp(min=0.01)
        # Off the object, a ray that went further says that nothing is here. One that stopped short says nothing.
        is_known = (keep | (seen_m > depth_m.detach() + 0.02 * size_m)).float()
        wanted = torch.lerp(behind.expand_as(wanted), wanted, keep.float())
        drawn = torch.lerp(wanted, colour + (1 - alpha) * behind, is_known)
        colour_loss = (1 - _SSIM_WEIGHT) * (drawn - wanted).abs().mean() + _SSIM_WEIGHT * (1 - ssim(drawn, wanted))
        gaps = (depth_m - seen_m.nan_to_num(posinf=0)).abs() * (keep & (alpha > 0.5))
        return colour_loss + torch.log1p(gaps.mean() / size_m)


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """The mean structural similarity of two (C, H, W) images, over Gaussian windows three pixels apart."""
    down, across = (_windows(side, first.device) for side in first.shape[1:])

    def local(image: Tensor) -> Tensor:
        return down @ (image @ across.T)

    one, two = local(first), local(second)
    spread, shared = local(first * first + second * second) - one * one - two * two, local(first * second) - one * two
    return ((2 * one * two + 1e-4) * (2 * shared + 9e-4) / ((one * one + two * two + 1e-4) * (spread + 9e-4))).mean()


@lru_cache(256)
def _windows(side: int, device: torch.device) -> Tensor:
    offsets = torch.arange(0, side, _SSIM_STRIDE_PX, device=device)[:, None] - torch.arange(side, device=device)
    weights = torch.exp(-0.5 * (offsets.clamp(-6, 6) / _SSIM_SIGMA_PX) ** 2) * (offsets.abs() < 6)
    return weights / weights.sum(1, keepdim=True)
