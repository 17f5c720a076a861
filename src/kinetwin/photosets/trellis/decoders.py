"""From the detail latent of one object, (N, C) on its voxels, to Gaussians or to the cubes of a mesh."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kinetwin.photosets.trellis.flexicubes import CHANNELS
from kinetwin.photosets.trellis.layers import FeedForward, SelfAttention, layer_norm, position_embedding
from kinetwin.photosets.trellis.sparse import SparseConvolution, Voxels
from kinetwin.splats.conventions import SH_0
from kinetwin.splats.record import Splats

_GAUSSIAN = {"_xyz": 3, "_features_dc": 3, "_scaling": 3, "_rotation": 4, "_opacity": 1}  # in the outputs' order
_GROUPS = 32


class _WindowBlock(nn.Module):
    def __init__(self, width: int, heads: int, ratio: float) -> None:
        super().__init__()
        self.attn, self.mlp = SelfAttention(width, heads, norms_heads=False), FeedForward(width, ratio)

    def forward(self, x: Tensor, rows: Tensor, is_present: Tensor) -> Tensor:
        attended = self.attn(layer_norm(x, 1e-6)[rows], is_present)[is_present]
        x = x.index_add(0, rows[is_present], attended.to(x.dtype))
        return x + self.mlp(layer_norm(x, 1e-6))


class _Decoder(nn.Module):
    def __init__(
        self,
        resolution: int,
        model_channels: int,
        latent_channels: int,
        num_blocks: int,
        num_heads: int,
        mlp_ratio: float,
        window_size: int,
        **_: object,
    ) -> None:
        super().__init__()
        self.resolution, self._width, self._window = resolution, model_channels, window_size
        self.input_layer = nn.Linear(latent_channels, model_channels)
        self.blocks = nn.ModuleList(_WindowBlock(model_channels, num_heads, mlp_ratio) for _ in range(num_blocks))

    def _transformed(self, latent: Tensor, voxels: Voxels) -> Tensor:
        x = self.input_layer(latent) + position_embedding(voxels.cells, self._width)
        windows = [voxels.windows(self._window, shift) for shift in (0, self._window // 2)]
        for index, block in enumerate(self.blocks):
            x = block(x, *windows[index % 2])
        return x


class GaussianDecoder(_Decoder):
    offset_perturbation: Tensor

    def __init__(self, representation_config: dict[str, Any], **sizes: int) -> None:
        super().__init__(**sizes)
        self._config, self._count = representation_config, representation_config["num_gaussians"]
        self.out_layer = nn.Linear(self._width, self._count * sum(_GAUSSIAN.values()))
        self.register_buffer("offset_perturbation", torch.zeros(self._count, 3))

    def forward(self, latent: Tensor, voxels: Voxels) -> Splats:
        """Those of a voxel are adjacent. Their colours are not clipped."""
        config, outputs = self._config, self.out_layer(layer_norm(self._transformed(latent, voxels), 1e-5)).float()
        offsets, harmonics, sizes, turns, logits = (
            config["lr"][name] * own.unflatten(1, (self._count, -1))
            for name, own in zip(
                _GAUSSIAN, outputs.split([self._count * n for n in _GAUSSIAN.values()], 1), strict=True
            )
        )
        cells = voxels.cells[:, None] + 0.5 + config["voxel_size"] / 2 * (offsets + self.offset_perturbation).tanh()
        scales = functional.softplus(sizes + np.log(np.expm1(config["scaling_bias"])))
        columns = (
            cells / self.resolution - 0.5,
            functional.normalize(turns + turns.new_tensor([1, 0, 0, 0]), dim=-1),
            (scales.square() + config["3d_filter_kernel_size"] ** 2).sqrt(),
            (logits[..., 0] + np.log(config["opacity_bias"] / (1 - config["opacity_bias"]))).sigmoid(),
            0.5 + SH_0 * harmonics,
        )
        means, quaternions, deviations, opacities, colours = (one.flatten(0, 1).numpy(force=True) for one in columns)
        return Splats(means, quaternions, deviations, opacities, colours, np.zeros(len(means), int), 0 * means)


class _ObjectNorm(nn.GroupNorm):
    """Over all of an object's voxels, so a part cannot be decoded alone."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.T[None])[0].T


class _Subdivision(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.act_layers = nn.Sequential(_ObjectNorm(_GROUPS, before), nn.SiLU())
        self.out_layers = nn.ModuleList(
            [SparseConvolution(before, after), _ObjectNorm(_GROUPS, after), nn.SiLU(), SparseConvolution(after, after)]
        )
        self.skip_connection = SparseConvolution(before, after, side=1)

    def forward(self, x: Tensor, voxels: Voxels) -> tuple[Tensor, Voxels]:
        (first, norm, activation, last), finer = self.out_layers, voxels.subdivided()
        hidden = last(activation(norm(first(self.act_layers(x).repeat_interleave(8, 0), finer))), finer)
        return hidden + self.skip_connection(x, voxels).repeat_interleave(8, 0), finer


class MeshDecoder(_Decoder):
    def __init__(self, **sizes: int) -> None:
        super().__init__(**sizes)
        widths = self._width, self._width // 4, self._width // 8
        self.upsample = nn.ModuleList([_Subdivision(*widths[:2]), _Subdivision(*widths[1:])])
        self.out_layer = nn.Linear(widths[-1], CHANNELS)

    def forward(self, latent: Tensor, voxels: Voxels) -> tuple[Tensor, Voxels]:
        """The values and cells of cubes that are four times as fine. A voxel's 64 are adjacent."""
        x = self._transformed(latent, voxels)
        for block in self.upsample:
            x, voxels = block(x, voxels)
        return self.out_layer(x).float(), voxels
