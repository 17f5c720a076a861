"""What a twin takes from the input's images: its textures, and a few frames to be compared with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.views import View, cameras_facing, pixel_size_m, spread_over
from kinetwin.surfaces.baking import Sighting, baked
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.images import jpeg
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.frames import Frame
from kinetwin.twin.model import Twin

_MOST_TEXELS = 3_000_000
_TEXEL_PX = 0.7
_STATES_SHOWN, _FRAMES_PER_STATE, _FRAME_SIDE_PX = 4, 3, 640
_FILM_FRAMES = 16


def textured(twin: Twin, seen: Mapping[int, list[View]] | None = None, slack_m: float = 0.0) -> Twin:
    """From some states' views, in the first input's world. With none, from the splats or the vertex colours."""
    if all(mesh.texture for mesh in twin.parts.values()):
        return twin
    states = [twin.states[state] for state in seen or {}]
    views = [[view.moved(rigid.invert(twin.world_from_model)) for view in own] for own in (seen or {}).values()]
    if not views and twin.splats:
        states, slack_m = [twin.opened(0), twin.opened(1)], twin.size_m / 200
        views = [list(_views_of_splats(twin, state)) for state in states]
    area_m2 = sum(rigid.length(mesh.area_vectors()).sum() for mesh in twin.parts.values())
    pixels_m = [
        pixel_size_m(own) * len(own[0].colour) / len(own[0].finest_colour)
        for own in views
        if any(view.keep.any() for view in own)
    ]
    finest_m = _TEXEL_PX * min(pixels_m) if pixels_m else twin.size_m / 200
    texel_m = max(finest_m, float(np.sqrt(area_m2 / _MOST_TEXELS)))

    def painted(name: str) -> Mesh:
        sightings = [Sighting(twin.poses(state)[name], own) for state, own in zip(states, views, strict=False)]
        return baked(twin.parts[name], texel_m, sightings, slack_m, twin.lighting)

    return replace(twin, parts={name: mesh if mesh.texture else painted(name) for name, mesh in twin.parts.items()})


def _views_of_splats(twin: Twin, state: dict[str, float]) -> Iterator[View]:
    """From all round, with the splats' colour over the meshes' depth."""
    splats, mesh = twin.posed_splats(state), Mesh.joined(list(twin.posed(state).values()))
    for camera in cameras_facing(mesh.vertices, rigid.sphere_directions(24), 512):
        image, view = splats.drawn(camera), draw(mesh, camera)
        colour = np.clip(255 * image[:3] / np.maximum(image[4], 0.5), 0, 255).transpose(1, 2, 0)
        yield replace(view, colour=colour.round().astype(np.uint8, order="C"), keep=view.keep & (image[4] > 0.5))


def sample_frames(twin: Twin, views: Sequence[list[View]]) -> list[Frame]:
    """Views that face the moving parts from different sides, cropped to the object so as not to pass the room on."""
    frames = []
    for state in spread_over(len(views), _STATES_SHOWN):
        own = [view.moved(rigid.invert(twin.world_from_model)) for view in views[state] if view.keep.any()]
        sides = np.array([-view.camera.T_world_camera[:3, 2] for view in own])
        points = np.concatenate([mesh.vertices for mesh in twin.posed(twin.states[state]).values()])
        wanted = [[1, side, 0.5] for side in np.linspace(-0.9, 0.9, _FRAMES_PER_STATE)]
        frames += [_cropped(state, own[index], points) for index in dict.fromkeys((wanted @ sides.T).argmax(1))]
    return frames


def film_strip(twin: Twin, views: Mapping[int, View], most: int = _FILM_FRAMES) -> list[Frame]:
    """Frames from the first state to the last, each cropped to all that the object's parts sweep."""
    states = list(views)
    states = [states[i] for i in spread_over(len(states), most)]
    points = np.concatenate(
        [mesh.vertices[::10] for state in states for mesh in twin.posed(twin.states[state]).values()]
    )
    return [_cropped(state, views[state].moved(rigid.invert(twin.world_from_model)), points) for state in states]


def _cropped(state: int, view: View, points: np.ndarray) -> Frame:
    camera = view.camera.resized(*view.finest_colour.shape[1::-1])
    pixels = camera.project(points)
    low, high = np.nanmin(pixels, axis=0), np.nanmax(pixels, axis=0)
    size, border = np.array([camera.width, camera.height]), 0.08 * (high - low).max()
    left, top = np.clip(low - border, 0, size - 1).astype(int).tolist()
    right, bottom = (np.clip(high + border, 0, size - 1).astype(int) + 1).tolist()
    camera = camera.cropped(left, top, right, bottom).within(_FRAME_SIDE_PX)
    colour = cv2.resize(
        view.finest_colour[top:bottom, left:right], (camera.width, camera.height), interpolation=cv2.INTER_AREA
    )
    return Frame(state, camera, jpeg(colour))
