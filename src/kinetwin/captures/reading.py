"""Recognising a capture's format, and reading it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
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
    walk,
)
from kinetwin.captures.loading import load_capture
from kinetwin.captures.pictures import footage_in
from kinetwin.captures.recording import Recording
from kinetwin.captures.settings import ReadSettings
from kinetwin.captures.views import with_masks_understood
from kinetwin.captures.without_depth import load_by_stereo
from kinetwin.errors import InputError
from kinetwin.registration.scale import scale_between

READERS = artgs, nerfstudio, record3d, stray, polycam, scanner_app, open3d, tum, colmap, mesh, ply, walk
MOST_STATES = 24
_SAME_UNIT = 0.01  # about the error of a scale from features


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
    listed = [None if reader is walk else _listed(reader, file, settings) for reader, file in states]
    return [
        _loaded(one or walk.read(file, settings), reader) for one, (reader, file) in zip(listed, states, strict=True)
    ]


def read_video(path: Path, settings: ReadSettings) -> tuple[Recording, str] | list[Location]:
    """One recording with depth and the name of its format. Or else a movie, or its frames in order."""
    (reader, file), *others = recognise(path)
    if reader is walk:
        return footage_in(file, prefers_movie=True)
    recording = _listed(reader, file, settings)
    if others or not isinstance(recording, Recording):
        holds = "the states of a scan" if others else "no frames"
        raise InputError(f"{path}: a video needs one recording, and this holds {holds}. Use `kinetwin scan`")
    if not recording.has_depth:
        return [frame.colour for frame in recording.frames if not isinstance(frame.colour, int)]
    return recording, reader.NAME


def _listed(reader: ModuleType, file: Location, settings: ReadSettings) -> Capture | Recording:
    one: Capture | Recording = reader.read(file, settings)
    if isinstance(one, Capture):
        return one
    return with_masks_understood(replace(one, depth_unit_m=settings.depth_unit_m or one.depth_unit_m))


def _loaded(one: Capture | Recording, reader: ModuleType) -> Capture:
    return one if isinstance(one, Capture) else (load_capture if one.has_depth else load_by_stereo)(one, reader.NAME)


def recognise(path: Path) -> list[tuple[ModuleType, Location]]:
    try:
        candidates = list(wrappings(open_location(path)))
        # Pictures beside a capture are only its previews or textures.
        for candidate, reader in (*product(candidates, READERS[:-1]), *product(candidates, READERS[-1:])):
            if files := reader.recognise(candidate):
                return [(reader, file) for file in files]
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error})") from None
    if path.suffix.lower() in (".spz", ".splat", ".ksplat", ".sog"):
        raise InputError(f"{path}: these Gaussian splats are compressed. Export them as a plain PLY")
    raise InputError(f"{path}: not a capture. Expected one of: {'; '.join(reader.DESCRIPTION for reader in READERS)}")


def _in_scale_of(yardstick: Capture, capture: Capture) -> Capture:
    scale, alike = (
        scale_between(yardstick.views, capture.views),
        yardstick.source.world_unit_m / capture.source.world_unit_m,
    )
    may_share_a_unit = capture.stereo_error_m and capture.source.has_poses and yardstick.source.has_poses
    if may_share_a_unit and abs((scale or alike) / alike - 1) < _SAME_UNIT:
        scale = alike
    if scale is None:
        raise InputError(
            f"{capture.name} has no scale, and shares too few features with {yardstick.name} to take that one's."
            " Scan the same side in both. If both have depth in one unit, give it with --depth-unit-m"
        )
    return replace(capture.scaled(scale), is_metric=yardstick.is_metric)
