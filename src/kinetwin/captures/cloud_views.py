"""Depth images of a point cloud, which tell what its scanner can have looked through."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from kinetwin.captures.capture import UP_OF_A_CAMERA_RAD, UP_UNKNOWN_RAD, Capture, Source
from kinetwin.compute import kernel, parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels, voxel_keys
from kinetwin.geometry.views import Camera, View

_MOST_POINTS = 400_000
_VIEWS_ALL_ROUND = 32
_MOST_SIDE_PX = 640


def capture_of_cloud(name: str, points: np.ndarray, colours: np.ndarray, normals: np.ndarray | None) -> Capture:
    """Views from all round. A cloud still in its sensor's frame was seen from the origin only, and says so."""
    chosen = _evenly_thinned(points)
    points, colours, normals = points[chosen], colours[chosen], None if normals is None else normals[chosen]
    distances, near = KDTree(points).query(points, 13, workers=-1)
    spacing_m = float(np.median(distances[:, 12])) / 2  # a disc of twice the spacing holds about 12 points
    around = points[near] - points[near].mean(1, keepdims=True)
    fitted = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
    solid = distances[:, 4] < 5 * spacing_m  # strays would hide what lies behind them
    discs = Surfels(points, fitted, colours, np.ones(len(points)))[solid]
    radii_m = np.minimum(0.65 * distances[solid, 12], 1.6 * spacing_m)  # wide enough to close a random sampling

    centre = discs.points.mean(0)
    forward, own_view = rigid.unit(centre), None
    if np.abs(forward[[0, 2]]).max() > 0.8 and (rigid.unit(discs.points) @ forward).min() > 0.4:
        view, visible = _draw(discs, radii_m, spacing_m, np.zeros(3), centre, None)
        if visible > 0.85:
            own_view, normals = view, -points

    if normals is not None:  # these say which side was scanned; the fitted ones say better how it slopes
        normals = fitted[solid] * np.sign(rigid.dot(fitted, normals))[solid, None]
    reach_m = 3 * np.linalg.norm(discs.points - centre, axis=1).max()
    eyes = centre + reach_m * rigid.sphere_directions(_VIEWS_ALL_ROUND)
    views = parallel_map(lambda eye: _draw(discs, radii_m, spacing_m, eye, centre, normals)[0], eyes)
    if not any(view.keep.any() for view in views):
        raise InputError(f"{name}: the points form no surface")
    source = Source("point-cloud")
    if own_view is None:
        return Capture(name, views, views, False, np.array([0.0, 0, 1]), UP_UNKNOWN_RAD, source, spacing_m)
    # Sensors look along z with y down (OpenCV), against z with y up (OpenGL), or along x with z up (ROS).
    up = np.array([0.0, 0, 1]) if abs(forward[0]) > 0.8 else np.array([0, -np.sign(forward[2]), 0])
    return Capture(name, views, [own_view], False, up, UP_OF_A_CAMERA_RAD, source, spacing_m)


def _evenly_thinned(points: np.ndarray) -> np.ndarray:
    chosen, cell_m = np.arange(len(points)), np.ptp(np.quantile(points, [0.02, 0.98], axis=0), axis=0).max() / 1000
    while len(chosen) > _MOST_POINTS:
        chosen = chosen[np.unique(voxel_keys(points[chosen], cell_m), return_index=True)[1]]
        cell_m *= 1.3
    return chosen


def _draw(
    discs: Surfels,
    radii_m: np.ndarray,
    spacing_m: float,
    eye: np.ndarray,
    target: np.ndarray,
    outward: np.ndarray | None,
) -> tuple[View, float]:
    """A view that frames the cloud, and the share of the points that it shows."""
    T_world_camera = rigid.look_at(eye, target)
    seen = discs.moved(rigid.invert(T_world_camera))
    rays = seen.points[:, :2] / seen.points[:, 2:]
    focal = min(np.median(seen.points[:, 2]) / (0.5 * spacing_m), _MOST_SIDE_PX / np.ptp(rays, axis=0).max())
    border = int(0.3 * focal * np.ptp(rays, axis=0).max()) + 8  # room for a part to move into
    width, height = (focal * np.ptp(rays, axis=0)).astype(int) + 2 * border
    cx, cy = border - focal * rays.min(0)
    camera = Camera(int(width), int(height), focal, focal, cx, cy, T_world_camera)

    facing = np.ones(len(discs)) if outward is None else np.sign(rigid.dot(outward, eye - discs.points))
    attributes = np.column_stack([discs.colours, facing])
    radii_m = np.maximum(radii_m, 0.8 * seen.points[:, 2] / focal)
    sums = _splat(seen.points, seen.normals, radii_m, attributes, camera.intrinsics, camera.width, camera.height)
    covered = sums[..., 0] > 0
    means = sums[..., 1:] / np.maximum(sums[..., :1], 1e-30)
    depth_m = means[..., 0].astype(np.float32)
    columns, rows = (focal * rays + [cx, cy]).astype(int).T
    visible = float(np.mean(seen.points[:, 2] < depth_m[rows, columns] + 4 * spacing_m))
    # Gaps between samples are unknown, not empty; so is a surface seen from its back.
    depth_m[cv2.morphologyEx(covered.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)) == 0] = np.inf
    depth_m[covered & (means[..., 4] <= 0)] = 0
    keep = (sums[..., 0] > 0.7) & (means[..., 4] > 0)  # without the fringe that discs add to an outline
    return View(camera, depth_m, np.rint(255 * means[..., 1:4]).astype(np.uint8), keep), visible


@kernel
def _splat(
    points: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    attributes: np.ndarray,
    intrinsics: np.ndarray,
    width: int,
    height: int,
) -> np.ndarray:
    """Per pixel, weighted sums of 1, depth and the attributes over the front layer of discs.

    The last attribute is 1 for a disc that faces the camera, and -1 for one that does not.
    """
    focal, cx, cy = intrinsics[0], intrinsics[2], intrinsics[3]
    front = np.full((height, width), np.inf)
    sums = np.zeros((height, width, 2 + attributes.shape[1]))
    for blending in range(2):
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            u, v, reach = focal * x / z + cx, focal * y / z + cy, 1.2 * focal * radii[i] / z
            plane = normals[i, 0] * x + normals[i, 1] * y + normals[i, 2] * z
            for row in range(max(int(v - reach), 0), min(int(v + reach) + 1, height)):
                for column in range(max(int(u - reach), 0), min(int(u + reach) + 1, width)):
                    ray_x, ray_y = (column + 0.5 - cx) / focal, (row + 0.5 - cy) / focal
                    depth = plane / (normals[i, 0] * ray_x + normals[i, 1] * ray_y + normals[i, 2])
                    weight = (
                        1 - ((depth * ray_x - x) ** 2 + (depth * ray_y - y) ** 2 + (depth - z) ** 2) / radii[i] ** 2
                    )
                    if not weight > 0:
                        continue
                    is_back = attributes[i, -1] < 0  # it yields to the front of the same thin panel
                    weight *= 0.01 if is_back else 1.0
                    if not blending:
                        front[row, column] = min(front[row, column], depth + is_back * radii[i])
                    elif depth < front[row, column] + 1.5 * radii[i]:
                        sums[row, column, 0] += weight
                        sums[row, column, 1] += weight * depth
                        for d in range(attributes.shape[1]):
                            sums[row, column, 2 + d] += weight * attributes[i, d]
    return sums
