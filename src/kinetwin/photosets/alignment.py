"""Laying hand-held photos on the first one, and where they then differ."""

from itertools import combinations

import cv2
import numpy as np

from kinetwin.compute import parallel_map

_FEWEST_MATCHES, _MATCH_SLACK = 12, 0.003  # the second is a share of the photo
_SAME_LEVELS = 3
_LEAST_NOISE, _PLAINLY_OTHER = 1.5, 4  # in levels of 255, and in multiples of the noise
_SIDE_PX = 512


def aligned(photos: list[np.ndarray], before: list[np.ndarray | None] | None = None) -> list[np.ndarray | None]:
    """Per RGBA photo, the homography that takes its opaque, still surface to the first one's. Else as `before`."""

    def features(photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        grey, mask = cv2.cvtColor(photo, cv2.COLOR_RGBA2GRAY), (photo[..., 3] >= 128).view(np.uint8)
        corners, descriptors = cv2.SIFT.create(3000, contrastThreshold=0.01).detectAndCompute(grey, mask)
        return np.reshape([one.pt for one in corners], (-1, 2)), np.asarray(descriptors)

    def transform(index: int) -> np.ndarray | None:
        if index in unmoved:
            return np.eye(3)
        (own, descriptors), (theirs, wanted) = found[index], found[0]
        near = cv2.BFMatcher().knnMatch(descriptors, wanted, 2) if min(len(own), len(theirs)) > 1 else []
        pairs = np.array([(a.queryIdx, a.trainIdx) for a, b in near if a.distance < 0.8 * b.distance], int)
        known, slack_px = before and before[index], _MATCH_SLACK * max(photos[0].shape)
        if len(pairs) < _FEWEST_MATCHES:
            return known if isinstance(known, np.ndarray) else None
        own, theirs = own[pairs[:, 0]], theirs[pairs[:, 1]]
        if not isinstance(known, np.ndarray):
            T, fits = cv2.findHomography(own, theirs, cv2.USAC_MAGSAC, slack_px)
            return T if T is not None and fits.sum() >= _FEWEST_MATCHES else None
        own = cv2.perspectiveTransform(own[None], known)[0]
        is_near = np.linalg.norm(own - theirs, axis=1) < 4 * slack_px  # a drawer's front would pull the rest along
        if is_near.sum() < _FEWEST_MATCHES:
            return known
        nudge = cv2.estimateAffinePartial2D(own[is_near], theirs[is_near], method=cv2.LMEDS)[0]
        return np.vstack([nudge, [0, 0, 1]]) @ known

    unmoved = [0]
    for reached in unmoved:  # a shut lid hides the first photo's edges, but not those of one in between
        unmoved += [i for i, one in enumerate(photos) if i not in unmoved and _is_from_a_tripod(photos[reached], one)]
    found = parallel_map(features, photos)
    return parallel_map(transform, range(len(photos)))


def _is_from_a_tripod(first: np.ndarray, other: np.ndarray) -> bool:
    """Whether a fair share of the edges is exactly where it was. Blank cut-outs have too few features to say."""
    if first.shape != other.shape:
        return False
    first, other = (cv2.cvtColor(one, cv2.COLOR_RGBA2mRGBA) for one in (first, other))
    is_edge = cv2.morphologyEx(first, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2) > 10 * _SAME_LEVELS
    is_same = cv2.dilate(cv2.absdiff(first, other).max(2), np.ones((3, 3), np.uint8)) <= _SAME_LEVELS
    return bool(np.sum(is_edge & is_same) > 0.1 * is_edge.sum())


def warped(photo: np.ndarray, T_first_photo: np.ndarray, first: np.ndarray) -> np.ndarray:
    return cv2.warpPerspective(photo, T_first_photo, first.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def differences(photos: list[np.ndarray], has_backgrounds: bool) -> np.ndarray:
    """(K, K, H, W) from 0 to 1, for RGBA photos that are aligned. It forgives a pixel's shift and another exposure."""
    shrink = min(_SIDE_PX / max(photos[0].shape), 1)
    small = [cv2.resize(photo, None, None, shrink, shrink, cv2.INTER_AREA).astype(np.float32) for photo in photos]
    is_object = np.all([one[..., 3] >= 128 for one in small], axis=0)
    is_object |= not is_object.any()
    colours, is_known = [], is_object | has_backgrounds
    for one in small:
        gain = np.median((small[0][is_known, :3] + 8) / (one[is_known, :3] + 8), axis=0)
        colour = min(  # most of a cut-out may have moved
            (one[..., :3], gain * one[..., :3]),
            key=lambda own: np.quantile(np.abs(own - small[0][..., :3])[is_known], 0.2),
        )
        colour = colour if has_backgrounds else np.dstack([colour * one[..., 3:] / 255, one[..., 3]])
        colours.append(cv2.GaussianBlur(colour, (0, 0), 0.8))
    around = np.ones((3, 3), np.uint8)
    spans = [(cv2.erode(colour, around), cv2.dilate(colour, around)) for colour in colours]

    gaps = np.zeros((len(photos), len(photos), *is_object.shape), np.float32)
    for pair in combinations(range(len(photos)), 2):
        beyond = [np.maximum(spans[b][0] - colours[a], colours[a] - spans[b][1]).max(2) for a, b in (pair, pair[::-1])]
        gaps[pair] = gaps[pair[::-1]] = np.maximum(*beyond).clip(0)
    plain = [np.abs(colour - colours[0]).max(2)[is_object] for colour in colours[1:]]
    noise = max(_LEAST_NOISE, float(np.quantile(plain, 0.3)) if plain else 0)
    shares = (gaps / (_PLAINLY_OTHER * noise)).clip(0, 1) ** 2
    size = photos[0].shape[1::-1]
    return np.array([[cv2.resize(one, size) for one in row] for row in shares])
