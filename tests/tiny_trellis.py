"""A TRELLIS folder and a DINOv2 folder with tiny random weights, in the released formats."""

import json

import torch
from safetensors.torch import save_file
from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel

from kinetwin.photosets.trellis.checkpoints import built

CONVOLUTIONS = {"latent_channels": 8, "num_res_blocks": 1, "num_res_blocks_middle": 1}
FLOW = {"in_channels": 8, "model_channels": 16, "cond_channels": 16, "num_blocks": 1, "num_heads": 2, "mlp_ratio": 2}
DECODER = {"resolution": 12, "latent_channels": 8, "num_blocks": 2, "num_heads": 2, "mlp_ratio": 1, "window_size": 4}
GAUSSIANS = {
    "lr": dict.fromkeys(["_xyz", "_features_dc", "_opacity", "_scaling", "_rotation"], 1.0),
    "voxel_size": 1.5,
    "num_gaussians": 2,
    "3d_filter_kernel_size": 0.0009,
    "scaling_bias": 0.04,
    "opacity_bias": 0.9,
}
MODELS = {
    "sparse_structure_encoder": ("SparseStructureEncoder", CONVOLUTIONS | {"channels": [4, 4, 8]}),
    "sparse_structure_decoder": ("SparseStructureDecoder", CONVOLUTIONS | {"channels": [8, 4, 4]}),
    "sparse_structure_flow_model": ("SparseStructureFlowModel", FLOW | {"resolution": 3}),
    "slat_flow_model": ("SLatFlowModel", FLOW | {"io_block_channels": [8]}),
    "slat_decoder_gs": ("SLatGaussianDecoder", DECODER | {"model_channels": 16, "representation_config": GAUSSIANS}),
    "slat_decoder_mesh": ("SLatMeshDecoder", DECODER | {"model_channels": 256}),
}


def write_models(folder):
    """Returns the options that name them."""
    torch.manual_seed(0)
    (folder / "trellis/ckpts").mkdir(parents=True)
    stems = {key: f"ckpts/{key}" for key in MODELS} | {"sparse_structure_encoder": "ckpts/ss_enc_conv3d_16l8_fp16"}
    for key, (name, sizes) in MODELS.items():
        model = built(config := {"name": name, "args": sizes})
        if key == "sparse_structure_decoder":  # so that about a third of the voxels are occupied
            model.out_layer[2].weight *= 10
            model.out_layer[2].bias += 0.5 - model(torch.randn(1, 8, 3, 3, 3)).quantile(0.65)
        if key == "slat_decoder_mesh":  # so that its cubes are inside, and make a smooth mesh
            model.out_layer.bias[:8] -= 5
        (folder / f"trellis/{stems[key]}.json").write_text(json.dumps(config))
        save_file(model.state_dict(), folder / f"trellis/{stems[key]}.safetensors")
    del stems["sparse_structure_encoder"]
    sampler = {"args": {"sigma_min": 1e-5}, "params": {"steps": 2, "cfg_strength": 5.0, "cfg_interval": [0.5, 1.0]}}
    settings = {"models": stems, "sparse_structure_sampler": sampler, "slat_sampler": sampler}
    settings["slat_normalization"] = {"mean": [0] * 8, "std": [1] * 8}
    (folder / "trellis/pipeline.json").write_text(json.dumps({"args": settings}))
    config = Dinov2WithRegistersConfig(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, patch_size=37, image_size=518
    )
    Dinov2WithRegistersModel(config).save_pretrained(folder / "dino")
    return ["--trellis", str(folder / "trellis"), "--image-model", str(folder / "dino")]
