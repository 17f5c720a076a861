"""COLMAP's `cameras` and `images` files, binary or text."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinetwin.captures.files import Location, find, read_bytes, require
from kinetwin.captures.pixels import decoding
from kinetwin.captures.recording import Lens, require_few
from kinetwin.captures.records import numbers, pinhole, pose_of_quaternion, read_text
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import invert

# In the order of their numbers: how many focal lengths, and how many parameters in all.
_MODELS = {
    "SIMPLE_PINHOLE": (1, 3),
    "PINHOLE": (2, 4),
    "SIMPLE_RADIAL": (1, 4),
    "RADIAL": (1, 5),
    "OPENCV": (2, 8),
    "OPENCV_FISHEYE": (2, 8),
    "FULL_OPENCV": (2, 12),
}

_Cameras = Iterator[tuple[int, str, int, int, Sequence[float]]]
_Images = Iterator[tuple[Sequence[float], int, str]]


def read_model(folder: Location) -> dict[str, tuple[Lens, np.ndarray]]:
    """Per image's name, its lens and T_world_camera."""
    is_binary = bool(find(folder, "cameras.bin"))
    cameras, images = (require(folder, f"{name}.{'bin' if is_binary else 'txt'}") for name in ("cameras", "images"))
    with decoding(cameras):
        lenses = {
            row[0]: _lens(cameras, *row[1:]) for row in (_binary_cameras if is_binary else _text_cameras)(cameras)
        }
    with decoding(images):
        return {
            name: (lenses[camera], invert(pose_of_quaternion([*pose[1:4], pose[0]], pose[4:], f"{images}: {name}")))
            for pose, camera, name in (_binary_images if is_binary else _text_images)(images)
        }


def count_images(folder: Location) -> int:
    if binary := find(folder, "images.bin"):
        return int.from_bytes(read_bytes(binary, 8), "little")
    return (len(_lines(text)) + 1) // 2 if (text := find(folder, "images.txt")) else 0


def _lens(file: Location, model: str, width: int, height: int, parameters: Sequence[float]) -> Lens:
    focals, count = _shape(model, file)
    if (
        len(parameters) != count
        or not np.all(np.abs(parameters) < 1e6)
        or not 0 < min(width, height) <= max(width, height) <= 1e5
    ):
        raise InputError(f"{file}: a {model} camera needs a size and {count} parameters")
    lens = pinhole([parameters[0], parameters[focals - 1], *parameters[focals : focals + 2]], file, width, height)
    distortion = [*parameters[focals + 2 :], 0, 0, 0, 0][: max(count - focals - 2, 4)]
    return replace(lens, distortion=tuple(distortion), is_fisheye=model == "OPENCV_FISHEYE")


def _shape(model: str, file: Location) -> tuple[int, int]:
    if model not in _MODELS:
        raise InputError(f"{file}: the camera model {model} is not one of {', '.join(_MODELS)}")
    return _MODELS[model]


def _binary_cameras(file: Location) -> _Cameras:
    data, at = read_bytes(file), 8
    for _ in range(struct.unpack_from("<Q", data)[0]):
        id_, number, width, height = struct.unpack_from("<IiQQ", data, at)
        model = dict(enumerate(_MODELS)).get(number, str(number))
        count = _shape(model, file)[1]
        yield id_, model, width, height, struct.unpack_from(f"<{count}d", data, at + 24)
        at += 24 + 8 * count


def _binary_images(file: Location) -> _Images:
    data, at = read_bytes(file), 8
    require_few(count := struct.unpack_from("<Q", data)[0], file)
    for _ in range(count):
        _, *pose, camera = struct.unpack_from("<I7dI", data, at)
        end = data.index(0, at + 64)
        yield numbers(list(map(repr, pose)), 7, file).tolist(), camera, data[at + 64 : end].decode()
        at = end + 9 + 24 * struct.unpack_from("<Q", data, end + 1)[0]


def _text_cameras(file: Location) -> _Cameras:
    for words in map(str.split, _lines(file)):
        if words:
            yield int(words[0]), words[1], int(words[2]), int(words[3]), [float(word) for word in words[4:]]


def _text_images(file: Location) -> _Images:
    """Each has a second line, perhaps empty, with its 2D points."""
    lines = "\n".join(_lines(file)).strip().split("\n")[::2]
    require_few(len(lines), file)
    for words in (line.strip().split(maxsplit=9) for line in lines):
        yield numbers(words[1:8], 7, file).tolist(), int(words[8]), words[9]


def _lines(file: Location) -> list[str]:
    return [line for line in read_text(file).splitlines() if not line.startswith("#")]
