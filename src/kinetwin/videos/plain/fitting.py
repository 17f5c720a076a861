"""Fitting boxes to the pictures: a part's by what moves with it, and a base's by what stands out."""

from dataclasses import replace

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.views import Camera
from kinetwin.videos.plain.skin import skin_in
from kinetwin.videos.rig import Rig

_SIDE_PX, _FRAMES = 200, 8
_APART = 0.06, 0.25  # between compared keyframes, as shares of the part's range
_UNLIKE = 45.0  # a summed difference of the channels, beyond which all are alike
_SKIN_PRICE, _TRACKS_WORTH, _EDGES_WORTH = 0.2, 0.15, 0.5
_STEPS = 0.3, 0.2, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01  # of the box's size
_MOST_SKIN = 0.2  # of the picture. More is paint of that colour
_THINNEST = 0.02
_EDGE_SLACK = 0.02  # of the picture


def fitted_to_motion(
    box: Box, points: np.ndarray, rig: Rig, part: int, pictures: list[np.ndarray], camera: Camera
) -> Box:
    """A pixel is on the part if other keyframes show its colour where the part takes it, and not where it is.

    The box's second axis points away from the hinge, and its face there stays.
    """
    camera, travels = camera.within(_SIDE_PX), rig.links[part - 1].travels
    rows, columns = np.indices((camera.height, camera.width)).reshape(2, -1)
    rays = camera.unproject(rows, columns, np.ones(len(rows)))

    def small(frame: int) -> np.ndarray:
        picture = cv2.resize(pictures[frame], (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(picture, (0, 0), 1.0)

    def nearest(travel: float) -> int:
        return int(np.abs(travels - travel).argmin())

    frames = {nearest(one): list[int]() for one in np.linspace(travels.min(), travels.max(), _FRAMES)}
    for frame, others in frames.items():
        wanted = travels[frame] + np.ptp(travels) * np.outer([-1, 1], _APART).ravel()
        others += [nearest(one) for one in wanted if travels.min() <= one <= travels.max()]
    colours = {frame: small(frame) for frame in {*frames, *(one for others in frames.values() for one in others)}}
    skins = np.array([skin_in(colours[frame]).ravel() for frame in frames])
    prices = dict(zip(frames, _SKIN_PRICE * skins * (skins.mean() < _MOST_SKIN), strict=True))

    def unlikeness(poses: np.ndarray, frame: int, other: int, points: np.ndarray, own: np.ndarray) -> np.ndarray:
        rows, columns = camera.looked_up(rigid.apply(poses[other] @ rigid.invert(poses[frame]), points))
        return np.minimum(cv2.absdiff(colours[other][rows, columns], own) @ np.ones(3) / _UNLIKE, 1)

    def moving_with(trial: Box) -> float:
        total = 0.0
        for frame, others in frames.items():
            depths = trial.moved(rig.poses[part, frame]).depths(rays)
            if len(hit := np.flatnonzero(np.isfinite(depths))):
                seen, own = rays[hit] * depths[hit, None], colours[frame].reshape(-1, 3)[hit]
                still, moving = (
                    np.mean([unlikeness(rig.poses[body], frame, other, seen, own) for other in others], axis=0)
                    for body in (0, part)
                )
                total += np.sum(still - moving - prices[frame][hit])
        return total / area_px

    def worth(trial: Box) -> float:
        held = np.all(np.abs(points @ trial.axes.T - trial.ends.mean(0)) < trial.sides / 2 + 0.03 * size, 1)
        edged = [_edged(colours[f], camera.project(trial.moved(rig.poses[part, f]).corners()), 1) for f in frames]
        return float(moving_with(trial) + _TRACKS_WORTH * held.mean() + _EDGES_WORTH * np.mean(edged))

    area_px = 1 + sum(np.isfinite(box.moved(rig.poses[part, frame]).depths(rays)).sum() for frame in frames)
    size = box.sides.max()
    best = worth(box)
    for step in _STEPS:
        for end, axis in (0, 0), (1, 0), (1, 1), (0, 2), (1, 2):
            for way in -1, 1:
                ends = box.ends.copy()
                ends[end, axis] += way * step * size
                if (
                    np.diff(ends, axis=0).min() > _THINNEST * size
                    and (score := worth(trial := replace(box, ends=ends))) > best
                ):
                    box, best = trial, score
                    break
    return box


def standing_out(picture: np.ndarray, pixels: np.ndarray) -> float:
    """0 to 2: how much of the outline of some points has an edge along it, and how other its colours are inside."""
    if not np.isfinite(pixels).all():
        return 0.0
    smooth, slack_px = cv2.GaussianBlur(picture, (0, 0), 1.2), round(_EDGE_SLACK * max(picture.shape))
    hull = cv2.convexHull(pixels.astype(np.float32)).round().astype(np.int32)
    inside = cv2.fillConvexPoly(np.zeros(picture.shape[:2], np.uint8), hull, 1)
    around = cv2.dilate(inside, np.ones((4 * slack_px + 1,) * 2, np.uint8)) - inside
    own, theirs = (cv2.calcHist([smooth], [0, 1, 2], mask, [6] * 3, [0, 256] * 3).ravel() for mask in (inside, around))
    other = np.abs(own / max(own.sum(), 1) - theirs / max(theirs.sum(), 1)).sum() / 2
    return float(_edged(smooth, pixels, slack_px) + other)


def _edged(picture: np.ndarray, pixels: np.ndarray, slack_px: int) -> float:
    if not np.isfinite(pixels).all():
        return 0.0
    hull = cv2.convexHull(pixels.astype(np.float32))[:, 0]
    sides = list(zip(hull, np.roll(hull, 1, axis=0), strict=True))
    lengths_px = [rigid.length(end - start) + 1e-9 for start, end in sides]
    return float(np.average([_edged_share(picture, *side, slack_px) for side in sides], weights=lengths_px))


def _edged_share(picture: np.ndarray, start: np.ndarray, end: np.ndarray, slack_px: int) -> float:
    """Of the best line whose ends are each a little off. Clutter has many edges, but they do not line up."""
    across, offsets = rigid.unit(end - start)[::-1] * [1, -1], np.arange(-slack_px - 1, slack_px + 2)
    places = (np.linspace(start, end, 40)[:, None] + offsets[:, None] * across).astype(np.float32)
    strip = cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    steps = np.tanh((strip[:, 2:].astype(float) - strip[:, :-2]) / 12)
    firsts, lasts = np.indices((steps.shape[1],) * 2).reshape(2, -1)
    lines = np.linspace(firsts, lasts, 40).round().astype(int)
    return float(np.abs(steps[np.arange(40)[:, None], lines].mean(0)).max())
