"""Unwrapping a mesh, and painting its texture from posed images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import xatlas

from kinetwin.compute import lean_kernel, parallel_rows
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View
from kinetwin.surfaces.drawing import blended, visible_faces
from kinetwin.surfaces.lighting import EVEN_LIGHT, Lighting
from kinetwin.surfaces.mesh import Mesh, Texture

_PADDING_PX = 2
_GRAZING_COSINE = 0.15
_FALLBACK_WEIGHT = 1e-4  # of the vertex colours, against 1 for a view that looks straight at a texel


@dataclass(frozen=True)
class PosedViews:
    """The views of one state, and where the mesh was in it."""

    T_world_mesh: np.ndarray
    views: Sequence[View]


def baked(
    mesh: Mesh,
    texel_m: float,
    sightings: Sequence[PosedViews] = (),
    slack_m: float = 0.0,
    lighting: Lighting = EVEN_LIGHT,
) -> Mesh:
    """Each texel averages the views whose depth finds it within `slack_m`. Unseen ones keep the vertex colours."""
    uv, width, height = _unwrapped(mesh, texel_m)
    flat = np.column_stack([uv.reshape(-1, 2), np.ones(3 * len(uv))])
    camera = Camera(width, height, width, height, 0, 0, np.eye(4))
    depth, *places = visible_faces(flat, np.arange(len(flat)).reshape(-1, 3), camera)
    normals, corners, corner_colours = (
        rigid.unit(mesh.area_vectors()),
        mesh.vertices[mesh.faces],
        mesh.colours[mesh.faces],
    )
    gains = [lighting.gains(normals, rigid.rotate(one.T_world_mesh, normals)) for one in sightings]
    T_camera_mesh = [[rigid.invert(v.camera.T_world_camera) @ one.T_world_mesh for v in one.views] for one in sightings]

    def colours(faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        points, facing = blended(corners, faces, weights), normals[faces]
        total = _FALLBACK_WEIGHT * np.column_stack([blended(corner_colours, faces, weights), np.ones(len(faces))])
        for sighting, own_gains, transforms in zip(sightings, gains, T_camera_mesh, strict=True):
            sums = np.zeros((len(faces), 4))
            for view, T in zip(sighting.views, transforms, strict=True):
                _gather(
                    sums,
                    points,
                    facing,
                    T,
                    view.camera.intrinsics,
                    view.depth_m,
                    view.keep,
                    view.finest_colour,
                    slack_m,
                )
            sums[:, :3] /= 255 * own_gains[faces]
            total += sums
        return np.rint(255 * np.clip(total[:, :3] / total[:, 3:], 0, 1)).astype(np.uint8)

    if not len(places[0]):  # smaller than a texel
        return replace(mesh, texture=Texture(np.rint(255 * mesh.colours[None, :1]).astype(np.uint8), uv))
    # The gaps between charts take the nearest texel, so that filtering mixes in nothing foreign.
    nearest = cv2.distanceTransformWithLabels(
        np.isinf(depth).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return replace(mesh, texture=Texture(parallel_rows(colours, *places)[nearest[1] - 1], uv))


def _unwrapped(mesh: Mesh, texel_m: float) -> tuple[np.ndarray, int, int]:
    """(F, 3, 2) texture coordinates, and the size of the image."""
    atlas, charting, packing = xatlas.Atlas(), xatlas.ChartOptions(), xatlas.PackOptions()
    charting.max_iterations = 0  # growing charts takes eight times as long, and saves a sixth of them
    packing.texels_per_unit, packing.padding, packing.blockAlign = 1, _PADDING_PX, True
    packing.rotate_charts = False  # that takes half as long again, and saves a fifteenth of the image
    atlas.add_mesh((mesh.vertices / texel_m).astype(np.float32), mesh.faces.astype(np.uint32))
    atlas.generate(charting, packing)
    _, corners, uv = atlas[0]
    return np.nan_to_num(uv[corners].astype(float)), max(atlas.width, 1), max(atlas.height, 1)


@lean_kernel
def _gather(
    sums: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    T: np.ndarray,
    intrinsics: np.ndarray,
    depth: np.ndarray,
    keep: np.ndarray,
    colour: np.ndarray,
    slack: float,
) -> None:
    """Add one view's weighted colour, and the weight. Of the four pixels around a point, only those on it count."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    across, down = colour.shape[1] / depth.shape[1], colour.shape[0] / depth.shape[0]
    per_column, per_row = 1 / across, 1 / down
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        x = T[0, 0] * px + T[0, 1] * py + T[0, 2] * pz + T[0, 3]
        y = T[1, 0] * px + T[1, 1] * py + T[1, 2] * pz + T[1, 3]
        z = T[2, 0] * px + T[2, 1] * py + T[2, 2] * pz + T[2, 3]
        cosine = 0.0
        for d in range(3):
            cosine -= normals[i, d] * (T[0, d] * x + T[1, d] * y + T[2, d] * z)
        if cosine <= 0 or z <= 0:
            continue
        cosine /= np.sqrt(x * x + y * y + z * z)
        u, v = (fx * x / z + cx) * across - 0.5, (fy * y / z + cy) * down - 0.5
        if cosine < _GRAZING_COSINE or not (0 <= u < colour.shape[1] - 1 and 0 <= v < colour.shape[0] - 1):
            continue
        worth, most_gap = cosine**4, slack / cosine
        for row in range(int(v), int(v) + 2):
            for column in range(int(u), int(u) + 2):
                place = int((row + 0.5) * per_row), int((column + 0.5) * per_column)
                if keep[place] and abs(depth[place] - z) < most_gap:
                    weight = worth * (1 - abs(u - column)) * (1 - abs(v - row))
                    for d in range(3):
                        sums[i, d] += weight * colour[row, column, d]
                    sums[i, 3] += weight
