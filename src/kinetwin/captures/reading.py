"""Recognising a capture's format, and reading it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from kinetwin.captures.capture import Capture
from kinetwin.captures.files import Location, open_location, wrappings
from kinetwin.captures.formats import (
    artgs,
    colmap,
    mesh,
    nerfstudio,
    open3d,
    ply,
    polycam,
    record3d,
    scanner_app,
    stray,
    tum,
)
from kinetwin.captures.loading import load_capture
from kinetwin.captures.recording import Recording
from kinetwin.captures.settings import ReadSettings
from kinetwin.errors import InputError
from kinetwin.registration.scale import scale_between

READERS = artgs, nerfstudio, record3d, stray, polycam, scanner_app, open3d, tum, colmap, mesh, ply
MOST_STATES = 24


def read_states(paths: Sequence[Path], settings: ReadSettings | None = None) -> list[Capture]:
    """One capture per state. A path holds one state, or in the ArtGS layout two."""
    states = [state for path in paths for state in recognise(path)]
    if not 2 <= len(states) <= MOST_STATES:
        raise InputError(f"A scan takes 2 to {MOST_STATES} states, such as shut and open, not {len(states)}")
    captures = read_all(states, settings or ReadSettings())
    yardstick = max(captures, key=lambda capture: capture.is_metric)
    return [one if one.is_metric or one is yardstick else _in_scale_of(yardstick, one) for one in captures]


def read_all(states: Sequence[tuple[ModuleType, Location]], settings: ReadSettings) -> list[Capture]:
    """Every state's list of frames is checked before any is decoded."""
    listed: list[Capture | Recording] = [reader.read(file, settings) for reader, file in states]
    return [
        one
        if isinstance(one, Capture)
        else load_capture(replace(one, depth_unit_m=settings.depth_unit_m or one.depth_unit_m), reader.NAME)
        for one, (reader, _) in zip(listed, states, strict=True)
    ]


def plain_footage(path: Path) -> list[Location]:
    """A movie or its frames in order, or nothing where the path holds a format with depth."""
    from kinetwin.captures.pictures import recognise_pictures  # slow to load

    try:
        recognise(path)
    except InputError:
        return recognise_pictures(path)
    return []


def read_recording(path: Path, settings: ReadSettings) -> tuple[Recording, str]:
    """One recording's list of frames, and the name of its format."""
    (reader, file), *others = recognise(path)
    recording = reader.read(file, settings)
    if others or not isinstance(recording, Recording):
        holds = "the states of a scan" if others else "no frames"
        raise InputError(f"{path}: a video needs one recording with depth, and this holds {holds}. Use `kinetwin scan`")
    return replace(recording, depth_unit_m=settings.depth_unit_m or recording.depth_unit_m), reader.NAME


def recognise(path: Path) -> list[tuple[ModuleType, Location]]:
    try:
        for candidate in wrappings(open_location(path)):
            for reader in READERS:
                if files := reader.recognise(candidate):
                    return [(reader, file) for file in files]
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error})") from None
    raise InputError(f"{path}: not a capture. Expected one of: {'; '.join(reader.DESCRIPTION for reader in READERS)}")


def _in_scale_of(yardstick: Capture, capture: Capture) -> Capture:
    if (scale := scale_between(yardstick.views, capture.views)) is None:
        raise InputError(
            f"{capture.name} has no scale, and shares too few features with {yardstick.name} to take that one's."
            " If both are in one unit, give it with --depth-unit-m"
        )
    return replace(capture.scaled(scale), is_metric=yardstick.is_metric)
