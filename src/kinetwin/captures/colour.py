"""Bringing wide-gamut and HDR pixels to the sRGB in which everything else works."""

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageCms

# The numbers of ITU-T H.273, which movies and HEIF photos share.
PQ, HLG = 16, 18
_PRIMARIES_XY = {
    1: ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06)),  # BT.709 and sRGB
    9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)),  # Display P3
}
_D65_XY = 0.3127, 0.329
_WHITE_NITS, _HLG_PEAK_NITS, _HLG_GAMMA = 203, 1000, 1.2  # ITU-R BT.2408 and BT.2100
_KNEE = 0.8  # of white. Light above it is compressed, so that highlights keep their hue and some detail


def needs_conversion(primaries: int, transfer: int) -> bool:
    return transfer in (PQ, HLG) or (primaries != 1 and primaries in _PRIMARIES_XY)


def to_srgb(signal: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """Return (H, W, 3) uint8, from RGB in uint16 with the given H.273 tags."""
    light, T_xyz_source = _light_of_signal(transfer)[signal], _T_xyz_rgb(primaries if primaries in _PRIMARIES_XY else 1)
    if transfer == HLG:  # its signal is the scene's light, which a display shows with more contrast
        light *= cv2.transform(light, T_xyz_source[1:2])[..., None] ** (_HLG_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS)
    light = np.maximum(cv2.transform(light, np.linalg.inv(_T_xyz_rgb(1)) @ T_xyz_source), 0)
    if transfer in (PQ, HLG):
        peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
        light *= ((_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak)[..., None]
    return _srgb_of_light()[(np.minimum(light, 1) * 65535).astype(np.uint16)]


def as_rgba(image: Image.Image) -> Image.Image:
    """Return it with 8 bits a channel. Pillow would clip deeper grey to white."""
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGBA")
    return image.convert("RGBA")


def in_srgb(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    """Return (H, W, 3) pixels that were taken from an image, converted as its colour profile asks."""
    if (profile := image.info.get("icc_profile")) and (conversion := _from_profile(profile)):
        return np.array(conversion.apply(Image.fromarray(pixels)))
    tags = image.info.get("nclx_profile") or {}
    space = tags.get("color_primaries", 1), tags.get("transfer_characteristics", 1)
    return to_srgb(pixels * np.uint16(257), *space) if needs_conversion(*space) else pixels


@cache
def _from_profile(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Return None for a profile that is damaged or not for RGB, which viewers pass over too."""
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except ImageCms.PyCMSError:
        return None


@cache
def _light_of_signal(transfer: int) -> np.ndarray:
    """Return a table over all 16-bit signals. White is 1, but for HLG, whose peak is."""
    x = np.linspace(0, 1, 65536)
    if transfer == HLG:
        light = np.where(x <= 0.5, x**2 / 3, (np.exp((x - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    elif transfer == PQ:
        power = x ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        light = nits / _WHITE_NITS
    else:
        light = np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _srgb_of_light() -> np.ndarray:
    return np.interp(np.linspace(0, 1, 65536), _light_of_signal(1), np.linspace(0, 255, 65536)).round().astype(np.uint8)


@cache
def _T_xyz_rgb(primaries: int) -> np.ndarray:
    *corners, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*_PRIMARIES_XY[primaries], _D65_XY))
    return np.column_stack(corners) * np.linalg.solve(np.column_stack(corners), white)
