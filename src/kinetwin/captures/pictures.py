"""Plain footage: a movie, or a folder of its frames, as upright pictures."""

import logging
import re
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
from PIL import Image, ImageOps

from kinetwin.captures.colour import as_rgba, in_srgb
from kinetwin.captures.files import Location, contents
from kinetwin.captures.pixels import IMAGES, Picture, decoding, open_image
from kinetwin.captures.recording import require_few
from kinetwin.errors import InputError
from kinetwin.geometry.images import reduced_size

log = logging.getLogger(__name__)

MOVIES = tuple(f".{end}" for end in "mp4 mov m4v 3gp avi mkv webm mts m2ts ts mpg mpeg wmv flv ogv gif".split())  # noqa: SIM905
_UNREAD_IMAGES = ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".jxl", ".psd"
_MOST_STILLS = 7  # beside a movie, they are its covers or snapshots


def is_movie(file: Location) -> bool:
    return file.name.lower().endswith(MOVIES)


def has_pictures(location: Location) -> bool:
    images, movies, unread = _sorted_out(location)
    return bool(movies) or len(images) + len(unread) > 1


def photos_in(location: Location) -> list[Location]:
    """Return a folder's photos in order, and say which of them cannot be read."""
    images, _, unread = _sorted_out(location)
    if unread and not images:
        raise InputError(f"{unread[0]}: raw and layered images are not read. Export them as JPEG")
    if unread:
        log.warning("%s: leaving out %d raw or layered images, such as %s", location, len(unread), unread[0].name)
    return images


def footage_in(location: Location, *, prefers_movie: bool) -> list[Location]:
    """Return the one movie, or the frames in order. If either would serve, that takes `prefers_movie`."""
    images, movies, _ = _sorted_out(location)
    if not movies:
        return photos_in(location)
    if len(movies) > 1:
        raise InputError(f"{location}: holds {len(movies)} movies. Name one of them")
    if len(images) > _MOST_STILLS and not prefers_movie:
        raise InputError(f"{location}: holds {len(images)} photos and {movies[0].name}. Name the movie, or move it out")
    if images:
        log.info("%s: reading %s, and not the images beside it", location, movies[0].name)
    return movies


def _sorted_out(location: Location) -> tuple[list[Location], list[Location], list[Location]]:
    """Return the images in order, the movies, and the images that cannot be read.

    Files that differ only in their extension are one shot: a HEIC and its JPEG, or a Live Photo and its movie.
    """
    files = [location] if location.is_file() else [one for one in contents(location) if one.is_file()]

    def shots(extensions: tuple[str, ...]) -> dict[str, Location]:
        ordered = (one for kind in reversed(extensions) for one in files if one.name.lower().endswith(kind))
        return {PurePath(one.name).stem: one for one in ordered}

    images, movies = shots(IMAGES), list(filter(is_movie, files))
    require_few(len(images), location)
    if len(images) > 1:  # a lone one is the movie's cover
        movies = [one for one in movies if PurePath(one.name).stem not in images]
    unread = [one for stem, one in shots(_UNREAD_IMAGES).items() if stem not in images]
    return sorted(images.values(), key=as_people_count), movies, unread


def read_pictures(
    files: list[Location], most_side_px: int, faults: list[InputError] | None = None
) -> Iterator[Picture]:
    """Yield every frame that decodes. Damage is added to `faults` as it is met, and told at the end."""
    count, faults = 0, [] if faults is None else faults
    for file in files:
        try:
            for picture in _pictures(file, most_side_px, faults):
                count += 1
                yield picture
        except InputError as error:
            faults.append(error)
    if faults and not count:
        raise faults[0]
    if faults:
        log.warning("Using the %d frames that decode. First, %s", count, faults[0])


def _pictures(file: Location, most_side_px: int, faults: list[InputError]) -> Iterator[Picture]:
    if is_movie(file):
        from kinetwin.captures.movies import shown_frames  # slow to load

        yield from shown_frames(file, most_side_px, faults.append)
    else:
        pixels, size = read_photo(file, most_side_px)
        yield np.ascontiguousarray(pixels[..., :3]), size


def read_photo(file: Location, most_side_px: int) -> Picture:
    """Return it upright, in sRGB, and with alpha."""
    with decoding(file):
        image = ImageOps.exif_transpose(open_image(file))
        rgba = np.asarray(as_rgba(image).resize(reduced_size(image.size, most_side_px), Image.Resampling.BOX))
        return np.dstack([in_srgb(rgba[..., :3], image), rgba[..., 3]]), image.size


def as_people_count(file: Location) -> list[str | int]:
    return [int(word) if word.isdecimal() else word for word in re.split(r"(\d+)", file.name.lower())]
