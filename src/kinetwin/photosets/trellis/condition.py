"""A picture as the flow models take it: the tokens of DINOv2."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from kinetwin.networks import network_input
from kinetwin.photosets.trellis.layers import layer_norm

SIDE_PX = 518


def cropped(*pictures: Image.Image) -> list[Image.Image]:
    """Crop pictures to the square that what is opaque fills to 83%, as in training. They all keep one frame."""
    size = pictures[0].size
    rows, columns = np.nonzero(np.max([np.asarray(one.getchannel("A").resize(size)) for one in pictures], axis=0) > 204)
    x, y = (columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2
    half = int(1.2 * max(np.ptp(columns), np.ptp(rows))) // 2
    return [one.resize(size).crop((x - half, y - half, x + half, y + half)) for one in pictures]


def over_black(picture: Image.Image) -> np.ndarray:
    """RGB at the network's size, from a square with alpha."""
    pixels = np.asarray(picture.resize((SIDE_PX, SIDE_PX), Image.Resampling.LANCZOS), np.float32) / 255
    return (pixels[..., :3] * pixels[..., 3:] * 255).astype(np.uint8)


def tokens(network: Any, pixels: np.ndarray) -> Tensor:
    """(1, N, C): the class token, the registers, then the patches by row. The network's own last norm is not used."""
    with torch.no_grad():
        outputs = network(network_input(pixels[None]).to(network.device), output_hidden_states=True)
    return layer_norm(outputs.hidden_states[-1], 1e-5)
