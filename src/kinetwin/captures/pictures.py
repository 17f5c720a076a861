"""Plain footage: a movie, or a folder of its frames, as upright pictures."""

import logging
import re
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps

from kinetwin.captures.files import Location, contents
from kinetwin.captures.pixels import decoding, open_image
from kinetwin.captures.recording import require_few
from kinetwin.errors import InputError
from kinetwin.geometry.images import reduced_size

log = logging.getLogger(__name__)

MOVIES, IMAGES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm"), (".jpg", ".jpeg", ".png", ".heic", ".heif")
Picture = tuple[np.ndarray, tuple[int, int]]  # reduced RGB pixels, and the full width and height


def pictures_in(location: Location) -> list[Location]:
    """The movie, or the frames in order. Nothing if it is neither."""
    files = [location] if location.is_file() else [one for one in contents(location) if one.is_file()]
    movies, images = ([one for one in files if one.name.lower().endswith(kinds)] for kinds in (MOVIES, IMAGES))
    if len(movies) > 1:
        raise InputError(f"{location}: holds {len(movies)} movies. Name one of them")
    require_few(len(images), location)
    return movies or sorted(images, key=as_people_count) * (len(images) > 1)


def read_pictures(files: list[Location], most_side_px: int) -> Iterator[Picture]:
    """Every frame that decodes. It says how many did, if the footage is damaged."""
    count, faults = 0, []
    for file in files:
        try:
            for picture in (_movie if file.name.lower().endswith(MOVIES) else _image)(file, most_side_px):
                count += 1
                yield picture
        except InputError as error:
            faults.append(error)
    if faults and not count:
        raise faults[0]
    if faults:
        log.warning("Using the %d frames that decode. First, %s", count, faults[0])


def _movie(file: Location, most_side_px: int) -> Iterator[Picture]:
    from kinetwin.captures.video import opened  # slow to load

    with opened(file) as container:
        stream = container.streams.video[0]
        require_few(stream.frames, file)
        packets = 0
        for packet in container.demux(stream):
            packets += bool(packet.size)
            for frame in packet.decode():
                size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                width, height = reduced_size(size, most_side_px)
                pixels = frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
                turns = round(frame.rotation / 90) % 4
                yield np.ascontiguousarray(np.rot90(pixels, turns)), (size[1], size[0]) if turns % 2 else size
        if packets < stream.frames:
            raise InputError(f"{file}: it holds fewer than the {stream.frames} frames that its header claims")


def _image(file: Location, most_side_px: int) -> Iterator[Picture]:
    pixels, size = read_photo(file, most_side_px)
    yield np.ascontiguousarray(pixels[..., :3]), size


def read_photo(file: Location, most_side_px: int) -> Picture:
    """Upright, and with alpha."""
    if file.name.lower().endswith((".heic", ".heif")):
        from pillow_heif import register_heif_opener  # slow to load

        register_heif_opener()
    with decoding(file):
        image = ImageOps.exif_transpose(open_image(file)).convert("RGBA")
    return np.asarray(image.resize(reduced_size(image.size, most_side_px), Image.Resampling.BOX)), image.size


def as_people_count(file: Location) -> list[str | int]:
    return [int(word) if word.isdecimal() else word for word in re.split(r"(\d+)", file.name.lower())]
