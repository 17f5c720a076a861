"""Dropping the motions that have no surface of their own."""

import numpy as np

from kinetwin.geometry.observation import Evidence
from kinetwin.geometry.rigid import correlation, dot, invert, length
from kinetwin.geometry.surfels import FEWEST_SURFELS
from kinetwin.scans.change import Sides
from kinetwin.scans.labelling import BASE, STRAY, Labelling, label_surfels
from kinetwin.scans.physics import benefit_of_doubt
from kinetwin.scans.proposals import Proposal

_SLIGHT = 0.1  # of its width


def pruned(sides: Sides, proposals: list[Proposal], most: int | None) -> tuple[list[Proposal], Labelling]:
    while True:
        (labelling,) = label_surfels([sides], [proposals])
        labels = _needed(sides, labelling, proposals)[:most]
        if len(labels) == len(proposals):
            return proposals, labelling
        proposals = [proposals[label - 1] for label in labels]


def _needed(sides: Sides, labelling: Labelling, proposals: list[Proposal]) -> list[int]:
    """The labels left after dropping, weakest first, each whose surface the others explain as well.

    This merges pieces that move as one, connected or not.
    """
    labels = [
        label
        for label in range(1, len(proposals) + 1)
        if not (_is_patch(sides, labelling, proposals, label) or _is_look_alike(sides, labelling, label))
        and not _is_chance_scrap(sides, labelling, proposals, label)
    ]
    transforms = [np.eye(4), *(proposal.T for proposal in proposals)]

    def sole(state: int, label: int, rivals: list[int], apart_m: float) -> np.ndarray:
        """Surfels that the label pairs up, and that no rival matches or takes to nearly the same place."""
        targets, is_rival = labelling.targets[state], np.isin(np.r_[: len(transforms), STRAY], [STRAY, *rivals])
        members = np.flatnonzero((targets[:, label] >= 0) & ~is_rival[labelling.labels[state]])
        members = members[~is_rival[labelling.labels[1 - state][targets[members, label]]]]
        members = members[(targets[members][:, rivals] < 0).all(1)]
        # A door's front fits its back if it is turned over. The likelier hinge explains both faces too.
        likelier = [
            one for one in rivals if one and proposals[one - 1].plausibility > proposals[label - 1].plausibility
        ]
        members = members[~labelling.backed[state][members][:, likelier].any(1)]
        term = sides[state].term(members)
        own = term.placed(transforms[label])[0]
        return members[np.all([length(term.placed(transforms[r])[0] - own) > apart_m for r in rivals], axis=0)]

    def strength(label: int, labels: list[int]) -> tuple[float, float]:
        """1 or more for a part; then, for ties, its plausibility."""
        rivals, plausibility = [BASE, *(other for other in labels if other != label)], proposals[label - 1].plausibility
        own = [sole(state, label, rivals, sides[0].own.warp_m / plausibility**2) for state in (0, 1)]
        demanding = sum(labelling.excluded[s][own[s]][:, rivals].all(1).sum() for s in (0, 1))
        # A door that shows its front and then its back pairs only its rim, but nothing else can account for either.
        hidden = min(
            np.sum(side.moved & (all_ == label) & excluded[:, rivals].all(1))
            for side, all_, excluded in zip(sides, labelling.labels, labelling.excluded, strict=True)
        )
        case = max(demanding, (sum(map(len, own)) + 0.3 * hidden) * benefit_of_doubt(plausibility))
        moved = sum((side.moved & (all_ == label)).sum() for side, all_ in zip(sides, labelling.labels, strict=True))
        needed = max(min(0.05 / plausibility**2, 0.25) * moved, FEWEST_SURFELS)
        seen_to_move = sum(side.moved[members].sum() for side, members in zip(sides, own, strict=True))
        return min(min(*map(len, own), seen_to_move) / FEWEST_SURFELS, case / needed), plausibility

    def strong(labels: list[int]) -> list[int]:
        while labels and (weakest := min((*strength(label, labels), -label) for label in labels))[0] < 1:
            labels.remove(-weakest[2])
        return labels

    likely = [label for label in labels if not _is_folded_away(sides, labelling, proposals, label)]
    return strong(likely) or strong(labels)


