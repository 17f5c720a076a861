"""Keeping account of the surface that no motion explains yet."""

from dataclasses import dataclass

import numpy as np

from kinetwin.geometry.rigid import length
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.sweep import Sweep
from kinetwin.scans.change import Side
from kinetwin.scans.pieces import patch_numbers

_STILL_WORTH = 0.2


@dataclass
class Ledger:
    """What is still to be explained in one state."""

    side: Side
    moved: np.ndarray  # (N,) bool, against the base
    patches: np.ndarray  # (N,)
    worth: np.ndarray  # (N,) of landing on each surfel
    shadowed: np.ndarray  # (N,) bool: an accepted motion may have carried it out of sight
    partners: np.ndarray  # (N,): where an accepted motion surely lays each surfel, or -1

    @staticmethod
    def opened(side: Side) -> "Ledger":
        worth = np.where(side.still, _STILL_WORTH, 1.0)
        return Ledger(side, side.moved, patch_numbers(side), worth, np.zeros_like(side.still), np.full(len(worth), -1))

    @property
    def unexplained(self) -> np.ndarray:
        return self.moved & (self.worth == 1)


@dataclass(frozen=True)
class Claims:
    own: np.ndarray  # surfels of one state
    theirs: np.ndarray  # those of the other that they land on
    likeness: np.ndarray

    def where(self, chosen: np.ndarray) -> "Claims":
        return Claims(self.own[chosen], self.theirs[chosen], self.likeness[chosen])


def claims_of(motion: JointMotion, ledger: Ledger, chosen: np.ndarray) -> Claims:
    """Those of the chosen surfels that the motion explains. Chance matches amid misses are dropped."""
    evidence, patches = ledger.side.probe(motion.T, chosen), ledger.patches[chosen]
    is_sound = np.bincount(patches, evidence.matched - 2.0 * evidence.contradicted) > 0
    claims = Claims(chosen, evidence.target, ledger.side.term(chosen).likeness(evidence))
    return claims.where(evidence.matched & is_sound[patches])


def disputed(motion: JointMotion, ledgers: list[Ledger]) -> int:
    """How many surfels that accepted motions are sure of this one would lay on quite other surface."""
    count = 0
    for ledger in ledgers:
        claims, other = claims_of(motion, ledger, np.flatnonzero(ledger.partners >= 0)), ledger.side.other
        apart_m = length(other.surfels.points[claims.theirs] - other.surfels.points[ledger.partners[claims.own]])
        count += int(np.sum(apart_m > 10 * other.spacing_m))
    return count


def strike_off(motion: JointMotion, ledgers: list[Ledger]) -> np.ndarray:
    """Mark what an accepted motion explains, and what it may hide. Returns its surfels of the first state."""
    leading, before = [], ledgers[0].worth > 0
    for state, claims in enumerate(
        [claims_of(motion, ledger, np.flatnonzero(ledger.unexplained)) for ledger in ledgers]
    ):
        ledgers[state].worth[claims.own] = ledgers[1 - state].worth[claims.theirs] = 0
        body = ledgers[state].side.own.surfels[claims.own]
        is_leading = motion.is_leading(body.points, body.normals)
        # A shut drawer's front is hidden by the open one. A door that lands on hidden surface may well be wrong.
        sure = claims.where(is_leading & (ledgers[1 - state].moved[claims.theirs] | (motion.type == "prismatic")))
        ledgers[state].partners[sure.own] = sure.theirs
        leading.append(body.points[is_leading])
    points = np.concatenate(leading)
    for ledger, other in zip(ledgers, ledgers[::-1], strict=True):
        rest, own = np.flatnonzero(ledger.worth == 1), ledger.side.own
        evidence = ledger.side.probe(motion.T, rest)
        ledger.worth[rest[evidence.matched & (other.worth[evidence.target] == 0)]] = 0  # between those landed on
        if len(points):
            on_track = Sweep(motion, points, own.spacing_m).cells_away(own.surfels.points[rest]) < 2
            ledger.shadowed[rest[on_track & ~evidence.contradicted]] = True
    return np.flatnonzero(before & (ledgers[0].worth == 0))
