"""Which tracks may be on a hand or an arm. With no depth there is only colour to go by."""

import numpy as np

from kinetwin.geometry.views import Camera
from kinetwin.videos.tracks import Tracks

# Skin of any shade is redder than it is yellow. Wood and cardboard are the other way round, and red paint is redder.
_REDNESS, _MOST_YELLOWNESS = (0.15, 0.75), 0.9  # log(R / G), and log(G / B) as a share of that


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
    columns, rows = camera.project(tracks.points[middles]).astype(int).clip(0, [camera.width - 1, camera.height - 1]).T
    colours = [
        pictures[frame][row, column] for frame, row, column in zip(tracks.frames[middles], rows, columns, strict=True)
    ]
    return is_skin(np.reshape(colours, (-1, 3)))
