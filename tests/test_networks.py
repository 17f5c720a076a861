"""Pretrained networks, on tiny weights: each is fed and read as its family asks, and a wrong one is refused."""

from types import SimpleNamespace
from unittest import mock

import cv2
import numpy as np
import pytest
import torch
import transformers as hf

from kinetwin import InputError
from kinetwin.photosets.freeart import matching
from kinetwin.segmentation import Segmenter
from kinetwin.videos.plain.shape.depth_network import DepthNetwork

SMALL = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
NECK = {"neck_hidden_sizes": [4] * 4, "fusion_hidden_size": 8}
STAGES = {"out_indices": [1, 2, 3, 4], "reshape_hidden_states": False}
DEPTH_CONFIGS = {
    "depth_anything": lambda: hf.DepthAnythingConfig(
        backbone_config=hf.Dinov2Config(**SMALL, **STAGES), reassemble_hidden_size=16, head_hidden_size=4, **NECK
    ),
    "dpt": lambda: hf.DPTConfig(**SMALL, **NECK, image_size=64, backbone_out_indices=[0, 1, 2, 3]),
    "zoedepth": lambda: hf.ZoeDepthConfig(
        backbone_config=hf.BeitConfig(**SMALL, **STAGES, image_size=64, use_relative_position_bias=True),
        **NECK,
        bottleneck_features=8,
        num_relative_features=4,
        bin_embedding_dim=8,
    ),
    "glpn": lambda: hf.GLPNConfig(
        depths=[1] * 4, hidden_sizes=[8] * 4, num_attention_heads=[1] * 4, decoder_hidden_size=8
    ),
}


@pytest.mark.parametrize(
    ("family", "white", "gives_inverse"),
    [("depth_anything", 2.249, True), ("dpt", 1, True), ("zoedepth", 1, False), ("glpn", 1, False)],
)
def test_a_depth_network_gives_inverse_depth_for_a_wide_picture(tmp_path, family, white, gives_inverse):
    hf.AutoModelForDepthEstimation.from_config(DEPTH_CONFIGS[family]()).save_pretrained(tmp_path)
    network, seen = DepthNetwork(str(tmp_path)), []

    def spy(_, __, inputs, output):
        seen.append(inputs["pixel_values"][0, 0])
        output.predicted_depth.fill_(4)

    network._model.register_forward_hook(spy, with_kwargs=True)
    picture = np.repeat([0, 255], 90 * 80 * 3).astype(np.uint8).reshape(90, 160, 3)
    assert np.all(network.inverse_depth(SimpleNamespace(pictures=[picture]), 0) == (4 if gives_inverse else 0.25))
    black = {"depth_anything": -2.118, "glpn": 0}.get(family, -1)
    assert (seen[0].min(), seen[0].max()) == pytest.approx((black, white), abs=0.001)


@pytest.mark.parametrize("load", [DepthNetwork, Segmenter])
def test_a_folder_of_another_model_is_refused(tmp_path, load):
    with pytest.raises(InputError, match="not a"):
        load(str(tmp_path))
    hf.DPTModel(DEPTH_CONFIGS["dpt"]()).save_pretrained(tmp_path)  # a backbone with no head
    with pytest.raises(InputError, match="not a"):
        load(str(tmp_path))


def test_loftrs_matches_follow_a_part_that_moved(tmp_path):
    sizes = {"stage_num_blocks": [1] * 4, "out_features": [16, 16, 32, 64], "hidden_size": 64}
    config = hf.EfficientLoFTRConfig(**sizes, num_attention_layers=1)
    hf.EfficientLoFTRForKeypointMatching(config).save_pretrained(tmp_path)
    first = cv2.resize(np.random.default_rng(0).integers(0, 255, (32, 32, 3), np.uint8), (128, 128))
    second = np.vstack([first[:64], np.roll(first[64:], 24, axis=1)])
    coarse_matching = hf.EfficientLoFTRForKeypointMatching._coarse_matching

    def by_pixels(network, _, scale):
        """Random weights describe nothing, so each cell's own pixels do. The matching is the network's."""
        cells = torch.tensor(np.array([first, second]) - 127.5).reshape(2, 16, 8, 16, 8, 3).permute(0, 2, 4, 5, 1, 3)
        return coarse_matching(network, 100 * torch.nn.functional.normalize(cells.flatten(1, 3), dim=1)[None], scale)

    with mock.patch.object(hf.EfficientLoFTRForKeypointMatching, "_coarse_matching", by_pixels):
        own, theirs = matching.by_loftr(str(tmp_path), torch.device("cpu"))(first, second)
    has_moved = own[:, 1] > 64
    assert has_moved.sum() > 30
    assert np.mean(np.abs(theirs - own - np.outer(has_moved, [24, 0])).max(1) < 1) > 0.9
