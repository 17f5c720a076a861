"""ArtPro's probability fields: is a Gaussian static and, if not, which proposal's is it?

Only Gaussians that geometry leaves in doubt have them. The rest keep their part, and cost nothing here.
"""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from kinetwin.geometry.observation import Observation
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.scans.refinement.scene import Seeds
from kinetwin.splats.gaussians import Shares

_CONTRAST, _SMOOTHNESS, _MEAN_DRIFT, _SCALE_DRIFT = 0.1, 0.02, 0.5, 0.1
_NEIGHBOURS = 20
_TRUST = 2.0  # the logit with which a Gaussian starts on its geometric part
_BORDER = 4  # surfel spacings


class Fields:
    def __init__(
        self, seeds: Seeds, links: list[Link], states: list[Observation], size_m: float, device: torch.device
    ) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.tensor(array, dtype=torch.float32, device=device)

        possible = _possible_parts(seeds, links, states)
        self.members = np.flatnonzero(possible.sum(1) > 1)
        points, own = seeds.surfels.points / size_m, seeds.parts[self.members]
        bodies = [points[seeds.parts == part] for part in range(1, len(links) + 1)]
        variances, axes = np.linalg.eigh(
            [np.cov(body.T) + (states[0].spacing_m / size_m) ** 2 * np.eye(3) for body in bodies]
        )
        self._starts = tensor(np.array([body.mean(0) for body in bodies])), tensor(np.sqrt(variances))
        self._axes, self._points = tensor(axes), tensor(points[self.members])
        self._barred = tensor(np.where(possible[self.members], 0, -30.0))
        self._trusted = tensor(2 * _TRUST * (own[:, None] == np.arange(1, len(links) + 1)))

        self._static_logits = tensor(np.where(own == 0, _TRUST, -_TRUST)).requires_grad_()
        self._means, self._log_scales = self._starts[0].clone().requires_grad_(), self._starts[1].log().requires_grad_()
        self._log_weights = tensor(np.log([len(body) for body in bodies])).requires_grad_()

        self._indices, self._is_static = torch.as_tensor(self.members, device=device), tensor(seeds.parts == 0)
        near = KDTree(points).query(points[self.members], _NEIGHBOURS + 1)[1][:, 1:]
        self._neighbours = torch.as_tensor(near.clip(max=len(points) - 1), device=device)

    def parameter_groups(self) -> list[dict[str, object]]:
        rates = (self._static_logits, 0.1), (self._means, 1e-3), (self._log_scales, 0.01), (self._log_weights, 0.01)
        return [{"params": [parameter], "lr": rate} for parameter, rate in rates]

    def shares(self) -> Shares:
        """Each proposal's field is a weight times a normal density, and they share what is not static."""
        local = torch.einsum("umd,mde->ume", self._points[:, None] - self._means, self._axes) / self._log_scales.exp()
        log_densities = self._log_weights - self._log_scales.sum(1) - 0.5 * local.square().sum(2)
        moving = (log_densities + self._trusted + self._barred[:, 1:]).softmax(1)
        static = (self._static_logits + self._barred[:, 0]).sigmoid()[:, None]
        return Shares(self._indices, torch.cat([static, (1 - static) * moving], 1))

    def loss(self, shares: Shares) -> Tensor:
        """Part contrast, local smoothness and the regulariser. Gaussians that are not in doubt add 0 to each mean."""
        static, moving = shares.probabilities[:, 0], shares.probabilities[:, 1:]
        contrast = (moving.sum(1) - moving.amax(1)).sum()
        around = self._is_static.index_copy(0, self._indices, static).index_select(0, self._neighbours.flatten())
        roughness = (static[:, None] - around.view_as(self._neighbours)).abs().sum() / _NEIGHBOURS
        drift = _MEAN_DRIFT * (self._means - self._starts[0]).abs().mean()
        drift = drift + _SCALE_DRIFT * (self._log_scales.exp() - self._starts[1]).abs().mean()
        return (_CONTRAST * contrast + _SMOOTHNESS * roughness) / len(self._is_static) + drift


def _possible_parts(seeds: Seeds, links: list[Link], states: list[Observation]) -> np.ndarray:
    """(N, parts) bool: its own, and any part close by whose motion lays it on surface in every other state."""
    possible = seeds.parts[:, None] == np.arange(len(links) + 1)
    for part in range(len(links) + 1):
        others = np.flatnonzero((seeds.parts != part) & (seeds.origins >= 0))
        for state in range(1, len(states)):
            placed = seeds.surfels[others].moved(poses_in(links, state)[part])
            others = others[
                states[state].gaps_m(placed.points, placed.normals, states[0].spacing_m)[1] < states[0].tolerance_m
            ]
        body = KDTree(seeds.surfels.points[seeds.parts == part])
        possible[others, part] = np.isfinite(
            body.query(seeds.surfels.points[others], distance_upper_bound=_BORDER * states[0].spacing_m)[0]
        )
    return possible
