"""The camera's path and focal length, from the tracks that stand still."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import at_rest, transforms, twisted
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.point_tracks import is_known, only_in
from kinetwin.solver.terms.priors import ExpectedLens, Inertia
from kinetwin.solver.terms.reprojection import Projection, ReprojectionTerm, triangulated
from kinetwin.tracking.tracks import Tracks

_INERTIA = 10.0  # in squared pixels, against a step of one radian or one depth
_TRACKS = 400
_FIRSTS, _PLAINLY_RIGHT = (0.33, 0.05, 0.6), 0.7  # where to start, until that share of the sightings stands still
_PARALLAX_PX = 4.0  # that a turn of the camera leaves unexplained, for it to count as having moved
_FEWEST_MATCHES = 20


def find_cameras(tracks: Tracks, keyframes: int, lens: ExpectedLens) -> Projection:
    """The world is the first camera's, and the still scene is at a depth of about 1."""
    sample, tried = tracks.thinned(5 * _TRACKS), list[tuple[float, Projection]]()
    for first in (np.array(_FIRSTS) * keyframes).astype(int):
        projection = _started(tracks, keyframes, first, lens)
        has_parallax = is_known(projection.poses).sum() > 1
        projection = _grown(tracks if has_parallax else _fitting_a_turn(tracks, keyframes), projection, lens)
        # By their cost, a path would win that passes a door's motion off as parallax, and bends all else a little.
        found = triangulated(sample, projection)
        tried.append((np.average(found.misfits < 1, weights=found.counts), projection))
        if tried[-1][0] > _PLAINLY_RIGHT:
            break
    return max(tried, key=lambda entry: entry[0])[1]


def _fitting_a_turn(tracks: Tracks, keyframes: int) -> Tracks:
    """For a camera that hardly moves. Given the rest, it would travel to pass a lid off as a near, still thing."""
    poses = at_rest(keyframes)
    for frame in range(1, keyframes):
        rows = np.flatnonzero((tracks.frames[1:] == frame) & (np.diff(tracks.owners) == 0))[::3]
        is_linked = len(rows) >= _FEWEST_MATCHES
        turn = _turn(tracks.points[rows], tracks.points[rows + 1])[0].as_matrix() if is_linked else np.eye(3)
        poses[frame] = rigid.transform(turn) @ poses[frame - 1]
    found = triangulated(tracks, Projection(poses, 1.0, 1.0))
    typical = np.quantile(found.misfits, 0.5, weights=found.counts, method="inverted_cdf")
    return tracks[np.flatnonzero(found.misfits < max(1.2, 3 * typical))]


def _grown(tracks: Tracks, projection: Projection, lens: ExpectedLens) -> Projection:
    while not is_known(projection.poses).all():
        for _ in range(max(int(0.3 * is_known(projection.poses).sum()), 5)):
            projection = _extended(tracks, projection)
        projection = bundle_adjusted(_still(tracks, projection), projection, 3, lens)
    for _ in range(2):
        projection = bundle_adjusted(_still(tracks, projection), projection, 4, lens)
    return replace(projection, poses=projection.poses @ rigid.invert(projection.poses[0]))


def bundle_adjusted(tracks: Tracks, projection: Projection, steps: int, lens: ExpectedLens | None = None) -> Projection:
    """Return it with its known poses fitted to the tracks. Without a `lens`, its focal length is held."""
    known, poses = np.flatnonzero(is_known(projection.poses)), projection.poses.copy()
    terms: list[Term] = [
        ReprojectionTerm(0, tracks.in_frames(known), projection.inverse_depth),
        Inertia(_INERTIA),
    ]
    fitted = adjust(
        Mechanism(poses[known], [], zoom=projection.zoom),
        [*terms, lens] if lens else terms,
        steps,
        Free(cameras=True, lens=bool(lens)),
    )
    poses[known] = fitted.T_camera_base
    return replace(projection, poses=poses, zoom=fitted.zoom)


def _still(tracks: Tracks, projection: Projection) -> Tracks:
    found = triangulated(tracks, projection)
    is_seen = found.counts >= 3
    limit = max(1.2, 2.5 * np.median(found.misfits[is_seen])) if is_seen.any() else 0
    return tracks[np.flatnonzero(is_seen & (found.misfits < limit))].thinned(_TRACKS)


def _started(tracks: Tracks, keyframes: int, first: int, lens: ExpectedLens) -> Projection:
    """Poses for a first stretch: up to where there is parallax, and otherwise for one keyframe."""
    projection = Projection(only_in(np.arange(keyframes) == first, at_rest(keyframes)), 1.0, 1.0)
    for last in range(first + 3, keyframes, 3):
        pair = tracks.in_frames(np.array([first, last]))
        pair = pair[np.flatnonzero(pair.counts == 2)].thinned(1000)
        if len(pair) < 3 * _FEWEST_MATCHES:
            break
        own, theirs, pixel = pair.points[::2], pair.points[1::2], pair.errors_m[0, 0]
        if np.median(_turn(own, theirs)[1]) < _PARALLAX_PX * pixel:
            continue
        poses, share = projection.poses.copy(), np.linspace(0, 1, last - first + 1)[:, None]
        some = tracks.in_frames(np.arange(first, last + 1), renumbers=False)
        some, trials = some[np.flatnonzero(some.counts > 0.7 * len(share))].thinned(_TRACKS), []
        for turn, shift in _two_view_motions(own, theirs, pixel):
            poses[first : last + 1] = transforms(Rotation.from_rotvec(share * turn).as_matrix(), share * shift)
            trial = replace(projection, poses=poses.copy())
            trials.append(bundle_adjusted(some, trial, 8, lens))
        best = min(trials, key=lambda one: triangulated(some, one).cost)
        depth = np.median(rigid.apply(best.poses[first], triangulated(some, best).points)[:, 2])
        return replace(best, poses=transforms(best.poses[:, :3, :3], best.poses[:, :3, 3] / depth))
    return projection


