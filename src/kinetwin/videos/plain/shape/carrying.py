"""Which pixels a part carries: other keyframes show their colour where the part takes them, and not where they are."""

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.shape.outlines import belonging, covered, edged, reduced

_SIDE_PX, _FRAMES = 200, 8
_APART = 0.06, 0.25  # between compared keyframes, as shares of the part's range
_UNLIKE = 45.0  # a summed difference of the channels, beyond which all are alike
_HAND_PRICE, _COLOUR_PRICE = 0.2, 0.4


class Carrying:
    """Judges shapes in a part's own frame, by a few keyframes across its range. `start` is roughly the part."""

    def __init__(self, start: Box, mechanism: Mechanism, part: int, people: People, camera: Camera) -> None:
        self._camera, self._poses = camera.within(_SIDE_PX), mechanism.poses[[0, part]]
        self._partners = _partners(mechanism.links[part - 1].travels)
        needed = set(self._partners).union(*self._partners.values())
        self._colours = {frame: reduced(people.clip.pictures[frame], self._camera) for frame in needed}
        rows, columns = np.indices((self._camera.height, self._camera.width)).reshape(2, -1)
        self._rays = self._camera.unproject(rows, columns, np.ones(len(rows)))

        shown = np.array([self._colours[frame] for frame in self._partners])
        inside = np.array([covered(self._camera, start.moved(T).corners()) for T in self._shown_poses])
        self._hands, self._area_px = people.with_hands(list(self._partners), shown), 1 + inside.sum()
        self._prices = _HAND_PRICE * self._hands - _COLOUR_PRICE * belonging(shown, inside).clip(max=0)

    @property
    def _shown_poses(self) -> np.ndarray:
        return self._poses[1, list(self._partners)]

    def under_hand(self, points: np.ndarray) -> np.ndarray:
        """Per point, the share of the keyframes. Fingertips move with the part."""
        pairs = zip(self._hands, self._shown_poses, strict=True)
        return np.mean([hand[self._camera.looked_up(rigid.apply(T, points))] for hand, T in pairs], axis=0)

    def edged(self, box: Box) -> float:
        outlines = (self._camera.project(box.moved(T).corners()) for T in self._shown_poses)
        return float(
            np.mean([edged(self._colours[f], one, 1) for f, one in zip(self._partners, outlines, strict=True)])
        )

    def carried(self, box: Box) -> float:
        """What the box shows that is carried, less what is not, as a share of the start."""
        total = 0.0
        for (frame, others), prices in zip(self._partners.items(), self._prices, strict=True):
            depths = box.moved(self._poses[1, frame]).depths(self._rays)
            if len(hit := np.flatnonzero(np.isfinite(depths))):
                seen, own = self._rays[hit] * depths[hit, None], self._colours[frame].reshape(-1, 3)[hit]
                still, moving = (
                    np.mean(
                        [
                            self._unlikeness(poses[other] @ rigid.invert(poses[frame]), other, seen, own)
                            for other in others
                        ],
                        axis=0,
                    )
                    for poses in self._poses
                )
                total += np.sum(still - moving - prices.ravel()[hit])
        return total / self._area_px

    def _unlikeness(self, T_other_own: np.ndarray, other: int, points: np.ndarray, colours: np.ndarray) -> np.ndarray:
        theirs = self._colours[other][self._camera.looked_up(rigid.apply(T_other_own, points))]
        return np.minimum(cv2.absdiff(theirs, colours) @ np.ones(3) / _UNLIKE, 1)


def _partners(travels: np.ndarray) -> dict[int, list[int]]:
    def nearest(wanted: np.ndarray) -> list[int]:
        return [int(np.abs(travels - one).argmin()) for one in wanted if travels.min() <= one <= travels.max()]

    apart = np.ptp(travels) * np.outer([-1, 1], _APART).ravel()
    return {
        frame: nearest(travels[frame] + apart) for frame in nearest(np.linspace(travels.min(), travels.max(), _FRAMES))
    }
