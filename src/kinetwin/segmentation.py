"""Masks from SAM 2.1."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from transformers import Sam2Model

from kinetwin.networks import network_input, pretrained

_MOST_IMAGE_SHARE = 0.7
_STRIDES = 4, 8, 16  # of its feature maps


class Segmenter:
    """Below the `side_px` that it was trained at, it is quicker, and its outlines are coarser."""

    def __init__(self, name_or_folder: str, side_px: int = 1024) -> None:
        def resized(config: Any) -> None:
            config.prompt_encoder_config.image_size = side_px
            config.vision_config.backbone_feature_sizes = [[side_px // stride] * 2 for stride in _STRIDES]

        self._model, self._side_px = (
            pretrained(Sam2Model, name_or_folder, "--segmenter", "SAM 2.1", (), resized),
            side_px,
        )

    @torch.inference_mode()
    def seen(self, image: np.ndarray) -> "Seen":
        """The slow half, which any number of prompts can share."""
        pixels = network_input(cv2.resize(image, (self._side_px,) * 2, interpolation=cv2.INTER_CUBIC)[None])
        return Seen(self._model, self._model.get_image_embeddings(pixels), image.shape[1::-1])


@dataclass(frozen=True)
class Seen:
    model: Any
    embeddings: list[torch.Tensor]
    size: tuple[int, ...]

    def mask(self, points_px: np.ndarray, box_px: np.ndarray | None = None) -> np.ndarray:
        """(H, W) bool, from (N, 2) points on the object and perhaps (2, 2) corners around it, x then y."""
        logits, scores = self.offers(points_px[None], self.size, None if box_px is None else box_px[None])
        # The whole is wanted, unless it is far less sure or is the room.
        masks = logits > 0
        areas = masks.mean((1, 2))
        return masks[np.argmax(areas * (scores >= 0.3 * scores.max()) * (areas < _MOST_IMAGE_SHARE) + 1e-6 * scores)]

    @torch.inference_mode()
    def offers(
        self, prompts_px: np.ndarray | None, size: tuple[int, ...], boxes_px: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits of a detail, a part and the whole for each prompt, and how sure each is.

        A prompt is (N, 2) points, a box's (2, 2) corners, or both.
        """
        scale = self.model.config.prompt_encoder_config.image_size / np.array(self.size)
        output = self.model(
            image_embeddings=self.embeddings,
            input_points=None if prompts_px is None else torch.tensor(prompts_px * scale).float()[None],
            input_boxes=None if boxes_px is None else torch.tensor(boxes_px * scale).float().view(1, -1, 4),
        )
        logits = np.array([cv2.resize(one, size) for one in output.pred_masks.flatten(0, 2).numpy()])
        return logits, output.iou_scores.flatten().numpy()
