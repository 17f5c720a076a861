"""The user's say in which object is meant: a box, or a pixel of the first frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.spatial import KDTree

from kinetwin.captures.capture import Capture
from kinetwin.cutout.scene import Scene, touching
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import FEWEST_SURFELS
from kinetwin.geometry.views import View

if TYPE_CHECKING:
    from kinetwin.segmentation import Segmenter

Region = Callable[[np.ndarray], np.ndarray]  # which of (N, 3) points may be the object's

_VIEWS_PER_STATE = 4


def box_region(corners: Sequence[float], T_given_world: np.ndarray) -> Region:
    low, high = np.sort(np.reshape(corners, (2, 3)), axis=0)
    return lambda points: np.all(np.abs(rigid.apply(T_given_world, points) - (low + high) / 2) < (high - low) / 2, 1)


def within_frame(pixel: Sequence[float], size: tuple[int, int]) -> np.ndarray:
    """Return the user's pixel in shares of the first frame."""
    if not (0 <= pixel[0] < size[0] and 0 <= pixel[1] < size[1]):
        raise InputError(f"--point {pixel[0]:g},{pixel[1]:g} is outside the first frame, which is {size[0]}x{size[1]}")
    return np.array(pixel) / size


@dataclass(frozen=True)
class Pick:
    segmenter: "Segmenter"
    points: np.ndarray  # of the object, as the first frame shows it

    @staticmethod
    def at(pixel: Sequence[float], capture: Capture, segmenter: "Segmenter") -> "Pick":
        size, view = capture.source.image_size, capture.views[0]
        if size is None:
            raise InputError(f"--point needs frames, and {capture.name} has none. Use --crop")
        mask = _mask(segmenter, view, within_frame(pixel, size)[None], None)
        points = view.points()[cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8))[view.keep] > 0]
        if len(points) < FEWEST_SURFELS:
            raise InputError(f"--point {pixel[0]:g},{pixel[1]:g}: what is there has too little depth. Choose another")
        return Pick(segmenter, points)

    def region(self, captures: list[Capture], room: Scene) -> Region:
        """What the masks of several aligned views agree on, with the moved surface that touches the first one."""
        scene, spacing_m = room.surfels.points, room.spacing_m
        moved = scene[room.moved]
        group, is_near = touching(moved, 2 * spacing_m), KDTree(self.points).query(moved)[0] < 2 * spacing_m
        known = np.vstack([self.points, moved[np.isin(group, group[is_near])]])
        votes = np.zeros(len(scene))
        for view in (view for one in captures for view in one.views[:: 1 + len(one.views) // _VIEWS_PER_STATE]):
            if len(shown := _visible(view, known, spacing_m)[1]) > FEWEST_SURFELS:
                places = (shown + 0.5) / view.keep.shape[::-1]
                inner = places[rigid.length(places - np.median(places, axis=0)).argsort()[: len(places) // 2]]
                box = np.quantile(places, [0.005, 0.995], axis=0)
                mask = _mask(self.segmenter, view, inner[:: 1 + len(inner) // 3], box)
                seen, pixels = _visible(view, scene, spacing_m)
                votes[seen] += np.where(mask[pixels[:, 1], pixels[:, 0]], 1, -0.5)
        chosen = KDTree(np.vstack([known, scene[votes > 0]]))
        return lambda points: np.isfinite(chosen.query(points, distance_upper_bound=1.2 * spacing_m)[0])


def _mask(segmenter: "Segmenter", view: View, places: np.ndarray, box: np.ndarray | None) -> np.ndarray:
    """At the size of the depth, from prompts in shares of the image."""
    size = view.finest_colour.shape[1::-1]
    mask = segmenter.seen(view.finest_colour).mask(places * size, None if box is None else box * size)
    return cv2.resize(mask.view(np.uint8), view.keep.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0


def _visible(view: View, points: np.ndarray, slack_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the points that the view shows, and their pixels, x then y."""
    places = view.camera.project(points)
    inside = np.flatnonzero(np.all((places >= 0) & (places < view.keep.shape[::-1]), 1))
    pixels, depths_m = (
        places[inside].astype(int),
        rigid.apply(rigid.invert(view.camera.T_world_camera), points[inside])[:, 2],
    )
    is_seen = np.abs(view.depth_m[pixels[:, 1], pixels[:, 0]] - depths_m) < slack_m
    return inside[is_seen], pixels[is_seen]
