"""The edges that a part carries along: their colours are found again where it takes them."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import Rectangle
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.links import Link
from kinetwin.solver.terms.reprojection import Projection, triangulated
from kinetwin.tracking.edges import Edges
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.faces.following import Outlines
from kinetwin.videos.plain.motion.stirring import Stirring, staying_on

_NEAR_PX = 15  # from each end of an edge to a track
_RIM, _BULK = 0.05, 0.4  # of a face's mean half side: beyond its outline, for its own edges and for the part's others
_INNER = 0.8  # of its sides
_DEPTHS = 5  # that are tried through that bulk
_ON_PLANE, _IN_BULK = 0.85, 0.65  # the fits of edges that are found there, against 1 on the outline


def carried_by_tracks(edges: Edges, clip: Clip, tracks: Tracks, body: Projection) -> np.ndarray:
    """Return from 0 to 1 for each edge. Its ends are taken to be at the depths of the tracks beside them."""
    points, fits = triangulated(tracks, body).points[tracks.owners], np.zeros(len(edges))
    depths = rigid.dot(body.poses[tracks.frames, 2, :3], points) + body.poses[tracks.frames, 2, 3]
    sightings = np.column_stack([tracks.points[:, :2], tracks.frames])  # keyframes are then far apart
    ends = np.dstack([edges.rays[..., :2], np.repeat(edges.frames[:, None], 2, 1)])
    gaps, nearest = KDTree(sightings).query(ends, distance_upper_bound=_NEAR_PX * edges.pixel)
    near = np.flatnonzero(np.isfinite(gaps).all(1))
    fits[near] = _staying(body, edges[near], clip, depths[nearest[near], None].swapaxes(1, 2))
    return fits


def carried_by_face(outlines: Outlines, clip: Clip, link: Link) -> np.ndarray:
    """Return from 0 to 1 for each edge that moves: on the face's outline, on its plane, or in the bulk around it."""
    rows, face, met = np.flatnonzero(outlines.moving), link.outline, outlines.contacts(link)
    edges, fits, size = outlines.edges[rows], np.zeros(len(outlines.edges)), face.half_sides.mean()
    body = replace(outlines.cameras, poses=outlines.cameras.poses @ link.joint.at_each(link.travels))
    tray = np.ptp(link.travels) * np.abs(face.axes[2] @ link.joint.axis) * (link.joint.type == "prismatic")
    for margin, thickness, count, fit in (_BULK, tray, _DEPTHS, _IN_BULK), (_RIM, 0, 1, _ON_PLANE):
        hit, depths = _through(edges, body, face, np.r_[face.half_sides, thickness] + margin * size, count)
        fits[rows[hit]] = np.maximum(fits[rows[hit]], fit * _staying(body, edges[hit], clip, depths))
    on_outline = met.lengths_px / outlines.edges.lengths_px[met.rows] * met.stirs[met.places, met.sides]
    fits[met.rows] = np.maximum(fits[met.rows], on_outline)
    return fits


def still_within(stirring: Stirring, link: Link) -> float:
    """Return the pixels of edge within a face that stand still, and that it would have taken elsewhere."""
    face, edges = link.outline, stirring.edges[stirring.edges_moving == 0]
    body = replace(stirring.cameras, poses=stirring.cameras.poses @ link.joint.at_each(link.travels))
    hit, depths = _through(edges, body, face, np.r_[_INNER * face.half_sides, _RIM * face.half_sides.mean()], 1)
    return float(edges[hit].lengths_px @ (1 - _staying(body, edges[hit], stirring.clip, depths)))


def _through(
    edges: Edges, body: Projection, face: Rectangle, reach: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges whose ends are both seen in a box around a face, and (S, count, 2) depths across that box."""
    axes = face.axes @ body.poses[:, :3, :3].swapaxes(1, 2)
    centres = (axes @ paths(body.poses, face.centre[None]).swapaxes(1, 2))[edges.frames, None, :, 0]
    rays = body.directions(edges.rays) @ axes[edges.frames].swapaxes(1, 2) + 1e-30
    spans = np.array([(centres - reach) / rays, (centres + reach) / rays])
    near, far = spans.min(0).max(2), spans.max(0).min(2)
    hit = np.flatnonzero(np.all((near > 0) & (near < far), 1))
    return hit, near[hit, None] + (np.arange(count)[:, None] + 0.5) / count * (far - near)[hit, None]


def _staying(body: Projection, edges: Edges, clip: Clip, depths: np.ndarray) -> np.ndarray:
    return staying_on(body, edges, clip, lambda _, frame: 1 / depths[edges.rows(frame)].clip(1e-6))
