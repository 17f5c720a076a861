"""Rectified flow with classifier-free guidance. Time runs from 1, noise, to 0, the data."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

Flow = Callable[[Tensor, Tensor], Tensor]  # the velocities of latents at times. Only the first latent is guided


@dataclass(frozen=True)
class Sampler:
    sigma_min: float = 1e-5
    steps: int = 25
    cfg_strength: float = 5.0
    cfg_interval: tuple[float, float] = (0.5, 1.0)
    rescale_t: float = 3.0

    def warped(self, share: float) -> float:
        """The time that lies a share of the steps from the data. More of them are spent near the noise."""
        return self.rescale_t * share / (1 + (self.rescale_t - 1) * share)

    def noised(self, data: Tensor, noise: Tensor, time: float) -> Tensor:
        return (1 - time) * data + self._noise_share(time) * noise

    def velocity(self, flow: Flow, latent: Tensor, time: float) -> Tensor:
        """Of one latent. The guided and the unguided prediction share a batch."""
        count = 2 if self.cfg_interval[0] <= time <= self.cfg_interval[1] else 1
        both = flow(latent.expand(count, *latent.shape), latent.new_full((count,), time)).float()
        return torch.lerp(both[-1], both[0], 1 + self.cfg_strength)

    def predicted(self, flow: Flow, latent: Tensor, time: float) -> Tensor:
        """The data, in one step."""
        return (1 - self.sigma_min) * latent - self._noise_share(time) * self.velocity(flow, latent, time)

    def sampled(self, flow: Flow, latent: Tensor, share: float = 1.0) -> Tensor:
        """The data, by Euler's steps from a latent at the time `warped(share)`."""
        for time, after in pairwise(map(self.warped, np.linspace(share, 0, self.steps + 1).tolist())):
            latent = latent - (time - after) * self.velocity(flow, latent, time)
        return latent

    def _noise_share(self, time: float) -> float:
        return self.sigma_min + (1 - self.sigma_min) * time
