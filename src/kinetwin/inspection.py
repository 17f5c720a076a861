"""What a capture holds, how good it is, and what to record again."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetwin.captures.capture import Capture
from kinetwin.captures.formats import walk
from kinetwin.captures.pictures import footage_in
from kinetwin.captures.reading import read_all, recognise
from kinetwin.captures.settings import ReadSettings
from kinetwin.compute import one_blas_thread
from kinetwin.errors import InputError, NothingMovedError
from kinetwin.geometry import rigid
from kinetwin.geometry.views import depth_noise_m, pixel_size_m
from kinetwin.structure.search import MOST_JOINTS
from kinetwin.videos.plain.clip import Clip, read_clip
from kinetwin.videos.plain.motion.solving import solve
from kinetwin.videos.plain.shape.stereo import LEAST_SWEEP_RAD, sweep_rad

_WIDEST_STEP_DEG = 60  # between two cameras that still see all that lies between them


@dataclass(frozen=True)
class Inspection:
    """What a cloud or a mesh cannot have is None."""

    path: str
    format: str
    frames: int
    keyframes: int | None = None
    image_size: tuple[int, int] | None = None
    depth_size: tuple[int, int] | None = None  # as used
    depth_unit_m: float | None = None
    depth_range_m: tuple[float, float] | None = None  # without the nearest and furthest hundredth
    depth_share: float | None = None  # of the pixels
    pixel_mm: float | None = None  # the surface that one typically covers
    poses: str | None = None  # given or estimated
    agreement_mm: float | None = None  # the median distance from a frame's points to an overlapping frame's surface
    refined_agreement_mm: float | None = None  # after the poses are refined
    around_deg: int | None = None  # how much of the way round the cameras looked from
    elevation_deg: tuple[int, int] | None = None  # how far they looked down, least and most
    joints: int | None = None  # that a plain video shows
    weak_joints: int | None = None
    box_m: tuple[float, ...] = ()  # around the surface, as --crop takes it
    advice: tuple[str, ...] = ()


@one_blas_thread()
def inspect(path: str | os.PathLike[str], settings: ReadSettings | None = None) -> Inspection:
    """Describe one state, or a plain video in which a part moves. Of a folder with two states, it takes the first."""
    state = reader, location = recognise(Path(path))[0]
    video, as_video = None, ""
    if reader is walk:
        files = footage_in(location, prefers_movie=False)
        try:
            video = _of_video(str(path), read_clip(files, str(path)))
        except NothingMovedError as error:
            as_video = f". As a video of a part that is opened: {error}"
        except InputError:  # photos from a walk need not follow on from each other
            pass
    if video and video.joints != video.weak_joints:
        return video
    try:
        return _of_state(str(path), read_all([state], settings or ReadSettings())[0])
    except InputError as error:
        if video:
            return video
        raise InputError(f"{error}{as_video}") from None


def _of_video(path: str, clip: Clip) -> Inspection:
    solution, *_ = solve(clip, MOST_JOINTS, np.random.default_rng(0))
    around_rad = sweep_rad(solution.mechanism.T_camera_base, solution.points(1).mean(0))
    weak = sum(link.support.is_weak for link in solution.mechanism.links)
    faults = {
        "A part moves in it, so it is for `kinetwin video`. Give the scale with --size.": True,
        "A joint is hardly determined. Film it from the side, and open that part slowly and fully.": weak > 0,
        "The shape will be assumed. To have it measured, walk past as it opens.": around_rad < LEAST_SWEEP_RAD,
    }
    return Inspection(
        path,
        "video",
        clip.frames,
        len(clip),
        clip.size,
        poses="estimated",
        around_deg=round(np.degrees(around_rad)),
        joints=len(solution.mechanism.links),
        weak_joints=weak,
        advice=tuple(advice for advice, applies in faults.items() if applies),
    )


def _of_state(path: str, capture: Capture) -> Inspection:
    source, views = capture.source, capture.views
    points = np.concatenate([view.points(4) for view in views] + [views[0].points()])
    box_m = tuple(np.quantile(points, [0.005, 0.995], axis=0).round(3).ravel().tolist())
    if source.agreement is None:
        return Inspection(path, source.format, source.frames, box_m=box_m)

    looks = np.array([view.camera.T_world_camera[:3, 2] for view in views]) @ rigid.frame_around(capture.up).T
    headings_deg = np.sort(np.degrees(np.arctan2(looks[:, 1], looks[:, 0])))
    steps_deg = np.diff(headings_deg, append=headings_deg[0] + 360)
    elevations_deg = np.degrees(np.arcsin(np.clip(-looks[:, 2], -1, 1))).round().astype(int)
    depths_m = np.concatenate([view.depth_m[view.keep][::7] for view in views])
    low_m, high_m = np.quantile(depths_m, [0.01, 0.99]).astype(float).round(3).tolist()
    around_deg = round(steps_deg[steps_deg < _WIDEST_STEP_DEG].sum())
    depth_share = round(float(np.mean([view.keep.mean() for view in views])), 3)
    return Inspection(
        path,
        source.format,
        source.frames,
        len(views),
        source.image_size,
        (views[0].camera.width, views[0].camera.height),
        source.depth_unit_m,
        (low_m, high_m),
        depth_share,
        _millimetres(pixel_size_m(views)),
        "given" if source.has_poses else "estimated",
        _millimetres(source.agreement.given_m),
        _millimetres(source.agreement.refined_m),
        around_deg,
        (int(elevations_deg.min()), int(elevations_deg.max())),
        box_m=box_m,
        advice=tuple(
            _advice(capture, around_deg, int(np.ptp(elevations_deg)), depth_share, float(np.median(depths_m)))
        ),
    )


def _advice(capture: Capture, around_deg: int, heights_deg: int, depth_share: float, depth_m: float) -> list[str]:
    agreement = capture.source.agreement
    assert agreement
    faults = {
        "Walk further round: only the side that was seen becomes mesh. Half a turn is usually enough.": around_deg < 90,
        "Record from higher and lower too, to see into drawers and under edges.": heights_deg < 15,
        "Many frames overlap no other. Move more slowly, or check the poses' axes.": len(capture.views) > 1
        and agreement.overlapping_share < 0.7,
        "The frames disagree. Keep everything still, move slowly, and avoid glass and mirrors.": 0.01 * depth_m
        < agreement.refined_m
        < np.inf,
        "Most pixels have no sure depth. Go closer, and keep out of direct sunlight.": depth_share < 0.4
        and not capture.is_cut_out,
        "Go closer: parts under 5 cm will be lost at this distance.": max(
            pixel_size_m(capture.views), depth_noise_m(capture.views)
        )
        > 0.015,
    }
    return [advice for advice, applies in faults.items() if applies]


def _millimetres(length_m: float) -> float | None:
    return round(1000 * length_m, 2) if np.isfinite(length_m) else None
