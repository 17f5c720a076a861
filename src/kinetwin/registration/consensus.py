"""Letting the frames that show one surface correct each other's depth and exposure."""

from dataclasses import replace

import cv2
import numpy as np

from kinetwin.compute import lean_kernel, parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.views import View
from kinetwin.registration.overlap import DepthMap, Landing, gap_at

_GATE = 6  # times the typical gap
_EDGE = 0.015  # a step in depth, as a share of it
_FEWEST_PARTNERS = 4
_LEAST_GAIN = 0.005


def with_agreed_depth(
    views: list[View], maps: list[DepthMap], pairs: list[tuple[int, int]], landed: list[Landing]
) -> list[View]:
    """Each pixel slides along its ray to the mean of the surfaces near it.

    Sensors smear depth across edges. The far side of an edge is not kept, nor is the near side unless other frames
    find it, nor any pixel that more frames look through than find.
    """
    gate = _GATE * np.median(np.concatenate([np.abs(one.gaps_m) / one.points[:, 2] for one in landed]))

    def agreed(index: int) -> View:
        view, partners = views[index], [other for own, other in pairs if own == index]
        if len(partners) < _FEWEST_PARTNERS:
            return view
        local = view.at(np.eye(4)).points()
        votes = np.zeros((len(local), 4))
        for other in partners:
            T, surface = rigid.invert(views[other].camera.T_world_camera) @ view.camera.T_world_camera, maps[other]
            _vote(
                votes,
                local,
                T,
                surface.view.camera.intrinsics,
                surface.view.depth_m,
                surface.normals,
                surface.clear_m,
                gate,
            )
        stretch, weight, found, missed = votes.T
        depth_m, keep = view.depth_m.copy(), view.keep.copy()
        depth_m[view.keep] *= 1 + stretch / (weight + 0.3)
        is_far, is_near = (side[view.keep] for side in sides_of_edges(view.depth_m))
        keep[view.keep] = np.where(is_near, found >= 2 + 2 * missed, (missed < 2) | (missed < found)) & ~is_far
        return replace(view, depth_m=depth_m, keep=keep)

    return parallel_map(agreed, range(len(views)))


def sides_of_edges(depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that lie well behind, and well before, the line through two opposite neighbours."""
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse_depth = np.pad(np.where(depth_m > 0, 1 / depth_m, np.nan), 1, "edge")
        middle = inverse_depth[1:-1, 1:-1]
        bends = (
            np.array(
                [inverse_depth[:-2, 1:-1] + inverse_depth[2:, 1:-1], inverse_depth[1:-1, :-2] + inverse_depth[1:-1, 2:]]
            )
            / middle
            - 2
        )
    return (bends > _EDGE).any(0), (bends < -_EDGE).any(0)


def with_even_exposure(
    views: list[View], maps: list[DepthMap], pairs: list[tuple[int, int]], landed: list[Landing]
) -> list[View]:
    """A gain per frame and channel, so that one surface has one colour. The mean exposure stays."""
    laplacian, wanted = 0.01 * np.eye(len(views)), np.zeros((len(views), 3))
    for (own, other), one in zip(pairs, landed, strict=True):
        colours = np.array([maps[own].samples.colours[one.chosen], one.colours])
        is_usable = np.all((colours > 0.05) & (colours < 0.97), (0, 2)) & (np.abs(one.gaps_m) < 0.02 * one.points[:, 2])
        if is_usable.sum() > 20:
            laplacian[np.ix_([own, other], [own, other])] += [[1, -1], [-1, 1]]
            wanted[[own, other]] += np.outer(
                [1, -1], np.median(np.log(colours[1, is_usable] / colours[0, is_usable]), axis=0)
            )

    def exposed(view: View, log_gains: np.ndarray) -> View:
        if np.abs(log_gains).max() < _LEAST_GAIN:
            return view
        table = np.clip(np.arange(256)[:, None, None] * np.exp(log_gains), 0, 255).round().astype(np.uint8)
        return replace(
            view,
            colour=cv2.LUT(view.colour, table),
            detail=None if view.detail is None else cv2.LUT(view.detail, table),
        )

    return [exposed(*pair) for pair in zip(views, np.linalg.solve(laplacian, wanted), strict=True)]


@lean_kernel
def _vote(
    votes: np.ndarray,
    points: np.ndarray,
    T: np.ndarray,
    intrinsics: np.ndarray,
    depth: np.ndarray,
    normals: np.ndarray,
    clear: np.ndarray,
    gate: float,
) -> None:
    """Per point, add one frame's weighted stretch of the ray and its weight, and whether it finds or misses it."""
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        rx = T[0, 0] * px + T[0, 1] * py + T[0, 2] * pz
        ry = T[1, 0] * px + T[1, 1] * py + T[1, 2] * pz
        rz = T[2, 0] * px + T[2, 1] * py + T[2, 2] * pz
        z = rz + T[2, 3]
        row, column, gap = gap_at(rx + T[0, 3], ry + T[1, 3], z, intrinsics, depth, normals)
        if row < 0:
            continue
        facing = -(rx * normals[row, column, 0] + ry * normals[row, column, 1] + rz * normals[row, column, 2])
        if facing > 0.15 * pz and abs(gap) < gate * z:
            weight = (facing / pz * (1 - (gap / (gate * z)) ** 2)) ** 2
            votes[i, 0] += weight * gap / facing
            votes[i, 1] += weight
            votes[i, 2] += 1
        elif clear[row, column] > z * (1 + gate):
            votes[i, 3] += 1
