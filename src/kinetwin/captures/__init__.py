"""Readers, one module per format. Each has `DESCRIPTION`, `recognise` and `read`."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from kinetwin.captures import artgs, nerfstudio, ply
from kinetwin.captures.capture import Capture
from kinetwin.captures.files import Location, open_location, unwrapped
from kinetwin.errors import InputError

READERS = artgs, nerfstudio, ply
MOST_STATES = 24


def read_states(paths: Sequence[Path], depth_unit_m: float = 0.001) -> list[Capture]:
    """One capture per state. A path holds one state, or in the ArtGS layout two."""
    states = [state for path in paths for state in _recognise(path)]
    if not 2 <= len(states) <= MOST_STATES:
        raise InputError(f"A scan takes 2 to {MOST_STATES} states, such as shut and open, not {len(states)}")
    return [reader.read(file, depth_unit_m) for reader, file in states]


def _recognise(path: Path) -> list[tuple[ModuleType, Location]]:
    try:
        location = open_location(path)
        for candidate in (location, unwrapped(location)):
            for reader in READERS:
                if files := reader.recognise(candidate):
                    return [(reader, file) for file in files]
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error})") from None
    raise InputError(f"{path}: not a capture. Expected {', or '.join(reader.DESCRIPTION for reader in READERS)}")
