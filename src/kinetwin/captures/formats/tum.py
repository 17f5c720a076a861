"""TUM RGB-D: `rgb.txt`, `depth.txt` and perhaps `groundtruth.txt`, paired by time."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from kinetwin.captures.files import Location, find, folder_of, require
from kinetwin.captures.recording import Frame, Recording, require_few, whole_frames
from kinetwin.captures.records import numbers, pinhole, pose_of_quaternion, read_text
from kinetwin.captures.settings import ReadSettings, listed_numbers
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import transform

NAME, DESCRIPTION = "tum", "TUM RGB-D (rgb.txt)"

_MOST_LAG_S, _MOST_POSE_GAP_S = 0.03, 0.25


def recognise(location: Location) -> list[Location]:
    return [file] if (file := find(location, "rgb.txt")) and find(location, "depth.txt") else []


def read(file: Location, settings: ReadSettings) -> Recording:
    if not settings.intrinsics:
        raise InputError(f"{file}: a TUM folder holds no intrinsics. Give them with --intrinsics FX,FY,CX,CY")
    # TUM's pixel centres are on whole numbers.
    lens = pinhole(
        np.add(listed_numbers("--intrinsics", settings.intrinsics, "FX,FY,CX,CY"), [0, 0, 0.5, 0.5]), "--intrinsics"
    )
    folder = folder_of(file)
    (colour_times, colours), (times, depths) = _timed(file), _timed(require(folder, "depth.txt"))
    require_few(len(times), file)
    path = find(folder, "groundtruth.txt")
    poses = _poses_at(times, path) if path else [None] * len(times)
    nearest = np.searchsorted((colour_times[1:] + colour_times[:-1]) / 2, times)

    def frame(index: int) -> Frame | str:
        if abs(colour_times[nearest[index]] - times[index]) > _MOST_LAG_S or (path and poses[index] is None):
            return f"a colour image or a pose at {times[index]:.3f} s"
        names = colours[nearest[index]], depths[index]
        colour, depth = (find(folder, name) for name in names)
        return Frame(colour, depth, lens, poses[index]) if colour and depth else names[bool(colour)]

    return Recording(str(file), whole_frames([frame(index) for index in range(len(times))], file), 1 / 5000)


def _timed(file: Location) -> tuple[np.ndarray, list[str]]:
    """Ascending times, and the rest of each line."""
    rows = {}
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if (words := line.strip().split(maxsplit=1)) and not words[0].startswith("#"):
            rows[numbers(words[:1], 1, f"{file}: line {number}")[0].clip(-1e15, 1e15)] = "".join(words[1:])
    if not rows:
        raise InputError(f"{file}: lists nothing")
    return np.array(sorted(rows)), [rows[time] for time in sorted(rows)]


def _poses_at(times: np.ndarray, file: Location) -> list[np.ndarray | None]:
    known, lines = _timed(file)

    def pose(index: int) -> np.ndarray:
        values = numbers(lines[index].split(), 7, where := f"{file}: at {known[index]:.4f} s")
        return pose_of_quaternion(values[3:], values[:3], where)

    def between(time: float) -> np.ndarray | None:
        after = min(int(np.searchsorted(known, time)), len(known) - 1)
        before = max(after - 1, 0)
        if not 0 < known[after] - known[before] < _MOST_POSE_GAP_S or time > known[after]:
            nearest = min(before, after, key=lambda index: abs(known[index] - time))
            return pose(nearest) if abs(known[nearest] - time) < _MOST_LAG_S else None
        share, ends = (time - known[before]) / (known[after] - known[before]), np.array([pose(before), pose(after)])
        turn = Slerp([0, 1], Rotation.from_matrix(ends[:, :3, :3]))(share)
        return transform(turn.as_matrix(), [1 - share, share] @ ends[:, :3, 3])

    return [between(time) for time in times]
