"""A nerfstudio folder with depth: `transforms.json` and the images that it names."""

from kinetwin.captures.files import Location, find, folder_of
from kinetwin.captures.formats.transforms_json import read_entries
from kinetwin.captures.recording import Frame, Recording, whole_frames
from kinetwin.captures.settings import ReadSettings
from kinetwin.errors import InputError

NAME, DESCRIPTION = "nerfstudio", "nerfstudio (transforms.json)"


def recognise(location: Location) -> list[Location]:
    if location.is_file():
        return [location] if location.name.lower().endswith(".json") else []
    file = find(location, "transforms.json")
    return [file] if file else []


def read(file: Location, settings: ReadSettings) -> Recording:
    frames: list[Frame | str] = []
    for index, (entry, T) in enumerate(read_entries(file)):
        if not entry.depth_file_path:
            raise InputError(f"{file}: frame {index} has no depth_file_path, and a scan needs depth")
        names = entry.file_path, entry.depth_file_path, entry.mask_path
        colour, depth, mask = (find(folder_of(file), name) if name else None for name in names)
        if colour and depth and (mask or not entry.mask_path):
            frames.append(Frame(colour, depth, entry.lens, T, mask))
        else:
            frames.append(str(names[[colour, depth, mask].index(None)]))
    return Recording(str(file), whole_frames(frames, file))
