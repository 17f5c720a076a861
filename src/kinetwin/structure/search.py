"""The one search for a tree of parts. It takes any move that lowers the score, until none does.

A move brings in a candidate, and takes out the parts that then explain too little. So it adds a part, or removes,
merges, retypes or reparents some, by what the candidate is.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Generic

from kinetwin.structure.candidates import Candidate, Evidence, Part
from kinetwin.structure.priors import OF_THE_MOUNT, PRICES
from kinetwin.structure.score import Score

MOST_JOINTS = 24
_LEAST_GAIN = 1e-3  # in blocks
_FITS_PER_PART = 6  # for each offer. They take most of the time
_MOST_VARIED = 6 * MOST_JOINTS  # parts whose variants are tried, so that the search ends


class Search(Generic[Part]):
    def __init__(self, evidence: Evidence[Part], most_joints: int | None = None) -> None:
        self.evidence, self.score, self.most_joints = evidence, Score(evidence), most_joints or MOST_JOINTS
        self.parts: list[Part] = []  # parents before children
        self.candidates: list[Part] = []  # all that were offered or made
        self._spent: set[Part] = set()  # rough ones that have been fitted
        self._varied: set[Part] = set()
        self._fits = 0  # since the last offer
        self._leeways: dict[Part, float] = {}
        self._roots: set[Part] = set()
        self._variants: list[Part] = []
        self._hung: set[tuple[object, Candidate | None]] = set()  # a candidate's origin, and a parent that it has had
        self._carried = cache(self._carried_anew)

    def offer(self, candidates: Iterable[Part], leeway: float = 0.0) -> bool:
        """Search on, with more candidates. Return whether the parts changed.

        Those that a fit may carry much further get a `leeway`: they are fitted though so many blocks short of paying.
        """
        before, self._fits, candidates = self.parts, 0, list(candidates)
        self._leeways |= dict.fromkeys(candidates, leeway)
        self._add(candidates)
        self._descend()
        while self._regrow():
            pass
        return self.parts != before

    def _descend(self, banned: Collection[Part] = ()) -> None:
        while self._vary() or self._move(banned) or self._hang() or self._drop():
            pass

    def _drop(self) -> bool:
        """Take out a part that does not pay. It may have come in as the parent of one that has since gone."""
        for part in self.parts:
            others = [one for one in self.parts if one is not part]
            if (
                all(one.parent is not part for one in others)
                and self.score(others) < self.score(self.parts) - _LEAST_GAIN
            ):
                self.parts = others
                return True
        return False

    def _regrow(self) -> bool:
        """Try a chain again from a better root. No single move gets there, since its links lean on the old one."""
        before, enough = self.parts, self.score(self.parts) - _LEAST_GAIN
        for root in self.candidates if any(part.parent for part in before) else ():
            if (
                root.is_fitted
                and root not in before
                and root not in self._roots
                and self.score(trial := self._thinned(root)) < enough
            ):
                self._roots.add(root)
                self.parts = [one for one in trial if all(above in trial for above in one.ancestors)]
                self._descend(banned=set(before) - set(self.parts))
                self.parts = self.parts if self.score(self.parts) < enough else before
                return True
        return False

    def _add(self, candidates: list[Part], like: Part | None = None) -> bool:
        self.score.measure([one for candidate in candidates for one in (*candidate.ancestors, candidate)], like)
        self._hung |= {(one.origin, one.parent) for one in candidates}
        self.candidates += candidates
        return bool(candidates)

    def _move(self, banned: Collection[Part]) -> bool:
        """Take the first move that pays, of the candidates that explain most. A rough one is fitted instead."""
        score, parts = self.score, self.parts
        held, enough = score.held(parts), score(parts) - _LEAST_GAIN
        may_fit = self._fits < _FITS_PER_PART * (len(parts) + 2)
        gains = {
            one: score.gain(score.believed(one, ()), held)
            for one in self.candidates
            if one not in parts
            and (one.is_fitted or may_fit)
            and one not in self._spent
            and not any(above in banned for above in (*one.ancestors, one))
        }
        for candidate in sorted((one for one in gains if gains[one] or one.is_fitted), key=lambda one: -gains[one]):
            if score(trial := self._rejoined(self._thinned(candidate), candidate)) >= enough + self._leeways.get(
                candidate, 0
            ):
                continue
            if candidate.is_fitted:
                self.parts = trial
            else:
                self._fit(candidate, [one for one in trial if one is not candidate])
            return True
        return False

    def _thinned(self, candidate: Part) -> list[Part]:
        """Return the parts with the candidate, and without those that are then not worth their price, or too many."""
        kept = [*candidate.ancestors, candidate]
        origins = {one.origin for one in kept}  # a proposal is one part at most
        parts = [
            *(one for one in self.parts if one in kept or one.origin not in origins),
            *(one for one in kept if one not in self.parts),
        ]
        while others := [one for one in parts if one not in kept]:
            scores = {one: self.score([part for part in parts if part is not one]) for one in others}
            idlest = min(scores, key=lambda one: scores[one])
            if scores[idlest] >= self.score(parts) and len(parts) <= self.most_joints:
                break
            parts.remove(idlest)
        return parts if len(parts) <= self.most_joints else self.parts

    def _rejoined(self, parts: Sequence[Part], heir: Part) -> list[Part]:
        """Return the parts with the heir carrying those whose parent has gone."""
        if not heir.is_fitted or heir not in parts:
            return list(parts)
        new: dict[Candidate | None, Part | None] = {None: None} | {one: one for one in (*heir.ancestors, heir)}
        for part in sorted((one for one in parts if one not in new), key=lambda one: len(one.ancestors)):
            refits = [one for one in heir.ancestors if part.parent and one.origin is part.parent.origin]
            parent = new.get(part.parent, refits[0] if refits else heir)
            new[part] = part if parent is part.parent else self._carried(part, parent)
        return sorted((new[part] or part for part in parts), key=lambda one: len(one.ancestors))

    def _carried_anew(self, part: Part, parent: Part) -> Part:
        self.score.measure([carried := part.carried_by(parent)])
        return carried

    def _fit(self, rough: Part, others: list[Part]) -> None:
        self._spent.add(rough)
        self._fits += 1
        held = self.score.held(others)
        both = self.evidence.fitted(rough, others, (self.score.fits[rough] > held) | (held == 0))
        pairs = zip(both, both[::-1], strict=True)
        self._add([replace(one, is_fitted=True, rival=replace(other, rival=None)) for one, other in pairs])

    def _vary(self) -> bool:
        new = [part for part in self.parts if part not in self._varied][: _MOST_VARIED - len(self._varied)]
        self._varied.update(new)
        others = {part: [one for one in self.parts if one is not part] for part in new}
        variants = [one for part in new for one in self.evidence.variants(part, others[part])]
        self._variants += variants
        return self._add(variants)

    def _hang(self) -> bool:
        """Try each part, and each candidate that would explain more, on the parts that it has not yet hung on."""
        held, count = self.score.held(self.parts), len(self.candidates)
        wanted = [one for one in self.candidates if self.score.gain(self.score.fits[one], held) > min(PRICES.values())]
        for one in [*self.parts, *wanted]:
            doubts = {doubt: degree for doubt, degree in one.doubts.items() if doubt not in OF_THE_MOUNT}
            parents = [
                parent
                for parent in dict.fromkeys([None, *self.parts, *(one for one in self._variants if one.is_fitted)])
                if (one.origin, parent) not in self._hung
                and (parent is None or all(above.origin is not one.origin for above in (*parent.ancestors, parent)))
            ]
            self._hung |= {(one.origin, parent) for parent in parents}
            hung = [
                self.evidence.hung(replace(one, parent=parent, doubts=doubts, is_fitted=False)) for parent in parents
            ]
            self._add(list(filter(None, hung)), like=one)
        return len(self.candidates) > count
