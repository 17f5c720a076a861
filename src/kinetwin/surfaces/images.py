"""Pixels as a JPEG."""

import io

import numpy as np
from PIL import Image


def jpeg(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=92, subsampling=0)  # subsampled hues would bleed between charts
    return file.getvalue()
