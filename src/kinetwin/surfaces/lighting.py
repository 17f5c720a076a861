"""How a surface brightens or darkens as it turns. The lights stay in the room while a door swings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.rigid import dot, transform
from kinetwin.geometry.surfels import Surfels

_MOST_LOG_GAIN = 0.7
_OUTLIER_LOG_GAIN = 0.05
# Few directions are ever compared, so the smoothest light that explains them is taken.
_STIFFNESS = np.pad(np.full((3, 3), 2e-3), (0, 1), constant_values=2e-4)


@dataclass(frozen=True)
class Lighting:
    """Log brightness as a quadratic form of (normal, 1), which spans the spherical harmonics up to order 2."""

    form: np.ndarray  # (4, 4)

    def moved(self, T_new_old: np.ndarray) -> "Lighting":
        turn = transform(T_new_old[:3, :3])
        return Lighting(turn @ self.form @ turn.T)

    def gains(self, normals: np.ndarray, turned: np.ndarray) -> np.ndarray:
        """(N, 1): the factor on a colour when its surface turns from `normals` to `turned`."""
        before, after = (dot(one @ self.form, one) for one in map(_homogeneous, (normals, turned)))
        return np.exp(np.clip(after - before, -_MOST_LOG_GAIN, _MOST_LOG_GAIN))[:, None]

    def carry(self, surfels: Surfels, T: np.ndarray) -> Surfels:
        """The surfels moved, and lit as they then would be."""
        moved = surfels.moved(T)
        return replace(moved, colours=surfels.colours * self.gains(surfels.normals, moved.normals))


EVEN_LIGHT = Lighting(np.zeros((4, 4)))


def fit_lighting(sightings: Sequence[tuple[Surfels, Surfels]]) -> Lighting:
    """From the same surface in two states, row by row. Each pair of states may differ in exposure too."""
    rows, log_gains = [], []
    for index, pair in enumerate(sightings):
        before, after = (np.einsum("ni,nj->nij", *[_homogeneous(one.normals)] * 2).reshape(-1, 16) for one in pair)
        rows.append(np.column_stack([after - before, np.tile(np.eye(len(sightings))[index], (len(after), 1))]))
        log_gains.append(np.log((pair[1].colours.mean(1) + 0.01) / (pair[0].colours.mean(1) + 0.01)))
    design, wanted = np.concatenate(rows), np.concatenate(log_gains)
    stiffness = (len(wanted) + 1) * np.diag(np.r_[_STIFFNESS.ravel(), np.full(len(sightings), 1e-6)])
    weights = np.ones(len(wanted))
    for _ in range(8):
        weighted = design.T * weights
        solution = np.linalg.solve(weighted @ design + stiffness, weighted @ wanted)
        weights = 1 / (1 + ((design @ solution - wanted) / _OUTLIER_LOG_GAIN) ** 2)
    return Lighting(solution[:16].reshape(4, 4))


def _homogeneous(normals: np.ndarray) -> np.ndarray:
    return np.column_stack([normals, np.ones(len(normals))])
