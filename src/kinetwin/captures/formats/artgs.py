"""The ArtGS layout: `transforms_train_STATE.json` beside `STATE/train/{rgba,depth}/`, for `start` and `end`."""

import re
from pathlib import Path, PureWindowsPath

from kinetwin.captures.files import Location, find, folder_of, require
from kinetwin.captures.formats.transforms_json import read_entries
from kinetwin.captures.recording import Frame, Recording, whole_frames
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "artgs", "ArtGS (transforms_train_start.json)"

_CAMERA_FILE = re.compile(r"transforms_train_(start|end)\.json", re.IGNORECASE)


def recognise(location: Location) -> list[Location]:
    """Both states for the object's folder; one for a state's folder or camera file."""
    if location.is_file():
        return [location] if _CAMERA_FILE.fullmatch(location.name) else []
    if find(location, "transforms_train_start.json"):
        return [require(location, f"transforms_train_{state}.json") for state in ("start", "end")]
    if isinstance(location, Path):
        location = location.absolute()
    name = f"transforms_train_{location.name}.json"
    file = find(folder_of(location), name) if _CAMERA_FILE.fullmatch(name) else None
    return [file] if file else []


def read(file: Location, settings: ReadSettings) -> Recording:
    state, frames = _CAMERA_FILE.findall(file.name)[0], list[Frame | str]()
    for entry, T in read_entries(file):
        names = [f"{state}/train/{kind}/{PureWindowsPath(entry.file_path).stem}.png" for kind in ("rgba", "depth")]
        colour, depth = (find(folder_of(file), name) for name in names)
        frames.append(Frame(colour, depth, entry.lens, T) if colour and depth else names[bool(colour)])
    return Recording(str(file), whole_frames(frames, file))
