"""Reading plain footage once, and keeping its keyframes with their tracks."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from kinetwin.captures.files import Location
from kinetwin.captures.pictures import read_pictures
from kinetwin.compute import THREADS, parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry.views import Camera
from kinetwin.videos.flow import Look
from kinetwin.videos.keyframes import Keyframes
from kinetwin.videos.tracks import Sightings, Tracks

MOST_KEYFRAMES, _FEWEST_FRAMES = 150, 8
_FEWEST_TRACKS = 50
_MOST_SIDE_PX, _LEAST_SIDE_PX = 720, 64
_USUAL_FOCAL = 0.85  # of the longer side, for a phone's main camera


@dataclass(frozen=True)
class Clip:
    name: str
    pictures: list[np.ndarray]  # per keyframe
    numbers: np.ndarray  # their places among the frames that decoded
    frames: int
    size: tuple[int, int]  # of a frame, upright and not reduced
    tracks: Tracks  # its points are rays at depth 1, through a lens of the usual focal length

    def __len__(self) -> int:
        return len(self.numbers)

    def camera(self, zoom: float, T_world_camera: np.ndarray) -> Camera:
        """For a picture, with a focal length of `zoom` times the usual one."""
        height, width = self.pictures[0].shape[:2]
        focal = zoom * _USUAL_FOCAL * max(width, height)
        return Camera(width, height, focal, focal, width / 2, height / 2, T_world_camera)


def read_clip(files: list[Location], name: str) -> Clip:
    keyframes, source, sizes = Keyframes[np.ndarray](MOST_KEYFRAMES), read_pictures(files, _MOST_SIDE_PX), []
    while batch := list(islice(source, 4 * THREADS)):
        for _, size in batch:
            sizes.append(size)
            if size != sizes[0] or min(size) < _LEAST_SIDE_PX:
                raise InputError(
                    f"{name}: frame {len(sizes) - 1} is {size[0]}x{size[1]}."
                    f" A video's frames are all one size, of at least {_LEAST_SIDE_PX} px a side"
                )
        pictures = [pixels for pixels, _ in batch]
        for number, (picture, look) in enumerate(zip(pictures, parallel_map(Look.plain, pictures), strict=True)):
            keyframes.add(len(sizes) - len(batch) + number, picture, look)
    if len(sizes) < _FEWEST_FRAMES:
        raise InputError(f"{name}: a video without depth needs {_FEWEST_FRAMES} frames, and this has {len(sizes)}")

    sides = np.array(keyframes.kept[0].content.shape[1::-1])
    focal = _USUAL_FOCAL * sides.max()
    sightings = [
        Sightings(
            one.ids,
            np.pad((one.pixels + 0.5 - sides / 2) / focal, ((0, 0), (0, 1)), constant_values=1),
            np.tile([1 / focal, np.inf], (len(one.ids), 1)),
        )
        for one in keyframes.kept
    ]
    pictures, numbers = [one.content for one in keyframes.kept], np.array([one.number for one in keyframes.kept])
    if len(tracks := Tracks.of(sightings)) < _FEWEST_TRACKS:
        raise InputError(
            f"{name}: hardly a point can be followed from frame to frame. Film again, slowly and in good light"
        )
    return Clip(name, pictures, numbers, len(sizes), sizes[0], tracks)
