"""The one score of a set of parts. Lower is better.

    score = the parts' prices - the sum over blocks of weight x the best fit that any body gives it

A part's fit counts only as far as the part is plausible.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Generic

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.kinematics.motion import slide_alike
from kinetwin.structure.candidates import Evidence, Part
from kinetwin.structure.priors import (
    CHAIN_PRICE,
    LIKELY_PARENT,
    PARALLEL_SLIDE_PRICE,
    PRICES,
    Doubt,
    plausibility,
)


class Score(Generic[Part]):
    def __init__(self, evidence: Evidence[Part]) -> None:
        self._evidence, self._doubts_beside = evidence, cache(evidence.doubts_beside)
        self.fits: dict[Part, np.ndarray] = {}
        self._whole: dict[Part, np.ndarray] = {}  # the fits, with those that its ancestors have too
        self._alone: dict[Part, float] = {}

    def __call__(self, parts: Sequence[Part]) -> float:
        return sum(self.price(part, parts) for part in parts) - float(self._evidence.weights @ self.held(parts))

    def measure(self, candidates: Iterable[Part], like: Part | None = None) -> None:
        """Find how the blocks fit on new candidates. If they move `like` another, that is known."""
        new = [one for one in candidates if one not in self.fits]
        found = [self._whole[like]] * len(new) if like else parallel_map(self._evidence.fits, new)
        for one, fits in zip(new, found, strict=True):
            known = np.max([self._evidence.base_fits, *(self.fits[above] for above in one.ancestors)], axis=0)
            self._whole[one], self._alone[one] = fits, self.gain(fits, known)
            # Or a child could take its parent's evidence, only by having fewer doubts.
            self.fits[one] = np.where(fits > known, fits, 0) if one.parent else fits

    def held(self, parts: Sequence[Part]) -> np.ndarray:
        """Return each block's fit on the body that explains it best."""
        return np.max([self._evidence.base_fits, *(self.believed(part, parts) for part in parts)], axis=0)

    def believed(self, part: Part, among: Sequence[Part]) -> np.ndarray:
        return plausibility(self.doubts(part, among)) * self.fits[part]

    def gain(self, fits: np.ndarray, held: np.ndarray) -> float:
        return float(self._evidence.weights @ np.maximum(fits - held, 0))

    def doubts(self, part: Part, among: Sequence[Part]) -> dict[Doubt, float]:
        doubts = dict(part.doubts)
        if part.parent:
            doubts[Doubt.CHAINED] = 1
            least = min(plausibility(above.doubts) for above in part.ancestors)
            doubts[Doubt.DOUBTFUL_PARENT] = float(np.interp(least, LIKELY_PARENT, (1, 0)))
            doubts[Doubt.TELESCOPED] = slide_alike(part.link.joint, part.parent.link.joint)
        for other in among:
            if self._alone[other] > self._alone[part]:
                beside = self._doubts_beside(part, other)
                doubts |= {doubt: max(degree, doubts.get(doubt, 0)) for doubt, degree in beside.items()}
        return doubts

    def price(self, part: Part, among: Sequence[Part]) -> float:
        """Return what its parameters cost, and the errors that all of its blocks share."""
        is_parallel = any(
            self._alone[other] > self._alone[part]
            and other.parent is part.parent
            and slide_alike(part.link.joint, other.link.joint)
            for other in among
        )
        parameters = PARALLEL_SLIDE_PRICE if is_parallel else PRICES[part.link.joint.type]
        return parameters + CHAIN_PRICE * bool(part.parent) + self._evidence.shared_errors * self._alone[part]
