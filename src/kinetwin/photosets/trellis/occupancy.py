"""The autoencoder between a grid of occupancy, (B, 1, X, Y, Z), and its latent, a quarter as fine."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


class _ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


def _convolution(before: int, after: int) -> nn.Conv3d:
    return nn.Conv3d(before, after, 3, padding=1)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = _ChannelNorm(width), _convolution(width, width)
        self.norm2, self.conv2 = _ChannelNorm(width), _convolution(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv2(functional.silu(self.norm2(self.conv1(functional.silu(self.norm1(x))))))


class _Down(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(before, after, 2, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x)


class _Up(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.conv = _convolution(before, 8 * after)

    def forward(self, x: Tensor) -> Tensor:
        children = self.conv(x).unflatten(1, (-1, 2, 2, 2)).permute(0, 1, 5, 2, 6, 3, 7, 4)
        return children.reshape(len(x), -1, *(2 * side for side in x.shape[2:]))


def _levels(channels: list[int], blocks: int, between: type[_Down | _Up]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width, after in pairwise(channels):
        layers += [*_residuals(width, blocks), between(width, after)]
    return nn.Sequential(*layers, *_residuals(channels[-1], blocks))


def _residuals(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_Residual(width) for _ in range(count)))


def _head(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(_ChannelNorm(before), nn.SiLU(), _convolution(before, after))


class OccupancyEncoder(nn.Module):
    def __init__(
        self, latent_channels: int, channels: list[int], num_res_blocks: int, num_res_blocks_middle: int, **_: object
    ) -> None:
        super().__init__()
        self.input_layer, self.blocks = _convolution(1, channels[0]), _levels(channels, num_res_blocks, _Down)
        self.middle_block = _residuals(channels[-1], num_res_blocks_middle)
        self.out_layer = _head(channels[-1], 2 * latent_channels)

    def forward(self, occupancy: Tensor) -> tuple[Tensor, Tensor]:
        """The latent's mean, and the logarithm of its variance."""
        mean, spread = self.out_layer(self.middle_block(self.blocks(self.input_layer(occupancy)))).chunk(2, 1)
        return mean, spread


class OccupancyDecoder(nn.Module):
    def __init__(
        self, latent_channels: int, channels: list[int], num_res_blocks: int, num_res_blocks_middle: int, **_: object
    ) -> None:
        super().__init__()
        self.input_layer = _convolution(latent_channels, channels[0])
        self.middle_block = _residuals(channels[0], num_res_blocks_middle)
        self.blocks, self.out_layer = _levels(channels, num_res_blocks, _Up), _head(channels[-1], 1)

    def forward(self, latent: Tensor) -> Tensor:
        """Logits."""
        return self.out_layer(self.blocks(self.middle_block(self.input_layer(latent))))
