"""Gradient descent over views, which ends when it stops helping."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kinetwin.progress import counted
from kinetwin.splats.gaussians import Gaussians
from kinetwin.splats.losses import Target

_JUDGES = 6  # the views on which progress is measured
_SPLIT_SHARE = 0.15
_GREY = np.full(3, 0.5)


@dataclass(frozen=True)
class Round:
    steps: int  # at the most
    rates: tuple[float, float]
    splits: bool = True


@dataclass(frozen=True)
class Trainer:
    targets: list[Target]
    size_m: float
    rng: np.random.Generator

    def descend(
        self,
        groups: list[dict[str, object]],
        render: Callable[[Target], Tensor],
        penalty: Callable[[Target], Tensor],
        most_steps: int,
        rates: tuple[float, float] = (1.0, 1.0),
    ) -> Iterator[int]:
        """Adam steps, yielding after each. The groups' rates are scaled from the first of `rates` to the last."""
        optimiser = torch.optim.Adam(groups, betas=(0.8, 0.99), eps=1e-12, fused=True)
        full_rates = [group["lr"] for group in optimiser.param_groups]
        order = np.resize(self.rng.permutation(len(self.targets)), most_steps)
        best = self.loss(render)
        for step, (index, rate) in enumerate(zip(counted(order), np.geomspace(*rates, most_steps), strict=True), 1):
            for group, full_rate in zip(optimiser.param_groups, full_rates, strict=True):
                group["lr"] = full_rate * rate
            target = self.targets[index]
            optimiser.zero_grad()
            (target.loss(render(target), self.size_m, self.rng.random(3)) + penalty(target)).backward()
            optimiser.step()
            yield step
            if step % 50 == 0 and step < most_steps:
                before, best = best, self.loss(render)
                if best > 0.99 * before:
                    return

    def densifying(
        self,
        gaussians: Gaussians,
        groups: list[dict[str, object]],
        render: Callable[[Target], Tensor],
        penalty: Callable[[Target], Tensor],
        round_: Round,
    ) -> Gaussians:
        """A descent, after which the faint Gaussians go and those that the views pulled at hardest split."""
        pulls = torch.zeros_like(gaussians.means)
        for _ in self.descend([*gaussians.parameter_groups(), *groups], render, penalty, round_.steps, round_.rates):
            if (gradient := gaussians.means.grad) is not None:
                pulls += gradient.abs()
        return gaussians.densified(pulls.sum(1), int(_SPLIT_SHARE * len(pulls)) * round_.splits)

    @torch.no_grad()
    def loss(self, render: Callable[[Target], Tensor]) -> float:
        judges = self.targets[:: max(len(self.targets) // _JUDGES, 1)]
        return float(np.mean([target.loss(render(target), self.size_m, _GREY).item() for target in judges]))
