"""What the pretrained image networks share. Their own preprocessing needs torchvision, so it is done here."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch

from kinetwin.errors import InputError

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # its mean and deviation


def network_input(
    pictures: np.ndarray, mean: Sequence[float] = IMAGENET[0], deviation: Sequence[float] = IMAGENET[1]
) -> torch.Tensor:
    """(N, 3, H, W), from (N, H, W, 3) RGB up to 255."""
    return torch.tensor(((pictures / 255 - mean) / deviation).transpose(0, 3, 1, 2)).float()


def pretrained(model_class: Any, name_or_folder: str, option: str, kind: str, model_types: Collection[str] = ()) -> Any:
    """Load a whole transformers model, from safetensors only: other checkpoints are pickles."""
    from transformers.utils import logging

    logging.set_verbosity_error()  # it lists at length whatever else a checkpoint holds
    logging.disable_progress_bar()
    refusal = f"{option} {name_or_folder}: not a {kind} model"
    try:
        model, report = model_class.from_pretrained(name_or_folder, use_safetensors=True, output_loading_info=True)
    except Exception as error:  # a checkpoint of another kind fails with many kinds of error
        raise InputError(f"{refusal} that can be loaded ({error})") from None
    if missing := report["missing_keys"]:  # transformers fills them with random numbers
        raise InputError(f"{refusal}: it lacks {len(missing)} weights, such as {min(missing)}")
    if model_types and model.config.model_type not in model_types:
        raise InputError(f"{refusal}: it is {model.config.model_type}, and not one of {', '.join(model_types)}")
    return model.eval()
