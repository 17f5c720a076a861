"""Score distillation: each step poses the fields as in a photo, and moves them towards what the prior predicts."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kinetwin.kinematics.links import Link
from kinetwin.photosets.freeart.checkpoint import Checkpoint
from kinetwin.photosets.freeart.fields import Articulation, HashField, VoxelField
from kinetwin.photosets.settings import Stages
from kinetwin.photosets.trellis.sampler import Flow, Sampler

log = logging.getLogger(__name__)

_GUIDANCE, _NOISE_SHARES = 3.0, (0.5, 0.8)
_LATENT, _VOXELS, _OVERLAP = 0.1, 0.05, 1e-7 * 64**3
_LOSS_SCALE = 2.0**14  # or the encoder's gradients would vanish in half precision. Adam takes no notice
_FIELD_RATE, _AXIS_RATE, _PIVOT_RATE, _TRAVEL_RATE = 0.01, 0.01, 0.003, 0.005
_JOINT_BETAS = 0.8, 0.95  # a long memory of the first, large gradients would stall the joints
_COPY_STEPS, _CHECK_STEPS = 100, 100
_CARVING, _BLURRED, _WIDEST_BLUR = 0.05, 0.6, 0.05  # the first two are shares of the steps, the last of the cube
_SETTLED_MOVE, _SETTLED_FLIPS = 0.004, 0.01  # between checks: of a joint's numbers, and a share of the voxels


class Prior(Protocol):
    sampler: Sampler

    def encoded(self, occupancy: Tensor) -> Tensor: ...

    def decoded(self, latent: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Guide:
    prior: Prior
    flows: Sequence[Flow]  # per photo
    stages: Stages

    @property
    def sampler(self) -> Sampler:
        return replace(self.prior.sampler, cfg_strength=_GUIDANCE)

    def loss(self, parts: Tensor, photo: int, blur: float, rng: np.random.Generator) -> Tensor:
        """For the posed parts. Against the prediction, the latent's squared error has the gradient of SDS."""
        union = 1 - (1 - parts).prod(0)  # its gradient also reaches the fields that are not the greatest
        merged, time = parts.detach().amax(0) + union - union.detach(), self.sampler.warped(rng.uniform(*_NOISE_SHARES))
        latent = self.prior.encoded(merged)
        with torch.no_grad():
            noised = self.sampler.noised(latent, noise_like(latent, rng), time)
            predicted = self.sampler.predicted(self.flows[photo], noised, time)
            wanted = self.prior.decoded(predicted).sigmoid() if self.stages.voxel_loss else merged
        # A part that is far off overlaps nothing of where it should be, unless both are blurred.
        # A voxel's blur always stays, or the joints would seek the poses at which resampling is sharpest.
        gaps = merged - wanted
        voxels = gaps.square().mean() + 10 * _blurred(gaps, max(blur, 1 / len(gaps))).square().mean()
        overlap = (parts[1:] * parts[0].detach()).mean()  # in doubt, it is the body's
        return _LATENT * self.stages.sds * (latent - predicted).square().mean() + _VOXELS * voxels + _OVERLAP * overlap

    @torch.no_grad()
    def denoised(self, merged: Tensor, photo: int, rng: np.random.Generator) -> Tensor:
        """(X, Y, Z) bool."""
        if not self.stages.denoising:
            return merged > 0.5
        latent, share = self.prior.encoded(merged), _NOISE_SHARES[0]
        noised = self.sampler.noised(latent, noise_like(latent, rng), self.sampler.warped(share))
        return self.prior.decoded(self.sampler.sampled(self.flows[photo], noised, share)) > 0.5


def started(occupied: Tensor, links: Sequence[Link], stages: Stages, seed: int, levels: int = 16) -> Articulation:
    """The body and every part begin as the whole of the shut state, in which the links' travels are 0."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        field: nn.Module = HashField(len(occupied), levels) if stages.hash_grid else VoxelField(len(occupied))
    optimiser = torch.optim.Adam(field.to(occupied.device).parameters(), 3 * _FIELD_RATE, eps=1e-15, fused=True)
    for _ in range(_COPY_STEPS):
        optimiser.zero_grad()
        functional.mse_loss(field(), 8 * occupied.float() - 4.5).backward()  # not so sure that it could not change
        optimiser.step()
    return Articulation([deepcopy(field) for _ in range(len(links) + 1)], links, len(occupied)).to(occupied.device)


def optimise(model: Articulation, guide: Guide, steps: int, seed: int, checkpoint: Checkpoint | None = None) -> None:
    """Until the steps are taken, or nothing changes any more."""
    joints = {_AXIS_RATE: model.axes, _PIVOT_RATE: model.pivots, _TRAVEL_RATE: model.travels}
    groups: list[dict[str, object]] = [{"params": [*model.fields.parameters()]}]
    groups += [{"params": [one], "betas": _JOINT_BETAS} for one in joints.values()]
    optimiser, before = torch.optim.Adam(groups, _FIELD_RATE, eps=1e-15, fused=True), None
    for step in range(checkpoint.restore(model, optimiser) if checkpoint else 0, steps):
        rng, share = np.random.default_rng([seed, step]), step / steps
        # While a part is still a copy of the whole, its joint would only shut, to hide that.
        pace = guide.stages.joint_fit * (share >= _CARVING) * (1 + np.cos(np.pi * share)) / 2
        for group, rate in zip(optimiser.param_groups[1:], joints, strict=True):
            group["lr"] = float(rate * pace)
        photo, blur = int(rng.integers(len(guide.flows))), _WIDEST_BLUR * max(1 - share / _BLURRED, 0)
        optimiser.zero_grad()
        (_LOSS_SCALE * guide.loss(model.posed(photo), photo, blur, rng)).backward()
        optimiser.step()

        if (step + 1) % _CHECK_STEPS == 0:
            log.info("Step %d of at most %d", step + 1, steps)
            with torch.no_grad():
                now = torch.cat([one.flatten() for one in joints.values()]), model.posed(0) > 0.5
            if share > _BLURRED and before and _is_settled(before, now):
                return
            before = now
            if checkpoint:
                checkpoint.save(model, optimiser, step + 1)


def noise_like(latent: Tensor, rng: np.random.Generator) -> Tensor:
    return latent.new_tensor(rng.standard_normal(latent.shape, np.float32))


def _is_settled(before: tuple[Tensor, Tensor], now: tuple[Tensor, Tensor]) -> bool:
    flips = (before[1] != now[1]).sum()
    return bool((before[0] - now[0]).abs().max() < _SETTLED_MOVE and flips < _SETTLED_FLIPS * now[1].sum())


def _blurred(grid: Tensor, deviation: float) -> Tensor:
    places = torch.arange(len(grid), device=grid.device) / len(grid)
    weights = (-((places[:, None] - places) / deviation).square() / 2).softmax(1)
    for _ in range(3):
        grid = (grid @ weights.T).movedim(-1, 0)
    return grid
