"""A COLMAP model, perhaps with depth maps: a sensor's in `depth/`, or COLMAP's own in `stereo/depth_maps/`."""

from pathlib import PureWindowsPath

import numpy as np

from kinetwin.captures.files import Location, contents, find, folder_of
from kinetwin.captures.formats.colmap_model import read_model
from kinetwin.captures.pixels import read_depth
from kinetwin.captures.recording import Frame, Lens, Recording, whole_frames
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "colmap", "COLMAP (sparse/)"


def recognise(location: Location) -> list[Location]:
    """A workspace: the folder that holds `sparse` and `images`."""
    folders = [
        folder for name in ("dense/0", "dense", ".") if (folder := find(location, name)) and _model_folder(folder)
    ]
    return sorted(folders, key=lambda folder: not (find(folder, "depth") or find(folder, "stereo/depth_maps")))[:1]


def read(workspace: Location, settings: ReadSettings) -> Recording:
    model, sensed = _model_folder(workspace), find(workspace, "depth")
    assert model
    depths = sensed or find(workspace, "stereo/depth_maps")
    depths = depths if depths and depths.is_dir() and contents(depths) else None  # COLMAP makes the folder beforehand

    def frame(name: str, placed: tuple[Lens, np.ndarray]) -> Frame | str:
        stem = name.removesuffix(PureWindowsPath(name).suffix)
        names = (
            [f"{stem}.{end}" for end in ("png", "npy", "exr")]
            if sensed
            else [f"{name}.{end}.bin" for end in ("geometric", "photometric")]
        )
        if not (colour := find(workspace, f"images/{name}")):
            return f"images/{name}"
        depth = next(filter(None, (find(depths, one) for one in names)), None) if depths else None
        return Frame(colour, depth, *placed) if depth or not depths else names[0]

    frames = whole_frames([frame(name, placed) for name, placed in sorted(read_model(model).items())], workspace)
    if not (first := frames[0].depth):
        return Recording(str(workspace), frames, path_scale="unknown")
    if sensed:
        is_png = first.name.lower().endswith(".png")
        return Recording(str(workspace), frames, 0.001 if is_png else 1.0, path_scale="unknown")
    # The maps share the model's arbitrary unit. Until the user gives a size, the first one's depth is a metre.
    values = read_depth(first, None)
    unit_m = settings.depth_unit_m or 1 / float(np.median(values[values > 0]) if values.any() else 1)
    return Recording(str(workspace), frames, unit_m, path_scale="depth's", is_metric=settings.depth_unit_m is not None)


def _model_folder(workspace: Location) -> Location | None:
    files = (
        find(workspace, f"{folder}/cameras.{kind}") for folder in ("sparse/0", "sparse") for kind in ("bin", "txt")
    )
    return next((folder_of(file) for file in files if file), None)
