"""How well the outline of some points is borne out by a picture."""

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera

_COLOUR_STEP, _MARGIN = 32, 0.35  # the second is a share of a mask's size
_SAMPLES = 40  # along an edge


def reduced(picture: np.ndarray, camera: Camera) -> np.ndarray:
    small = cv2.resize(picture, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(small, (0, 0), 1.0)


def covered(camera: Camera, points: np.ndarray) -> np.ndarray:
    """(H, W) bool, inside the outline of points in the camera's frame."""
    mask = np.zeros((camera.height, camera.width), np.uint8)
    if np.isfinite(pixels := camera.project(points)).all():
        hull = cv2.convexHull(pixels.clip(-1e4, 1e4).astype(np.float32) - 0.5)
        cv2.fillConvexPoly(mask, (16 * hull).astype(np.int32), 1, shift=4)
    return mask > 0


def belonging(pictures: np.ndarray, inside: np.ndarray, margin_px: float | None = None) -> np.ndarray:
    """(T, H, W) from -1 to 1: whether a pixel's colour is commoner inside the masks, or in a margin around them."""
    margin_px = margin_px or _MARGIN * np.sqrt(inside.sum() / len(inside)) + 1
    bins = (pictures // _COLOUR_STEP) @ (256 // _COLOUR_STEP) ** np.arange(3)
    around = np.array([cv2.distanceTransform(one.view(np.uint8), cv2.DIST_L2, 3) < margin_px for one in ~inside])
    own, theirs = (
        np.bincount(bins[mask], minlength=bins.max() + 1) / max(mask.sum(), 1) for mask in (inside, around & ~inside)
    )
    return ((own - theirs) / (own + theirs + 1e-3))[bins]


def edged(picture: np.ndarray, pixels: np.ndarray, slack_px: int) -> float:
    """0 to 1: how much of the outline has an edge along it."""
    if not np.isfinite(pixels).all():
        return 0.0
    hull = cv2.convexHull(pixels.astype(np.float32))[:, 0]
    sides = list(zip(hull, np.roll(hull, 1, axis=0), strict=True))
    lengths_px = [rigid.length(end - start) + 1e-9 for start, end in sides]
    return float(np.average([_edged_share(picture, *side, slack_px) for side in sides], weights=lengths_px))


def _edged_share(picture: np.ndarray, start: np.ndarray, end: np.ndarray, slack_px: int) -> float:
    """Of the best line whose ends are each a little off. Clutter has many edges, but they do not line up."""
    across, offsets = rigid.unit(end - start)[::-1] * [1, -1], np.arange(-slack_px - 1, slack_px + 2)
    places = (np.linspace(start, end, _SAMPLES)[:, None] + offsets[:, None] * across).astype(np.float32)
    strip = cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    steps = np.tanh((strip[:, 2:].astype(float) - strip[:, :-2]) / 12)
    steps *= np.all((places >= 0) & (places < picture.shape[1::-1]), 2)[
        :, 1:-1, None
    ]  # or a box would grow out of sight
    firsts, lasts = np.indices((steps.shape[1],) * 2).reshape(2, -1)
    lines = np.linspace(firsts, lasts, _SAMPLES).round().astype(int)
    return float(np.abs(steps[np.arange(_SAMPLES)[:, None], lines].mean(0)).max())


def standing_out(picture: np.ndarray, camera: Camera, points: np.ndarray, slack_px: int) -> float:
    """0 to 2: how much of the outline has an edge along it, and how other the colours are inside."""
    inside = covered(camera, points)
    other = belonging(picture[None], inside[None], 2 * slack_px)[0, inside].sum() / max(inside.sum(), 1)
    return float(edged(picture, camera.project(points), slack_px) + other)
