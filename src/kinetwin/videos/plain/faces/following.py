"""Following a face by its outline. On a joint it has one freedom, so every value is tried in every keyframe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import CORNERS, OUTWARD, Rectangle
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.viterbi import best_path
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.terms.outlines import OutlineTerm, SquareToJoint
from kinetwin.solver.terms.priors import Inertia
from kinetwin.solver.terms.reprojection import Projection
from kinetwin.tracking.edges import Edges
from kinetwin.videos.plain.faces.sides import outline_matches, outline_scores
from kinetwin.videos.plain.motion.stirring import keyframes_apart

SLACK_PX, ROUGH_SLACK_PX = 3.0, 4.0  # between an outline and its edges
_STILL_WORTH = 0.3  # of an edge that does not move, against one that does
_STEP_PX, _MOST_STEPS = 2.5, 20  # between the values that are tried, and of those from one keyframe to the next
_STEP_PRICE, _SQUARED_STEP_PRICE = 3.0, 0.15  # in pixels of outline
_WIDEST_TURN_RAD, _LONGEST_SLIDE = 3.4, 0.7  # the second is a share of the depth
_PIECE_PX, _MOST_PIECES = 30, 4  # the length of an edge that weighs as much as a track, and the most that one weighs
_GROWTHS, _PEAK_STEPS = (0, 3, 0.0125), 9  # in half sides: the least, the most and the step
_WEAKER, _FAINT = 0.45, 0.15  # shares of a side's best edge, and of the sides beside it
_INERTIA, _DAMPING = 100.0, 1e-4


@dataclass(frozen=True)
class Contacts:
    """The edges that lie on a face's outline."""

    rows: np.ndarray  # (N,) among all edges
    places: np.ndarray  # (N,) their keyframes, among the T in which the face has a travel
    sides: np.ndarray  # (N,)
    lengths_px: np.ndarray  # (N,) of the stretch that is on the side, less for being off it
    stretches: np.ndarray  # (N, 2) where that starts and ends, from 0 to 1 along the edge
    moving: np.ndarray  # (N,) from 0 to 1: how surely both the edge and the side move
    stirs: np.ndarray  # (T, 4) likewise, of each side alone

    @property
    def worth_px(self) -> float:
        """The moving outline's length, less if it all runs one way. An arm has two long edges too."""
        along, across = np.bincount(self.sides % 2, self.lengths_px * np.maximum(self.moving, _STILL_WORTH**2), 2)
        return float(self.lengths_px @ self.moving * 2 * np.sqrt(along * across) / (along + across + 1e-9))


