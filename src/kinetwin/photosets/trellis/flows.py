"""The two flow models. Each gives the velocity of a batch of noisy latents, some guided by a picture and some not."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kinetwin.photosets.trellis.layers import FlowBlock, KeysAndValues, TimeEmbedding, layer_norm, position_embedding
from kinetwin.photosets.trellis.sparse import SparseConvolution, Voxels

Condition = list[KeysAndValues]  # per block, for the first samples of a batch. The rest are not guided


class _Flow(nn.Module):
    def __init__(
        self, model_channels: int, cond_channels: int, num_blocks: int, num_heads: int, mlp_ratio: float, **_: object
    ) -> None:
        super().__init__()
        self.t_embedder = TimeEmbedding(model_channels)
        self._blocks = [FlowBlock(model_channels, num_heads, cond_channels, mlp_ratio) for _ in range(num_blocks)]
        self.blocks = nn.ModuleList(self._blocks)

    def prepared(self, tokens: Tensor) -> Condition:
        """What every call with these image tokens, (B, N, C), would otherwise compute again."""
        return [block.cross_attn.prepared(tokens) for block in self._blocks]

    def _transformed(self, x: Tensor, time: Tensor, condition: Condition) -> Tensor:
        for block, own in zip(self._blocks, condition, strict=True):
            x = block(x, time, own)
        return x


class OccupancyFlow(_Flow):
    pos_emb: Tensor

    def __init__(self, resolution: int, in_channels: int, model_channels: int, **sizes: int) -> None:
        super().__init__(model_channels, **sizes)
        self.shape = in_channels, resolution, resolution, resolution
        self.input_layer, self.out_layer = (
            nn.Linear(in_channels, model_channels),
            nn.Linear(model_channels, in_channels),
        )
        cells = torch.cartesian_prod(*[torch.arange(resolution)] * 3)
        self.register_buffer("pos_emb", position_embedding(cells, model_channels))

    def forward(self, latents: Tensor, times: Tensor, condition: Condition) -> Tensor:
        """For (B, C, X, Y, Z)."""
        x = self.input_layer(latents.flatten(2).mT) + self.pos_emb
        x = self._transformed(x, self.t_embedder(times), condition)
        return self.out_layer(layer_norm(x, 1e-5)).mT.reshape(latents.shape)


class _SparseResidual(nn.Module):
    def __init__(self, before: int, after: int, time_width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(before, 1e-6)
        self.conv1, self.conv2 = SparseConvolution(before, after), SparseConvolution(after, after)
        self.emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(time_width, 2 * after))
        self.skip_connection = nn.Identity() if before == after else nn.Linear(before, after)

    def forward(self, x: Tensor, voxels: Voxels, time: Tensor) -> Tensor:
        scale, shift = self.emb_layers(time)[:, None].chunk(2, -1)
        hidden = layer_norm(self.conv1(functional.silu(self.norm1(x)), voxels), 1e-6)
        return self.conv2(functional.silu(hidden * (1 + scale) + shift), voxels) + self.skip_connection(x)


class DetailFlow(_Flow):
    def __init__(self, in_channels: int, model_channels: int, io_block_channels: list[int], **sizes: int) -> None:
        super().__init__(model_channels, **sizes)
        (thin,), wide = io_block_channels, model_channels
        self.input_layer, self.out_layer = nn.Linear(in_channels, thin), nn.Linear(thin, in_channels)
        self.input_blocks = nn.ModuleList(_SparseResidual(thin, after, wide) for after in (thin, wide))
        self.out_blocks = nn.ModuleList(_SparseResidual(2 * before, thin, wide) for before in (wide, thin))

    def forward(self, latents: Tensor, times: Tensor, condition: Condition, voxels: Voxels) -> Tensor:
        """For (B, N, C), all on the same voxels."""
        time, (halved, parents) = self.t_embedder(times), voxels.halved
        fine = self.input_blocks[0](self.input_layer(latents), voxels, time)
        coarse = self.input_blocks[1](voxels.pooled(fine), halved, time)
        x = self._transformed(coarse + position_embedding(halved.cells, coarse.shape[-1]), time, condition)
        x = self.out_blocks[0](torch.cat([x, coarse], -1)[:, parents], voxels, time)
        x = self.out_blocks[1](torch.cat([x, fine], -1), voxels, time)
        return self.out_layer(layer_norm(x, 1e-5))
