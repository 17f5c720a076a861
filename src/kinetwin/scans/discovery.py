"""Finding a small set of motions that explains the moved surface, with no count given."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import box_axes, commonest_direction
from kinetwin.geometry.rigid import correlation, invert
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.kinematics.fitting import SurfacePair, fit, misfit, narrowing, shaken, slid_by_pattern
from kinetwin.kinematics.motion import JointMotion
from kinetwin.scans.change import Sides, compare
from kinetwin.scans.ledger import Claims, Ledger, claims_of, disputed, strike_off
from kinetwin.scans.physics import LIKELY, Physics, benefit_of_doubt
from kinetwin.scans.pieces import Piece, split_into_pieces
from kinetwin.scans.proposals import Proposal, Targets, propose
from kinetwin.scans.settings import Stages

_SAMPLED = 3000  # per state: the moved surfels on which proposals compete
_LEAST_FRESH = 0.3  # what a motion must gain for each surfel that it disputes


@dataclass(frozen=True)
class _Parent:
    """The two states as a part sees them, with itself at rest."""

    T: np.ndarray
    ledgers: list[Ledger]  # share their accounts with every other parent's
    physics: Physics


def discover(sides: Sides, stages: Stages, rng: np.random.Generator, most_rounds: int = 10) -> list[Proposal]:
    """In rounds: split what is unexplained into pieces, propose motions, and accept those that explain most."""
    if sides[0].still.sum() < FEWEST_SURFELS:
        return []
    ledgers = [Ledger.opened(side) for side in sides]
    base = _Parent(np.eye(4), ledgers, Physics(sides, stages.collisions))
    least_gain = max(FEWEST_SURFELS, 0.002 * sum(side.moved.sum() for side in sides))
    found: list[Proposal] = []
    carriers: list[_Parent] = []
    for _ in range(most_rounds):
        proposals = _search(base, [ledger.unexplained for ledger in ledgers], least_gain, stages, rng)
        for parent in carriers:
            proposals += _search(parent, [one.unexplained & ~one.shadowed for one in ledgers], least_gain, stages, rng)
        accepted = _accept(proposals, ledgers, least_gain, rng)
        if not accepted:
            break
        found += [proposal for proposal, _ in accepted]
        carriers = [carrier for entry in accepted if (carrier := _as_parent(*entry, ledgers, stages))]
    return found


def _as_parent(proposal: Proposal, members: np.ndarray, ledgers: list[Ledger], stages: Stages) -> _Parent | None:
    """A part may carry another if much that it cannot have hidden lies unexplained beside it."""
    first, second = (ledger.side.own for ledger in ledgers)
    rest, beside = ledgers[0].unexplained & ~ledgers[0].shadowed, first.graph.grown(members, 10)
    regions = first.graph.groups(rest, least=max(5 * FEWEST_SURFELS, len(members) // 10))
    if not any(beside[region].any() for region in regions):
        return None
    sides = compare(first, second.moved(invert(proposal.T)))
    if sides[0].still.sum() < FEWEST_SURFELS:
        return None
    return _Parent(
        proposal.T,
        [replace(one, side=side) for one, side in zip(ledgers, sides, strict=True)],
        Physics(sides, stages.collisions),
    )


def _search(
    parent: _Parent, open_: list[np.ndarray], least_gain: float, stages: Stages, rng: np.random.Generator
) -> list[tuple[Proposal, _Parent]]:
    pieces = parallel_map(
        lambda state: split_into_pieces(parent.ledgers[state].side, open_[state], stages.over_segmentation), (0, 1)
    )
    targets = [_targets(ledger, own) for ledger, own in zip(parent.ledgers, pieces, strict=True)]
    searches = [
        (piece, theirs, parent.physics, stages.motion_search, rng.spawn(1)[0])
        for own, theirs in zip(pieces, targets[::-1], strict=True)
        for piece in own
        if len(theirs.unexplained) and len(piece.members) > least_gain
    ]
    return [(one, parent) for some in parallel_map(lambda search: propose(*search), searches) for one in some]


def _targets(ledger: Ledger, pieces: list[Piece]) -> Targets:
    surfels, cell_m = ledger.side.own.surfels, 2.5 * ledger.side.own.spacing_m
    normals = [commonest_direction(surfels.normals[piece.members[::5]])[0] for piece in pieces[:3]]
    return Targets(ledger.worth, surfels[ledger.worth == 1].merged(0.8 * cell_m), cell_m, np.reshape(normals, (-1, 3)))


def _accept(
    entries: list[tuple[Proposal, _Parent]], ledgers: list[Ledger], least_gain: float, rng: np.random.Generator
) -> list[tuple[Proposal, np.ndarray]]:
    """Greedily take the proposal that gains most, each with its surfels of the first state.

    What it explains, in either state, is lost to the others.
    """
    proposals, parents = [entry[0] for entry in entries], [entry[1] for entry in entries]
    unexplained = [np.flatnonzero(ledger.unexplained) for ledger in ledgers]
    sampled = [np.sort(rng.permutation(indices)[:_SAMPLED]) for indices in unexplained]
    stands_for = [len(whole) / max(len(some), 1) for whole, some in zip(unexplained, sampled, strict=True)]

    def testimony(index: int) -> list[Claims]:
        return [claims_of(proposals[index].motion, parents[index].ledgers[s], sampled[s]) for s in (0, 1)]

    def gain(index: int) -> float:
        total, fresh, credit = 0.0, 0.0, benefit_of_doubt(proposals[index].plausibility)
        for state, claims in enumerate(testimonies[index]):
            weights = stands_for[state] * claims.likeness * (ledgers[state].worth[claims.own] == 1)
            weights[ledgers[state].shadowed[claims.own] & ledgers[1 - state].shadowed[claims.theirs]] *= credit
            worth = ledgers[1 - state].worth[claims.theirs]
            total, fresh = total + weights @ worth, fresh + weights @ (worth == 1)
        # Landing on still surface adds to a case, but cannot make one.
        return proposals[index].plausibility ** 2 * min(total, 3 * fresh)

    def rank(index: int) -> float:
        """Among motions that fit the shape alike, the grain of the surface tells the true one."""
        grains = []
        for state, claims in enumerate(testimonies[index]):
            fresh = claims.where(ledgers[state].worth[claims.own] == 1)
            grains.append([ledgers[state].side.own.grain[fresh.own], ledgers[state].side.other.grain[fresh.theirs]])
        return gain(index) * proposals[index].plausibility ** 3 * (1 + 6 * max(correlation(*np.hstack(grains)), 0))

    waiting, widened = list(range(len(proposals))), set()
    testimonies = parallel_map(testimony, waiting)
    accepted: list[tuple[Proposal, np.ndarray]] = []
    while waiting := [index for index in waiting if gain(index) > least_gain]:
        best = max(waiting, key=rank)
        if best not in widened:  # it competes again, on its refined motion
            widened.add(best)
            proposals[best] = _widened(proposals[best].motion, parents[best], rng)
            testimonies[best] = testimony(best)
            continue
        waiting.remove(best)
        if gain(best) < _LEAST_FRESH * disputed(proposals[best].motion, parents[best].ledgers):
            continue  # it lays a part that is already found on a neighbour that looks alike
        if proposals[best].plausibility > LIKELY or not accepted:  # else it may sit better on a part just found
            accepted.append((proposals[best], strike_off(proposals[best].motion, parents[best].ledgers)))
    return accepted


def _widened(motion: JointMotion, parent: _Parent, rng: np.random.Generator) -> Proposal:
    """Refit a piece's motion to all the unexplained surface that goes with it, in both states."""
    ledgers, physics = parent.ledgers, parent.physics
    state = ledgers[0].side.own

    def body(motion: JointMotion, rim: int) -> tuple[list[SurfacePair], Surfels]:
        claims = [claims_of(motion, ledger, np.flatnonzero(ledger.unexplained)) for ledger in ledgers]
        terms = []
        for ledger, own, theirs in zip(ledgers, claims, claims[::-1], strict=True):
            seeds, is_open = np.r_[own.own, theirs.theirs], ledger.worth == 1
            terms.append(ledger.side.term(ledger.side.own.graph.grown(seeds[is_open[seeds]], rim, is_open)))
        return terms, Surfels.joined([terms[0].source, terms[1].source.moved(invert(motion.T))])

    terms, whole = body(motion, 4)
    if len(whole) < FEWEST_SURFELS:
        return Proposal(motion, 0.0, parent.T)
    axes, terms = box_axes(whole), [term.thinned(300, rng) for term in terms]
    starts = shaken(motion, terms, axes[1:]), physics.mount.straightened(motion.beside(whole.points.mean(0)))
    fits = [fit(start, terms, narrowing(state.spacing_m, state.finest_m, 6)) for start in starts]
    motion = min(
        fits, key=lambda one: misfit(one, terms, state.tolerance_m) - 0.3 * physics.mount.placement(one, whole, axes)
    )
    motion = slid_by_pattern(motion, terms)
    terms, whole = body(motion, 2)
    scales_m = narrowing(state.tolerance_m, state.finest_m, 5)
    motion = fit(motion, [term.thinned(1000, rng) for term in terms], scales_m, physics.mount.axes)
    return Proposal(motion, physics.plausibility(motion, whole, axes) if len(whole) else 0.0, parent.T)
