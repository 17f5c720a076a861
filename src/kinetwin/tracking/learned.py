"""3D tracks that a learned tracker, such as TAPIP3D, saved as NumPy arrays."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetwin.captures.pixels import decoding
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import apply, invert
from kinetwin.geometry.views import View
from kinetwin.tracking.tracks import Keypoints

_MOST_BYTES = 1_000_000_000
_ERRORS_PX = 1.5, 3.0  # across the ray, and along it
_ON_SURFACE = 0.03  # as a share of the depth


@dataclass(frozen=True)
class LearnedTracks:
    file: Path
    coords: np.ndarray  # (frames, N, 3) metres, in the recording's world or in each frame's camera
    is_visible: np.ndarray  # (frames, N)

    @staticmethod
    def read(file: Path, frames: int) -> "LearnedTracks":
        if not file.is_file():
            raise InputError(f"--tracks {file}: no such file")
        with decoding(file):
            with zipfile.ZipFile(file) as archive:
                sizes = {entry.filename.removesuffix(".npy"): entry.file_size for entry in archive.infolist()}
            if not {"coords", "visibs"} <= set(sizes):
                raise InputError(f"{file}: expected the arrays coords and visibs, found {', '.join(sizes) or 'none'}")
            if sizes["coords"] + sizes["visibs"] > _MOST_BYTES:
                raise InputError(f"{file}: its tracks are more than the limit of {_MOST_BYTES // 10**9} GB")
            with np.load(file, allow_pickle=False) as arrays:
                coords, visibs = arrays["coords"].astype(float), arrays["visibs"].astype(float)
        if coords.shape != (frames, *coords.shape[1:2], 3) or visibs.shape != coords.shape[:2] or not coords.size:
            raise InputError(
                f"{file}: for {frames} frames, expected coords of shape ({frames}, N, 3) and visibs of ({frames}, N),"
                f" found {coords.shape} and {visibs.shape}"
            )
        return LearnedTracks(file, coords, (visibs > 0.5) & np.isfinite(coords).all(2))

    def sightings(self, places: list[int], views: list[View], noise_m: float) -> list[Keypoints]:
        """In whichever of the two frames they lie on the recorded depth."""
        ids = [np.flatnonzero(self.is_visible[place]) for place in places]
        given = [self.coords[place, some] for place, some in zip(places, ids, strict=True)]
        from_world = [apply(invert(v.camera.T_world_camera), one) for v, one in zip(views, given, strict=True)]
        shares = [np.mean(np.concatenate([[False], *map(_is_on_surface, views, one)])) for one in (from_world, given)]
        if max(shares) < 0.5:
            raise InputError(
                f"{self.file}: only {max(shares):.0%} of the visible points lie on the recording's depth."
                " They must be in metres, in its world or in each frame's camera (OpenCV axes)"
            )
        sightings = []
        for view, some, points in zip(views, ids, given if shares[1] > shares[0] else from_world, strict=True):
            ahead = points[:, 2] > 0
            pixel_m = points[ahead, 2:] / view.camera.resized(*view.finest_colour.shape[1::-1]).fx
            sightings.append(Keypoints(some[ahead], points[ahead], pixel_m * _ERRORS_PX + [0, noise_m]))
        return sightings


def _is_on_surface(view: View, points: np.ndarray) -> np.ndarray:
    rows, columns = view.at(np.eye(4)).camera.looked_up(points)
    return np.abs(view.depth_m[rows, columns] - points[:, 2]) < _ON_SURFACE * points[:, 2]
