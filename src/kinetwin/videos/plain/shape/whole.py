"""The whole object that the parts are on: the box that some mask around them shows best, in several keyframes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.surfaces.mesh import Mesh
from kinetwin.videos.masks import sure
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.regions import Regions
from kinetwin.videos.plain.shape.outlines import covered

_KEYFRAMES = 4
# Places on a box, from -1 to 1 across its front and from 0 to 1 into its depth: on the front, and beside it.
_ON_FRONT = np.array([[-0.5, -0.5, 0], [0.5, 0.5, 0]])
_BESIDE = np.array(
    [[0, 0, 0], *(way * reach * np.eye(3)[axis] for way in (-1, 1) for reach in (1.3, 2.2) for axis in (0, 1))]
)
_BEHIND = np.array([[-1, 0, 0.4], [1, 0, 0.4], [0, -1, 0.4], [0, 1, 0.4]])
_HELD, _MOST_AREA = 0.8, 0.7  # of the front, for a mask to be of the object, and of the picture, for one to be the room
_SURENESS_WORTH, _AREA_WORTH, _STRAYING_PRICE = 0.1, 0.15, 0.01  # in overlap. The second is per factor e
_STEPS = 0.8, 0.4, 0.2, 0.1, 0.05, 0.025, 0.01  # of the front's size
_MOST_STEPS = 6  # of each size
_LEAST_DEPTH, _LEAST_OVERLAP = 0.05, 0.8  # the first is a share of that size


@dataclass(frozen=True)
class _Shown:
    """One keyframe, at the size of its masks."""

    camera: Camera
    T_camera_base: np.ndarray
    masks: np.ndarray  # (N, pixels) 0 or 1, with the moving parts and without people
    scores: np.ndarray  # (N,) how sure SAM is of each
    parts: np.ndarray  # (pixels,) bool
    is_clear: np.ndarray  # (pixels,) bool

    def overlaps(self, box: Box) -> np.ndarray:
        own = (
            covered(self.camera, rigid.apply(self.T_camera_base, box.corners())).ravel() | self.parts
        ) & self.is_clear
        shared = self.masks @ own.astype(np.float32)
        return np.asarray(shared / (self.masks.sum(1) + own.sum() - shared + 1))

    def worths(self, box: Box) -> np.ndarray:
        """Of two masks that boxes fit as well, the larger is the whole."""
        return np.asarray(self.overlaps(box) + _SURENESS_WORTH * self.scores + _AREA_WORTH * np.log(self.masks.sum(1)))


def whole_box(
    start: Box,
    front: int,
    least_depth_m: float,
    parts: Sequence[Mesh],
    mechanism: Mechanism,
    regions: Mapping[int, Regions],
    people: People,
) -> Box | None:
    """Return a box that holds the start's front, which is one end of its last axis. None if no mask shows a box.

    `parts` are the moving ones. What is built in shows no depth, and keeps the start's.
    """
    hidden = {frame: people.masks[frame].mean() for frame in regions}
    frames = sorted(regions, key=lambda frame: hidden[frame])[:_KEYFRAMES]
    found = (_shown(start, front, parts, mechanism, regions[frame], people, frame) for frame in frames)
    if not (views := [one for one in found if len(one.masks)]):
        return None
    size_m = float(start.sides[:2].prod() ** 0.5)
    thinnest_m = min(max(least_depth_m, _LEAST_DEPTH * size_m), start.sides[2])

    def strayed(box: Box) -> float:
        return _STRAYING_PRICE * float(np.abs(np.log(box.sides / start.sides)).sum())

    def in_all(box: Box) -> float:
        """In some keyframes SAM offers only a piece of the object, so the better half count."""
        return float(np.mean(sorted(view.worths(box).max() for view in views)[len(views) // 2 :])) - strayed(box)

    def fitted(view: _Shown, row: int) -> Box:
        one = replace(view, masks=view.masks[row : row + 1])
        return _grown(start, start, front, thinnest_m, lambda box: one.overlaps(box)[0] - strayed(box))

    best = max((fitted(view, row) for view in views for row in range(len(view.masks))), key=in_all)
    best = _grown(best, start, front, thinnest_m, in_all)
    if np.median([view.overlaps(best).max() for view in views]) < _LEAST_OVERLAP:
        return None
    if best.sides[2] < 2 * _LEAST_DEPTH * size_m and start.sides[2] > best.sides[2]:
        return replace(best, ends=np.column_stack([best.ends[:, :2], start.ends[:, 2]]))
    return best


def _shown(
    start: Box, front: int, parts: Sequence[Mesh], mechanism: Mechanism, regions: Regions, people: People, frame: int
) -> _Shown:
    """SAM is asked for what holds the front, alone and with each of some places beside and behind it."""
    full, T = people.clip.camera(mechanism.zoom, np.eye(4)), mechanism.T_camera_base[frame]
    camera, is_clear = full.resized(*people.masks.shape[:0:-1]), ~people.masks[frame].ravel()

    def seen(places: np.ndarray) -> np.ndarray:
        origin = np.r_[start.ends.mean(0)[:2], start.ends[front, 2]]
        return rigid.apply(T, (origin + places * start.sides * [0.5, 0.5, 1 - 2 * front]) @ start.axes)

    prompts_px = np.array([full.project(seen(np.vstack([_ON_FRONT, one]))) for one in (*_BESIDE, *_BEHIND)])
    prompts_px = np.nan_to_num(prompts_px).clip(1, np.array([full.width, full.height]) - 1)
    masks, scores = sure(*regions.seen.offers(prompts_px, (camera.width, camera.height)))
    moving = [
        covered(camera, rigid.apply(own[frame], mesh.vertices))
        for mesh, own in zip(parts, mechanism.poses[1:], strict=True)
    ]
    on_parts = np.any(moving, axis=0).ravel()
    on_front = covered(camera, seen(np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]))).ravel() & is_clear
    masks = masks.reshape(len(masks), is_clear.size)
    is_kept = (masks[:, on_front].sum(1) > _HELD * on_front.sum()) & (masks.mean(1) < _MOST_AREA)
    return _Shown(
        camera, T, ((masks[is_kept] | on_parts) & is_clear).astype(np.float32), scores[is_kept], on_parts, is_clear
    )


def _grown(box: Box, start: Box, front: int, thinnest_m: float, worth: Callable[[Box], float]) -> Box:
    """By the best of ever smaller steps of its sides and its back."""
    best, size_m = worth(box), start.sides[:2].prod() ** 0.5
    faces = [face for face in np.ndindex(2, 3) if face != (front, 2)]

    def trials(step_m: float) -> Iterator[Box]:
        for face, way in product(faces, (-1, 1)):
            ends = box.ends.copy()
            ends[face] += way * step_m
            ends[:, :2] = np.minimum(ends, start.ends)[0, :2], np.maximum(ends, start.ends)[1, :2]
            if ends[1, 2] - ends[0, 2] >= thinnest_m:
                yield replace(box, ends=ends)

    for step in _STEPS:
        for _ in range(_MOST_STEPS):
            score, trial = max(((worth(one), one) for one in trials(step * size_m)), key=lambda entry: entry[0])
            if score <= best:
                break
            box, best = trial, score
    return box
