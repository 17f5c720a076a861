"""Slides mostly have siblings. So one that is found gives the axis along which to seek the others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.signal import find_peaks

from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.kinematics.fitting import fit, narrowing
from kinetwin.kinematics.motion import JointMotion
from kinetwin.scans.change import Side
from kinetwin.scans.landing import explained, landing
from kinetwin.scans.pieces import patch_numbers

_SURFELS, _MOST_TRAVELS, _KEPT, _STEPS = 600, 200, 6, 3


def sibling_slides(
    side: Side, unexplained: np.ndarray, slide: JointMotion, reach_m: float
) -> Iterator[tuple[JointMotion, Surfels]]:
    """Yield the travels that fit most of the unexplained surface, each with that surface in the first state."""
    own, patches = side.own, patch_numbers(side.own)
    some = np.flatnonzero(unexplained)[:: 1 + unexplained.sum() // _SURFELS]
    travels_m = np.linspace(-reach_m, reach_m, min(int(2 * reach_m / (own.tolerance_m + side.slack_m)), _MOST_TRAVELS))
    slack_m = np.ptp(travels_m) / len(travels_m) / 2
    scores = [
        np.bincount(patches[some], landing(side, replace(slide, travel=one).T, some, slack_m).fits).clip(0).sum()
        for one in travels_m
    ]
    peaks, found = find_peaks(scores, prominence=1)
    for travel_m in travels_m[peaks[np.argsort(-found["prominences"])[:_KEPT]]]:
        motion = replace(slide, travel=float(travel_m))
        if len(members := explained(side, motion.T, unexplained, patches, slack_m)) >= FEWEST_SURFELS:
            term = side.term(members)
            motion = fit(motion, [term], narrowing(own.tolerance_m + slack_m, own.finest_m, _STEPS))
            yield motion, term.source.moved(motion.scaled(-1).T) if side.is_second else term.source
