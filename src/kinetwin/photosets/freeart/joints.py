"""Joints from points that are matched between states, many of them wrongly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import at_rest, procrustes
from kinetwin.kinematics.links import Link, hinted
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import OTHER_TYPE, JointMotion, JointType, nearest_joint_motion
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.terms.point_tracks import PointTrackTerm
from kinetwin.structure.candidates import Candidate, Evidence
from kinetwin.structure.mount import Mount
from kinetwin.structure.search import Search
from kinetwin.structure.verdict import judged_links
from kinetwin.tracking.tracks import Tracks

SLACK = 0.02  # of the cube
_DRAWS, _NEIGHBOURS, _MOST_JOINTS = 120, 8, 4
_MATCHES_PER_BLOCK, _MOST_BLOCKS = 3, 20  # the weight of a block, and of the best joint's matches
_ROUNDS, _STEPS, _DAMPING = 2, 6, 1e-4


@dataclass(frozen=True)
class Matches:
    states: np.ndarray  # (N, 2)
    points: np.ndarray  # (N, 2, 3)

    def __getitem__(self, chosen: np.ndarray) -> "Matches":
        return Matches(self.states[chosen], self.points[chosen])

    def __len__(self) -> int:
        return len(self.states)


class _MatchEvidence(Evidence[Candidate]):
    def __init__(self, matches: Matches, count: int, rng: np.random.Generator) -> None:
        self._matches, self._count = matches, count
        self.proposals = [one for seed in rng.integers(len(matches), size=_DRAWS) for one in self._around(seed)]
        most = max(self.fits(one).sum() for one in self.proposals)
        self.weights = np.full(len(matches), 1 / max(_MATCHES_PER_BLOCK, most / _MOST_BLOCKS))
        self.base_fits = np.zeros(len(matches))

    def fits(self, candidate: Candidate) -> np.ndarray:
        return np.exp2(-((_gaps(candidate.link, self._matches) / (2 * SLACK)) ** 4))

    def fitted(self, candidate: Candidate, others: Sequence[Candidate], is_open: np.ndarray) -> list[Candidate]:
        link, pool = candidate.link, self._matches[is_open]
        centre, widest = pool.points[_gaps(link, pool) < 2 * SLACK].mean((0, 1)), link.at(np.ptp(link.travels))
        starts = link.joint, nearest_joint_motion(OTHER_TYPE[link.joint.type], widest.T, centre)
        return [replace(self._on(_refined(start, pool, self._count)), origin=candidate.origin) for start in starts]

    def hung(self, candidate: Candidate) -> None:
        """The fields that follow have every joint on the body."""

    def _around(self, seed: int) -> list[Candidate]:
        """Return a joint of each type, from a match and its neighbours between the same states."""
        matches = self._matches
        apart = rigid.length(matches.points - matches.points[seed]).max(1)
        near = np.lexsort([apart, (matches.states != matches.states[seed]).any(1)])[:_NEIGHBOURS]
        own, theirs = matches.points[near].swapaxes(0, 1)
        joints = [
            nearest_joint_motion(kind, procrustes(own[None], theirs[None])[0], own.mean(0)) for kind in OTHER_TYPE
        ]
        return [self._on(_valued(joint, matches, self._count)) for joint in joints]

    def _on(self, link: Link) -> Candidate:
        points = self._matches.points[_gaps(link, self._matches) < 2 * SLACK, 0]
        doubts = Mount(points, np.ptp(points, axis=0).max() + SLACK).doubts(link.joint, points) if len(points) else {}
        return Candidate(link=link, poses=link.joint.at_each(link.travels), doubts=doubts)


def fit_joints(matches: Matches, count: int, hint: Sequence[JointType], rng: np.random.Generator) -> list[Link]:
    """Return the joints that the matches between so many states bear out."""
    moving = matches[rigid.length(np.diff(matches.points, axis=1)[:, 0]) > 2 * SLACK]
    if len(moving) < _NEIGHBOURS:
        return []
    evidence = _MatchEvidence(moving, count, rng)
    search = Search(evidence, len(hint) or _MOST_JOINTS)
    return hinted(judged_links(search), hint) if search.offer(evidence.proposals) else []


def _valued(joint: JointMotion, matches: Matches, count: int) -> Link:
    """Each pair of states votes for its difference, and the states' values are those that agree with the votes."""
    own, theirs = (joint.track_coordinates(matches.points[:, side]) for side in (0, 1))
    steps, levers = theirs[:, 2] - own[:, 2], own[:, 0] if joint.type == "revolute" else np.ones(len(own))
    steps = (steps + np.pi) % (2 * np.pi) - np.pi
    is_on_track, rows = rigid.length(theirs[:, :2] - own[:, :2]) < 2 * SLACK, [np.eye(count + 1)[0]]
    for pair in np.unique(matches.states[is_on_track], axis=0):
        some = np.flatnonzero(is_on_track & (matches.states == pair).all(1))
        agree = np.abs(steps[some, None] - steps[some]) * levers[some] < 2 * SLACK
        best = agree[agree.sum(1).argmax()]
        rows.append(best.sum() * np.r_[np.eye(count)[pair[1]] - np.eye(count)[pair[0]], np.median(steps[some][best])])
    travels = np.linalg.lstsq(np.array(rows)[:, :-1], np.array(rows)[:, -1])[0]
    return Link(0, replace(joint, travel=0.0), travels)


def _refined(joint: JointMotion, matches: Matches, count: int) -> Link:
    """A match is a track of two sightings."""
    link = _valued(joint, matches, count)
    for _ in range(_ROUNDS):
        if not len(some := matches[_gaps(link, matches) < 2 * SLACK]):
            break
        errors = np.full((2 * len(some), 2), SLACK / 2)
        tracks = Tracks(2 * np.arange(len(some) + 1), some.states.ravel(), some.points.reshape(-1, 3), errors)
        (link,) = adjust(Mechanism(at_rest(count), [link]), [PointTrackTerm(1, tracks)], _STEPS, damping=_DAMPING).links
        link = _valued(link.joint, matches, count)
    return link


def _gaps(link: Link, matches: Matches) -> np.ndarray:
    T = link.joint.at_each(link.travels[matches.states[:, 1]] - link.travels[matches.states[:, 0]])
    return rigid.length(rigid.dot(T[:, :3, :3], matches.points[:, :1]) + T[:, :3, 3] - matches.points[:, 1])
