"""From candidate motions to parts: label, refit, and drop the motions that have no surface of their own."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetwin.compute import parallel_map
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.choice import JointFits, fit_both_types
from kinetwin.kinematics.fitting import Term
from kinetwin.kinematics.motion import JointMotion, JointType
from kinetwin.kinematics.tree import Support
from kinetwin.scans.change import FEWEST_SURFELS, Side, Sides
from kinetwin.scans.labelling import BASE, STRAY, Labelling, label_surfels
from kinetwin.scans.proposals import Proposal
from kinetwin.twin.assembly import MovingPart

log = logging.getLogger(__name__)

_MOST_PASSES = 4
_WEAK_SHARE, _WEAK_MARGIN = 0.25, 0.05
_FITTED_SURFELS = 4000  # per part and state


@dataclass(frozen=True)
class Parts:
    motions: list[JointMotion]  # of labels 1, 2, ...
    type_margins: list[float]
    labelling: Labelling

    def base(self, sides: Sides) -> Surfels:
        return self._surfels(sides, BASE, np.eye(4))

    def moving(self, sides: Sides) -> list[MovingPart]:
        parts = []
        for label, (motion, margin) in enumerate(zip(self.motions, self.type_margins, strict=True), 1):
            labelling = self.labelling
            share = max(labelling.paired(s, label).sum() / max((labelling.labels[s] == label).sum(), 1) for s in (0, 1))
            is_weak = bool(share < _WEAK_SHARE or margin < _WEAK_MARGIN)
            support = Support(matched_share=round(share, 3), type_margin=round(margin, 3), is_weak=is_weak)
            parts.append(MovingPart(self._surfels(sides, label, motion.T), motion, support))
        return parts

    def _surfels(self, sides: Sides, label: int, T_second_first: np.ndarray) -> Surfels:
        first, second = (side.own.surfels[own == label] for side, own in zip(sides, self.labelling.labels, strict=True))
        return Surfels.joined([first, second.moved(invert(T_second_first))])


def settle(sides: Sides, proposals: list[Proposal], hint: Sequence[JointType], rng: np.random.Generator) -> Parts:
    labelling = label_surfels(sides, [proposal.motion for proposal in proposals])
    margins: list[float] = []
    for _ in range(_MOST_PASSES):
        labels = _needed(sides, labelling, proposals, len(hint) or len(proposals))
        if len(margins) == len(labels) == len(proposals):
            break
        proposals = [proposals[label - 1] for label in labels]
        jobs = [
            (one.motion, _terms(sides, labelling, label, rng)) for one, label in zip(proposals, labels, strict=True)
        ]
        fits = parallel_map(lambda job: fit_both_types(*job), jobs)
        chosen = list(zip(proposals, fits, _types(fits, hint), strict=True))
        proposals = [replace(proposal, motion=both.motions[joint_type]) for proposal, both, joint_type in chosen]
        margins = [both.margin(joint_type) for _, both, joint_type in chosen]
        labelling = label_surfels(sides, [proposal.motion for proposal in proposals])
    if len(proposals) < len(hint):
        log.warning("The hint names %d joints, but the scans show %d", len(hint), len(proposals))
    return Parts([proposal.motion for proposal in proposals], margins, labelling)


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


def _needed(sides: Sides, labelling: Labelling, proposals: list[Proposal], most: int) -> list[int]:
    """The labels left after dropping, latest first, each whose surface the others explain as well.

    This merges pieces that move as one, connected or not.
    """
    labels = list(range(1, len(proposals) + 1))
    transforms = [np.eye(4), *(proposal.motion.T for proposal in proposals)]
    for label in reversed(range(1, len(proposals) + 1)):
        rivals = [BASE, *(other for other in labels if other != label)]
        paired = [np.flatnonzero(labelling.paired(state, label)) for state in (0, 1)]
        sole = [_sole(sides[s], labelling.targets[s], paired[s], label, rivals, transforms) for s in (0, 1)]
        moved = sum((side.moved & (own == label)).sum() for side, own in zip(sides, labelling.labels, strict=True))
        plausibility = proposals[label - 1].plausibility
        log.debug("label %d: %s sole matches, %d moved, plausibility %.2f", label, sole, moved, plausibility)
        # The less a motion looks like a mechanism, the more of the part must be seen in both states.
        if min(*sole, moved) < FEWEST_SURFELS or sum(sole) < min(0.05 / plausibility**2, 0.6) * moved:
            labels.remove(label)
    return labels[:most]


def _sole(
    side: Side, targets: np.ndarray, members: np.ndarray, label: int, rivals: list[int], transforms: list[np.ndarray]
) -> int:
    """How many of the members no rival matches, or even takes to nearly the same place."""
    term = side.term(members)
    own = term.placed(transforms[label])[0]
    apart = [np.linalg.norm(term.placed(transforms[rival])[0] - own, axis=1) > side.own.warp_m for rival in rivals]
    return int(np.sum(np.all(apart, axis=0) & (targets[members][:, rivals] < 0).all(1)))
