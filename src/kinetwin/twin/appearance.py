"""A twin's textures, from the input's images."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.views import View, cameras_facing, pixel_size_m
from kinetwin.model.twin import Twin
from kinetwin.surfaces.baking import PosedViews, baked
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh

_MOST_TEXELS = 3_000_000
_TEXEL_PX = 0.7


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
        sightings = [PosedViews(twin.poses(state)[name], own) for state, own in zip(states, views, strict=False)]
        return baked(twin.parts[name], texel_m, sightings, slack_m, twin.lighting)

    return replace(twin, parts={name: mesh if mesh.texture else painted(name) for name, mesh in twin.parts.items()})


def _views_of_splats(twin: Twin, state: dict[str, float]) -> Iterator[View]:
    """From all round, with the splats' colour over the meshes' depth."""
    splats, mesh = twin.posed_splats(state), Mesh.joined(list(twin.posed(state).values()))
    for camera in cameras_facing(mesh.vertices, rigid.sphere_directions(24), 512):
        image, view = splats.drawn(camera), draw(mesh, camera)
        colour = np.clip(255 * image[:3] / np.maximum(image[4], 0.5), 0, 255).transpose(1, 2, 0)
        yield replace(view, colour=colour.round().astype(np.uint8, order="C"), keep=view.keep & (image[4] > 0.5))
