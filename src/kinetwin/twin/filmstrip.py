"""The few input frames that go with a twin. They show the object, and nothing of its room or of who stands there."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View, spread_over
from kinetwin.model.frames import Frame
from kinetwin.model.twin import Twin
from kinetwin.surfaces.drawing import visible_faces
from kinetwin.surfaces.images import jpeg
from kinetwin.surfaces.mesh import Mesh

_STATES_SHOWN, _FRAMES_PER_STATE, _FRAME_SIDE_PX = 4, 3, 640
_FILM_FRAMES = 16
_BORDER, _MARGIN, _GAP = 0.08, 0.01, 0.03  # shares of the frame's longer side
_IN_FRONT, _ON_SURFACE = 0.06, 0.02  # of the object's size


def sample_frames(twin: Twin, views: Sequence[list[View]]) -> list[Frame]:
    """Return views of some states that face the moving parts from different sides."""
    frames = []
    for state in spread_over(len(views), _STATES_SHOWN):
        own = [view.moved(rigid.invert(twin.world_from_model)) for view in views[state] if view.keep.any()]
        sides = np.array([-view.camera.T_world_camera[:3, 2] for view in own])
        wanted = [[1, side, 0.5] for side in np.linspace(-0.9, 0.9, _FRAMES_PER_STATE)]
        points = _scene(twin, state).vertices
        frames += [_frame(twin, state, own[index], points) for index in dict.fromkeys((wanted @ sides.T).argmax(1))]
    return frames


def film_strip(twin: Twin, views: Mapping[int, View], most: int = _FILM_FRAMES) -> list[Frame]:
    """Return frames from the first state to the last, each cropped to all that the object's parts sweep."""
    states = list(views)
    states = [states[i] for i in spread_over(len(states), most)]
    points = np.concatenate([_scene(twin, state).vertices[::10] for state in states])
    T_model_world = rigid.invert(twin.world_from_model)
    return parallel_map(lambda state: _frame(twin, state, views[state].moved(T_model_world), points), states)


def cut_out(twin: Twin, frame: Frame) -> Frame:
    """Return the frame with no more than the twin's outline holds, if it was stored with its room."""
    if frame.is_cut_out:
        return frame
    colour = np.asarray(Image.open(io.BytesIO(frame.jpeg)).convert("RGB"))
    is_object = np.isfinite(_drawn_depth_m(twin, frame.state, frame.camera))
    return replace(frame, jpeg=_on_white(colour, is_object), is_cut_out=True)


def _frame(twin: Twin, state: int, view: View, points: np.ndarray) -> Frame:
    camera = view.camera.resized(*view.finest_colour.shape[1::-1])
    size, pixels = np.array([camera.width, camera.height]), camera.project(points)
    low, high = np.nanmin(pixels, axis=0), np.nanmax(pixels, axis=0)
    left, top = np.clip(low - _BORDER * (high - low).max(), 0, size - 1).astype(int).tolist()
    right, bottom = (np.clip(high + _BORDER * (high - low).max(), 0, size - 1).astype(int) + 1).tolist()
    camera = camera.cropped(left, top, right, bottom).within(_FRAME_SIDE_PX)

    drawn_m = _drawn_depth_m(twin, state, view.camera)
    is_hidden = (view.depth_m > 0) & (view.depth_m < drawn_m - _IN_FRONT * twin.size_m)
    is_kept = view.keep
    if not twin.is_shape_assumed:  # or the depth is only the twin's own
        is_kept = is_kept | np.isclose(view.depth_m, drawn_m, 0, _ON_SURFACE * twin.size_m) & np.isfinite(drawn_m)
    # Holes in the depth are closed. What reaches in from outside, such as an arm, leaves no hole but a bay.
    is_object = _morphed(is_kept, cv2.MORPH_CLOSE, _GAP * max(view.keep.shape)) & np.isfinite(drawn_m) & ~is_hidden
    rgba = np.dstack([view.finest_colour, cv2.resize(is_object * np.uint8(255), size.tolist())])
    rgba = cv2.resize(rgba[top:bottom, left:right], (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    return Frame(state, camera, _on_white(rgba[..., :3], rgba[..., 3] >= 128), is_cut_out=True)


def _on_white(colour: np.ndarray, is_object: np.ndarray) -> bytes:
    is_shown = _morphed(is_object, cv2.MORPH_DILATE, 2 * _MARGIN * max(is_object.shape))
    return jpeg(np.where(is_shown[..., None], colour, np.uint8(255)))


def _morphed(mask: np.ndarray, operation: int, width_px: float) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(int(width_px) | 1, 3),) * 2)
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disc) > 0


def _drawn_depth_m(twin: Twin, state: int, camera: Camera) -> np.ndarray:
    scene = _scene(twin, state)
    return visible_faces(scene.vertices, scene.faces, camera)[0]


def _scene(twin: Twin, state: int) -> Mesh:
    return Mesh.joined([replace(mesh, texture=None) for mesh in twin.posed(twin.states[state]).values()])
