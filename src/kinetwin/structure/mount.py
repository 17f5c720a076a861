"""How well a joint sits on its parent."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.rigid import distance_to_line, frame_around
from kinetwin.geometry.surfels import voxel_keys
from kinetwin.kinematics.motion import JointMotion
from kinetwin.structure.priors import Doubt, degree

EDGE_SLACK_RAD = np.radians(4)
_BURIED_SHARES = 0.4, 0.8  # of a part's surface: as any part may have, and plainly too much
_BURIED_POINTS, _ENCLOSING_POINTS = 30, 2000
_AHEAD_SLOPE = 0.7  # above a surface. A door's frame rises less
_ACROSS_COSINE, _NEAREST_POINTS = 0.5, 6
_HINGE_SLACK = 0.17  # of the part's width


class Mount:
    """A parent's surface, as something for a joint to sit on. `slack_m` is how far apart its samples may lie."""

    def __init__(
        self, points: np.ndarray, slack_m: float, edges: np.ndarray | None = None, normals: np.ndarray | None = None
    ) -> None:
        self.slack_m, self.edges = slack_m, edges
        some = np.unique(voxel_keys(points, slack_m / 3), return_index=True)[1]
        self._points, self._normals = points[some], None if normals is None else normals[some]

    @cached_property
    def size_m(self) -> float:
        return float(np.ptp(self._points if self.edges is None else self._points @ self.edges.T, axis=0).max())

    def gap_m(self, body: np.ndarray, share: float = 0.0) -> float:
        """Return the distance within which a share of the (N, 3) points lie."""
        return float(np.quantile(self._tree.query(body)[0], share)) if len(body) else np.inf

    def burial(self, points: np.ndarray, normals: np.ndarray) -> float:
        """Return from 0 to 1, for how much of some surface has the parent all round the space before it."""
        around, is_enclosed = self._points[:: 1 + len(self._points) // _ENCLOSING_POINTS], []
        for point, normal in zip(
            *(rows[:: 1 + len(rows) // _BURIED_POINTS] for rows in (points, normals)), strict=True
        ):
            offsets = (around - point) @ frame_around(normal).T
            ahead = offsets[offsets[:, 2] > np.maximum(_AHEAD_SLOPE * np.hypot(*offsets[:, :2].T), self.slack_m)]
            headings = np.sort(np.arctan2(ahead[:, 1], ahead[:, 0]))
            is_enclosed.append(len(ahead) > 0 and np.diff(headings, append=headings[0] + 2 * np.pi).max() < np.pi)
        return float(np.interp(sum(is_enclosed) / max(len(is_enclosed), 1), _BURIED_SHARES, (0, 1)))

    def doubts(
        self, motion: JointMotion, body: np.ndarray, own_edges: np.ndarray | None = None, slack_m: float = 0.0
    ) -> dict[Doubt, float]:
        """Return those of a joint's place, for the (N, 3) points of its part, which may lack `slack_m` of it."""
        is_hinge, doubts = motion.type == "revolute", {}
        if self.edges is not None and own_edges is not None:
            slant_rad = np.arccos(min(np.abs(np.vstack([self.edges, own_edges]) @ motion.axis).max(), 1))
            doubts[Doubt.SLANTED_HINGE if is_hinge else Doubt.SLANTED_SLIDE] = degree(slant_rad, EDGE_SLACK_RAD)
            doubts[Doubt.LONG_TRAVEL] = min(abs(motion.travel) / (np.pi if is_hinge else self.size_m), 1) ** 2
        if is_hinge:
            radii_m = distance_to_line(body, motion.pivot, motion.axis)
            allowed_m = self.slack_m + slack_m + _HINGE_SLACK * np.ptp(radii_m)
            # A part's hinge is more often hidden than the parent's surface beside it.
            sure, any_ = (degree(np.hypot(radii_m.min() / 2, gap_m), allowed_m) for gap_m in self._hinge_gaps_m(motion))
            doubts[Doubt.HINGE_IN_THE_AIR] = (sure + any_) / 2
        return doubts

    def _hinge_gaps_m(self, hinge: JointMotion) -> tuple[float, float]:
        """Return those to surface that surely is the parent's, and to any.

        A face across a hinge turns in its own plane, so it may seem to stay and yet be a link's.
        """
        gaps_m = distance_to_line(self._points, hinge.pivot, hinge.axis)
        if self._normals is not None and (is_sure := np.abs(self._normals @ hinge.axis) < _ACROSS_COSINE).any():
            return np.sort(gaps_m[is_sure])[:_NEAREST_POINTS].max(), gaps_m.min()
        return gaps_m.min(), gaps_m.min()

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._points, balanced_tree=False)
