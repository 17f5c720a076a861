"""The two measures of likeness that need a network. Both take (N, H, W, 3) pictures in 0..1."""

import re

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from transformers import CLIPVisionModelWithProjection
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from kinetwin.errors import InputError
from kinetwin.networks import network_input, pretrained


class Lpips:
    """Zhang et al.'s distance, from the state of the `lpips` package's AlexNet or VGG model, saved as safetensors."""

    def __init__(self, file: str) -> None:
        try:
            self._weights = {name: tensor.float() for name, tensor in load_file(file).items()}
            matches = filter(None, (re.fullmatch(r"net\.slice(\d)\.(\d+)\.weight", name) for name in self._weights))
            self._layers = sorted((int(match[1]), int(match[2])) for match in matches)
            self._is_alexnet = self._weights["net.slice1.0.weight"].shape[-1] == 11
            self(*np.zeros((2, 1, 64, 64, 3)))
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(f"--lpips {file}: not the weights of LPIPS as safetensors ({error})") from None

    @torch.no_grad()
    def __call__(self, found: np.ndarray, wanted: np.ndarray) -> float:
        distances = [self._distance(network_input(255 * np.array(pair))) for pair in zip(found, wanted, strict=True)]
        return float(np.mean(distances))

    def _distance(self, features: Tensor) -> float:
        total, last = 0.0, 0
        for stage in range(1, 6):
            for index in (index for own, index in self._layers if own == stage):
                if index - last == 3:  # a pooling layer lies between, besides the ReLU
                    features = functional.max_pool2d(features, 3 if self._is_alexnet else 2, 2)
                weight, bias = (self._weights[f"net.slice{stage}.{index}.{kind}"] for kind in ("weight", "bias"))
                stride, padding = (4, 2) if self._is_alexnet and index == 0 else (1, weight.shape[-1] // 2)
                features, last = functional.conv2d(features, weight, bias, stride, padding).relu(), index
            one, two = features / (features.norm(dim=1, keepdim=True) + 1e-10)
            total += float(functional.conv2d((one - two) ** 2, self._weights[f"lin{stage - 1}.model.1.weight"]).mean())
        return total


class ClipSimilarity:
    """The cosine between CLIP's embeddings of two pictures."""

    def __init__(self, name_or_folder: str) -> None:
        self._model = pretrained(CLIPVisionModelWithProjection, name_or_folder, "--clip", "CLIP")

    @torch.no_grad()
    def __call__(self, found: np.ndarray, wanted: np.ndarray) -> float:
        pairs = zip(found, wanted, strict=True)
        cosines = [functional.cosine_similarity(self._embedding(one), self._embedding(two)) for one, two in pairs]
        return float(torch.cat(cosines).mean())

    def _embedding(self, picture: np.ndarray) -> Tensor:
        side = self._model.config.image_size
        small = Image.fromarray(np.rint(255 * picture).astype(np.uint8)).resize((side, side), Image.Resampling.BICUBIC)
        pixels = network_input(np.asarray(small)[None], OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
        embedding: Tensor = self._model(pixel_values=pixels.to(self._model.dtype)).image_embeds
        return embedding
