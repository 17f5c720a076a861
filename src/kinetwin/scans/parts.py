"""From candidate motions to a tree of parts: label, give each part its parent, and refit."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.rigid import apply, invert, length
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.choice import JointFits, fit_both_types
from kinetwin.kinematics.fitting import SurfacePair, fit, misfit, narrowing
from kinetwin.kinematics.motion import FreeMotion, nearest_joint_motion
from kinetwin.kinematics.mount import Mount
from kinetwin.kinematics.tree import WEAK_MARGIN, WEAK_SHARE, Support
from kinetwin.scans.change import Sides
from kinetwin.scans.labelling import BASE, STRAY, Labelling
from kinetwin.scans.panels import turned_over
from kinetwin.scans.physics import LIKELY
from kinetwin.scans.proposals import Proposal
from kinetwin.scans.pruning import pruned

_MOST_PASSES = 3
_FITTED_SURFELS = 4000  # per part and state
_WEAK_PLAUSIBILITY = 0.7
_PLAINLY_MOUNTED = 0.8


@dataclass(frozen=True)
class MovedPart:
    label: int
    parent: int  # a label
    best: Proposal
    fits: JointFits


@dataclass(frozen=True)
class MovedParts:
    """What moved between the first state and one other."""

    parts: list[MovedPart]  # parents before children
    labelling: Labelling

    def support(self, part: MovedPart) -> Support:
        labels, margin = self.labelling.labels, part.fits.margin(part.fits.best)
        share = max(
            self.labelling.paired(s, part.label).sum() / max((labels[s] == part.label).sum(), 1) for s in (0, 1)
        )
        is_weak = bool(share < WEAK_SHARE or margin < WEAK_MARGIN or part.best.plausibility < _WEAK_PLAUSIBILITY)
        return Support(matched_share=round(share, 3), type_margin=round(margin, 3), is_weak=is_weak)


def settle(sides: Sides, proposals: list[Proposal], most: int | None, rng: np.random.Generator) -> MovedParts:
    for _ in range(_MOST_PASSES):
        before, labelling = pruned(sides, proposals, most)
        terms = {label: part_terms(sides, labelling, label, rng) for label in range(1, len(before) + 1)}
        parts = _grow_tree(sides, labelling, before, terms)
        proposals = [part.best for part in parts]
        shifts_m = [length(apply(before[p.label - 1].T - p.best.T, terms[p.label][0].source.points)) for p in parts]
        if all(shift_m.mean() < 0.5 * sides[0].own.finest_m for shift_m in shifts_m):
            break
    righted = [_right_side_out(part, terms[part.label], sides) for part in parts]
    if len(parts) > 1 and any(new is not old for new, old in zip(righted, parts, strict=True)):
        distinct = pruned(sides, [part.best for part in righted], most)[0]  # turned over, it may be another part
        if 0 < len(distinct) < len(parts):
            return settle(sides, distinct, most, rng)
    return MovedParts(righted, labelling)


def _right_side_out(part: MovedPart, terms: list[SurfacePair], sides: Sides) -> MovedPart:
    """It keeps its low plausibility, and so is marked weak."""
    if part.parent != BASE or part.best.plausibility > LIKELY:
        return part
    motion = turned_over(part.best.motion, terms, Mount(sides[0].own.surfels[sides[0].still], sides[0].own.spacing_m))
    if motion is None:
        return part
    fits = replace(part.fits, motions=part.fits.motions | {motion.type: motion})
    return replace(part, best=replace(part.best, motion=motion), fits=fits)


def part_terms(sides: Sides, labelling: Labelling, label: int, rng: np.random.Generator) -> list[SurfacePair]:
    """A part's surface in both states, with the strays at its rim: a motion that is a little off leaves them out."""
    terms = []
    for side, labels in zip(sides, labelling.labels, strict=True):
        body = side.own.graph.grown(labels == label, 2, (labels == label) | (labels == STRAY))
        terms.append(side.term(body).thinned(_FITTED_SURFELS, rng))
    return terms


def on_parent(terms: list[SurfacePair], second: Observation, T_parent: np.ndarray) -> list[SurfacePair]:
    """The terms with the parent at rest. `second` is the second state, already moved back by `T_parent`."""
    return [
        SurfacePair(terms[0].source, second),
        SurfacePair(terms[1].source.moved(invert(T_parent)), terms[1].target, True),
    ]


def _grow_tree(
    sides: Sides, labelling: Labelling, proposals: list[Proposal], terms: dict[int, list[SurfacePair]]
) -> list[MovedPart]:
    """Attach parts one by one, the best joint first. With parallel axes, only contact tells a chain from a star."""
    if not proposals or not (labelling.labels[0] == BASE).any():
        return []
    first, second = (side.own for side in sides)
    poses = {BASE: np.eye(4)}

    @cache
    def seen_from(parent: int) -> tuple[Mount, Observation]:
        own, theirs = (side.own.surfels[labels == parent] for side, labels in zip(sides, labelling.labels, strict=True))
        mount = Mount(Surfels.joined([own, theirs.moved(invert(poses[parent]))]), first.spacing_m)
        return mount, second if parent == BASE else second.moved(invert(poses[parent]))

    @cache
    def attached(label: int, parent: int) -> tuple[float, float, MovedPart]:
        """The cost of a joint on this parent, how well it is mounted, and the part that it makes."""
        proposal, body, (mount, rested) = proposals[label - 1], terms[label][0].source, seen_from(parent)
        centre, start = body.points.mean(0), proposal.motion
        is_as_proposed = np.allclose(proposal.T_parent, poses[parent])
        if not is_as_proposed:
            free = fit(FreeMotion(proposal.T, centre), terms[label], narrowing(first.spacing_m, first.finest_m, 5))
            relative = invert(poses[parent]) @ free.T
            starts = [nearest_joint_motion(joint_type, relative, centre) for joint_type in ("prismatic", "revolute")]
            start = min(
                starts, key=lambda one: misfit(FreeMotion(poses[parent] @ one.T, centre), terms[label], first.spacing_m)
            )
        fits = fit_both_types(start, on_parent(terms[label], rested, poses[parent]), mount.axes)
        motion = fits.motions[fits.best]
        # A drawer's runners are seldom seen, so it need not be seen to touch the base.
        is_held = (parent == BASE and motion.type == "prismatic") or mount.touches(body)
        mounted = mount.placement(motion, body, box_axes(body)) * (1 if is_held else 0.6)
        price = 0 if parent == BASE else 0.03 if mounted > 0.7 else 0.4  # a chain has to be plain to see
        best = Proposal(motion, proposal.plausibility if is_as_proposed else mounted, poses[parent])
        return fits.costs[fits.best] - 0.5 * mounted + price, mounted, MovedPart(label, parent, best, fits)

    seen_from(BASE)
    waiting = dict(zip(terms, parallel_map(lambda label: attached(label, BASE), terms), strict=True))
    parts = [
        part
        for label, (_, mounted, part) in waiting.items()
        if mounted > _PLAINLY_MOUNTED and np.allclose(proposals[label - 1].T_parent, np.eye(4))
    ]
    while True:
        poses |= {part.label: part.best.T for part in parts}
        options = [(label, parent) for label in terms if label not in poses for parent in poses]
        if not options:
            return parts
        parts.append(min(parallel_map(lambda option: attached(*option), options), key=lambda one: one[0])[2])
