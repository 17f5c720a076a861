"""Monocular depth networks. Each family takes its pictures, and gives its depth, in a way of its own."""

from dataclasses import dataclass

import cv2
import numpy as np
from transformers import AutoModelForDepthEstimation

from kinetwin.errors import InputError
from kinetwin.networks import IMAGENET, network_input, pretrained
from kinetwin.videos.plain.clip import Clip

_SIDE_PX = 392
_CENTRED, _UNCHANGED = ((0.5,) * 3, (0.5,) * 3), ((0.0,) * 3, (1.0,) * 3)


@dataclass(frozen=True)
class _Family:
    mean_and_deviation: tuple[tuple[float, ...], tuple[float, ...]]
    step_px: int  # both sides are multiples of it
    gives_inverse: bool
    is_square: bool = False  # and of the size that it was trained at


_FAMILIES = {
    "depth_anything": _Family(IMAGENET, 14, gives_inverse=True),
    "dpt": _Family(_CENTRED, 32, gives_inverse=True, is_square=True),
    "zoedepth": _Family(_CENTRED, 32, gives_inverse=False),
    "glpn": _Family(_UNCHANGED, 32, gives_inverse=False),
}


class DepthNetwork:
    def __init__(self, name_or_folder: str) -> None:
        self._model = pretrained(AutoModelForDepthEstimation, name_or_folder, "--depth-model", "depth", _FAMILIES)
        config = self._model.requires_grad_(False).config
        self._family, backbone = _FAMILIES[config.model_type], getattr(config, "backbone_config", None)
        if config.model_type == "dpt" and getattr(backbone, "model_type", "") == "dinov2":
            raise InputError(f"--depth-model {name_or_folder}: of the DPT models, only those of MiDaS are read")
        self._gives_inverse = self._family.gives_inverse and getattr(config, "depth_estimation_type", "") != "metric"
        self._square_px = self._family.is_square and (getattr(backbone, "image_size", None) or config.image_size)

    def require_fit(self, clip: Clip) -> None:
        """Any picture will do."""

    def inverse_depth(self, clip: Clip, keyframe: int) -> np.ndarray:
        picture, step_px = clip.pictures[keyframe], self._family.step_px
        steps = np.ceil(np.array(picture.shape[1::-1]) * _SIDE_PX / max(picture.shape) / step_px).astype(int)
        size = [self._square_px] * 2 if self._square_px else (step_px * steps).tolist()
        pixels = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)[None]
        output = self._model(pixel_values=network_input(pixels, *self._family.mean_and_deviation))
        values: np.ndarray = output.predicted_depth[0].numpy()
        return values if self._gives_inverse else 1 / np.maximum(values, 1e-6)
