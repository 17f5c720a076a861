"""What the pretrained image networks share. Their own preprocessing needs torchvision, so it is done here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from kinetwin.errors import InputError

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def network_input(
    pictures: np.ndarray, mean: Sequence[float] = _MEAN, deviation: Sequence[float] = _DEVIATION
) -> torch.Tensor:
    """(N, 3, H, W), from (N, H, W, 3) RGB up to 255."""
    return torch.tensor(((pictures / 255 - mean) / deviation).transpose(0, 3, 1, 2)).float()


def pretrained(model_class: Any, name_or_folder: str, option: str, kind: str) -> Any:
    """A transformers model, from safetensors only: other checkpoints are pickles."""
    from transformers.utils import logging

    logging.set_verbosity_error()  # it lists at length whatever else a checkpoint holds
    logging.disable_progress_bar()
    try:
        return model_class.from_pretrained(name_or_folder, use_safetensors=True).eval()
    except (OSError, ValueError) as error:
        raise InputError(f"{option} {name_or_folder}: not a {kind} model that can be loaded ({error})") from None