def _turn(own: np.ndarray, theirs: np.ndarray) -> tuple[Rotation, np.ndarray]:
    """The turn that takes most rays onto their partners, and the gaps that it leaves."""
    own, theirs, weights = rigid.unit(own), rigid.unit(theirs), np.ones(len(own))
    for _ in range(5):
        turn = Rotation.align_vectors(theirs, own, weights)[0]
        gaps = rigid.length(turn.apply(own) - theirs)
        weights = 1 / (gaps + np.median(gaps) + 1e-9) ** 2
    return turn, gaps


def _two_view_motions(own: np.ndarray, theirs: np.ndarray, pixel: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rotation vectors and shifts, for a scene at a depth of 1. A flat scene has two, which more views tell apart."""
    motions: list[tuple[np.ndarray, np.ndarray]] = [(np.zeros(3), np.zeros(3))]
    E, inliers = cv2.findEssentialMat(own[:, :2], theirs[:, :2], np.eye(3), cv2.RANSAC, 0.999, pixel)
    if E is not None and len(E):
        _, R, shift, inliers, points = cv2.recoverPose(
            E[:3], own[:, :2], theirs[:, :2], np.eye(3), distanceThresh=1e3, mask=inliers
        )
        if inliers.any():
            motions.append(
                (
                    Rotation.from_matrix(R).as_rotvec(),
                    shift.ravel() / np.median((points[2] / points[3])[inliers.ravel() > 0]),
                )
            )
    H = cv2.findHomography(own[:, :2], theirs[:, :2], cv2.RANSAC, 2 * pixel)[0]
    _, turns, shifts, normals = cv2.decomposeHomographyMat(np.eye(3) if H is None else H, np.eye(3))
    for R, shift, normal in zip(turns, shifts, normals, strict=True):
        if (facing := float(np.median(own @ normal))) > 0:
            motions.append((Rotation.from_matrix(R).as_rotvec(), facing * shift.ravel()))
    return motions


def _extended(tracks: Tracks, projection: Projection) -> Projection:
    """By a keyframe at each end, from the tracks that the last few place."""
    known, poses = np.flatnonzero(is_known(projection.poses)), projection.poses.copy()
    for end, way in (known[0], -1), (known[-1], 1):
        if not 0 <= (frame := end + way) < len(poses):
            continue
        rows = np.flatnonzero(tracks.frames == frame)
        rows = rows[np.isin(tracks.owners[rows], tracks.owners[tracks.frames == end])]
        rows, poses[frame] = rows[:: 1 + len(rows) // _TRACKS], poses[end]
        if len(rows) < _FEWEST_MATCHES:
            continue
        some = tracks[tracks.owners[rows]]
        found, before = (
            triangulated(some, projection),
            some.points[some.frames == end] / [projection.zoom, projection.zoom, 1],
        )
        depths = np.where(found.counts > 1, rigid.apply(poses[end], found.points)[:, 2], 1 / projection.inverse_depth)
        weights = 1 / (1 + np.nan_to_num(found.misfits, posinf=1) ** 2) ** 2
        step = _resected(
            before * depths[:, None], tracks.points[rows, :2] / projection.zoom, weights, tracks.errors_m[0, 0]
        )
        poses[frame] = step @ poses[end]
    return replace(projection, poses=poses)


def _resected(points: np.ndarray, rays: np.ndarray, trust: np.ndarray, pixel: float) -> np.ndarray:
    """The small motion that takes the points onto the rays. In doubt it is a turn."""
    T = at_rest(1)
    for _ in range(5):
        moved = rigid.apply(T[0], points)
        gaps = moved[:, :2] / moved[:, 2:] - rays
        slopes = (
            np.concatenate(
                [np.broadcast_to(np.eye(2), (len(moved), 2, 2)), -(moved[:, :2] / moved[:, 2:])[..., None]], 2
            )
            / moved[:, 2, None, None]
        )
        rows = np.concatenate([np.cross(moved[:, None], slopes), slopes], 2).reshape(-1, 6)
        sizes = rigid.length(gaps)
        weights = np.repeat(trust / (1 + (sizes / (np.median(sizes) + 0.3 * pixel)) ** 2) ** 2, 2)
        hessian = (rows.T * weights) @ rows + np.diag([1e-6] * 3 + [1e-3 * weights.mean()] * 3)
        T = twisted(T, -np.linalg.solve(hessian, (weights * gaps.ravel()) @ rows)[None])
    return T[0]
