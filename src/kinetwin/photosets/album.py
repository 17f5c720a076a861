"""Reading the photos, and cutting the object out of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetwin.captures.files import Location, open_location, wrappings
from kinetwin.captures.pictures import photos_in, read_photo
from kinetwin.compute import parallel_map
from kinetwin.errors import InputError, NothingMovedError
from kinetwin.geometry.views import Camera
from kinetwin.photosets.alignment import aligned
from kinetwin.photosets.canvas import Box, on_one_canvas
from kinetwin.photosets.settings import PhotoSettings

log = logging.getLogger(__name__)

MOST_PHOTOS = 21
_MOST_SIDE_PX, _LEAST_SIDE_PX = 1024, 64
_LEAST_AREA = 0.002  # of a photo


@dataclass(frozen=True)
class Album:
    name: str
    photos: list[np.ndarray]  # upright and reduced RGBA, whose alpha is the object
    size: tuple[int, int]  # of the first, upright and not reduced
    T_first_photo: list[np.ndarray | None]  # (3, 3) between their pixels. None if it is from another viewpoint
    has_backgrounds: bool  # so the outlines are a network's, and less sure
    first_box: Box | None = None  # where the first is in its picture, if cropped cut-outs were laid on one canvas

    def first_camera(self, camera: Camera) -> Camera:
        """Return the lens of the first photo's file, from that of its picture here."""
        return (camera.cropped(*self.first_box) if self.first_box else camera).resized(*self.size)


def read_album(paths: Sequence[Path], settings: PhotoSettings) -> Album:
    files = [file for path in paths for file in _listed(path)]
    if not 2 <= len(files) <= MOST_PHOTOS:
        raise InputError(f"This takes 2 to {MOST_PHOTOS} photos of the object at different openings, not {len(files)}")
    photos, sizes = map(list, zip(*parallel_map(lambda file: read_photo(file, _MOST_SIDE_PX), files), strict=True))
    for file, photo, size in zip(files, photos, sizes, strict=True):
        if min(photo.shape[:2]) < _LEAST_SIDE_PX or (photo[..., 3] >= 128).mean() < _LEAST_AREA:
            raise InputError(f"{file}: is {size[0]}x{size[1]}, and shows too little. Is it tiny, or all transparent?")
    point = np.array(settings.point_px)
    if len(point) and not np.all((point >= 0) & (point < sizes[0])):
        raise InputError(f"--point {settings.point} is outside the first photo, which is {sizes[0][0]}x{sizes[0][1]}")
    if all(np.array_equal(photo, photos[0]) for photo in photos):
        raise NothingMovedError("Nothing moved: the photos are all the same")

    uncut = [index for index, photo in enumerate(photos) if photo[..., 3].min() >= 128]
    if not uncut and len(set(sizes)) > 1 and (found := on_one_canvas(photos, sizes)):
        return Album(str(paths[0]), found[0], sizes[0], aligned(found[0], [np.eye(3)] * len(photos)), False, found[1])
    transforms = aligned(photos)
    if uncut:
        from kinetwin.photosets.masks import find_masks  # slow to load

        log.info("Cutting the object out")
        masks = find_masks(photos, uncut, transforms, point * photos[0].shape[1] / sizes[0][0], settings.segmenter)
        for index, mask in masks.items():
            if mask.mean() < _LEAST_AREA:
                raise InputError(f"{files[index]}: no object was found in it. Pick one with --point")
            photos[index] = np.dstack([photos[index][..., :3], mask * np.uint8(255)])
        transforms = aligned(photos, transforms)  # on the object, since it shifts against a far wall
    return Album(str(paths[0]), photos, sizes[0], transforms, len(uncut) == len(photos))


def _listed(path: Path) -> list[Location]:
    found = (photos_in(one) for one in wrappings(open_location(path)))
    if not (files := max(found, key=len)):  # one above may hold only a preview
        raise InputError(f"{path}: expected a photo, such as a JPEG, PNG or HEIC, or a folder of them")
    return files
