"""The transformer's parts. Tokens are (B, N, C)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_TIME_FREQUENCIES = 128

KeysAndValues = tuple[Tensor, Tensor]  # (B, heads, N, head size) each


def layer_norm(x: Tensor, eps: float) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], eps=eps)


def position_embedding(cells: Tensor, width: int) -> Tensor:
    """(N, width) for (N, 3) whole numbers."""
    angles = cells[..., None] * _frequencies(width // 6, cells.device)
    return functional.pad(torch.cat([angles.sin(), angles.cos()], -1).flatten(1), (0, width % 6))


def _frequencies(count: int, device: torch.device) -> Tensor:
    return 1 / 10000 ** (torch.arange(count, device=device) / count)


class TimeEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(2 * _TIME_FREQUENCIES, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, times: Tensor) -> Tensor:
        """For (B,) from 0, the data, to 1, noise."""
        angles = 1000 * times[:, None] * _frequencies(_TIME_FREQUENCIES, times.device)
        return self.mlp(torch.cat([angles.cos(), angles.sin()], -1))


class FeedForward(nn.Module):
    def __init__(self, width: int, ratio: float) -> None:
        super().__init__()
        hidden = int(ratio * width)
        self.mlp = nn.Sequential(nn.Linear(width, hidden), nn.GELU("tanh"), nn.Linear(hidden, width))

    def forward(self, x: Tensor) -> Tensor:
        return self.mlp(x)


class _HeadNorm(nn.Module):
    def __init__(self, heads: int, size: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(heads, size))

    def forward(self, x: Tensor) -> Tensor:
        return (functional.normalize(x.float(), dim=-1) * self.gamma[:, None] * x.shape[-1] ** 0.5).to(x.dtype)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, norms_heads: bool) -> None:
        super().__init__()
        self.heads, self.to_qkv, self.to_out = heads, nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.q_rms_norm, self.k_rms_norm = (
            _HeadNorm(heads, width // heads) if norms_heads else nn.Identity() for _ in range(2)
        )

    def forward(self, x: Tensor, is_present: Tensor | None = None) -> Tensor:
        """`is_present` is (B, N), for rows that are padded to one length."""
        q, k, v = _by_head(self.to_qkv(x), 3, self.heads)
        mask = None if is_present is None else is_present[:, None, None]
        return self.to_out(_attended(self.q_rms_norm(q), self.k_rms_norm(k), v, mask))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int, condition_width: int) -> None:
        super().__init__()
        self.heads, self.to_kv = heads, nn.Linear(condition_width, 2 * width)
        self.to_q, self.to_out = nn.Linear(width, width), nn.Linear(width, width)

    def prepared(self, condition: Tensor) -> KeysAndValues:
        keys, values = _by_head(self.to_kv(condition), 2, self.heads)
        return keys, values

    def forward(self, x: Tensor, condition: KeysAndValues) -> Tensor:
        """Samples beyond the condition's have the negative one. Its tokens are all zero, so it adds one vector."""
        count = len(condition[0])
        guided = self.to_out(_attended(_by_head(self.to_q(x[:count]), 1, self.heads)[0], *condition))
        blank = self.to_out(self.to_kv.bias.chunk(2)[1])
        return torch.cat([guided, blank.expand_as(x[count:])])


class FlowBlock(nn.Module):
    def __init__(self, width: int, heads: int, condition_width: int, ratio: float) -> None:
        super().__init__()
        self.self_attn = SelfAttention(width, heads, norms_heads=True)
        self.norm2, self.cross_attn = nn.LayerNorm(width, 1e-6), CrossAttention(width, heads, condition_width)
        self.mlp = FeedForward(width, ratio)
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))

    def forward(self, x: Tensor, time: Tensor, condition: KeysAndValues) -> Tensor:
        shift, scale, gate, *last = self.adaLN_modulation(time)[:, None].chunk(6, -1)
        x = x + gate * self.self_attn(layer_norm(x, 1e-6) * (1 + scale) + shift)
        x = x + self.cross_attn(self.norm2(x), condition)
        shift, scale, gate = last
        return x + gate * self.mlp(layer_norm(x, 1e-6) * (1 + scale) + shift)


def _by_head(x: Tensor, count: int, heads: int) -> Tensor:
    """(count, B, heads, N, head size)."""
    return x.unflatten(-1, (count, heads, -1)).permute(2, 0, 3, 1, 4)


def _attended(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