@dataclass(frozen=True)
class Outlines:
    """A video's edges, as something for a face to lie on."""

    edges: Edges
    moving: np.ndarray  # (S,) from 0 to 1
    cameras: Projection

    def followed(self, link: Link, frame: int, slack_px: float = SLACK_PX, reach: int | None = None) -> Link:
        """Return the link with the best travels that keep its travel in `frame`.

        With a `reach`, only so many keyframes to each side are tried, and fewer values. The others get NaN.
        """
        count, step = len(link.travels), self._step(link, frame)
        frames = np.arange(count) if reach is None else np.arange(max(frame - reach, 0), min(frame + reach + 1, count))
        widest = _WIDEST_TURN_RAD if link.joint.type == "revolute" else _LONGEST_SLIDE * self._depth(link, frame)
        steps = int(min(widest / step, _MOST_STEPS + reach if reach else _MOST_STEPS**2))
        values = link.travels[frame] + step * np.arange(-steps, steps + 1)
        corners, seen = paths(link.joint.at_each(values), link.outline.corners), self._seen(frames)
        scores = outline_scores(corners, *seen, self._worths, slack_px).sum(2)
        scores[frame - frames[0], np.abs(np.arange(len(values)) - steps) > 2] = -np.inf
        travels, apart = np.full(count, np.nan), np.arange(_MOST_STEPS) + np.zeros((len(frames), 1))
        travels[frames] = values[best_path(scores, _STEP_PRICE * apart + _SQUARED_STEP_PRICE * apart**2)]
        return replace(link, travels=travels)

    def resized(self, link: Link) -> Link:
        """Return it with each side on the outermost edge that moves with it, or as far as its neighbours run on.

        A door has many inner edges, and a side may show none at all.
        """
        met = self.contacts(link)
        frames = np.flatnonzero(met.stirs.max(1) > 0.5)
        seen = self._projections[frames] @ link.joint.at_each(link.travels[frames]), self._rows[frames], self._ends_px
        growths = np.arange(*_GROWTHS)
        for side, outward in enumerate(OUTWARD):
            if link.joint.type == "revolute" and _is_hinged_at(link, outward):
                continue
            face, is_moved = link.outline, (CORNERS @ outward > 0)[:, None]
            corners = face.at(CORNERS + growths[:, None, None] * outward * is_moved)
            scores = outline_scores(corners, *seen, self.moving, SLACK_PX).sum(0)
            own, beside = scores[:, side] - np.median(scores[:, side]), scores[:, [side - 1, side - 3]].sum(1)
            is_edge = (own == maximum_filter1d(own, _PEAK_STEPS)) & (own > max(_WEAKER * own.max(), _FAINT * beside[0]))
            runs_on = beside - _WEAKER * beside[0] * growths / 2
            growth = growths[max(np.flatnonzero(is_edge).max(initial=0), runs_on.argmax())] / 2
            sizes = face.half_sides * (1 + growth * np.abs(outward))
            link = replace(link, face=replace(face, centre=face.at(growth * outward), half_sides=sizes))
        return link

    def only(self, is_kept: np.ndarray) -> "Outlines":
        return Outlines(self.edges[is_kept], self.moving[is_kept], self.cameras)

    def contacts(self, link: Link, slack_px: float = SLACK_PX) -> Contacts:
        frames = np.flatnonzero(np.isfinite(link.travels))
        corners = paths(link.joint.at_each(link.travels[frames]), link.outline.corners)
        found = outline_matches(corners, *self._seen(frames), slack_px)
        rows, sides = found[:, :2].T.astype(int)
        places, stirs = np.searchsorted(frames, self.edges.frames[rows]), self._stirs(corners, frames)
        return Contacts(rows, places, sides, found[:, 2], found[:, 3:], self.moving[rows] * stirs[places, sides], stirs)

    def term(self, link: Link, body: int, slack_px: float = SLACK_PX) -> OutlineTerm:
        met = self.contacts(link, slack_px)
        edges, weights = self.edges[met.rows], np.minimum(met.lengths_px / _PIECE_PX, _MOST_PIECES)
        edges = replace(edges, rays=edges.rays[:, :1] + met.stretches[..., None] * np.diff(edges.rays, axis=1))
        return OutlineTerm(body, edges, met.sides, weights * self._worths[met.rows])

    def refitted(self, link: Link, slack_px: float = SLACK_PX, others: Sequence[Term] = ()) -> Link:
        """Return the link with its joint, values and face adjusted to the edges near its outline."""
        terms = [self.term(link, 1, slack_px), *others, SquareToJoint(1), Inertia(_INERTIA)]
        start = Mechanism(
            self.cameras.poses, [replace(link, travels=np.nan_to_num(link.travels))], zoom=self.cameras.zoom
        )
        (fitted,) = adjust(start, terms, 3, damping=_DAMPING).links
        return replace(fitted, travels=fitted.travels + 0 * link.travels)

    def pixels(self, points: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Return (T, N, 2) from the picture's centre, for (T, N, 3) points on the base in some keyframes."""
        local = points @ self._projections[frames, :, :3].swapaxes(1, 2) + self._projections[frames, None, :, 3]
        return local[..., :2] / local[..., 2:].clip(1e-6)

    def _stirs(self, corners: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Return (T, 4) from 0 to 1, for how plainly each side is elsewhere a little earlier and a little later."""
        apart, places = keyframes_apart(len(self.cameras.poses)), np.arange(len(frames))
        here = self.pixels(corners, frames)
        across = rigid.unit(np.roll(here, -1, axis=1) - here)[..., ::-1] * [1, -1]
        shifts_px = []
        for other in places - apart, places + apart:
            other = np.where(other.clip(0, places[-1]) == other, other, 2 * places - other).clip(0, places[-1])
            moves = self.pixels(corners[other], frames) - here
            shifts_px.append(np.abs(rigid.dot(moves + np.roll(moves, -1, axis=1), across)) / 2)
        return np.clip(np.minimum(*shifts_px) / SLACK_PX, 0, 1) ** 2

    def _seen(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._projections[frames], self._rows[frames], self._ends_px

    def _depth(self, link: Link, frame: int) -> float:
        return float(rigid.length(rigid.apply(self.cameras.poses[frame], link.outline.centre)))

    def _step(self, link: Link, frame: int) -> float:
        joint, corners = link.joint, link.outline.corners
        lever = rigid.distance_to_line(corners, joint.pivot, joint.axis).max() if joint.type == "revolute" else 1
        return _STEP_PX * self.edges.pixel / self.cameras.zoom * self._depth(link, frame) / lever

    @cached_property
    def _worths(self) -> np.ndarray:
        return np.maximum(self.moving, _STILL_WORTH)

    @cached_property
    def _projections(self) -> np.ndarray:
        """(T, 3, 4), into pixels from the picture's centre."""
        focal_px = self.cameras.zoom / self.edges.pixel
        return self.cameras.poses[:, :3] * np.array([[focal_px], [focal_px], [1]])

    @cached_property
    def _rows(self) -> np.ndarray:
        """(T, 2): each keyframe's first edge, and the one after its last."""
        return np.searchsorted(self.edges.frames, np.add.outer(range(len(self.cameras.poses)), [0, 1]))

    @cached_property
    def _ends_px(self) -> np.ndarray:
        return (self.edges.rays[..., :2] / self.edges.pixel).reshape(-1, 4)


def _is_hinged_at(link: Link, outward: np.ndarray) -> bool:
    gaps = rigid.distance_to_line(link.outline.at(OUTWARD), link.joint.pivot, link.joint.axis)
    return bool(np.all(OUTWARD[gaps.argmin()] == outward))


def is_drawer(face: Rectangle, joint: JointMotion) -> bool:
    """Return whether a face slides along its normal, and not in its own plane."""
    return joint.type == "prismatic" and bool(np.abs(face.axes @ joint.axis).argmax() == 2)
