"""One object's occupied voxels, and convolution on them. Their features are (..., N, C), with a row per voxel."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

_SIDE = 1024  # more than any grid's


@dataclass(frozen=True)
class Voxels:
    cells: Tensor  # (N, 3) whole numbers, from 0

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def neighbours(self) -> Tensor:
        """(27, N) rows, with z the fastest of the steps. N stands for one that is absent."""
        keys, rows = _keys(self.cells).sort()
        steps = _keys(_cube(3, self.cells.device) - 1)
        wanted = _keys(self.cells) + steps[:, None]
        places = torch.searchsorted(keys, wanted).clamp_max(len(self) - 1)
        return torch.where(keys[places] == wanted, rows[places], len(self))

    @cached_property
    def halved(self) -> tuple["Voxels", Tensor]:
        """The grid that is half as fine, and each voxel's row in it."""
        cells, parents = (self.cells // 2).unique(dim=0, return_inverse=True)
        return Voxels(cells), parents

    def pooled(self, features: Tensor) -> Tensor:
        """Onto the halved grid. The networks were trained with a mean that counts one more child, of zeros."""
        coarse, parents = self.halved
        sums = features.new_zeros(*features.shape[:-2], len(coarse), features.shape[-1]).index_add(
            -2, parents, features
        )
        return sums / (parents.bincount() + 1)[:, None]

    def subdivided(self) -> "Voxels":
        """Each row becomes eight."""
        return Voxels((2 * self.cells[:, None] + _cube(2, self.cells.device)).flatten(0, 1))

    def windows(self, side: int, shift: int) -> tuple[Tensor, Tensor]:
        """(W, most) rows of the voxels in each cube of a side, and which of those places are taken."""
        windows, order = _keys((self.cells + shift) // side).sort(stable=True)
        counts = windows.unique_consecutive(return_counts=True)[1]
        places = torch.arange(int(counts.max()), device=order.device)
        return order[((counts.cumsum(0) - counts)[:, None] + places).clamp_max(len(self) - 1)], places < counts[:, None]


class SparseConvolution(nn.Module):
    def __init__(self, before: int, after: int, side: int = 3) -> None:
        super().__init__()
        weight = torch.randn(after, side, side, side, before) / (before * side**3) ** 0.5
        self.conv = nn.ParameterDict({"weight": weight, "bias": torch.zeros(after)})

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        weight, total = self.conv["weight"], self.conv["bias"]
        if weight.shape[1] == 1:  # the library that trained them reads this weight's memory as (before, after)
            return features @ weight.reshape(weight.shape[-1], -1) + total
        padded = functional.pad(features, (0, 0, 0, 1))
        for rows, own in zip(voxels.neighbours, weight.flatten(1, 3).unbind(1), strict=True):
            total = total + functional.linear(padded.index_select(-2, rows), own)
        return total


def _keys(cells: Tensor) -> Tensor:
    return (cells[..., 0].long() * _SIDE + cells[..., 1]) * _SIDE + cells[..., 2]


def _cube(side: int, device: torch.device) -> Tensor:
    return torch.cartesian_prod(*[torch.arange(side, device=device)] * 3)
