"""What may be on a hand or an arm. With no depth there is only colour to go by."""

from dataclasses import replace

import cv2
import numpy as np

from kinetwin.geometry.views import Camera, View
from kinetwin.tracking.tracks import Tracks

# Skin of any shade is redder than it is yellow. Wood and cardboard are the other way round, and red paint is redder.
_REDNESS, _MOST_YELLOWNESS = (0.15, 0.75), 0.9  # log(R / G), and log(G / B) as a share of that
_MOST_ARM_SHARE = 0.3  # of the picture


def is_skin(colours: np.ndarray) -> np.ndarray:
    """For (..., 3) from 0 to 255."""
    red, green, blue = np.moveaxis(np.log(colours + 4.0), -1, 0)
    redness, yellowness = red - green, green - blue
    return (
        (redness > _REDNESS[0])
        & (redness < _REDNESS[1])
        & (yellowness > -0.2)
        & (yellowness < _MOST_YELLOWNESS * redness)
    )


def on_skin(tracks: Tracks, pictures: list[np.ndarray], camera: Camera) -> np.ndarray:
    """Per track, by its colour in the middle of its life."""
    middles = (tracks.starts[:-1] + tracks.starts[1:]) // 2
    rows, columns = camera.looked_up(tracks.points[middles])
    colours = [
        pictures[frame][row, column] for frame, row, column in zip(tracks.frames[middles], rows, columns, strict=True)
    ]
    return is_skin(np.reshape(colours, (-1, 3)))


def skin_in(picture: np.ndarray) -> np.ndarray:
    """(H, W) bool, without specks and with a margin."""
    return cv2.dilate(cv2.medianBlur(is_skin(picture).view(np.uint8), 7), np.ones((7, 7))) > 0


def without_arms(view: View) -> View:
    """With no depth on skin that reaches in from the border. An arm that moves slowly matches as well as anything."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(skin_in(view.colour).view(np.uint8))
    is_arm = np.isin(np.arange(count), np.r_[pieces[0], pieces[-1], pieces[:, 0], pieces[:, -1]])
    is_arm &= (np.arange(count) > 0) & (stats[:, cv2.CC_STAT_AREA] < _MOST_ARM_SHARE * pieces.size)
    is_clear = ~is_arm[pieces.astype(int)]
    return replace(view, depth_m=view.depth_m * is_clear, keep=view.keep & is_clear)
