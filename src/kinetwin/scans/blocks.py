"""A state's surface that did not stay, as blocks of evidence."""

import numpy as np

from kinetwin.scans.change import Side
from kinetwin.scans.landing import UNCONFIRMED_FIT, landing
from kinetwin.scans.parts import ScanPart
from kinetwin.scans.pieces import patch_numbers

_SAMPLED_MOVED, _SAMPLED_HIDDEN = 3000, 1500  # surfels
_HIDDEN_WEIGHT = 0.2  # of a surfel that was not seen to move, against one that was


class Blocks:
    """Some of one state's surfels that did not stay, in blocks. `sides` hold that state against others, by number."""

    def __init__(self, sides: dict[int, Side], rng: np.random.Generator) -> None:
        self.sides, own = sides, next(iter(sides.values())).own
        moved = np.any([side.moved for side in sides.values()], axis=0)
        hidden = ~moved & ~np.all([side.still for side in sides.values()], axis=0)
        drawn = [
            rng.permutation(np.flatnonzero(moved))[:_SAMPLED_MOVED],
            rng.permutation(np.flatnonzero(hidden))[:_SAMPLED_HIDDEN],
        ]
        stands_for = [kind.sum() / max(len(some), 1) for kind, some in zip((moved, hidden), drawn, strict=True)]
        self.chosen = np.concatenate(drawn)
        self._weights = np.repeat(np.multiply(stands_for, [1, _HIDDEN_WEIGHT]), [len(some) for some in drawn])
        self._weights *= own.surfels.trust()[self.chosen]

        patches = 2 * patch_numbers(own) + moved
        numbers, self._blocks = np.unique(patches[self.chosen], return_inverse=True)
        self.block_of = np.where(np.isin(patches, numbers), np.searchsorted(numbers, patches), -1)
        self._totals = np.bincount(self._blocks, self._weights)
        self.weights = len(sides) * self._totals

    def fits(self, part: ScanPart | None) -> np.ndarray:
        """Return (2, blocks): how well they fit, and what more they would if all that is hidden on its track did."""
        each = np.zeros((len(self.sides), 2, len(self.chosen)))
        for own, (state, side) in zip(each, self.sides.items(), strict=True):
            if part is None or part.rests(state):
                own[0] = side.still[self.chosen]
                continue
            landed = landing(side, part.poses[state], self.chosen)
            own[0], hidden = landed.fits, np.flatnonzero(landed.is_hidden)
            own[1, hidden] = UNCONFIRMED_FIT * part.sweeps(side, state, self.chosen[hidden])
        sure, more = (np.bincount(self._blocks, self._weights * one) / self._totals for one in each.mean(0))
        return np.array([sure.clip(0), (sure + more).clip(0) - sure.clip(0)])
