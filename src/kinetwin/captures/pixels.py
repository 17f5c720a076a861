"""Decoding a frame's colour, depth, mask and confidence."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from kinetwin.captures.files import Location, read_bytes
from kinetwin.errors import InputError

MOST_PIXELS = 64_000_000

IMAGES = ".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif", ".webp"  # the best first
IMAGE_PATTERN = f"(?:{'|'.join(one[1:] for one in IMAGES)})"
DEPTHS = ".png", ".tif", ".tiff", ".npy", ".exr"

Shape = tuple[int, int]
Picture = tuple[np.ndarray, tuple[int, int]]  # reduced pixels, and the full width and height


def open_image(file: Location) -> Image.Image:
    """Not yet decoded. It has the stored pixels: a pose belongs to them, whatever the rotation tag says."""
    with decoding(file), warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        if (data := read_bytes(file))[4:8] == b"ftyp":  # HEIF, under whatever name
            from pillow_heif import register_heif_opener  # slow to load

            register_heif_opener()
        image = Image.open(io.BytesIO(data))
    require_small(image.size, file)
    return image


def read_mask(file: Location) -> np.ndarray:
    image = open_image(file)
    with decoding(file):
        if image.has_transparency_data and (alpha := np.asarray(image.convert("RGBA"))[..., 3]).min() < 128:
            return alpha >= 128
        values = np.asarray(image.convert("I"))
    return values > values.max() / 2  # 0 and 1 are as common as 0 and 255


def read_confidence(file: Location, shape: Shape | None) -> np.ndarray:
    """True where it is medium or high."""
    with decoding(file):
        is_packed = file.name.lower().endswith(".conf")
        return (_unpacked(file, "u1", shape) if is_packed else np.asarray(open_image(file).convert("L"))) > 0


def read_depth(file: Location, shape: Shape | None) -> np.ndarray:
    """In the file's units, and 0 where unknown."""
    with decoding(file):
        match file.name.lower().rpartition(".")[2]:
            case "npy":
                values = _npy(file)
            case "exr":
                values = _exr(file)
            case "depth":
                values = _unpacked(file, "<f4", shape)
            case "bin":
                values = _colmap_map(file)
            case _:
                values = np.asarray(open_image(file))
    if values.dtype.itemsize == 1:
        raise InputError(f"{file}: 8-bit depth is too coarse to measure with. Export it with 16 or 32 bits")
    if values.ndim != 2 or values.dtype.kind not in "uif" or not values.size:
        raise InputError(f"{file}: expected one number per pixel, found {values.dtype} of shape {values.shape}")
    require_small(values.shape[::-1], file)
    with np.errstate(all="ignore"):
        known = (values > 0) & (values.astype(float) < (65535 if values.dtype == np.uint16 else 1e9))  # or out of range
    return np.where(known, values, 0).astype(np.float32, order="C")


def require_small(size: tuple[int, ...], file: object) -> None:
    if size[0] * size[1] > MOST_PIXELS:
        raise InputError(f"{file}: {size[0]}x{size[1]} is more than the limit of {MOST_PIXELS // 10**6} megapixels")


@contextmanager
def decoding(file: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{file}: is larger than the limit of {MOST_PIXELS // 10**6} megapixels") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{file}: not an image, or cut off") from None
    except Exception as error:  # decoders report a damaged file with many kinds of error
        raise InputError(f"{file}: the file is damaged or cut off ({error})") from None


def _npy(file: Location) -> np.ndarray:
    try:
        return np.squeeze(np.lib.format.read_array(io.BytesIO(read_bytes(file)), allow_pickle=False))
    except ValueError as error:
        raise InputError(f"{file}: not a whole array of numbers ({error})") from None


def _exr(file: Location) -> np.ndarray:
    import OpenEXR

    data = read_bytes(file)
    low, high = OpenEXR.File(io.BytesIO(data), header_only=True).header()["dataWindow"]
    require_small(tuple((high.astype(int) - low + 1).tolist()), file)
    channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    return channels["R" if "R" in channels else next(iter(channels))].pixels


def _unpacked(file: Location, dtype: str, shape: Shape | None) -> np.ndarray:
    import lzfse

    data = read_bytes(file)
    if shape is None or len(data) > 8 * shape[0] * shape[1] + 1024:
        raise ValueError("its recording states no size for it, or a smaller one")
    values = np.frombuffer(lzfse.decompress(data), dtype)
    return values.reshape(round((len(values) * shape[0] / shape[1]) ** 0.5), -1)


def _colmap_map(file: Location) -> np.ndarray:
    data = read_bytes(file)
    if not (header := re.match(rb"(\d+)&(\d+)&1&", data)):
        raise ValueError("it has no header of a COLMAP depth map")
    return np.frombuffer(data, "<f4", offset=header.end()).reshape(int(header[2]), int(header[1]))
