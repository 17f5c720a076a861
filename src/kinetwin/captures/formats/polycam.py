"""Polycam's raw export: `keyframes/` with a file per timestamp in each of its folders."""

from kinetwin.captures.files import Location, find, numbered
from kinetwin.captures.pixels import IMAGE_PATTERN
from kinetwin.captures.recording import Y_UP, Frame, Recording, require_few, whole_frames
from kinetwin.captures.records import T_OPENGL_OPENCV, Record, Side, pinhole, pose_of_matrix, read_json, validated
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "polycam", "Polycam raw (keyframes/)"

_LEAST_CORRECTED = 0.8  # of the frames; with fewer, the raw ones serve better


class _Camera(Record):
    fx: float
    fy: float
    cx: float
    cy: float
    width: Side | None = None
    height: Side | None = None
    t_00: float
    t_01: float
    t_02: float
    t_03: float
    t_10: float
    t_11: float
    t_12: float
    t_13: float
    t_20: float
    t_21: float
    t_22: float
    t_23: float


def recognise(location: Location) -> list[Location]:
    folder = find(location, "keyframes") or location
    return [folder] if (find(folder, "cameras") or find(folder, "corrected_cameras")) and find(folder, "depth") else []


def read(folder: Location, settings: ReadSettings) -> Recording:
    def files(kind: str, suffix: str) -> dict[int, Location]:
        return numbered(find(folder, kind), rf"(\d+)\.{suffix}")

    depths, confidences = files("depth", "png"), files("confidence", "png")
    require_few(len(depths), folder)
    # Corrected poses are in a world of their own, so all are taken from one set.
    raw, corrected = (
        (files(f"{kind}images", IMAGE_PATTERN), files(f"{kind}cameras", "json")) for kind in ("", "corrected_")
    )
    counts = [len(images.keys() & cameras.keys() & depths.keys()) for images, cameras in (raw, corrected)]
    images, cameras = corrected if counts[1] and counts[1] >= _LEAST_CORRECTED * counts[0] else raw

    def frame(time: int) -> Frame | str:
        for kind, some in ("image", images), ("camera", cameras), ("depth", depths):
            if time not in some:
                return f"the {kind} of {time}"
        file = cameras[time]
        camera = validated(_Camera, read_json(file), file)
        T = pose_of_matrix([[getattr(camera, f"t_{row}{column}") for column in range(4)] for row in range(3)], file)
        lens = pinhole([camera.fx, camera.fy, camera.cx, camera.cy], file, camera.width, camera.height)
        return Frame(images[time], depths[time], lens, T @ T_OPENGL_OPENCV, confidence=confidences.get(time))

    return Recording(
        str(folder), whole_frames([frame(time) for time in sorted(images | cameras | depths)], folder), up=Y_UP
    )
