"""From candidate motions to parts: label, refit, and drop the motions that have no surface of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.rigid import apply, invert, length
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.choice import JointFits, fit_both_types
from kinetwin.kinematics.fitting import Term
from kinetwin.kinematics.motion import JointMotion, JointType
from kinetwin.kinematics.tree import Support
from kinetwin.scans.change import FEWEST_SURFELS, Sides
from kinetwin.scans.labelling import BASE, STRAY, Labelling, label_surfels
from kinetwin.scans.physics import LIKELY, benefit_of_doubt
from kinetwin.scans.proposals import Proposal
from kinetwin.twin.assembly import MovingPart

_MOST_PASSES = 3
_WEAK_SHARE, _WEAK_MARGIN = 0.25, 0.05
_FITTED_SURFELS = 4000  # per part and state


@dataclass(frozen=True)
class Parts:
    proposals: list[Proposal]  # of labels 1, 2, ..., each with its best fit
    fits: list[JointFits]
    labelling: Labelling

    def base(self, sides: Sides) -> Surfels:
        return self._surfels(sides, BASE, np.eye(4))

    def moving(self, sides: Sides, hint: Sequence[JointType]) -> list[MovingPart]:
        """A hinted type decides the joint, but the surface is still put together by the best fit."""
        parts, labelling = [], self.labelling
        for label, joint_type in enumerate(_types(self.fits, hint), 1):
            best, both = self.proposals[label - 1], self.fits[label - 1]
            share = max(labelling.paired(s, label).sum() / max((labelling.labels[s] == label).sum(), 1) for s in (0, 1))
            margin = both.margin(joint_type)
            is_weak = bool(share < _WEAK_SHARE or margin < _WEAK_MARGIN or best.plausibility < LIKELY)
            support = Support(matched_share=round(share, 3), type_margin=round(margin, 3), is_weak=is_weak)
            parts.append(MovingPart(self._surfels(sides, label, best.motion.T), both.motions[joint_type], support))
        return parts

    def _surfels(self, sides: Sides, label: int, T_second_first: np.ndarray) -> Surfels:
        first, second = (side.own.surfels[own == label] for side, own in zip(sides, self.labelling.labels, strict=True))
        return Surfels.joined([first, second.moved(invert(T_second_first))])


def settle(sides: Sides, proposals: list[Proposal], most: int | None, rng: np.random.Generator) -> Parts:
    edges = box_axes(sides[0].own.surfels[sides[0].still]) if proposals else np.eye(3)
    for _ in range(_MOST_PASSES):
        proposals, labelling = _pruned(sides, proposals, most)
        jobs = [(one.motion, _terms(sides, labelling, label, rng)) for label, one in enumerate(proposals, 1)]
        fits = parallel_map(lambda job: fit_both_types(*job, edges), jobs)
        proposals = [replace(one, motion=both.motions[both.best]) for one, both in zip(proposals, fits, strict=True)]
        if all(
            length(apply(old.T - new.motion.T, terms[0].source.points)).mean() < 0.5 * sides[0].own.finest_m
            for (old, terms), new in zip(jobs, proposals, strict=True)
        ):
            break
    return Parts(proposals, fits, labelling)


def _pruned(sides: Sides, proposals: list[Proposal], most: int | None) -> tuple[list[Proposal], Labelling]:
    while True:
        labelling = label_surfels(sides, [proposal.motion for proposal in proposals])
        labels = _needed(sides, labelling, proposals)[:most]
        if len(labels) == len(proposals):
            return proposals, labelling
        proposals = [proposals[label - 1] for label in labels]


def _types(fits: list[JointFits], hint: Sequence[JointType]) -> list[JointType]:
    if not hint or not fits:
        return [both.best for both in fits]
    return [hint[i] for i in linear_sum_assignment([[both.costs[one] for one in hint] for both in fits])[1]]


def _terms(sides: Sides, labelling: Labelling, label: int, rng: np.random.Generator) -> list[Term]:
    """A part's surface in both states, with the strays at its rim: a motion that is a little off leaves them out."""
    terms = []
    for side, labels in zip(sides, labelling.labels, strict=True):
        body = side.own.graph.grown(labels == label, 2, (labels == label) | (labels == STRAY))
        terms.append(side.term(body).thinned(_FITTED_SURFELS, rng))
    return terms


def _needed(sides: Sides, labelling: Labelling, proposals: list[Proposal]) -> list[int]:
    """The labels left after dropping, weakest first, each whose surface the others explain as well.

    This merges pieces that move as one, connected or not.
    """
    labels = list(range(1, len(proposals) + 1))
    transforms = [np.eye(4), *(proposal.motion.T for proposal in proposals)]

    def sole(state: int, label: int, rivals: list[int], apart_m: float) -> np.ndarray:
        """Surfels that the label pairs up, and that no rival matches or takes to nearly the same place."""
        targets, is_rival = labelling.targets[state], np.isin(np.r_[: len(transforms), STRAY], [STRAY, *rivals])
        members = np.flatnonzero((targets[:, label] >= 0) & ~is_rival[labelling.labels[state]])
        members = members[~is_rival[labelling.labels[1 - state][targets[members, label]]]]
        members = members[(targets[members][:, rivals] < 0).all(1)]
        term = sides[state].term(members)
        own = term.placed(transforms[label])[0]
        return members[np.all([length(term.placed(transforms[r])[0] - own) > apart_m for r in rivals], axis=0)]

    def strength(label: int) -> tuple[float, float]:
        """1 or more for a part; then, for ties, its plausibility."""
        rivals, plausibility = [BASE, *(other for other in labels if other != label)], proposals[label - 1].plausibility
        own = [sole(state, label, rivals, sides[0].own.warp_m / plausibility**2) for state in (0, 1)]
        demanding = sum(labelling.excluded[s][own[s]][:, rivals].all(1).sum() for s in (0, 1))
        case = max(demanding, sum(map(len, own)) * benefit_of_doubt(plausibility))
        moved = sum((side.moved & (all_ == label)).sum() for side, all_ in zip(sides, labelling.labels, strict=True))
        needed = max(min(0.05 / plausibility**2, 0.25) * moved, FEWEST_SURFELS)
        seen_to_move = sum(side.moved[members].sum() for side, members in zip(sides, own, strict=True))
        return min(min(*map(len, own), seen_to_move) / FEWEST_SURFELS, case / needed), plausibility

    while labels and (weakest := min((*strength(label), -label) for label in labels))[0] < 1:
        labels.remove(-weakest[2])
    return labels
