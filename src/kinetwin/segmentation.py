"""Object masks from SAM 2.1."""

import cv2
import numpy as np
import torch

from kinetwin.errors import InputError, needs_extra

with needs_extra("sam"):
    from transformers import Sam2Model
    from transformers.utils import logging as transformers_logging

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_MOST_IMAGE_SHARE = 0.7


class Segmenter:
    """The library's own preprocessing needs torchvision, so the little that there is to it is done here."""

    def __init__(self, name_or_folder: str) -> None:
        transformers_logging.set_verbosity_error()  # the checkpoints hold a video model too, and it says so at length
        transformers_logging.disable_progress_bar()
        try:
            self._model = Sam2Model.from_pretrained(name_or_folder, use_safetensors=True).eval()
        except (OSError, ValueError) as error:
            raise InputError(
                f"--segmenter {name_or_folder}: not a SAM 2.1 model that can be loaded ({error})"
            ) from None

    @torch.inference_mode()
    def mask(self, image: np.ndarray, points_px: np.ndarray, box_px: np.ndarray | None = None) -> np.ndarray:
        """(H, W) bool, from (N, 2) points on the object and perhaps (2, 2) corners around it, x then y."""
        side, size = self._model.config.prompt_encoder_config.image_size, np.array(image.shape[1::-1])
        pixels = (cv2.resize(image, (side, side), interpolation=cv2.INTER_CUBIC) / 255 - _MEAN) / _DEVIATION
        output = self._model(
            pixel_values=torch.tensor(pixels.transpose(2, 0, 1)[None]).float(),
            input_points=torch.tensor(points_px * side / size).float()[None, None],
            input_labels=torch.ones(1, 1, len(points_px), dtype=torch.long),
            input_boxes=None if box_px is None else torch.tensor(box_px * side / size).float().view(1, 1, 4),
        )
        masks = np.array([cv2.resize(logits, image.shape[1::-1]) > 0 for logits in output.pred_masks[0, 0].numpy()])
        # It offers a detail, a part and the whole. The whole is wanted, unless it is far less sure or is the room.
        scores, areas = output.iou_scores[0, 0].numpy(), masks.mean((1, 2))
        return masks[np.argmax(areas * (scores >= 0.3 * scores.max()) * (areas < _MOST_IMAGE_SHARE) + 1e-6 * scores)]
