"""The object in photos that have no alpha. One prompt is often misread, so aligned photos correct each other."""

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from kinetwin.photosets.alignment import differences, warped
from kinetwin.segmentation import Segmenter

_LEAST_OVERLAP, _LEAST_VOTE = 0.6, 0.3
_PROMPTS = 5


def find_masks(
    photos: list[np.ndarray], wanted: list[int], transforms: list[np.ndarray | None], point: np.ndarray, model: str
) -> dict[int, np.ndarray]:
    """Of what is at a point of the first photo, or else in its middle, together with what changes."""
    segmenter, first = Segmenter(model), photos[0]
    alike = {index: T for index in wanted if (T := transforms[index]) is not None}
    masks = {
        index: segmenter.seen(photos[index][..., :3]).mask(np.array([photos[index].shape[1::-1]]) / 2)
        for index in set(wanted) - set(alike)
    }
    if not alike:
        return masks
    laid = [warped(photos[index], T, first) for index, T in alike.items()]
    seen, apart = [segmenter.seen(photo[..., :3]) for photo in laid], differences(laid, True)
    changes = cv2.GaussianBlur(apart.mean((0, 1)), (0, 0), max(first.shape) / 30)
    prompts = [point if len(point) else np.array(first.shape[1::-1]) / 2, _peak(changes)][: len(laid)]
    found = np.array([one.mask(np.array(prompts, float)) for one in seen])

    usual, is_sound = _usual(found)
    rows, columns = np.nonzero(found[is_sound].any(0))
    box = np.quantile(np.column_stack([columns, rows]), [0.001, 0.999], axis=0) if len(rows) else None
    found = np.array([one.mask(np.array([*prompts[:1], *_deepest(usual)], float), box) for one in seen])

    votes = (1 - apart + 1e-3) * _usual(found)[1][:, None, None]
    for (index, T), own in zip(alike.items(), (votes * found).sum(1) / votes.sum(1), strict=True):
        back = warped(cv2.GaussianBlur(own, (0, 0), max(first.shape) / 400), np.linalg.inv(T), photos[index])
        masks[index] = _whole(back > _LEAST_VOTE)
    return masks


def _usual(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What most hold, and which of them are like that."""
    usual = masks.mean(0) >= 0.5
    overlaps = (masks & usual).sum((1, 2)) / np.maximum((masks | usual).sum((1, 2)), 1)
    return usual, overlaps >= min(_LEAST_OVERLAP, overlaps.max())


def _deepest(mask: np.ndarray) -> list[np.ndarray]:
    """Points well inside it, and well apart."""
    rest, points = np.pad(mask, 1).astype(np.uint8), []
    for _ in range(_PROMPTS):
        points.append(peak := _peak(cv2.distanceTransform(rest, cv2.DIST_L2, 3)))
        rest[peak[1], peak[0]] = 0
    return points


def _peak(values: np.ndarray) -> np.ndarray:
    return np.array(np.unravel_index(values.argmax(), values.shape)[::-1])


def _whole(mask: np.ndarray) -> np.ndarray:
    """Its largest piece, without holes."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return np.asarray(binary_fill_holes(mask & (pieces == np.r_[0, stats[1:, cv2.CC_STAT_AREA]].argmax())))
