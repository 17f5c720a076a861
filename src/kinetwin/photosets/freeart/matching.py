"""Points that two pictures both show. A matcher gives (2, N, 2) pixels, x then y, with centres at whole numbers."""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch

from kinetwin.geometry.rigid import length
from kinetwin.networks import pretrained
from kinetwin.photosets.trellis.condition import tokens

Matcher = Callable[[np.ndarray, np.ndarray], np.ndarray]

_WINDOW_PX, _ROUND_TRIP_PX = 21, 1.5
_MOST_CHANGE = 20  # levels of 255, on average over the window
_LEAST_SCORE = 0.2


def by_features(network: Any) -> Matcher:
    """DINOv2's patches find each other however far they went, and optical flow then finds the pixel."""
    patch_px, described = network.config.patch_size, dict[bytes, torch.Tensor]()

    def patches(picture: np.ndarray) -> torch.Tensor:
        if (key := picture.tobytes()) not in described:
            described[key] = tokens(network, picture)[0, -((len(picture) // patch_px) ** 2) :]
        return described[key]

    def match(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        likeness = patches(first) @ patches(second).T
        there, back = (likeness.argmax(axis).numpy(force=True) for axis in (1, 0))
        own = np.flatnonzero(back[there] == np.arange(len(there)))
        return _from_cells(first, second, own, there[own], patch_px)

    return match


def _from_cells(
    first: np.ndarray, second: np.ndarray, own: np.ndarray, theirs: np.ndarray, cell_px: float
) -> np.ndarray:
    """Return the matches between pairs of square cells, which are numbered by rows."""
    if not len(own):
        return np.empty((2, 0, 2))
    places = np.stack(np.divmod([own, theirs], int(len(first) / cell_px + 1e-6))[::-1], -1)
    return sharpened(first, second, (places + 0.5) * cell_px - 0.5, cell_px)


def sharpened(first: np.ndarray, second: np.ndarray, pixels: np.ndarray, reach_px: float) -> np.ndarray:
    """Those of some rough matches that flow confirms, forwards and backwards."""

    def followed(before: np.ndarray, after: np.ndarray, starts: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        found, is_found, changes = cv2.calcOpticalFlowPyrLK(
            before, after, starts, guesses.copy(), None, None, (_WINDOW_PX,) * 2, 1, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
        )
        return np.where((is_found > 0) & (changes < _MOST_CHANGE), found, guesses + 2 * reach_px)

    own, rough = pixels.astype(np.float32)
    theirs = followed(first, second, own, rough)
    is_sure = (length(followed(second, first, theirs, own) - own) < _ROUND_TRIP_PX) & (
        length(theirs - rough) < reach_px
    )
    return np.array([own[is_sure], theirs[is_sure]])


def by_loftr(name_or_folder: str, device: torch.device) -> Matcher:
    from transformers import AutoModelForKeypointMatching

    network = pretrained(AutoModelForKeypointMatching, name_or_folder, "--matcher", "LoFTR", ["efficientloftr"]).to(
        device
    )

    @torch.no_grad()
    def match(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        side = len(first) // 32 * 32
        greys = np.array([cv2.resize(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY), (side, side)) for one in (first, second)])
        found = network(torch.tensor(greys / np.float32(255), device=device)[None, :, None].expand(-1, -1, 3, -1, -1))
        # Each side's keypoints are in the order of the other's cells, so no two belong together. Row 1 of the matches
        # gives each cell of the first picture its cell in the second.
        there, scores = (one[0, 1].numpy(force=True) for one in (found.matches, found.matching_scores))
        own = np.flatnonzero((scores > _LEAST_SCORE) & (there >= 0))
        return _from_cells(first, second, own, there[own], len(first) / math.isqrt(len(there)))

    return match
