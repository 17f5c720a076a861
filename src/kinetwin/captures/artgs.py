"""The ArtGS layout: `transforms_train_STATE.json` beside `STATE/train/{rgba,depth}/`, for `start` and `end`."""

import re
from pathlib import Path, PureWindowsPath

from kinetwin.captures.capture import Capture
from kinetwin.captures.files import Location, find, folder_of, require
from kinetwin.captures.frames import Frame, load_capture
from kinetwin.captures.transforms_json import read_entries

DESCRIPTION = "an ArtGS folder (transforms_train_start.json)"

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


def read(file: Location, depth_unit_m: float) -> Capture:
    state, frames = _CAMERA_FILE.findall(file.name)[0], []
    for entry in read_entries(file):
        name = PureWindowsPath(entry.file_path).stem
        colour, depth = (require(folder_of(file), f"{state}/train/{kind}/{name}.png") for kind in ("rgba", "depth"))
        frames.append(Frame(colour, depth, None, entry.lens, entry.T_world_camera))
    return load_capture(str(file), frames, depth_unit_m)
