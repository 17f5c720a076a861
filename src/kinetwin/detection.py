"""Boxes around people, from DETR."""

from typing import Any

import cv2
import numpy as np
import torch
from transformers import DetrForObjectDetection, ResNetConfig

from kinetwin.geometry.images import reduced_size
from kinetwin.networks import network_input, pretrained

_SIDE_PX, _SURE = 416, 0.7
_BACKBONE = r"conv_encoder\.model\."
# Its checkpoint names the ResNet's weights as timm does, and timm needs torchvision.
_RENAMED = {
    rf"{_BACKBONE}conv1": "model.embedder.embedder.convolution",
    rf"{_BACKBONE}bn1": "model.embedder.embedder.normalization",
    **{
        rf"{_BACKBONE}layer{stage + 1}\.(\d+)\.{old}": rf"model.encoder.stages.{stage}.layers.\1.{new}"
        for stage in range(4)
        for old, new in (
            *((f"conv{k + 1}", f"layer.{k}.convolution") for k in range(3)),
            *((f"bn{k + 1}", f"layer.{k}.normalization") for k in range(3)),
            (r"downsample\.0", "shortcut.convolution"),
            (r"downsample\.1", "shortcut.normalization"),
        )
    },
}


class Detector:
    def __init__(self, name_or_folder: str) -> None:
        def without_timm(config: Any) -> None:
            config.backbone_config = ResNetConfig()

        self._model = pretrained(
            DetrForObjectDetection, name_or_folder, "--detector", "DETR", (), without_timm, key_mapping=_RENAMED
        )

    @torch.inference_mode()
    def people(self, picture: np.ndarray) -> np.ndarray:
        """Return (N, 2, 2) opposite corners in pixels, x then y. A hand alone counts as a person."""
        size = picture.shape[1::-1]
        small = cv2.resize(picture, reduced_size(size, _SIDE_PX), interpolation=cv2.INTER_AREA)
        output = self._model(network_input(small[None]))
        is_person = output.logits[0].softmax(-1)[:, self._model.config.label2id["person"]] > _SURE
        centres, sides = output.pred_boxes[0, is_person].numpy().reshape(-1, 2, 2).swapaxes(0, 1)
        return np.asarray(np.stack([centres - sides / 2, centres + sides / 2], 1) * size)
