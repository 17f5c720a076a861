"""Reading plain footage once, and keeping its keyframes with their tracks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, islice

import numpy as np

from kinetwin.captures.files import Location
from kinetwin.captures.lens_tags import tagged_focal
from kinetwin.captures.pictures import read_pictures
from kinetwin.captures.takes import Shot, Takes
from kinetwin.compute import THREADS, parallel_map
from kinetwin.errors import InputError, NothingMovedError
from kinetwin.geometry.vanishing import Focal
from kinetwin.geometry.views import Camera
from kinetwin.tracking.flow import Look
from kinetwin.tracking.keyframes import Keyframe, Keyframes
from kinetwin.tracking.tracks import FEWEST_SIGHTINGS, Keypoints, Tracks
from kinetwin.videos.plain.lens import USUAL_FOCAL, lens_and_ups

log = logging.getLogger(__name__)

MOST_KEYFRAMES, _FEWEST_FRAMES = 150, 8
_FEWEST_TRACKS = 50
_USUAL_SIDE_PX, _LEAST_SIDE_PX = 720, 64
_LEAST_ACROSS = 0.25  # of the tracks, where the picture jumps or frames were lost

_Take = list[Keyframe[np.ndarray]]


@dataclass(frozen=True)
class Clip:
    name: str
    pictures: list[np.ndarray]  # per keyframe
    numbers: np.ndarray  # their places among the frames that decoded
    frames: int
    size: tuple[int, int]  # of a frame, upright and not reduced
    tracks: Tracks  # its points are rays at depth 1, through a lens of the focal length that is expected
    focal: Focal = USUAL_FOCAL
    ups: dict[int, np.ndarray] = field(default_factory=dict)  # in the cameras of a few keyframes

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def pixel(self) -> float:
        """A pixel's width at depth 1, through the lens that is expected."""
        return _pixel(self.pictures[0], self.focal)

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        """Return the (..., 2) places in a picture of rays such as the tracks have."""
        return rays[..., :2] / self.pixel + np.array(self.pictures[0].shape[1::-1]) / 2

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        return _rays(pixels, self.pictures[0], self.focal)

    def camera(self, zoom: float, T_world_camera: np.ndarray) -> Camera:
        """For a picture, with a focal length of `zoom` times the expected one."""
        height, width = self.pictures[0].shape[:2]
        focal = zoom / self.pixel
        return Camera(width, height, focal, focal, width / 2, height / 2, T_world_camera)


def read_clip(files: list[Location], name: str, side_px: int = _USUAL_SIDE_PX) -> Clip:
    faults, sizes = list[InputError](), list[tuple[int, int]]()

    def pictures() -> Iterator[np.ndarray]:
        for pixels, size in read_pictures(files, side_px, faults):
            sizes.append(size)
            if size != sizes[0] or min(size) < _LEAST_SIDE_PX:
                raise InputError(
                    f"{name}: frame {len(sizes) - 1} is {size[0]}x{size[1]}."
                    f" A video's frames are all one size, of at least {_LEAST_SIDE_PX} px a side"
                )
            yield pixels

    takes = Takes()
    kept, lengths = _Take(), list[int]()
    for length, take in _tracked_takes(takes.split(pictures()), faults):
        kept = take if length > max(lengths, default=0) else kept
        lengths.append(length)
    if len(sizes) < _FEWEST_FRAMES:
        raise InputError(f"{name}: a video without depth needs {_FEWEST_FRAMES} frames, and this has {len(sizes)}")
    if not kept:
        raise InputError(f"{name}: every frame is blank, so hardly a point can be followed")
    kept = list(compress(kept, ~takes.faded(np.array([one.number for one in kept]))))
    if len(lengths) > 1:
        log.warning(
            "%s: has a cut or a gap. Using its longest take, frames %d to %d", name, kept[0].number, kept[-1].number
        )
    if len(kept) < FEWEST_SIGHTINGS:
        raise NothingMovedError(f"Nothing moved: {name} shows hardly more than one picture")

    shown, numbers = [one.content for one in kept], np.array([one.number for one in kept])
    focal, ups = lens_and_ups(shown, tagged_focal(files[0]))
    sightings = [sighted(one.ids, _rays(one.pixels + 0.5, shown[0], focal), _pixel(shown[0], focal)) for one in kept]
    if len(tracks := Tracks.of(sightings)) < _FEWEST_TRACKS:
        raise InputError(
            f"{name}: hardly a point can be followed from frame to frame. Film again, slowly and in good light"
        )
    return Clip(name, shown, numbers, len(sizes), sizes[0], tracks, focal, ups)


def sighted(ids: np.ndarray, rays: np.ndarray, pixel: float) -> Keypoints:
    """Return tracks that are off by a pixel across their rays, and by any amount along them."""
    return Keypoints(ids, rays, np.tile([pixel, np.inf], (len(ids), 1)))


def _pixel(picture: np.ndarray, focal: Focal) -> float:
    return float(1 / (focal.sides * max(picture.shape[:2])))


def _rays(pixels: np.ndarray, picture: np.ndarray, focal: Focal) -> np.ndarray:
    offsets = (pixels - np.array(picture.shape[1::-1]) / 2) * _pixel(picture, focal)
    return np.concatenate([offsets, np.ones((*pixels.shape[:-1], 1))], -1)


def _tracked_takes(shots: Iterator[tuple[int, Shot]], faults: list[InputError]) -> Iterator[tuple[int, _Take]]:
    """Yield each take's length in shots, and its keyframes. It ends at a jump or gap that few tracks get across."""
    keyframes, count, current = Keyframes[np.ndarray](MOST_KEYFRAMES), 0, 0
    while batch := list(islice(shots, 4 * THREADS)):
        for (take, shot), look in zip(batch, parallel_map(lambda one: Look.plain(one[1].pixels), batch), strict=True):
            before = keyframes.kept.copy()
            keyframes.add(shot.number, shot.pixels, look)
            ids = before[-1].ids if before else np.empty(0)
            may_be_cut = take != current or faults
            if may_be_cut and np.isin(ids, keyframes.kept[-1].ids).sum() < _LEAST_ACROSS * len(ids):
                yield count, before
                keyframes, count = Keyframes(MOST_KEYFRAMES), 0
                keyframes.add(shot.number, shot.pixels, look)
            count, current = count + 1, take
    yield count, keyframes.kept
