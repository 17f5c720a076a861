"""A mechanism's joints as parameters, and its parts' poses as functions of them."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kinetwin.geometry.rigid import unit
from kinetwin.kinematics.links import Link
from kinetwin.splats.quaternions import from_rotation_vectors, left_product_matrices, rotation_matrices

Poses = list[tuple[Tensor, Tensor]]  # per part: a quaternion and a translation


class Joints:
    """Parameters are changes from the given links, scaled so that 1 moves a part by about `size_m`.

    While the types are loose, a hinge may also slide and a slide may also turn, freely and in each state.
    """

    def __init__(self, links: list[Link], size_m: float, device: torch.device, has_loose_types: bool = False) -> None:
        self.links, self._size_m, self.has_loose_types = links, size_m, has_loose_types
        count, states = len(links), len(links[0].travels)
        shapes = (count, 3), (count, 3), (count, states), (count, states, 3)
        self.parameters = [torch.zeros(shape, device=device, requires_grad=True) for shape in shapes]
        self._starts = [
            torch.tensor(np.array(values), dtype=torch.float32, device=device)
            for values in zip(*((link.joint.axis, link.joint.pivot, link.travels) for link in links), strict=True)
        ]
        self._turns = self._starts[0].new_tensor([[link.joint.type == "revolute"] for link in links])

    def poses(self, state: int) -> Poses:
        """From the first state, where all are the identity."""
        tilts, shifts, extra_travels, slack = (parameter * (state > 0) for parameter in self.parameters)
        axes, pivots = normalize(self._starts[0] + tilts), self._starts[1] + self._size_m * shifts
        travels = self._starts[2][:, state, None] + extra_travels[:, state, None] * self._travel_units()
        own, other = axes * travels, slack[:, state] * self.has_loose_types
        quaternions = from_rotation_vectors(torch.lerp(other, own, self._turns))
        turned = (rotation_matrices(quaternions) @ pivots[..., None])[..., 0]
        translations = torch.lerp(own, self._size_m * other, self._turns) + pivots - turned

        poses = [(axes.new_tensor([1, 0, 0, 0]), axes.new_zeros(3))]
        for link, quaternion, translation in zip(self.links, quaternions, translations, strict=True):
            if link.parent:
                above, offset = poses[link.parent]
                quaternion, translation = (
                    left_product_matrices(above) @ quaternion,
                    rotation_matrices(above) @ translation + offset,
                )
            poses.append((quaternion, translation))
        return poses

    def scaled_travels(self) -> Tensor:
        """(links, states), in the parameters' units."""
        return self._starts[2] / self._travel_units() + self.parameters[2]

    def fitted(self) -> list[Link]:
        """The links as they now are, each of its strict type."""
        changes = *self.parameters[:2], self.parameters[2] * self._travel_units()
        return [
            replace(
                link,
                joint=replace(
                    link.joint, axis=unit(link.joint.axis + tilt), pivot=link.joint.pivot + self._size_m * shift
                ),
                travels=link.travels + extra,
            )
            for link, tilt, shift, extra in zip(self.links, *(one.numpy(force=True) for one in changes), strict=True)
        ]

    def _travel_units(self) -> Tensor:
        return self._turns + (1 - self._turns) * self._size_m
