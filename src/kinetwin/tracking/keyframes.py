"""Keeping a bounded number of a video's frames, about evenly spread over what happens in it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from kinetwin.tracking.flow import Follower, Look

Content = TypeVar("Content")

_IDLE_PX = 0.1  # the progress of a frame in which nothing moves


@dataclass(frozen=True)
class Keyframe(Generic[Content]):
    number: int  # among the frames that decoded
    progress_px: float
    content: Content
    ids: np.ndarray  # of the tracks in it
    pixels: np.ndarray


class Keyframes(Generic[Content]):
    """Points are followed through every frame, kept or not."""

    def __init__(self, most: int) -> None:
        self.kept: list[Keyframe[Content]] = []
        self._most, self._follower, self._progress_px = most, Follower(), 0.0

    def add(self, number: int, content: Content, look: Look | None) -> None:
        if look:
            self._follower.advance(look)
        self._progress_px += self._follower.change_px + _IDLE_PX
        self.kept.append(Keyframe(number, self._progress_px, content, self._follower.ids, self._follower.pixels))
        if len(self.kept) > self._most:
            marks_px = np.array([one.progress_px for one in self.kept])
            del self.kept[1 + np.argmin(marks_px[2:] - marks_px[:-2])]
