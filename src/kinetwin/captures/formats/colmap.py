"""A COLMAP model, perhaps with depth maps: a sensor's in `depth/`, or COLMAP's own in `stereo/depth_maps/`."""

from pathlib import PureWindowsPath

import numpy as np

from kinetwin.captures.files import Location, contents, find, find_any, find_listed
from kinetwin.captures.formats.colmap_model import count_images, read_model
from kinetwin.captures.pictures import as_people_count
from kinetwin.captures.pixels import DEPTHS, IMAGES, read_depth
from kinetwin.captures.recording import Frame, Lens, Recording, whole_frames
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "colmap", "COLMAP (sparse/)"


def recognise(location: Location) -> list[Location]:
    """A workspace is a folder that holds `sparse` and `images`. The one with depth is taken, and then the largest."""
    folders = [*_within(find(location, "dense")), location]
    sizes = [(folder, count_images(model)) for folder in folders if (model := _model_folder(folder))]
    most = max((size for _, size in sizes), default=0)
    whole = [(folder, size) for folder, size in sizes if size >= most / 2]
    whole.sort(key=lambda one: (not find_any(one[0], "depth", "stereo/depth_maps"), not _images(one[0]), -one[1]))
    return [folder for folder, _ in whole[:1]]


def read(workspace: Location, settings: ReadSettings) -> Recording:
    model, sensed = _model_folder(workspace), find(workspace, "depth")
    assert model
    images = _images(workspace)
    depths = sensed or find(workspace, "stereo/depth_maps")
    depths = depths if depths and depths.is_dir() and contents(depths) else None  # COLMAP makes the folder beforehand

    def frame(name: str, placed: tuple[Lens, np.ndarray]) -> Frame | str:
        stem = name.removesuffix(PureWindowsPath(name).suffix)
        names = (
            [one + end for one in (stem, name) for end in DEPTHS]
            if sensed
            else [f"{name}.{end}.bin" for end in ("geometric", "photometric")]
        )
        if not (colour := images and find_listed(images, name, IMAGES)):
            return f"images/{name}"
        depth = find_any(depths, *names) if depths else None
        return Frame(colour, depth, *placed) if depth or not depths else names[0]

    frames = whole_frames([frame(name, placed) for name, placed in sorted(read_model(model).items())], workspace)
    if not (first := frames[0].depth):
        return Recording(str(workspace), frames, path_scale="unknown")
    if sensed:
        is_metres = first.name.lower().endswith((".npy", ".exr"))
        return Recording(str(workspace), frames, 1.0 if is_metres else 0.001, path_scale="unknown")
    # The maps share the model's arbitrary unit. Until the user gives a size, the first one's depth is a metre.
    values = read_depth(first, None)
    unit_m = settings.depth_unit_m or 1 / float(np.median(values[values > 0]) if values.any() else 1)
    return Recording(str(workspace), frames, unit_m, path_scale="depth's", is_metric=settings.depth_unit_m is not None)


def _model_folder(workspace: Location) -> Location | None:
    """COLMAP numbers its models as it finds them, and the first may be a scrap."""
    models = [one for one in _within(find(workspace, "sparse")) if find_any(one, "cameras.bin", "cameras.txt")]
    return max(models, key=count_images, default=None)


def _images(workspace: Location) -> Location | None:
    return find_any(workspace, "images", "input", "rgb")


def _within(folder: Location | None) -> list[Location]:
    """Return the folders that it holds, and then itself."""
    if not (folder and folder.is_dir()):
        return []
    return [*sorted((one for one in contents(folder) if one.is_dir()), key=as_people_count), folder]
