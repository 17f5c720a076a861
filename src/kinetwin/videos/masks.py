"""The networks that give a video its masks. They load on first use, and a video can do without them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import cv2
import numpy as np

from kinetwin.compute import THREADS, one_torch_thread, parallel_map
from kinetwin.errors import InputError
from kinetwin.progress import counted
from kinetwin.videos.settings import VideoSettings

if TYPE_CHECKING:
    from kinetwin.detection import Detector
    from kinetwin.segmentation import Seen, Segmenter

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_NETWORK_SIDE_PX, _AT_ONCE = 512, min(THREADS, 4)
_LEAST_SCORE, _SAME_MASK = 0.4, 0.85  # overlaps: the one that the network expects, and that with a surer mask
_LEAST_SHARPNESS = 0.6  # the area of logits over 1, as a share of that over -1


@dataclass(frozen=True)
class Masker:
    segmenter: "Segmenter"
    detector: "Detector | None"

    @staticmethod
    def load(settings: VideoSettings) -> "Masker | None":
        """Return None if masks are switched off, or the default model cannot be had. `--point` needs it."""
        if not (settings.stages.masks or settings.point):
            return None
        from kinetwin.detection import Detector  # slow to load
        from kinetwin.segmentation import Segmenter

        try:
            segmenter = Segmenter(settings.segmenter, _NETWORK_SIDE_PX)
        except InputError:
            if settings.point or settings.segmenter != VideoSettings.segmenter:
                raise
            _warn_of(
                settings.segmenter, "--segmenter", "Going on from motion alone: a person, a robot or a carried thing"
            )
            return None
        try:
            return Masker(segmenter, Detector(settings.detector) if settings.stages.masks else None)
        except InputError:
            if settings.detector != VideoSettings.detector:
                raise
            _warn_of(settings.detector, "--detector", "Someone who does not reach in from the border")
            return Masker(segmenter, None)

    def seen(self, picture: np.ndarray) -> "Seen":
        return self.segmenter.seen(picture)

    def picked(self, picture: np.ndarray, place: np.ndarray) -> np.ndarray:
        """Return a mask of the whole thing at a place, which is in shares of the picture."""
        return self.seen(picture).mask(place[None] * picture.shape[1::-1])

    def people(self, picture: np.ndarray, seen: "Seen", size: tuple[int, ...]) -> np.ndarray:
        """Return a mask of each person whom the detector finds. It knows no robot."""
        if not self.detector or not len(boxes_px := self.detector.people(picture)):
            return np.empty((0, *size[::-1]), bool)
        logits, scores = seen.offers(None, size, boxes_px)
        masks, scale = (logits > 0).reshape(len(boxes_px), -1, *size[::-1]), size[0] / picture.shape[1]
        # SAM may be surer of the table under an arm, but that does not end where the box does.
        fills = [[_fill(mask, scale * box) for mask in own] for own, box in zip(masks, boxes_px, strict=True)]
        return np.asarray(masks[range(len(masks)), (scores.reshape(len(masks), -1) * fills).argmax(1)])


def in_keyframes(function: Callable[[int], Result], frames: Sequence[int]) -> dict[int, Result]:
    """Return what a function that runs the networks gives for each, with a keyframe on each core."""
    batches = [frames[start : start + _AT_ONCE] for start in range(0, len(frames), _AT_ONCE)]
    with one_torch_thread():
        return dict(
            zip(frames, [one for batch in counted(batches) for one in parallel_map(function, batch)], strict=True)
        )


def sure(logits: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks that are sure, have a sharp outline, and are no copies, with how sure each is."""
    scores = scores * (np.sum(logits > 1, (1, 2)) > _LEAST_SHARPNESS * np.sum(logits > -1, (1, 2)))
    order = np.argsort(-scores)[: np.sum(scores > _LEAST_SCORE)]
    flat = (logits[order] > 0).reshape(-1, logits[0].size).astype(np.float32)
    shared, areas = flat @ flat.T, flat.sum(1)
    order = order[(areas > 0) & ~np.tril(shared > _SAME_MASK * (areas + areas[:, None] - shared), -1).any(1)]
    return logits[order] > 0, scores[order]


def _fill(mask: np.ndarray, box_px: np.ndarray) -> float:
    """Return the overlap of a box with the one around a mask, squared."""
    corner, sides = np.reshape(cv2.boundingRect(mask.view(np.uint8)), (2, 2))
    shared = (np.minimum(corner + sides, box_px[1]) - np.maximum(corner, box_px[0])).clip(0).prod()
    return float(shared / (sides.prod() + np.diff(box_px, axis=0).prod() - shared + 1)) ** 2


def _warn_of(model: str, option: str, who: str) -> None:
    log.warning(
        "%s could not be downloaded. %s may be taken for a part, and hands may be painted on the twin. %s takes a"
        " folder with the model",
        *(model, who, option),
    )
