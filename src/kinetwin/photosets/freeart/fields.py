"""The object that is optimised: an occupancy field for the body and for each part, and the joints that pose them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kinetwin.geometry.rigid import unit
from kinetwin.kinematics.links import Link

_COARSEST, _FINEST, _MOST_ENTRIES = 1 / 4, 64, 2**19  # the first two are multiples of the grid's side
_LEAK = 0.02
_PRIMES = 1, 2654435761, 805459861


class HashField(nn.Module):
    """A hash grid (Müller et al., 2022), read at the voxels' centres only.

    A level that is coarser than the voxels has no collisions, so it is a dense grid, and is resampled whole. On a finer
    one no two voxels share a corner, so each reads one entry instead of eight.
    """

    entries: Tensor

    def __init__(self, side: int, levels: int) -> None:
        super().__init__()
        sides, count = (
            np.geomspace(_COARSEST * side, _FINEST * side, levels).astype(int),
            min(_MOST_ENTRIES, 2 * side**3),
        )
        self._side, fine = side, torch.tensor(sides[sides >= side])
        self.dense = nn.ParameterList(0.01 * torch.randn(1, 2, *[int(one) + 1] * 3) for one in sides[sides < side])
        self.table = nn.Parameter(0.01 * torch.randn(len(fine) * count, 2))
        x, y, z = (
            ((centres(side).flatten(0, 2)[:, None] + 0.5) * fine[:, None]).long() * torch.tensor(_PRIMES)
        ).unbind(2)
        self.register_buffer("entries", ((x ^ y ^ z) % count + count * torch.arange(len(fine))).flatten(), False)
        self.head = nn.Sequential(nn.Linear(2 * levels, 4 * levels, False), nn.ReLU(), nn.Linear(4 * levels, 1, False))

    def forward(self) -> Tensor:
        """Logits."""
        shape = (self._side,) * 3
        dense = [functional.interpolate(grid, shape, mode="trilinear")[0].flatten(1).T for grid in self.dense]
        hashed = self.table.index_select(0, self.entries).view(self._side**3, -1)
        return self.head(torch.cat([*dense, hashed], 1)).view(shape)


class VoxelField(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.values = nn.Parameter(torch.zeros(side, side, side))

    def forward(self) -> Tensor:
        return 10 * self.values  # so that it learns at about the pace of a hash grid


class Articulation(nn.Module):
    """All parts are on the body. Their fields begin where they are at travel 0.

    Travels are held from the middle of each range. From the shut end, mending an axis would swing the part away in
    every other photo, and its field would have to follow voxel by voxel.
    """

    points: Tensor
    T_field_middle: Tensor

    def __init__(self, fields: Sequence[nn.Module], links: Sequence[Link], side: int) -> None:
        super().__init__()
        self.fields, self._links = nn.ModuleList(fields), links
        columns = (
            (link.joint.axis, link.joint.pivot, link.travels - link.travels.mean(), link.at(-link.travels.mean()).T)
            for link in links
        )
        *starts, back = (torch.tensor(np.array(values), dtype=torch.float32) for values in zip(*columns, strict=True))
        self.axes, self.pivots, self.travels = map(nn.Parameter, starts)
        self.register_buffer("T_field_middle", back)
        self.register_buffer("points", centres(side), False)

    def posed(self, photo: int) -> Tensor:
        """(parts, X, Y, Z) occupancy, the body first. Sampling a part's grid is what gives its joint a gradient."""
        body, *parts = (_occupancy(field()) for field in self.fields)
        for index, (link, T) in enumerate(zip(self._links, self.T_field_middle, strict=True)):
            axis, travel = functional.normalize(self.axes[index], dim=0), self.travels[index, photo]
            if link.joint.type == "revolute":
                cross = torch.linalg.cross(torch.eye(3).to(axis), axis[None])
                turn = torch.eye(3).to(axis) + travel.sin() * cross + (1 - travel.cos()) * cross @ cross
                middle = (self.points - self.pivots[index]) @ turn + self.pivots[index]
            else:
                middle = self.points - travel * axis
            places = 2 * (middle @ T[:3, :3].T + T[:3, 3]).flip(-1)
            parts[index] = functional.grid_sample(parts[index][None, None], places[None], align_corners=False)[0, 0]
        return torch.stack([body, *parts])

    def links(self) -> list[Link]:
        """With their travels from the first photo."""
        axes, pivots, travels = (one.double().numpy(force=True) for one in (self.axes, self.pivots, self.travels))
        return [
            replace(link, joint=replace(link.joint, axis=unit(axis), pivot=pivot), travels=own - own[0])
            for link, axis, pivot, own in zip(self._links, axes, pivots, travels, strict=True)
        ]


def _occupancy(logits: Tensor) -> Tensor:
    """A sigmoid whose gradient never dies, so that what a wrong joint carved away can grow back."""
    return logits.sigmoid() + _LEAK * (logits - logits.detach())


def centres(side: int) -> Tensor:
    """(X, Y, Z, 3)."""
    return torch.stack(torch.meshgrid([(torch.arange(side) + 0.5) / side - 0.5] * 3, indexing="ij"), -1)
