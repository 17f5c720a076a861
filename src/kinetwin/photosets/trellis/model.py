"""TRELLIS as a whole: a prior on occupancy grids, and detail for given voxels. Its cube is [-0.5, 0.5]³, z up."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kinetwin.photosets.trellis.sampler import Flow, Sampler
from kinetwin.photosets.trellis.sparse import Voxels
from kinetwin.splats.record import Splats


class Trellis:
    def __init__(self, settings: dict[str, Any], models: dict[str, Any], device: torch.device) -> None:
        """As `load_pipeline` gives them."""
        self._settings, self._models = settings, models
        self.device, self.sampler = device, self._sampler("sparse_structure_sampler")
        self.latent_shape: tuple[int, ...] = self._models["sparse_structure_flow_model"].shape

    def encoded(self, occupancy: Tensor) -> Tensor:
        """For (X, Y, Z) from 0 to 1."""
        with self._quickly():
            return self._models["sparse_structure_encoder"](occupancy[None, None])[0][0].float()

    def decoded(self, latent: Tensor) -> Tensor:
        """Logits."""
        with self._quickly():
            return self._models["sparse_structure_decoder"](latent[None])[0, 0].float()

    def flow(self, tokens: Tensor) -> Flow:
        """Towards occupancy like the picture's."""
        model = self._models["sparse_structure_flow_model"]
        with self._quickly():
            condition = model.prepared(tokens)

        def flow(latents: Tensor, times: Tensor) -> Tensor:
            with self._quickly():
                return model(latents, times, condition)

        return flow

    def detail(self, tokens: Tensor, voxels: Voxels, seed: int) -> Tensor:
        """The second stage's latent."""
        model, spread = self._models["slat_flow_model"], self._settings["slat_normalization"]
        noise = torch.randn(len(voxels), len(spread["mean"]), generator=torch.Generator().manual_seed(seed)).to(
            self.device
        )
        with self._quickly():
            flow = partial(model, condition=model.prepared(tokens), voxels=voxels)
            latent = self._sampler("slat_sampler").sampled(flow, noise)
        return latent * latent.new_tensor(spread["std"]) + latent.new_tensor(spread["mean"])

    def splats(self, detail: Tensor, voxels: Voxels) -> Splats:
        with self._quickly():
            return self._models["slat_decoder_gs"](detail, voxels)

    def cubes(self, detail: Tensor, voxels: Voxels) -> tuple[Tensor, Voxels]:
        with self._quickly():
            return self._models["slat_decoder_mesh"](detail, voxels)

    def _sampler(self, key: str) -> Sampler:
        return Sampler(**self._settings[key]["args"], **self._settings[key]["params"])

    def _quickly(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.float16, enabled=self.device.type == "cuda")
