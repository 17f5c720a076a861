"""Each view's depth from its neighbours, where several views agree on it."""

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.views import View
from kinetwin.stereo.outlines import hull_depths
from kinetwin.stereo.patchmatch import Picture, matched

FEWEST_VIEWS = 8
DEPTH_ERROR = 0.0016  # as a share of the depth. It is alike in all views, so their agreement does not show it
_MOST_SIDE_PX = 256
_SPAN = 0.3, 4.0  # of the distance to the object
_PARTNERS, _JUDGES, _BEST_ANGLE_RAD = 5, 10, np.radians(15)
_WORST_COST = 0.55
_AGREEING, _FEWEST_AGREEING = 0.005, 2  # the first is a share of the depth


def looked_at(poses: np.ndarray, name: str) -> np.ndarray:
    """The point nearest to all the cameras' axes, for (N, 4, 4) T_world_camera."""
    eyes, ahead = poses[:, :3, 3], poses[:, :3, 2]
    across = np.eye(3) - ahead[:, :, None] * ahead[:, None]
    if len(poses) >= FEWEST_VIEWS and np.linalg.eigvalsh(across.mean(0))[0] > 0.01:
        centre = np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, eyes))
        if np.mean(rigid.dot(centre - eyes, ahead) > 0) > 0.8:
            return centre
    raise InputError(
        f"{name}: with no depth, a state needs at least {FEWEST_VIEWS} pictures from around the object, with it in"
        " their middle"
    )


def with_stereo_depth(views: list[View], is_masked: bool, name: str) -> list[View]:
    """Smaller views, from ones that have only their colour, and their masks as `keep`."""
    poses = np.array([view.camera.T_world_camera for view in views])
    offsets = poses[:, :3, 3] - looked_at(poses, name)
    span_m = _SPAN[0] * rigid.length(offsets).min(), _SPAN[1] * float(np.median(rigid.length(offsets)))
    angles = np.arccos(np.clip(rigid.unit(offsets) @ rigid.unit(offsets).T, -1, 1))
    order = np.argsort(np.abs(np.log((angles + 1e-9) / _BEST_ANGLE_RAD)), axis=1)[:, :-1]

    cameras, shape = (
        [view.camera.within(_MOST_SIDE_PX) for view in views],
        np.max([view.keep.shape for view in views], axis=0),
    )
    pictures = parallel_map(lambda view: Picture.of(view, shape), views)
    hulls_m = hull_depths(views, cameras, span_m) if is_masked else [None] * len(views)

    def measured(index: int) -> View:
        view, camera = views[index], cameras[index]
        partners, size = [pictures[other] for other in order[index, :_PARTNERS]], (camera.width, camera.height)
        depth_m, costs, is_blank = matched(pictures[index], partners, camera, hulls_m[index], span_m)
        keep = (costs < _WORST_COST) & (is_masked | ~is_blank)
        is_empty = cv2.resize(view.keep.astype(np.float32), size, interpolation=cv2.INTER_AREA) < 0.1
        depth_m = np.where(is_empty, np.float32(np.inf), depth_m * keep)
        return View(camera, depth_m, cv2.resize(view.colour, size, interpolation=cv2.INTER_AREA), keep, view.colour)

    views = parallel_map(measured, range(len(views)))
    return parallel_map(lambda i: _agreed(views[i], [views[other] for other in order[i, :_JUDGES]]), range(len(views)))


def _agreed(view: View, judges: list[View]) -> View:
    """The mean of the depths that agree, where enough do and few judges see through it."""
    points, own_m = view.points(), view.depth_m[view.keep]
    agreeing, refuting, shifts = np.zeros((3, len(points)))
    for judge in judges:
        pixels = np.nan_to_num(judge.camera.project(points), nan=-1)
        columns, rows = np.floor(pixels).clip(-1, judge.keep.shape[::-1]).astype(int).T + 1
        theirs_m = np.pad(judge.depth_m, 1)[rows, columns]
        gaps = theirs_m / rigid.apply(rigid.invert(judge.camera.T_world_camera), points)[:, 2] - 1
        is_close = np.abs(gaps) < _AGREEING
        agreeing, shifts = agreeing + is_close, shifts + np.where(is_close, gaps, 0)
        refuting += (gaps > 4 * _AGREEING) & np.isfinite(gaps)
    depth_m = view.depth_m.copy()
    depth_m[view.keep] = (
        own_m * (1 + shifts / (agreeing + 1)) * ((agreeing >= _FEWEST_AGREEING) & (refuting < agreeing / 2))
    )
    return View(view.camera, depth_m, view.colour, view.keep & (depth_m > 0), view.detail)
