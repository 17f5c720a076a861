"""Drawing a mesh: exact depth at pixel centres, and colour under fixed lights."""

import numpy as np

from kinetwin.compute import kernel
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View
from kinetwin.surfaces.mesh import Mesh

_LIGHTS = rigid.unit(np.array([[0.7, -0.4, 0.9], [-0.3, 0.8, 0.4]]))


def draw(mesh: Mesh, camera: Camera) -> View:
    """Both sides of a face are drawn. The background is white, and infinitely far."""
    normals = rigid.unit(mesh.area_vectors())
    towards_camera = camera.T_world_camera[:3, 3] - mesh.vertices[mesh.faces[:, 0]]
    normals *= np.sign(rigid.dot(normals, towards_camera))[:, None]
    light = 0.55 + np.maximum(normals @ _LIGHTS.T, 0) @ [0.4, 0.2]
    vertices = rigid.apply(rigid.invert(camera.T_world_camera), mesh.vertices)
    depth_m, colour = np.full((camera.height, camera.width), np.inf), np.ones((camera.height, camera.width, 3))
    _rasterise(depth_m, colour, vertices, mesh.faces.astype(np.int64), np.array(mesh.colours), light, camera.intrinsics)
    pixels = np.rint(255 * np.clip(colour, 0, 1)).astype(np.uint8)
    return View(camera, depth_m.astype(np.float32), pixels, np.isfinite(depth_m))


@kernel
def _rasterise(
    depth: np.ndarray,
    image: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    colours: np.ndarray,
    light: np.ndarray,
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
                    depth[row, column] = z
                    for d in range(3):
                        image[row, column, d] = (
                            light[face] * z * (wa * colours[a, d] + wb * colours[b, d] + wc * colours[c, d])
                        )
