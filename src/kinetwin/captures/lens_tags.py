"""The focal length that a phone writes into its photos and movies."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL.ExifTags import IFD, Base

from kinetwin.captures.files import Location
from kinetwin.captures.pictures import is_movie
from kinetwin.captures.pixels import open_image
from kinetwin.errors import InputError

_KEY = b"mdtacom.apple.quicktime.camera.focal_length.35mm_equivalent"
_FILM_MM, _LENSES_MM = 35.0, (8, 400)  # the longer side of a picture from 4:3 to 16:9, and what a tag may say
_MOST_ATOMS, _MOST_BYTES = 1000, 256

_Span = tuple[int, int]


def tagged_focal(file: Location) -> float | None:
    """Return it in longer sides of the picture. A damaged tag is no reason to refuse a video, so it counts as none."""
    with suppress(InputError, OSError, ValueError, TypeError, LookupError, struct.error):
        if is_movie(file):
            with file.open("rb") as data:
                focal_mm = _in_quicktime(data)
        else:
            focal_mm = float(open_image(file).getexif().get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm])
        if _LENSES_MM[0] <= focal_mm <= _LENSES_MM[1]:
            return focal_mm / _FILM_MM
    return None


def _in_quicktime(data: IO[bytes]) -> float:
    """An iPhone puts it in the picture's own track, whose tags FFmpeg does not read."""

    def within(spans: list[_Span], kind: bytes) -> list[_Span]:
        return [inner for span in spans for own, inner in _atoms(data, *span) if own == kind]

    for meta in within(within(within([(0, data.seek(0, 2))], b"moov"), b"trak"), b"meta"):
        # After a version and a count, the keys are laid out as atoms. Items are named by their key's number.
        keys = [
            kind + _read(data, own)
            for span in within([meta], b"keys")
            for kind, own in _atoms(data, span[0] + 8, span[1])
        ]
        if _KEY in keys:
            item = _read(data, within(within(within([meta], b"ilst"), (keys.index(_KEY) + 1).to_bytes(4)), b"data")[0])
            kind, value = item[3], item[8:]
            return float(value if kind == 1 else struct.unpack(">f", value)[0] if kind == 23 else int.from_bytes(value))
    return math.nan


def _atoms(data: IO[bytes], start: int, end: int) -> Iterator[tuple[bytes, _Span]]:
    """Yield each one's kind, and where its content is."""
    for _ in range(_MOST_ATOMS):
        if start + 8 > end:
            return
        size, kind = struct.unpack(">I4s", _read(data, (start, start + 8)))
        header = 16 if size == 1 else 8
        size = int.from_bytes(data.read(8)) if size == 1 else size or end - start
        yield kind, (start + header, min(start + size, end))
        start += max(size, header)


def _read(data: IO[bytes], span: _Span) -> bytes:
    data.seek(span[0])
    return data.read(min(max(span[1] - span[0], 0), _MOST_BYTES))
