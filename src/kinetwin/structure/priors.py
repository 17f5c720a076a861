"""What is believed of a joint before any evidence. Every entry is a finite cost, so none is a veto."""

from collections.abc import Mapping
from enum import Enum

import numpy as np


class Doubt(Enum):
    """A reason to disbelieve a joint, and the share of its evidence that it loses where that reason is plain."""

    HINGE_IN_THE_AIR = 0.8, "its hinge is not where the part meets its parent"
    DETACHED = 0.5, "it does not touch its parent"
    SLANTED_HINGE = 0.4, "its hinge follows no edge"
    SLANTED_SLIDE = 0.6, "it slides along no edge"
    LONG_TRAVEL = 0.3, "it moves very far"
    COLLIDES = 0.8, "it would sweep through other surface"
    BURIED = 0.95, "it would lie deep inside the base, against an inner wall"
    SEAMLESS = 0.95, "its front runs on into a face that stays, as a dent does"
    TORN = 0.95, "the rest of its face cannot go with it"
    IN_TWO = 0.5, "a gap runs right across its front"
    ONE_SIDED = 0.35, "hardly any of it is seen in two states"
    CHAINED = 0.05, "it hangs on another moving part"
    DOUBTFUL_PARENT = 0.9, "its parent is unlikely"
    TELESCOPED = 0.9, "it slides the same way as its parent, as any neighbouring drawer would"
    OTHER_MARKINGS = 0.9, "the markings differ where it lands"
    ON_A_PERSON = 0.95, "it is on a person or a robot"
    OPEN_OUTLINE = 0.95, "little of its outline is on edges"
    STILL_EDGES = 0.95, "few edges move with its outline"
    SEEN_THROUGH = 0.95, "edges within its outline stay where they are"
    INNER_FACE = 0.5, "a wider face moves as it does"
    NOTHING_UNCOVERED = 0.95, "its place looks the same when it has gone"
    SLIVER = 0.95, "it is a mere strip, such as the rim of something larger"
    CARRIED = 0.95, "it moves as a whole, and is joined to nothing that stays"
    STAYS = 0.95, "the surface under its tracks stays where it is"
    SHADOW = 0.95, "it only darkens what is there, as a shadow does"
    FEW_TRACKS = 0.8, "so few tracks follow it that they may fit by chance"
    FLEETING = 0.9, "it is seen only briefly"
    SLIGHT = 0.95, "it hardly moves against another body"
    ECHO = 0.7, "it keeps time with a larger part, as a shadow or a reflection does"
    IN_OUTLINE = 0.85, "it is seen within the outline of a larger part"
    OVERLAPS = 0.95, "it takes the same place as a larger part"

    def __init__(self, share: float, reason: str) -> None:
        self.share, self.reason = share, reason


Doubts = Mapping[Doubt, float]  # each from 0, absent, to 1, plain

# Those that another parent may lift.
OF_THE_MOUNT = Doubt.HINGE_IN_THE_AIR, Doubt.DETACHED, Doubt.SLANTED_HINGE, Doubt.SLANTED_SLIDE, Doubt.COLLIDES

# In blocks: a joint's travel and its axis's direction, and a hinge's place. A parallel slide shares the direction.
PRICES = {"revolute": 5.0, "prismatic": 3.0}
PARALLEL_SLIDE_PRICE, CHAIN_PRICE = 1.5, 5.5
SHARED_ERRORS = 0.1  # of all that a joint would explain alone. A second fit to the same errors gains about so much

LIKELY_PARENT = 0.3, 0.7  # plausibilities: plainly too low, and high enough


def plausibility(doubts: Doubts) -> float:
    """Return the share of a joint's evidence that its doubts leave."""
    return float(np.prod([1 - doubt.share * degree for doubt, degree in doubts.items()]))


def ramp(value: float, absent: float, plain: float) -> float:
    """Return from 0 to 1, evenly between two values."""
    return float(np.clip((value - absent) / (plain - absent), 0, 1))


def degree(value: float, halfway: float) -> float:
    """Return from 0 to 1, for how plainly `value` is more than `halfway`."""
    return float(1 - 1 / (1 + (value / halfway) ** 3))
