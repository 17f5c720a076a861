"""Stray Scanner: `odometry.csv`, `rgb.mp4`, `depth/` and `confidence/`."""

import csv
from functools import cache

from kinetwin.captures.files import Location, find, find_listed, folder_of, numbered, require
from kinetwin.captures.pictures import MOVIES
from kinetwin.captures.recording import Y_UP, Frame, Lens, Recording, require_few, whole_frames
from kinetwin.captures.records import Record, numbers, pinhole, pose_of_quaternion, read_text, validated
from kinetwin.captures.settings import ReadSettings
from kinetwin.errors import InputError

NAME, DESCRIPTION = "stray", "Stray Scanner (odometry.csv)"


class _Row(Record):
    frame: int
    x: float
    y: float
    z: float
    qx: float
    qy: float
    qz: float
    qw: float
    fx: float | None = None
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None


def recognise(location: Location) -> list[Location]:
    return [file] if (file := find(location, "odometry.csv")) else []


def read(file: Location, settings: ReadSettings) -> Recording:
    from kinetwin.captures.movies import count_frames  # slow to load

    folder, rows = folder_of(file), _rows(file)
    depths, confidences = (numbered(find(folder, kind), r"(\d+)\.(?:png|npy)") for kind in ("depth", "confidence"))
    video = find_listed(folder, "rgb.mp4", MOVIES) or require(folder, "rgb.mp4")

    @cache
    def shared_lens() -> Lens:
        matrix = require(folder, "camera_matrix.csv")
        return pinhole(numbers(read_text(matrix).replace(",", " ").split(), 9, matrix)[[0, 4, 2, 5]], matrix)

    # A video that is one frame short has lost its first.
    count, recorded = count_frames(video), 1 + max([*depths, *(row.frame for row in rows)], default=0)
    lost = int(count == recorded - 1)

    def frame(row: _Row) -> Frame | str:
        if row.frame not in depths or not 0 <= row.frame - lost < count:
            return f"the {'colour' if row.frame in depths else 'depth'} of frame {row.frame}"
        where, own = f"{file}: frame {row.frame}", [value for value in (row.fx, row.fy, row.cx, row.cy) if value]
        T = pose_of_quaternion([row.qx, row.qy, row.qz, row.qw], [row.x, row.y, row.z], where)
        lens = pinhole(own, where) if len(own) == 4 else shared_lens()
        return Frame(row.frame - lost, depths[row.frame], lens, T, confidence=confidences.get(row.frame))

    return Recording(str(file), whole_frames([frame(row) for row in rows], file), up=Y_UP, video=video)


def _rows(file: Location) -> list[_Row]:
    """By frame."""
    lines = read_text(file).splitlines()
    require_few(len(lines) - 1, file)
    if lines and "qw" not in lines[0].lower().replace(" ", "").replace('"', "").split(","):
        raise InputError(f"{file}: the first line must name the columns, with commas between, as the app wrote it")
    try:
        cells = [
            {key.strip().lower(): value for key, value in row.items() if key and value}
            for row in csv.DictReader(lines, skipinitialspace=True)
        ]
    except csv.Error as error:
        raise InputError(f"{file}: broken CSV ({error})") from None
    rows = [validated(_Row, row, f"{file}: row {number}") for number, row in enumerate(cells, 1) if row]
    return [row for _, row in sorted({row.frame: row for row in rows}.items())]
