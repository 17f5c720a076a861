"""Object masks from SAM 2.1."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch

from kinetwin.errors import needs_extra
from kinetwin.networks import network_input, pretrained

with needs_extra("sam"):
    from transformers import Sam2Model

_MOST_IMAGE_SHARE = 0.7


class Segmenter:
    def __init__(self, name_or_folder: str) -> None:
        self._model = pretrained(Sam2Model, name_or_folder, "--segmenter", "SAM 2.1")

    @torch.inference_mode()
    def seen(self, image: np.ndarray) -> "Seen":
        """The slow half, which any number of prompts can share."""
        side = self._model.config.prompt_encoder_config.image_size
        pixels = network_input(cv2.resize(image, (side, side), interpolation=cv2.INTER_CUBIC)[None])
        return Seen(self._model, self._model.get_image_embeddings(pixels), image.shape[1::-1])


@dataclass(frozen=True)
class Seen:
    model: Any
    embeddings: list[torch.Tensor]
    size: tuple[int, ...]

    @torch.inference_mode()
    def mask(self, points_px: np.ndarray, box_px: np.ndarray | None = None) -> np.ndarray:
        """(H, W) bool, from (N, 2) points on the object and perhaps (2, 2) corners around it, x then y."""
        side, size = self.model.config.prompt_encoder_config.image_size, np.array(self.size)
        output = self.model(
            image_embeddings=self.embeddings,
            input_points=torch.tensor(points_px * side / size).float()[None, None],
            input_labels=torch.ones(1, 1, len(points_px), dtype=torch.long),
            input_boxes=None if box_px is None else torch.tensor(box_px * side / size).float().view(1, 1, 4),
        )
        masks = np.array([cv2.resize(logits, self.size) > 0 for logits in output.pred_masks[0, 0].numpy()])
        # It offers a detail, a part and the whole. The whole is wanted, unless it is far less sure or is the room.
        scores, areas = output.iou_scores[0, 0].numpy(), masks.mean((1, 2))
        return masks[np.argmax(areas * (scores >= 0.3 * scores.max()) * (areas < _MOST_IMAGE_SHARE) + 1e-6 * scores)]
