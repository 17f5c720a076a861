"""How well surface fits where a motion lays it in the other state."""

from dataclasses import dataclass

import numpy as np

from kinetwin.geometry.boxes import commonest_direction
from kinetwin.geometry.rigid import correlation, frame_around
from kinetwin.geometry.surfels import FEWEST_SURFELS
from kinetwin.scans.change import Side

STILL_FIT, UNCONFIRMED_FIT, _CONTRADICTED_FIT = 0.2, 0.6, -2.0  # of a surfel, where a perfect match has 1
_GRAIN_SURFELS, _GRAIN_SLACK = 1000, 1.2  # the second is in surfel spacings
_GRAIN_SHARES = 0.2, 0.65  # of the correlation on still surface: by chance, and on a part
_RELIABLE_GRAIN, _PLAIN_GRAIN = 0.5, 0.6  # its correlation on still surface, and its strength


@dataclass(frozen=True)
class Landing:
    fits: np.ndarray  # (N,) up to 1
    is_hidden: np.ndarray  # (N,) bool: it moved, and the other state says nothing of where it is laid


def landing(side: Side, T: np.ndarray, chosen: np.ndarray, slack_m: float = 0.0) -> Landing:
    """Surface has moved only if, at one end or the other, a camera looked through its place."""
    other, term, slack_m = side.other, side.term(chosen), side.slack_m + slack_m
    points, normals = term.placed(T)
    found = other.probe(points, normals, slack_m)
    fits = term.likeness(found) ** 3 / (1 + (found.gaps_m / (other.tolerance_m + slack_m)) ** 2)
    fits *= side.moved[chosen] | side.other_moved[found.target]

    # Still surface is taken already, unless the motion carries it on too, as it does a sliding door's middle.
    taken = np.flatnonzero(found.matched & (side.other_twins[found.target] >= 0))
    twins = side.probe(T, side.other_twins[found.target[taken]])
    slides_on = other.slides_along(term.source[taken], points[taken], normals[taken]) & ~twins.contradicted
    fits[taken] *= np.where(twins.matched | slides_on, 1, STILL_FIT)

    is_hidden = side.moved[chosen] & ~found.matched & ~found.contradicted
    if T[:3, :3].trace() < 3 - 1e-6:  # only a part that turns shows its other face
        backs = other.other_faces(points[is_hidden], normals[is_hidden])
        fits[is_hidden] = UNCONFIRMED_FIT * ((backs >= 0) & side.other_moved[backs])
    return Landing(fits + _CONTRADICTED_FIT * found.contradicted, is_hidden & (fits == 0))


def explained(side: Side, T: np.ndarray, is_open: np.ndarray, patches: np.ndarray, slack_m: float = 0.0) -> np.ndarray:
    """Return the open surfels that fit a motion. Chance matches amid misses are left out."""
    chosen = np.flatnonzero(is_open)
    fits, own = landing(side, T, chosen, slack_m).fits, patches[chosen] + 1
    return chosen[(fits > 0) & (np.bincount(own, fits) > 0)[own]]


@dataclass(frozen=True)
class Grain:
    """How the fine markings of some surface compare with those that it lands on."""

    correlation: float
    strength: float  # their median size, times the share of the surface that lands on any

    @staticmethod
    def under(side: Side, T: np.ndarray, chosen: np.ndarray) -> "Grain":
        """Return the best within a surfel or two. Shape hardly fixes a flat face in its own plane."""
        chosen = chosen[:: 1 + len(chosen) // _GRAIN_SURFELS]
        if len(chosen) < FEWEST_SURFELS:
            return Grain(0, 0)
        points, normals = side.term(chosen).placed(T)
        shifts = _GRAIN_SLACK * side.own.spacing_m * frame_around(commonest_direction(normals)[0])[:2]

        def shifted(shift: np.ndarray) -> Grain:
            targets = side.other.probe(points + shift, normals).target
            own, theirs = side.own.grain[chosen[targets >= 0]], side.other.grain[targets[targets >= 0]]
            if len(own) < FEWEST_SURFELS:
                return Grain(0, 0)
            return Grain(correlation(own, theirs), float(np.median(np.hypot(own, theirs))) * len(own) / len(chosen))

        return max(map(shifted, [np.zeros(3), *shifts, *-shifts]), key=lambda one: one.correlation)

    def discord(self, still: "Grain") -> float:
        """Return from 0 to 1. It takes markings, on a capture in which those of still surface agree."""
        if still.correlation <= 0:
            return 0.0
        shares = (
            np.interp(self.correlation / still.correlation, _GRAIN_SHARES, (1, 0)),
            (self.strength / max(still.strength, _PLAIN_GRAIN)) ** 2,
        )
        return float(np.clip([*shares, still.correlation / _RELIABLE_GRAIN], 0, 1).prod())
