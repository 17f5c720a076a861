"""A movie or photos from a walk round the object. COLMAP's structure from motion finds their cameras."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from kinetwin.captures.capture import Capture
from kinetwin.captures.files import Location
from kinetwin.captures.formats import colmap
from kinetwin.captures.keyframes import sharpness
from kinetwin.captures.pictures import footage_in, has_pictures, is_movie, read_pictures
from kinetwin.captures.pixels import Picture
from kinetwin.captures.settings import ReadSettings
from kinetwin.captures.sfm import place_cameras, require_colmap
from kinetwin.captures.without_depth import MOST_VIEWS, load_by_stereo
from kinetwin.compute import THREADS
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import invert
from kinetwin.stereo.depths import FEWEST_VIEWS

log = logging.getLogger(__name__)

NAME, DESCRIPTION = "pictures", "a movie, or a folder of photos"
_MOST_SIDE_PX = 1024


def recognise(location: Location) -> list[Location]:
    return [location] if has_pictures(location) else []


def read(location: Location, settings: ReadSettings) -> Capture:
    files = footage_in(location, prefers_movie=False)
    pictures, count = _sharpest(files)
    if len(pictures) < FEWEST_VIEWS:
        raise InputError(f"{location}: a state with no depth needs {FEWEST_VIEWS} pictures, and this has {count}")
    require_colmap()
    with TemporaryDirectory() as name:
        workspace = Path(name)
        (workspace / "images").mkdir()
        for index, (pixels, _) in enumerate(pictures):
            Image.fromarray(pixels).save(workspace / f"images/{index:03d}.png", compress_level=1)
        log.info("Finding the cameras of %s", location)
        is_one_lens = len({size for _, size in pictures}) == 1
        placed = place_cameras(workspace, FEWEST_VIEWS, THREADS, is_one_lens, is_movie(files[0]))
        if placed < max(FEWEST_VIEWS, len(pictures) / 2):
            raise InputError(
                f"{location}: only {placed} of {len(pictures)} pictures could be placed by their overlap. Keep"
                " everything still, and take smaller steps round the object, with a patterned floor in view"
            )
        if placed < len(pictures):
            log.warning("%s: leaving out %d pictures that could not be placed", location, len(pictures) - placed)
        capture = load_by_stereo(replace(colmap.read(workspace, settings), name=str(location)), NAME)
    source = replace(capture.source, frames=count, image_size=pictures[0][1], has_poses=False, world_unit_m=1.0)
    return replace(capture, source=source).moved(invert(capture.views[0].camera.T_world_camera))


def _worth(pixels: np.ndarray, number: int) -> float:
    """The first picture fixes the world, so it is kept unless it is blank."""
    return (sharp := sharpness(pixels)) and (sharp if number else np.inf)


def _sharpest(files: list[Location]) -> tuple[list[Picture], int]:
    """The first and the sharpest of each stretch after it, and how many there are. Stretches double as they fill."""
    kept, stretch, number = dict[int, tuple[float, Picture]](), 1, -1
    for number, picture in enumerate(read_pictures(files, _MOST_SIDE_PX)):
        entries = [(number // stretch, (_worth(picture[0], number), picture))]
        if number // stretch == MOST_VIEWS:
            entries, kept, stretch = [(place // 2, one) for place, one in (*kept.items(), *entries)], {}, 2 * stretch
        for place, entry in entries:
            kept[place] = max(kept.get(place, entry), entry, key=lambda one: one[0])
    return [picture for _, picture in kept.values()], number + 1
