"""TRELLIS scales whatever it generates to fill its cube. A wide disk under the object gives every state one scale."""

import cv2
import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import binary_fill_holes

from kinetwin.photosets.album import Album
from kinetwin.photosets.alignment import warped

_COLOUR = 27, 152, 215, 255
_RADIUS, _FLATNESS = 0.85, 0.45  # as a share of the object's size in the photos, and of that
_RIM, _LEAST_LAYER, _THICKEST = 3 / 64, 100 / 64**2, 5 / 64  # as shares of the grid's side, or of a layer


def framed(album: Album, has_disk: bool) -> list[Image.Image]:
    """Square cut-outs. Those from one viewpoint have the same frame, and the others the same scale."""
    first, is_laid = album.photos[0], [T is not None for T in album.T_first_photo]
    photos = [
        photo if T is None else warped(photo, T, first)
        for photo, T in zip(album.photos, album.T_first_photo, strict=True)
    ]
    boxes = np.array([cv2.boundingRect((photo[..., 3] >= 128).view(np.uint8)) for photo in photos], float)
    radius = _RADIUS * max(box[2:].max() / max(photo.shape) for box, photo in zip(boxes, photos, strict=True))
    boxes[is_laid] = min(boxes[is_laid], key=lambda box: box[2] * box[3])  # the shut one shows where it stands

    def one(photo: np.ndarray, box: np.ndarray) -> Image.Image:
        across = radius * max(photo.shape)
        x, y = box[0] + box[2] / 2, box[1] + box[3] - _FLATNESS * box[2] / 2
        half, lowest = 1.1 * across, y + 1.3 * _FLATNESS * across
        picture = Image.fromarray(photo).crop((x - half, lowest - 2 * half, x + half, lowest))
        backdrop, middle = Image.new("RGBA", picture.size), y - lowest + 2 * half
        if has_disk:
            ends = half - across, middle - _FLATNESS * across, half + across, middle + _FLATNESS * across
            ImageDraw.Draw(backdrop).ellipse(ends, _COLOUR)
        return Image.alpha_composite(backdrop, picture)

    return [one(photo, box) for photo, box in zip(photos, boxes, strict=True)]


def disk_top(occupied: np.ndarray) -> int:
    """The disk's highest layer, or -1. It is what reaches the sides of the grid, near the bottom."""
    side = len(occupied)
    rim = max(round(_RIM * side), 1)
    reaches = occupied.sum((0, 1)) > occupied[rim:-rim, rim:-rim].sum((0, 1))
    layers = np.flatnonzero(reaches & (occupied.mean((0, 1)) >= _LEAST_LAYER))
    return int(layers[layers <= layers[0] + _THICKEST * side].max()) if len(layers) else -1


def without_disk(occupied: np.ndarray) -> np.ndarray:
    """The object's underside was hidden in it, and is made again from the layer above."""
    top, rest = disk_top(occupied), occupied.copy()
    if 0 <= top < len(occupied) - 1:
        rest[..., :top], rest[..., top] = False, binary_fill_holes(occupied[..., top + 1])
    return rest
