"""Finding a small set of motions that explains the moved surface, with no count given."""

from dataclasses import dataclass

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import box_axes, commonest_direction
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.fitting import Term, fit, misfit, narrowing, shaken
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.track import Track
from kinetwin.scans.change import FEWEST_SURFELS, Side, Sides
from kinetwin.scans.physics import Physics, benefit_of_doubt
from kinetwin.scans.pieces import Piece, patch_numbers, split_into_pieces
from kinetwin.scans.proposals import Proposal, Targets, propose

_WITNESSES = 3000  # per state: the moved surfels on which proposals compete
_STILL_WORTH = 0.2


@dataclass
class _Ledger:
    """What is still to be explained in one state."""

    side: Side
    patches: np.ndarray  # (N,)
    worth: np.ndarray  # (N,) of landing on each surfel
    shadowed: np.ndarray  # (N,) bool: an accepted motion may have carried it out of sight

    @property
    def unexplained(self) -> np.ndarray:
        return self.side.moved & (self.worth == 1)


@dataclass(frozen=True)
class _Claims:
    own: np.ndarray  # surfels of one state
    theirs: np.ndarray  # those of the other that they land on
    likeness: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Claims":
        return _Claims(self.own[chosen], self.theirs[chosen], self.likeness[chosen])


def discover(sides: Sides, rng: np.random.Generator, most_rounds: int = 6) -> list[Proposal]:
    """In rounds: split what is unexplained into pieces, propose motions, and accept those that explain most."""
    if sides[0].still.sum() < FEWEST_SURFELS:
        return []
    physics = Physics(sides)
    ledgers = [
        _Ledger(side, patch_numbers(side), np.where(side.still, _STILL_WORTH, 1.0), np.zeros_like(side.still))
        for side in sides
    ]
    least_gain = max(FEWEST_SURFELS, 0.002 * sum(side.moved.sum() for side in sides))
    found: list[Proposal] = []
    for _ in range(most_rounds):
        pieces = parallel_map(lambda ledger: split_into_pieces(ledger.side, ledger.unexplained), ledgers)
        targets = [_targets(ledger, own) for ledger, own in zip(ledgers, pieces, strict=True)]
        searches = [
            (piece, theirs, physics, rng.spawn(1)[0])
            for own, theirs in zip(pieces, targets[::-1], strict=True)
            for piece in own
            if len(theirs.unexplained) and len(piece.members) > least_gain
        ]
        proposals = [one for some in parallel_map(lambda search: propose(*search), searches) for one in some]
        accepted = _accept(proposals, ledgers, physics, least_gain, rng)
        if not accepted:
            break
        found += accepted
    return found


def _targets(ledger: _Ledger, pieces: list[Piece]) -> Targets:
    surfels, cell_m = ledger.side.own.surfels, 2.5 * ledger.side.own.spacing_m
    normals = [commonest_direction(surfels.normals[piece.members[::5]])[0] for piece in pieces[:3]]
    return Targets(ledger.worth, surfels[ledger.worth == 1].merged(0.8 * cell_m), cell_m, np.reshape(normals, (-1, 3)))


def _accept(
    proposals: list[Proposal], ledgers: list[_Ledger], physics: Physics, least_gain: float, rng: np.random.Generator
) -> list[Proposal]:
    """Greedily take the proposal that gains most. What it explains, in either state, is lost to the others."""
    unexplained = [np.flatnonzero(ledger.unexplained) for ledger in ledgers]
    witnesses = [np.sort(rng.permutation(indices)[:_WITNESSES]) for indices in unexplained]
    stands_for = [len(whole) / max(len(some), 1) for whole, some in zip(unexplained, witnesses, strict=True)]

    def testimony(proposal: Proposal) -> list[_Claims]:
        return [_claims(proposal.motion, ledger, some) for ledger, some in zip(ledgers, witnesses, strict=True)]

    def gain(index: int) -> float:
        total, fresh, credit = 0.0, 0.0, benefit_of_doubt(proposals[index].plausibility)
        for state, claims in enumerate(testimonies[index]):
            weights = stands_for[state] * claims.likeness * (ledgers[state].worth[claims.own] == 1)
            weights[ledgers[state].shadowed[claims.own] & ledgers[1 - state].shadowed[claims.theirs]] *= credit
            worth = ledgers[1 - state].worth[claims.theirs]
            total, fresh = total + weights @ worth, fresh + weights @ (worth == 1)
        # Landing on still surface adds to a case, but cannot make one.
        return proposals[index].plausibility ** 2 * min(total, 3 * fresh)

    proposals, testimonies = list(proposals), parallel_map(testimony, proposals)
    accepted, waiting, widened = [], list(range(len(proposals))), set()
    while waiting := [index for index in waiting if gain(index) > least_gain]:
        best = max(waiting, key=lambda index: gain(index) * proposals[index].plausibility ** 3)
        if best not in widened:  # it competes again, on its refined motion
            widened.add(best)
            proposals[best] = _widened(proposals[best].motion, ledgers, physics, rng)
            testimonies[best] = testimony(proposals[best])
            continue
        waiting.remove(best)
        accepted.append(proposals[best])
        _strike_off(proposals[best].motion, ledgers)
    return accepted


