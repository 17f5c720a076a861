"""What the pretrained image networks share. Their own preprocessing needs torchvision, so it is done here."""

import logging
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kinetwin.errors import InputError

log = logging.getLogger(__name__)

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # its mean and deviation


def network_input(
    pictures: np.ndarray, mean: Sequence[float] = IMAGENET[0], deviation: Sequence[float] = IMAGENET[1]
) -> torch.Tensor:
    """(N, 3, H, W), from (N, H, W, 3) RGB up to 255."""
    return torch.tensor(((pictures / 255 - mean) / deviation).transpose(0, 3, 1, 2)).float()


def pretrained(
    model_class: Any,
    name_or_folder: str,
    option: str,
    kind: str,
    model_types: Collection[str] = (),
    configure: Callable[[Any], None] = lambda config: None,
    **options: Any,
) -> Any:
    """Load a whole transformers model, from safetensors only: other checkpoints are pickles."""
    from huggingface_hub import try_to_load_from_cache
    from transformers import AutoConfig
    from transformers.utils import logging as chatter

    chatter.set_verbosity_error()  # it lists at length whatever else a checkpoint holds
    chatter.disable_progress_bar()
    refusal = f"{option} {name_or_folder}: not a {kind} model"
    try:
        is_here = Path(name_or_folder).is_dir() or bool(try_to_load_from_cache(name_or_folder, "model.safetensors"))
        if not is_here:
            log.info("Downloading %s from Hugging Face, once", name_or_folder)
        config = getattr(model_class, "config_class", AutoConfig).from_pretrained(
            name_or_folder, local_files_only=is_here
        )
        configure(config)
        model, report = model_class.from_pretrained(
            name_or_folder,
            config=config,
            local_files_only=is_here,
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # a checkpoint of another kind fails with many kinds of error
        raise InputError(f"{refusal} that can be loaded ({error})") from None
    if missing := report["missing_keys"]:  # transformers fills them with random numbers
        raise InputError(f"{refusal}: it lacks {len(missing)} weights, such as {min(missing)}")
    if model_types and model.config.model_type not in model_types:
        raise InputError(f"{refusal}: it is {model.config.model_type}, and not one of {', '.join(model_types)}")
    return model.eval()
