"""Quaternions in PyTorch, in the order w, x, y, z."""

import torch
from torch import Tensor


def left_product_matrices(quaternions: Tensor) -> Tensor:
    """(..., 4, 4): the matrix that multiplies another quaternion by this one from the left."""
    w, x, y, z = quaternions.unbind(-1)
    return torch.stack([w, -x, -y, -z, x, w, -z, y, y, z, w, -x, z, -y, x, w], -1).unflatten(-1, (4, 4))


def rotation_matrices(quaternions: Tensor) -> Tensor:
    w, x, y, z = torch.nn.functional.normalize(quaternions, dim=-1).unbind(-1)
    rows = (
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    )
    return 2 * torch.stack(rows, -1).unflatten(-1, (3, 3))


def from_rotation_vectors(vectors: Tensor) -> Tensor:
    half = (vectors.square().sum(-1, keepdim=True) + 1e-20).sqrt() / 2
    return torch.cat([half.cos(), vectors * half.sin() / (2 * half)], -1)
