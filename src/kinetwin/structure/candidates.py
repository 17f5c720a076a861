"""What an input hands to the search: candidates, and the evidence that they compete for."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Self, TypeVar

import numpy as np

from kinetwin.geometry.rigid import invert
from kinetwin.kinematics.links import Link
from kinetwin.structure.priors import SHARED_ERRORS, Doubts


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    """A part that may be there. An input adds what it found the part by."""

    link: Link  # in its parent's frame
    poses: np.ndarray  # (T, 4, 4) T_camera_part, NaN where it is not seen. Until it is fitted, they may be free
    parent: Self | None = None  # None for the base
    doubts: Doubts = field(default_factory=dict)  # those that hold whichever other parts there are
    is_fitted: bool = False
    rival: Self | None = None  # the same part, fitted with the other type of joint
    origin: object = field(default_factory=object)  # shared by all the fits of one proposal

    @property
    def ancestors(self) -> list[Self]:
        """Its parent's ancestors, and then its parent."""
        return [*self.parent.ancestors, self.parent] if self.parent else []

    def carried_by(self, parent: Self) -> Self:
        """Return it on another fit of its parent, whose frame may have another zero."""
        assert self.parent
        state = np.isfinite(parent.poses + self.parent.poses)[:, 0, 0].argmax()
        link = self.link.moved(np.nan_to_num(invert(parent.poses[state]) @ self.parent.poses[state]))
        poses, rival = parent.poses @ link.joint.at_each(link.travels), self.rival and self.rival.carried_by(parent)
        return replace(self, link=link, poses=poses, parent=parent, rival=rival)


Part = TypeVar("Part", bound=Candidate)


class Evidence(ABC, Generic[Part]):
    """An input's measurements, in blocks that each lie on one body: patches of surface, tracks or matches.

    Neighbouring measurements err alike, so a block's weight is the number of independent ones that it is worth.
    """

    weights: np.ndarray  # (B,)
    base_fits: np.ndarray  # (B,) as `fits` would give them for the base
    shared_errors = SHARED_ERRORS

    @abstractmethod
    def fits(self, candidate: Part) -> np.ndarray:
        """Return how well each block fits on the candidate, from 0, no better than a stray, to 1."""

    def fitted(self, candidate: Part, others: Sequence[Part], is_open: np.ndarray) -> Sequence[Part]:
        """Return it as a hinge and as a slide on its parent, or as neither.

        `is_open` is a mask of the blocks that the other parts leave to it.
        """
        return ()

    def hung(self, candidate: Part) -> Part | None:
        """Return a candidate that has a new parent with a first guess at its joint there. None, if it is far off."""
        return candidate

    def variants(self, part: Part, others: Sequence[Part]) -> Iterable[Part]:
        """Return other readings of a part that was just accepted, such as its union with one of the others."""
        return ()

    def doubts_beside(self, part: Part, other: Part) -> Doubts:
        """Return the doubts that a part has only because another is there, which explains more."""
        return {}
