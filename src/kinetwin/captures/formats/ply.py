"""A PLY point cloud in metres, with or without colour and normals, or a PLY of Gaussian splats."""

import io
import re

import numpy as np

from kinetwin.captures.capture import Capture
from kinetwin.captures.cloud_views import capture_of_cloud
from kinetwin.captures.files import Location, read_bytes
from kinetwin.captures.formats.splat_ply import Columns, is_splats, points_of_splats
from kinetwin.captures.settings import ReadSettings
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import unit

NAME, DESCRIPTION = "point-cloud", "a PLY of points or Gaussian splats"

MOST_POINTS = 30_000_000
_FEWEST_POINTS = 200
_USED = re.compile(r"n?[xyz]|normal_[xyz]|(diffuse_)?(red|green|blue)|[rgb]|(f_dc|scale|rot)_\d|opacity")
_PLAUSIBLE_SIZE_M = 0.005, 30.0


def recognise(location: Location) -> list[Location]:
    return [location] if location.is_file() and location.name.lower().endswith(".ply") else []


def read(file: Location, settings: ReadSettings) -> Capture:
    from trimesh.exchange.ply import load_ply  # slow to load

    if b"packed_position" in header_of(file):
        raise InputError(f"{file}: these Gaussian splats are compressed. Export them as a plain PLY")
    data = read_bytes(file)
    try:
        with np.errstate(all="ignore"):
            vertices = load_ply(io.BytesIO(data), fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"][
                "vertex"
            ]
            wanted = filter(_USED.fullmatch, vertices["properties"]) if vertices["length"] else ()
            columns = {name: np.ravel(vertices["data"][name]).astype(float) for name in wanted}
            points = _stacked(columns, "x y z")
    except Exception as error:  # trimesh reports a damaged file with many kinds of error
        raise InputError(f"{file}: the PLY file is damaged or cut off ({error})") from None
    points = np.empty((0, 3)) if points is None else points
    if len(points) != vertices["length"]:
        raise InputError(f"{file}: the PLY file is cut off: it has {len(points)} of its {vertices['length']} points")
    colours = _stacked(columns, "red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
    normals = _stacked(columns, "nx ny nz", "normal_x normal_y normal_z")
    if is_splats(columns):  # the normals that trainers write mean nothing
        (points, colours), normals = points_of_splats(columns, points), None

    # Organised clouds mark a missing return with NaN or the origin.
    real = np.flatnonzero((np.abs(points) < 1e8).all(1) & points.any(1))
    real = real[np.sort(np.unique(points[real], axis=0, return_index=True)[1])]
    if len(real) < _FEWEST_POINTS:
        raise InputError(f"{file}: {len(real)} points are too few; a state needs at least {_FEWEST_POINTS}")
    require_metres(points[real], file)

    colours = np.full((len(real), 3), 0.7) if colours is None else np.nan_to_num(colours[real])
    colours = np.clip(colours / next(top for top in (1, 255, 65535, np.inf) if colours.max() <= top), 0, 1)
    if normals is not None:
        normals = normals[real]
        normals = unit(normals) if (np.abs(normals) < 1e8).all() and normals.any(1).mean() > 0.9 else None
    return capture_of_cloud(str(file), points[real], colours, normals)


def _stacked(columns: Columns, *spellings: str) -> np.ndarray | None:
    """Return (N, 3) under the first of some sets of names that the file has."""
    found = (names for names in map(str.split, spellings) if set(names) <= columns.keys())
    return np.column_stack([columns[name] for name in names]) if (names := next(found, None)) else None


def header_of(file: Location) -> bytes:
    """It also refuses a file that declares too much."""
    header = read_bytes(file, most=65536).partition(b"end_header")[0]
    if (count := max(map(int, re.findall(rb"element\s+\w+\s+(\d{1,30})", header)), default=0)) > MOST_POINTS:
        raise InputError(f"{file}: {count:,} points or faces are more than the limit of {MOST_POINTS:,}")
    return header


def require_metres(points: np.ndarray, file: Location) -> None:
    size_m = np.ptp(np.quantile(points, [0.02, 0.98], axis=0), axis=0).max()
    if not _PLAUSIBLE_SIZE_M[0] < size_m < _PLAUSIBLE_SIZE_M[1]:
        raise InputError(f"{file}: it is {size_m:.3g} units across, but clouds and meshes must be in metres")
