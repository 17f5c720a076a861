"""Drawing a mesh: exact depth at pixel centres, and colour under fixed lights."""

import numpy as np

from kinetwin.compute import kernel
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View
from kinetwin.surfaces.mesh import Mesh

_LIGHTS = rigid.unit(np.array([[0.7, -0.4, 0.9], [-0.3, 0.8, 0.4]]))


def draw(mesh: Mesh, camera: Camera) -> View:
    """Both sides of a face are drawn. The background is white, and infinitely far. A texture has its own light."""
    depth_m, faces, weights = visible_faces(mesh.vertices, mesh.faces, camera)
    keep, colour = np.isfinite(depth_m), np.full((camera.height, camera.width, 3), 255, np.uint8)
    if mesh.texture:
        colours = mesh.texture.at(blended(mesh.texture.uv, faces, weights))
    else:
        normals = rigid.unit(mesh.area_vectors())
        normals *= np.sign(rigid.dot(normals, camera.T_world_camera[:3, 3] - mesh.vertices[mesh.faces[:, 0]]))[:, None]
        light = 0.55 + np.maximum(normals @ _LIGHTS.T, 0) @ [0.4, 0.2]
        colours = blended(light[:, None, None] * mesh.colours[mesh.faces], faces, weights)
    colour[keep] = np.rint(255 * np.clip(colours, 0, 1))
    return View(camera, depth_m.astype(np.float32), colour, keep)


def visible_faces(vertices: np.ndarray, faces: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Depth per pixel. Then, for the pixels where that is finite, the face and the weights of its corners."""
    shape = camera.height, camera.width
    depth_m, seen, weights = np.full(shape, np.inf), np.full(shape, -1), np.empty((*shape, 3))
    vertices = rigid.apply(rigid.invert(camera.T_world_camera), vertices)
    _rasterise(depth_m, seen, weights, vertices, faces.astype(np.int64), camera.intrinsics)
    return depth_m, seen[seen >= 0], weights[seen >= 0]


def blended(corner_values: np.ndarray, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(F, 3, D) values, at the places that `visible_faces` gives."""
    return np.einsum("nk,nkd->nd", weights, corner_values[faces])


@kernel
def _rasterise(
    depth: np.ndarray,
    seen: np.ndarray,
    weights: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    intrinsics: np.ndarray,
) -> None:
    """Rays are tested against the planes through the eye and each edge, so no face needs clipping."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    height, width = depth.shape
    edges = np.empty((3, 3))
    for face in range(len(faces)):
        left, right, top, bottom, behind = float(width), 0.0, float(height), 0.0, 0
        for k in range(3):
            a, b, c = faces[face, k], faces[face, (k + 1) % 3], faces[face, (k + 2) % 3]
            for d in range(3):
                e, f = (d + 1) % 3, (d + 2) % 3
                edges[k, d] = vertices[b, e] * vertices[c, f] - vertices[b, f] * vertices[c, e]
            u, v = fx * vertices[a, 0] / vertices[a, 2] + cx, fy * vertices[a, 1] / vertices[a, 2] + cy
            left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
            behind += vertices[a, 2] <= 1e-6
        if behind == 3:
            continue
        if behind:
            left, right, top, bottom = 0.0, float(width), 0.0, float(height)
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        volume = edges[0, 0] * vertices[a, 0] + edges[0, 1] * vertices[a, 1] + edges[0, 2] * vertices[a, 2]
        for row in range(max(int(top), 0), min(int(bottom) + 1, height)):
            for column in range(max(int(left), 0), min(int(right) + 1, width)):
                x, y = (column + 0.5 - cx) / fx, (row + 0.5 - cy) / fy
                wa = (edges[0, 0] * x + edges[0, 1] * y + edges[0, 2]) / volume
                wb = (edges[1, 0] * x + edges[1, 1] * y + edges[1, 2]) / volume
                wc = (edges[2, 0] * x + edges[2, 1] * y + edges[2, 2]) / volume
                z = 1 / (wa + wb + wc)
                if wa >= 0 and wb >= 0 and wc >= 0 and 0 < z < depth[row, column]:
                    depth[row, column], seen[row, column] = z, face
                    weights[row, column, 0], weights[row, column, 1], weights[row, column, 2] = z * wa, z * wb, z * wc
