"""A nerfstudio folder: `transforms.json` and the images that it names."""

import logging

from kinetwin.captures.files import Location, find_any, find_listed, folder_of
from kinetwin.captures.formats.transforms_json import read_entries
from kinetwin.captures.pixels import DEPTHS, IMAGES
from kinetwin.captures.recording import Frame, Recording, whole_frames
from kinetwin.captures.settings import ReadSettings
from kinetwin.errors import InputError

log = logging.getLogger(__name__)

NAME, DESCRIPTION = "nerfstudio", "nerfstudio (transforms.json)"


def recognise(location: Location) -> list[Location]:
    if location.is_file():
        return [location] if location.name.lower().endswith(".json") else []
    file = find_any(location, "transforms.json", "transforms_train.json")
    return [file] if file else []


def read(file: Location, settings: ReadSettings) -> Recording:
    entries, folder = read_entries(file), folder_of(file)
    named = [entry.depth_file_path for entry, _ in entries if entry.depth_file_path]
    has_depth = any(find_listed(folder, name, DEPTHS) for name in named)
    if named and not has_depth:
        log.warning("%s: none of its depth files is there, such as %s", file, named[0])
    frames: list[Frame | str] = []
    for index, (entry, T) in enumerate(entries):
        if has_depth and not entry.depth_file_path:
            raise InputError(f"{file}: frame {index} has no depth_file_path, and others have")
        names = entry.file_path, entry.depth_file_path if has_depth else None, entry.mask_path
        kinds = zip(names, (IMAGES, DEPTHS, IMAGES), strict=True)
        colour, depth, mask = found = [find_listed(folder, name, kind) if name else None for name, kind in kinds]
        missing = [name for name, one in zip(names, found, strict=True) if name and not one]
        frames.append(
            Frame(colour, depth, entry.lens, T, mask) if colour and not missing else (*missing, "its image")[0]
        )
    return Recording(str(file), whole_frames(frames, file), entries[0][0].integer_depth_scale)