def _claims(motion: JointMotion, ledger: _Ledger, chosen: np.ndarray) -> _Claims:
    """Those of the chosen surfels that the motion explains. Chance matches amid misses are dropped."""
    evidence, patches = ledger.side.probe(motion.T, chosen), ledger.patches[chosen]
    is_sound = np.bincount(patches, evidence.matched - 2.0 * evidence.contradicted) > 0
    claims = _Claims(chosen, evidence.target, ledger.side.term(chosen).likeness(evidence))
    return claims.where(evidence.matched & is_sound[patches])


def _strike_off(motion: JointMotion, ledgers: list[_Ledger]) -> None:
    leading = []
    for state, claims in enumerate([_claims(motion, ledger, np.flatnonzero(ledger.unexplained)) for ledger in ledgers]):
        ledgers[state].worth[claims.own] = ledgers[1 - state].worth[claims.theirs] = 0
        body = ledgers[state].side.own.surfels[claims.own]
        leading.append(body.points[motion.is_leading(body.points, body.normals)])
    points = np.concatenate(leading)
    for ledger, other in zip(ledgers, ledgers[::-1], strict=True):
        rest, own = np.flatnonzero(ledger.worth == 1), ledger.side.own
        evidence = ledger.side.probe(motion.T, rest)
        ledger.worth[rest[evidence.matched & (other.worth[evidence.target] == 0)]] = 0  # between those landed on
        if len(points):
            on_track = Track(motion, points, own.spacing_m).cells_away(own.surfels.points[rest]) < 2
            ledger.shadowed[rest[on_track & ~evidence.contradicted]] = True


def _widened(motion: JointMotion, ledgers: list[_Ledger], physics: Physics, rng: np.random.Generator) -> Proposal:
    """Refit a piece's motion to all the unexplained surface that goes with it, in both states."""
    state = ledgers[0].side.own

    def body(motion: JointMotion, rim: int) -> tuple[list[Term], Surfels]:
        claims = [_claims(motion, ledger, np.flatnonzero(ledger.unexplained)) for ledger in ledgers]
        terms = []
        for ledger, own, theirs in zip(ledgers, claims, claims[::-1], strict=True):
            seeds, is_open = np.r_[own.own, theirs.theirs], ledger.worth == 1
            terms.append(ledger.side.term(ledger.side.own.graph.grown(seeds[is_open[seeds]], rim, is_open)))
        return terms, Surfels.joined([terms[0].source, terms[1].source.moved(invert(motion.T))])

    terms, whole = body(motion, 4)
    if len(whole) < FEWEST_SURFELS:
        return Proposal(motion, 0.0)
    axes, terms = box_axes(whole), [term.thinned(300, rng) for term in terms]
    starts = shaken(motion, terms, axes[1:]), physics.straightened(motion.beside(whole.points.mean(0)))
    fits = [fit(start, terms, narrowing(state.spacing_m, state.finest_m, 6)) for start in starts]
    motion = min(
        fits, key=lambda one: misfit(one, terms, state.tolerance_m) - 0.3 * physics.placement(one, whole, axes)
    )
    terms, whole = body(motion, 2)
    motion = fit(motion, [term.thinned(1000, rng) for term in terms], narrowing(state.tolerance_m, state.finest_m, 5))
    return Proposal(motion, physics.plausibility(motion, whole, axes) if len(whole) else 0.0)
