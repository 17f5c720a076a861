"""What the other keyframes say of surface that one shows, were it fixed on some body."""

from collections.abc import Sequence

import numpy as np

from kinetwin.compute import lean_kernel
from kinetwin.geometry.observation import AGREEING_COSINE
from kinetwin.geometry.rigid import invert, length
from kinetwin.geometry.trajectories import inverses
from kinetwin.geometry.views import depth_noise_m
from kinetwin.registration.equations import contrast_at, placed
from kinetwin.registration.overlap import DepthMap, gap_at

STRAY_COST = -0.05  # surface must be found again somewhere to count as any body's
EXACT_NOISE = 0.001  # as a share of the depth. Sensors have more
_SEEN_THROUGH = 2.5  # tolerances that a ray must go on for
_SPREAD, _NEAR = 14, (2, 6)  # the keyframes that are asked: over the whole video, and so many before and after
_FOUND, _REFUTED, _MOST_REFUTATIONS = 1.5, 1.2, 3
_THIN, _BACK_FOUND = 3, 0.25  # a panel of so many tolerances is found, to this degree, by its other face
_SLIDING_DOUBT = 0.7
_FAINT = 0.012  # of contrast


class DepthFrames:
    """The keyframes, as judges of where surface was."""

    def __init__(self, maps: Sequence[DepthMap], T_camera_world: np.ndarray, least_tolerance: float = 0.0) -> None:
        self.maps, self._T_camera_world = maps, T_camera_world
        self.depth_m = float(np.median([np.median(one.samples.points[:, 2]) for one in maps if len(one.samples)] or 1))
        # On a thin object every pixel is near an edge and seems noisy, but the next frame still agrees with it.
        steps = T_camera_world[1:] @ inverses(T_camera_world[:-1])
        gaps = np.concatenate(
            [maps[i + 1].gaps(maps[i].sample_spots, steps[i]) for i in range(0, len(steps), 1 + len(steps) // 20)]
        )
        camera_moves = np.median(length(steps[:, :3, 3])) > 1e-3 * self.depth_m  # or its frames share their errors
        apart = 2 * np.median(gaps[np.isfinite(gaps)]) if np.isfinite(gaps).any() and camera_moves else np.inf
        self.noise = float(min(depth_noise_m([one.view for one in maps]) / self.depth_m, apart))  # a share of the depth
        self.tolerance = max(1.3 / maps[0].view.camera.fx, 4 * self.noise, least_tolerance)

    @property
    def tolerance_m(self) -> float:
        return self.tolerance * self.depth_m

    def __len__(self) -> int:
        return len(self.maps)

    def costs(self, frame: int, spots: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(N, K) for K bodies' poses: down to -1.5 if others find a spot again, up to 3.6 if they see through it."""
        found, refuted = np.zeros((2, len(spots), len(poses)))
        partners, T_body_camera = self._partners(frame), inverses(poses[:, frame])
        T_world_camera = invert(self._T_camera_world[frame])
        for other in partners:
            T_still = self._T_camera_world[other] @ T_world_camera
            _testify(
                found,
                refuted,
                spots,
                poses[:, other] @ T_body_camera,
                T_still,
                *self.maps[other].arrays,
                self.tolerance,
            )
        return _REFUTED * np.minimum(refuted, _MOST_REFUTATIONS) - _FOUND * found / len(partners)

    def sightings(self, spots: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(T, N) bool: which keyframes show which spots of a body, given in its own frame."""
        return np.array([one.gaps(spots, T) < self.tolerance for one, T in zip(self.maps, poses, strict=True)])

    def refutations(self, spots: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(T, N) bool: which keyframes see through which spots of a body, given in its own frame."""
        found, refuted = np.zeros((2, len(poses), len(spots), 1))
        for frame in range(len(poses)):
            _testify(
                found[frame],
                refuted[frame],
                spots,
                poses[frame, None],
                poses[frame],
                *self.maps[frame].arrays,
                self.tolerance,
            )
        return refuted[..., 0] > 0

    def _partners(self, frame: int) -> list[int]:
        count = len(self.maps)
        spread = ((np.arange(_SPREAD) + frame * 0.618 % 1) * count / _SPREAD).astype(int).tolist()
        near = [frame + way * max(round(step * count / 150), 1) for step in _NEAR for way in (-1, 1)]
        return sorted({other for other in (0, count - 1, *spread, *near) if 0 <= other < count and other != frame})


@lean_kernel
def likeness(own: float, theirs: float) -> float:
    """Of two contrasts. Unrelated markings come to about 0, and blank surface to 1."""
    return 1 - 1.4 * abs(own - theirs) / (abs(own) + abs(theirs) + _FAINT)


@lean_kernel
def is_seen_through(
    x: float, y: float, z: float, nx: float, ny: float, nz: float, clear: float, tolerance: float
) -> bool:
    """Seen edge-on, a surface can slip between pixels."""
    facing = x * nx + y * ny + z * nz
    return clear > z * (1 + _SEEN_THROUGH * tolerance) and facing * facing > 0.04 * (x * x + y * y + z * z)


@lean_kernel
def _testify(
    found: np.ndarray,
    refuted: np.ndarray,
    spots: np.ndarray,
    transforms: np.ndarray,
    T_still: np.ndarray,
    lens: np.ndarray,
    depth: np.ndarray,
    normals: np.ndarray,
    contrast: np.ndarray,
    clear: np.ndarray,
    tolerance: float,
) -> None:
    for body in range(len(transforms)):
        for i in range(len(spots)):
            if refuted[i, body] >= _MOST_REFUTATIONS:
                continue
            x, y, z, nx, ny, nz = placed(transforms[body], spots[i])
            row, column, gap = gap_at(x, y, z, lens, depth, normals)
            if row < 0:
                continue
            cosine = nx * normals[row, column, 0] + ny * normals[row, column, 1] + nz * normals[row, column, 2]
            if cosine > AGREEING_COSINE and abs(gap) < tolerance * z:
                own, theirs = spots[i, 6], contrast_at(x, y, z, row, column, lens, contrast)
                found[i, body] += likeness(own, theirs)
                sx, sy, sz, u, v, w = placed(T_still, spots[i])
                is_in_plane = abs((x - sx) * u + (y - sy) * v + (z - sz) * w) < 2 * tolerance * z
                if is_in_plane and (x - sx) ** 2 + (y - sy) ** 2 + (z - sz) ** 2 > (3 * tolerance * z) ** 2:
                    # A bare floor fits anything that slides along it.
                    found[i, body] -= _SLIDING_DOUBT * 2 * _FAINT / (abs(own) + abs(theirs) + 2 * _FAINT)
            elif cosine < -AGREEING_COSINE and -_THIN * tolerance * z < gap < 0:
                found[i, body] += _BACK_FOUND
            elif is_seen_through(x, y, z, nx, ny, nz, clear[row, column], tolerance):
                refuted[i, body] += 1
