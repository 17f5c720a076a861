"""Gaussians that belong to parts: their parameters, their posing, and their number."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kinetwin.geometry.rigid import rotate, unit
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import Camera
from kinetwin.splats.joints import Poses
from kinetwin.splats.quaternions import left_product_matrices, rotation_matrices
from kinetwin.splats.rasteriser import rasterise
from kinetwin.splats.record import Splats
from kinetwin.surfaces.lighting import Lighting

_FAINT_OPACITY = 0.03
_SPLIT_SHRINK = 1.4


@dataclass(frozen=True)
class Shares:
    """Gaussians that are drawn once for each part that they may belong to, as opaque as that is probable."""

    members: Tensor  # (U,) indices
    probabilities: Tensor  # (U, parts)


class Gaussians:
    """They lie as in the first state, and are sorted by part."""

    def __init__(self, tensors: dict[str, Tensor], parts: np.ndarray, normals: np.ndarray, spacing_m: float) -> None:
        order = np.argsort(parts, kind="stable")
        self.tensors = {name: tensor.detach()[order].requires_grad_() for name, tensor in tensors.items()}
        self.parts, self.spacing_m = parts[order], spacing_m
        self.normals = normals[order]  # of the surface that each began on; only its lighting depends on them

    @staticmethod
    def on_surface(surfels: Surfels, parts: np.ndarray, spacing_m: float, device: torch.device) -> "Gaussians":
        """A flat disc per surfel."""
        x, y, z = (surfels.normals * np.where(surfels.normals[:, 2:] < 0, -1, 1)).T
        arrays = {
            "means": surfels.points,
            "quaternions": unit(np.column_stack([1 + z, -y, x, 0 * z])),  # the shortest turn from z to the normal
            "log_scales": np.tile(np.log(spacing_m * np.array([0.5, 0.5, 0.08])), (len(z), 1)),
            "opacity_logits": np.full(len(z), 1.5),
            "colours": surfels.colours,
        }
        tensors = {name: torch.tensor(array, dtype=torch.float32, device=device) for name, array in arrays.items()}
        return Gaussians(tensors, parts, surfels.normals, spacing_m)

    @property
    def means(self) -> Tensor:
        return self.tensors["means"]

    @property
    def opacities(self) -> Tensor:
        return self.tensors["opacity_logits"].sigmoid()

    def parameter_groups(self) -> list[dict[str, object]]:
        rates = {
            "means": 0.03 * self.spacing_m,
            "quaternions": 0.01,
            "log_scales": 0.03,
            "opacity_logits": 0.1,
            "colours": 0.01,
        }
        return [{"params": [self.tensors[name]], "lr": rate} for name, rate in rates.items()]

    def posed(self, poses: Poses, chosen: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        """Means and quaternions, of all or of some ascending indices."""
        if chosen is not None:
            return _pose(self.means[chosen], self.tensors["quaternions"][chosen], self.parts[chosen], poses)
        return _pose(self.means, self.tensors["quaternions"], self.parts, poses)

    def gains(self, lighting: Lighting, poses: list[np.ndarray]) -> Tensor:
        """(N, 1): how much brighter each is in those poses."""
        gains, starts = np.ones((len(self.parts), 1)), np.searchsorted(self.parts, np.arange(len(poses) + 1))
        for T, start, end in zip(poses[1:], starts[1:], starts[2:], strict=False):  # the base does not turn
            gains[start:end] = lighting.gains(self.normals[start:end], rotate(T, self.normals[start:end]))
        return self.means.new_tensor(gains)

    def render(self, poses: Poses, camera: Camera, gains: Tensor | float = 1.0, shares: Shares | None = None) -> Tensor:
        """(5, H, W): colour, depth and alpha."""
        colours = gains * self.tensors["colours"]
        columns = [*self.posed(poses), self.tensors["log_scales"].exp(), self.opacities, colours]
        if shares is not None:
            parts, rows = (shares.probabilities.T > 0.01).nonzero().unbind(1)
            copied = shares.members[rows]
            copies = [
                column.index_select(0, copied) for column in (self.means, self.tensors["quaternions"], *columns[2:])
            ]
            copies[:2] = _pose(copies[0], copies[1], parts.numpy(force=True), poses)
            copies[3] = copies[3] * shares.probabilities[rows, parts]
            columns[3] = columns[3].index_fill(0, shares.members, 0)
            columns = [torch.cat(pair) for pair in zip(columns, copies, strict=True)]
        means, quaternions, scales, opacities, colours = columns
        return rasterise(means, quaternions, scales, opacities, colours, camera)

    def render_at(self, means: Tensor, quaternions: Tensor, camera: Camera, gains: Tensor) -> Tensor:
        """As `render`, wherever they were put."""
        scales, colours = self.tensors["log_scales"].exp(), gains * self.tensors["colours"]
        return rasterise(means, quaternions, scales, self.opacities, colours, camera)

    @torch.no_grad()
    def densified(self, pulls: Tensor, count: int) -> "Gaussians":
        """Without the faint ones, and with the `count` that are pulled hardest split along their longest axis."""
        kept = (self.opacities > _FAINT_OPACITY).nonzero()[:, 0]
        split = pulls[kept].topk(min(count, len(kept))).indices
        tensors = {name: tensor[kept] for name, tensor in self.tensors.items()}
        log_lengths, axes = tensors["log_scales"][split].max(1)
        rows = torch.arange(len(split), device=split.device)
        offsets = 0.7 * log_lengths.exp()[:, None] * rotation_matrices(tensors["quaternions"][split])[rows, :, axes]
        tensors["log_scales"][split, axes] -= np.log(_SPLIT_SHRINK)
        twins = {name: tensor[split] for name, tensor in tensors.items()}
        tensors["means"][split] -= offsets
        twins["means"] += offsets
        sources = torch.cat([kept, kept[split]]).numpy(force=True)
        tensors = {name: torch.cat([tensors[name], twins[name]]) for name in tensors}
        return Gaussians(tensors, self.parts[sources], self.normals[sources], self.spacing_m)

    def splats(self) -> Splats:
        means, quaternions, log_scales, _, colours = (one.double().numpy(force=True) for one in self.tensors.values())
        opacities = self.opacities.double().numpy(force=True)
        return Splats(means, unit(quaternions), np.exp(log_scales), opacities, colours, self.parts, self.normals)


def _pose(means: Tensor, quaternions: Tensor, parts: np.ndarray, poses: Poses) -> tuple[Tensor, Tensor]:
    counts = np.bincount(parts, minlength=len(poses)).tolist()
    points, turns = list(means.split(counts)), list(quaternions.split(counts))
    rotations = torch.stack([rotation for rotation, _ in poses])
    matrices, products = rotation_matrices(rotations).unbind(), left_product_matrices(rotations).unbind()
    for part in range(1, len(poses)):
        points[part] = points[part] @ matrices[part].T + poses[part][1]
        turns[part] = turns[part] @ products[part].T
    return torch.cat(points), torch.cat(turns)