def _is_patch(sides: Sides, labelling: Labelling, proposals: list[Proposal], label: int, or_base: bool = False) -> bool:
    """Whether it continues a face of a larger part in both states, as a dent does. Two parts would have come apart.

    The base counts only for a slight slide, as where stereo bulges a blank wall. A door that is ajar continues it too.
    """
    proposal, width_m = proposals[label - 1], np.sqrt(np.sum(labelling.labels[0] == label)) * sides[0].own.spacing_m
    or_base |= proposal.motion.type == "prismatic" and abs(proposal.motion.travel) < _SLIGHT * width_m
    for side, labels in zip(sides, labelling.labels, strict=True):
        graph, sizes = side.own.graph, np.bincount(labels + 1, minlength=len(proposals) + 2)
        ends = labels[graph.first], labels[graph.second]
        other = np.where(ends[0] == label, ends[1], ends[0])
        is_host = (other >= BASE if or_base else other > BASE) & (sizes[other + 1] > sizes[label + 1])
        is_seam = ((ends[0] == label) != (ends[1] == label)) & is_host
        first, second = (side.own.surfels[end[is_seam & (graph.cosine > 0.97)]] for end in (graph.first, graph.second))
        is_flush = np.abs(dot(first.points - second.points, first.normals)) < side.own.tolerance_m
        seam = first[is_flush].moved(invert(proposal.T_parent) if side.is_second else np.eye(4))
        if proposal.motion.is_leading(seam.points, seam.normals).sum() <= 3 * np.sqrt(sizes[label + 1]):
            return False
    return True


def _is_look_alike(sides: Sides, labelling: Labelling, label: int) -> bool:
    """Whether it lands on surface of another colour that is not known to have moved, such as a wall that it hid."""
    own, theirs = _paired_with_unmoved(sides, labelling, label)
    return bool(len(own) and sides[0].term(own).likeness(Evidence(theirs, np.zeros(len(own), bool))).mean() < 0.7)


def _is_folded_away(sides: Sides, labelling: Labelling, proposals: list[Proposal], label: int) -> bool:
    """Whether it swings far, onto such surface with another grain. Any door fits an inner wall if it may fold in."""
    motion, (own, _) = proposals[label - 1].motion, _paired_with_unmoved(sides, labelling, label)
    is_swung = motion.type == "revolute" and abs(motion.travel) > 1
    return bool(is_swung and len(own) and _grain_agreement(sides, labelling, label) < 0.2)


def _is_chance_scrap(sides: Sides, labelling: Labelling, proposals: list[Proposal], label: int) -> bool:
    """Whether it lays a scrap on another grain, where a larger part's agrees.

    A rim's two sides fit so. So does a bit of a door, on a bit of a wall whose depth is wrong.
    """
    sizes, motion = np.bincount(labelling.labels[0] + 1, minlength=len(proposals) + 2)[2:], proposals[label - 1].motion
    is_flipped = motion.type == "revolute" and abs(motion.travel) >= 1 and sizes[label - 1] <= 0.1 * sizes.max()
    if not (is_flipped or _is_patch(sides, labelling, proposals, label, or_base=True)):
        return False
    larger = 1 + np.flatnonzero(sizes > sizes[label - 1])
    best = max((_grain_agreement(sides, labelling, one) for one in larger.tolist()), default=0)
    return best > 0.4 and _grain_agreement(sides, labelling, label) < 0.3 * best


def _grain_agreement(sides: Sides, labelling: Labelling, label: int) -> float:
    own = np.flatnonzero(labelling.paired(0, label))
    return correlation(sides[0].own.grain[own], sides[1].own.grain[labelling.targets[0][own, label]])


def _paired_with_unmoved(sides: Sides, labelling: Labelling, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Its surfels of the first state and where they land, if in one of the states hardly any were seen to move."""
    paired = [np.flatnonzero(labelling.paired(state, label)) for state in (0, 1)]
    is_unmoved = all(map(len, paired)) and min(s.moved[own].mean() for s, own in zip(sides, paired, strict=True)) < 0.02
    own = paired[0] if is_unmoved else paired[0][:0]
    return own, labelling.targets[0][own, label]
