"""Joints from points that are matched between states, many of them wrongly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import procrustes
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import OTHER_TYPE, JointMotion, JointType, nearest_joint_motion
from kinetwin.kinematics.tree import WEAK_MARGIN, Support

SLACK = 0.02  # of the cube
_DRAWS, _NEIGHBOURS, _MOST_JOINTS = 60, 8, 4
_FEWEST, _LEAST_SHARE = 12, 0.25  # matches on a joint, and as a share of the first joint's
_HINGE_HANDICAP = 0.85  # a hinge far enough away imitates any slide


@dataclass(frozen=True)
class Matches:
    states: np.ndarray  # (N, 2)
    points: np.ndarray  # (N, 2, 3)

    def __getitem__(self, chosen: np.ndarray) -> "Matches":
        return Matches(self.states[chosen], self.points[chosen])

    def __len__(self) -> int:
        return len(self.states)


@dataclass(frozen=True)
class _Fit:
    joint: JointMotion
    travels: np.ndarray
    members: np.ndarray  # bool per match

    @property
    def worth(self) -> float:
        return float(self.members.sum() * (_HINGE_HANDICAP if self.joint.type == "revolute" else 1))


def fit_joints(matches: Matches, count: int, hint: Sequence[JointType], rng: np.random.Generator) -> list[Link]:
    """For so many states. Each takes the matches that it explains, and the next is fitted to the rest."""
    rest, hint = matches[rigid.length(np.diff(matches.points, axis=1)[:, 0]) > 2 * SLACK], list(hint)
    links, most, least, moving = list[Link](), len(hint) or _MOST_JOINTS, float(_FEWEST), len(rest)
    while len(rest) >= _FEWEST and len(links) < most:
        fits = _best_of_each_type(rest, count, rng)
        best = max((fits[kind] for kind in hint or fits), key=lambda fit: fit.worth)
        if best.members.sum() < least:
            break
        rival = fits[OTHER_TYPE[best.joint.type]]
        margin = 2 * (1 - rival.worth / best.worth)
        share = round(float(best.members.sum() / moving), 3)
        support = Support(matched_share=share, type_margin=round(margin, 3), is_weak=margin < WEAK_MARGIN)
        links.append(Link(0, best.joint, best.travels, support).with_rival(rival.joint, rival.travels))
        rest, least = rest[~best.members], max(least, _LEAST_SHARE * best.members.sum() * (not hint))
        if hint:
            hint.remove(best.joint.type)
    return links


def _best_of_each_type(matches: Matches, count: int, rng: np.random.Generator) -> dict[JointType, _Fit]:
    fits: dict[JointType, list[_Fit]] = {"revolute": [], "prismatic": []}
    for seed in rng.integers(len(matches), size=_DRAWS):
        apart = rigid.length(matches.points - matches.points[seed]).max(1)
        near = np.argsort(apart + 9 * (matches.states != matches.states[seed]).any(1))[:_NEIGHBOURS]
        own, theirs = matches.points[near].swapaxes(0, 1)
        for kind, found in fits.items():
            found.append(
                _valued(nearest_joint_motion(kind, procrustes(own[None], theirs[None])[0], own.mean(0)), matches, count)
            )
    best = {kind: sorted(found, key=lambda fit: -fit.worth)[:3] for kind, found in fits.items()}
    return {
        kind: max((_refined(fit, matches) for fit in some), key=lambda fit: fit.worth) for kind, some in best.items()
    }


def _valued(joint: JointMotion, matches: Matches, count: int) -> _Fit:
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
    return _Fit(joint, travels, rigid.length(_gaps(joint, travels, matches)) < 2 * SLACK)


def _refined(fit: _Fit, matches: Matches) -> _Fit:
    count = len(fit.travels)

    def unpacked(change: np.ndarray) -> tuple[JointMotion, np.ndarray]:
        return fit.joint.stepped(np.r_[0, change[count - 1 :]]), fit.travels + np.r_[0, change[: count - 1]]

    def gaps(change: np.ndarray, some: Matches) -> np.ndarray:
        return np.r_[_gaps(*unpacked(change), some).ravel(), 0.01 * change]

    for _ in range(2):
        start, some = np.zeros(count + (3 if fit.joint.type == "revolute" else 1)), matches[fit.members]
        joint, _ = unpacked(least_squares(gaps, start, args=(some,), loss="soft_l1", f_scale=SLACK / 2, max_nfev=20).x)
        fit = _valued(replace(joint, travel=0.0), matches, count)
    return fit


def _gaps(joint: JointMotion, travels: np.ndarray, matches: Matches) -> np.ndarray:
    T = joint.at_each(travels[matches.states[:, 1]] - travels[matches.states[:, 0]])
    return np.asarray(rigid.dot(T[:, :3, :3], matches.points[:, :1]) + T[:, :3, 3] - matches.points[:, 1])
