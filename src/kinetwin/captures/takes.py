"""Telling which frames of plain footage belong to one unbroken take, and which are blank, faded or garbled."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from kinetwin.geometry.images import reduced_size

_SIDE_PX, _LEAST_SIDE_PX = 160, 32
_BLANK_LEVELS, _NOISE_LEVELS = 2, 16  # of 255: the spread of a blank frame, and the most by which a repeat differs
_REPEAT = 0.15  # of the difference between the two frames before
_CONTRAST, _UNLIKE = 40, 15  # the spread that every frame is brought to, and a difference that counts there
_LEAST_JUMP, _JUMP_RATIO = 0.15, 4  # of the picture, and times the usual change
_AROUND = 7  # frames on either side that say what is usual. A glitch is no longer than this
_FAINT, _FADE_STEP = 0.4, 1.02  # of the usual contrast, and its ratio from one frame of a fade to the next


@dataclass(frozen=True)
class Shot:
    """A frame that shows something, and something new."""

    number: int  # among the frames that decoded
    pixels: np.ndarray
    grey: np.ndarray  # small, and of a fixed contrast
    change: float  # from the shot before


class Takes:
    def __init__(self) -> None:
        self.contrasts: list[float] = []  # of every frame
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)

    def split(self, pictures: Iterable[np.ndarray]) -> Iterator[tuple[int, Shot]]:
        """Yield each shot with the count of jumps so far. Blank, repeated and garbled frames are left out."""
        shots, coming, changes = self._shots(pictures), deque[Shot](), deque[float](maxlen=_AROUND)
        take, last = 0, None
        while coming := deque([*coming, *islice(shots, _AROUND + 1 - len(coming))]):
            around, jump = sorted([0, 0, *changes, *(one.change for one in islice(coming, 1, None))]), coming[0].change
            if not last or jump <= (most := max(_LEAST_JUMP, _JUMP_RATIO * around[len(around) // 2])):
                changes.append(jump)
            elif back := next((i for i, one in enumerate(coming) if self._change(last.grey, one.grey) <= most), 0):
                coming = deque(islice(coming, back, None))  # the picture came back to what it was
            elif jump > _JUMP_RATIO * around[-2]:  # a jerk lasts several frames
                take += 1
            yield take, (last := coming.popleft())

    def faded(self, numbers: np.ndarray) -> np.ndarray:
        """Return which of some frames of a take lie in a fade: a slope of contrast that leads down to a faint frame."""
        contrasts = np.array(self.contrasts)
        is_faded = contrasts < _FAINT * np.median(contrasts[numbers])
        for order in range(len(contrasts)), range(len(contrasts))[::-1]:
            for before, now, after in zip(order, order[1:], order[2:], strict=False):
                is_faded[now] |= is_faded[before] and contrasts[after] > _FADE_STEP * contrasts[now]
        return np.asarray(is_faded[numbers])

    def _shots(self, pictures: Iterable[np.ndarray]) -> Iterator[Shot]:
        last_small, last_grey, last_step = None, None, 0
        for number, pixels in enumerate(pictures):
            size = np.maximum(reduced_size((pixels.shape[1], pixels.shape[0]), _SIDE_PX), _LEAST_SIDE_PX).tolist()
            small = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
            self.contrasts.append(contrast := float(small.std()))
            if contrast < _BLANK_LEVELS:
                continue
            if last_small is not None:
                # A scene comes to rest by degrees, and is then worth seeing. A repeat stops dead.
                if (step := int(cv2.absdiff(small, last_small).max())) <= min(_NOISE_LEVELS, _REPEAT * last_step):
                    continue
                last_step = step
            grey = np.clip(128 + _CONTRAST / contrast * (small - small.mean()), 0, 255).astype(np.uint8)
            yield Shot(number, pixels, grey, 0 if last_grey is None else self._change(last_grey, grey))
            last_small, last_grey = small, grey

    def _change(self, before: np.ndarray, after: np.ndarray) -> float:
        """Return the share of the picture whose change no motion explains."""
        places = np.indices(before.shape, np.float32)[::-1].transpose(1, 2, 0)
        flow = self._flow.calc(before, after, None)  # type: ignore[call-overload]
        carried_back = cv2.remap(after, places + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return float(np.mean(cv2.blur(cv2.absdiff(before, carried_back), (3, 3)) > _UNLIKE))
