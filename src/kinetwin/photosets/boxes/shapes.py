"""Meshes for the boxes: carved by the outlines, and hollow behind a door or a drawer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from skimage.measure import marching_cubes

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.views import Camera
from kinetwin.photosets.boxes.part import BoxPart
from kinetwin.surfaces.mesh import Mesh

Field = Callable[[np.ndarray], np.ndarray]  # about how far (N, 3) points are outside a solid

_CELLS, _FEWEST_CELLS = 96, 8  # along the longest side, and along any
_WALL = 0.025  # of the body's size
_SLACK_PX, _MIRROR_LOSS = 1.0, 0.04  # the second is a share of the outline
_DRAWER_DEPTH = 0.85  # of the body's


def body_mesh(box: Box, part: BoxPart, outline: np.ndarray, camera: Camera, up: np.ndarray) -> Mesh:
    """One view carves only what it sees past. Most things are alike left and right, so its mirror images carve too."""
    points, outside = _grid(box), _outside(outline, camera)
    field, wall = np.maximum(_solid(box)(points), outside(points)), _WALL * np.ptp(box.ends, axis=0).max()
    for axis in np.flatnonzero(np.abs(box.axes @ up) < 0.5).tolist():
        mirrored = np.maximum(field, np.flip(field, axis))
        if _area_px(points[mirrored < 0], camera) > (1 - _MIRROR_LOSS) * _area_px(points[field < 0], camera):
            field = mirrored
    for hollow in filter(None, (part.box, _room(part, box, wall))):
        field = np.maximum(field, -_solid(hollow)(points))
    return _meshed(field, points)


def part_mesh(part: BoxPart, body: Box, masks: Sequence[np.ndarray], camera: Camera, up: np.ndarray) -> Mesh:
    box, wall = part.box, _WALL * np.ptp(body.ends, axis=0).max()
    room = _room(part, body, wall) if part.type == "prismatic" else None
    ends = box.ends.copy()
    if part.type == "prismatic":
        depth = _DRAWER_DEPTH * (ends[0, 2] - room.ends[0, 2]) if room else 0
        ends[0, 2] -= max(depth, np.ptp(part.values))
    points = _grid(replace(box, ends=ends))
    field = _solid(box if room else replace(box, ends=ends))(points)
    for mask, T in zip(masks, part.joint.at_each(part.values), strict=True):
        field = np.maximum(field, _outside(mask, camera)(rigid.apply(T, points)))

    sides = np.ptp(box.ends, axis=0)
    if room:  # a tray, open at the top
        tray = _inset(replace(box, ends=np.column_stack([room.ends[:, :2], ends[:, 2]])), [wall / 4, wall / 4, 0])
        top = np.sign(np.rint(box.axes @ up))
        inside = _inset(tray, wall * 0.7)
        inside = replace(inside, ends=inside.ends + 2 * wall * np.array([np.minimum(top, 0), np.maximum(top, 0)]))
        field = np.minimum(field, np.maximum(_solid(tray)(points), -_solid(inside)(points)))
    elif part.type == "revolute" and sides[2] > 4 * wall and sides[:2].min() > 8 * wall:  # a deep lid
        inside = _inset(box, wall)
        field = np.maximum(field, -_solid(replace(inside, ends=inside.ends - [[0, 0, 2 * wall], [0, 0, 0]]))(points))
    return _meshed(field, points)


def _room(part: BoxPart, body: Box, wall: float) -> Box | None:
    """The hollow behind a part, along that part's axes. None if the body is too slight to have one."""
    own, heights = part.box, body.corners() @ part.box.axes.T
    low, high = np.maximum(own.ends[0], heights.min(0) + wall), np.minimum(own.ends[1], heights.max(0) - wall)
    low[2], high[2] = heights[:, 2].min() + wall, heights[:, 2].max() + wall
    return Box(own.axes, np.array([low, high])) if (high - low).min() > 4 * wall else None


def _inset(box: Box, by: float | list[float]) -> Box:
    return replace(box, ends=box.ends + np.multiply(by, [[1], [-1]]))


def _solid(box: Box) -> Field:
    return lambda points: (np.abs(points @ box.axes.T - box.ends.mean(0)) - np.ptp(box.ends, axis=0) / 2).max(-1)


def _outside(mask: np.ndarray, camera: Camera) -> Field:
    """NaN in the mask, like all beyond the picture, carves nothing."""
    is_empty = mask < 0.5
    outer, inner = (cv2.distanceTransform(one.view(np.uint8), cv2.DIST_L2, 5) for one in (is_empty, ~is_empty))
    signed_px = cv2.GaussianBlur(np.where(is_empty, outer - 0.5, 0.5 - np.minimum(inner, 20)), (0, 0), 1.0) - _SLACK_PX

    def field(points: np.ndarray) -> np.ndarray:
        flat = points.reshape(-1, 3)
        places = np.nan_to_num(camera.project(flat))[:, ::-1].T - 0.5
        return (map_coordinates(signed_px, places, order=1, cval=-20) * flat[:, 2] / camera.fx).reshape(
            points.shape[:-1]
        )

    return field


def _grid(box: Box) -> np.ndarray:
    """(X, Y, Z, 3) with a cell to spare on each side."""
    sides = np.ptp(box.ends, axis=0)
    counts = np.maximum(np.rint(_CELLS * sides / sides.max()), _FEWEST_CELLS)
    marks = [
        low + (np.arange(-1, count + 1) + 0.5) * side / count
        for low, side, count in zip(box.ends[0], sides, counts, strict=True)
    ]
    return np.stack(np.meshgrid(*marks, indexing="ij"), -1) @ box.axes


def _area_px(points: np.ndarray, camera: Camera) -> int:
    return len(np.unique((camera.project(points) / 3).astype(int) @ [1, camera.width]))


def _meshed(field: np.ndarray, points: np.ndarray) -> Mesh:
    if field.min() >= 0:  # the outlines leave nothing, so they are not to be trusted
        field = np.pad(np.full(np.subtract(field.shape, 2), -1.0), 1, constant_values=1)
    cells, faces = marching_cubes(field, 0.0)[:2]
    steps = np.array([points[1, 0, 0], points[0, 1, 0], points[0, 0, 1]]) - points[0, 0, 0]
    return Mesh(
        points[0, 0, 0] + cells @ steps, faces[:, :: int(np.sign(np.linalg.det(steps)))], np.ones((len(cells), 3))
    )
