"""Finding TRELLIS's files, on the Hugging Face hub or in a folder, and building its models from them."""

import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from kinetwin.errors import InputError
from kinetwin.photosets.trellis.decoders import GaussianDecoder, MeshDecoder
from kinetwin.photosets.trellis.flows import DetailFlow, OccupancyFlow
from kinetwin.photosets.trellis.occupancy import OccupancyDecoder, OccupancyEncoder

_MODELS: dict[str, type[nn.Module]] = {
    "SparseStructureEncoder": OccupancyEncoder,
    "SparseStructureDecoder": OccupancyDecoder,
    "SparseStructureFlowModel": OccupancyFlow,
    "SLatFlowModel": DetailFlow,
    "SLatGaussianDecoder": GaussianDecoder,
    "SLatMeshDecoder": MeshDecoder,
}
_ENCODER = "ckpts/ss_enc_conv3d_16l8_fp16"  # generating needs none, so the pipeline's file does not list it


def built(config: dict[str, Any]) -> Any:
    """With random weights."""
    return _MODELS[config["name"]](**config["args"]).eval().requires_grad_(False)


def loaded(config_file: Path, weights_file: Path, device: torch.device) -> Any:
    """On a GPU the weights stay as they are stored, most of them in half precision."""
    with torch.device("meta"):
        model = built(json.loads(config_file.read_bytes()))
    model.load_state_dict(load_file(weights_file, str(device)), assign=True)
    return model if device.type == "cuda" else model.float()


def load_pipeline(name_or_folder: str, device: torch.device) -> tuple[dict[str, Any], dict[str, Any]]:
    """The pipeline's settings, and its models under their names there."""

    def file(name: str) -> Path:
        folder = Path(name_or_folder)
        return folder / name if folder.is_dir() else Path(hf_hub_download(name_or_folder, name))

    try:
        settings = json.loads(file("pipeline.json").read_bytes())["args"]
        stems = {"sparse_structure_encoder": _ENCODER} | settings["models"]
        return settings, {
            key: loaded(file(f"{stem}.json"), file(f"{stem}.safetensors"), device)
            for key, stem in stems.items()
            if key != "slat_decoder_rf"
        }
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"--trellis {name_or_folder}: not a TRELLIS model that can be loaded ({error})") from None
