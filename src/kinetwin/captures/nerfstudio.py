"""A nerfstudio folder with depth: `transforms.json` and the images that it names."""

from kinetwin.captures.capture import Capture
from kinetwin.captures.files import Location, find, folder_of, require
from kinetwin.captures.frames import Frame, load_capture
from kinetwin.captures.transforms_json import read_entries
from kinetwin.errors import InputError

DESCRIPTION = "a nerfstudio folder (transforms.json)"


def recognise(location: Location) -> list[Location]:
    if location.is_file():
        return [location] if location.name.lower().endswith(".json") else []
    file = find(location, "transforms.json")
    return [file] if file else []


def read(file: Location, depth_unit_m: float) -> Capture:
    folder, frames = folder_of(file), []
    for index, entry in enumerate(read_entries(file)):
        if not entry.depth_file_path:
            raise InputError(f"{file}: frame {index} has no depth_file_path, and a scan needs depth")
        colour, depth = require(folder, entry.file_path), require(folder, entry.depth_file_path)
        mask = require(folder, entry.mask_path) if entry.mask_path else None
        frames.append(Frame(colour, depth, mask, entry.lens, entry.T_world_camera))
    return load_capture(str(file), frames, depth_unit_m)
