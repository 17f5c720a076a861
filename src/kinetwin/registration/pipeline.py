"""The corrections of a recording, in order."""

from dataclasses import dataclass

import numpy as np

from kinetwin.geometry.views import View, pixel_size_m
from kinetwin.registration.consensus import with_agreed_depth, with_even_exposure
from kinetwin.registration.drift import refined_poses
from kinetwin.registration.overlap import agreement_m, depth_maps, landings, overlapping_pairs

_EXACT_PX, _EXACT_M = 0.1, 0.0005  # frames that agree to either are left as they are


@dataclass(frozen=True)
class Agreement:
    """The median distance from a frame's points to an overlapping frame's surface. Infinite if none overlap."""

    given_m: float
    refined_m: float
    overlapping_share: float  # of the frames


def reconciled(views: list[View], refines: bool = True) -> tuple[list[View], Agreement]:
    """With one exposure and, if it `refines`, with poses and depths that agree better."""
    maps, poses = depth_maps(views), np.array([view.camera.T_world_camera for view in views])
    pairs = overlapping_pairs(maps, poses)
    landed = landings(maps, poses, pairs)
    given_m, share = agreement_m(landed), len({own for own, _ in pairs}) / len(views)
    if not pairs:
        return views, Agreement(given_m, given_m, share)
    if refines and given_m > max(_EXACT_M, _EXACT_PX * pixel_size_m(views)):
        better = refined_poses(maps, poses, pairs)
        if agreement_m(closer := landings(maps, better, pairs)) < 0.9 * given_m:
            views, landed = [view.at(T) for view, T in zip(views, better, strict=True)], closer
        views = with_agreed_depth(views, maps, pairs, landed)
    return with_even_exposure(views, maps, pairs, landed), Agreement(given_m, agreement_m(landed), share)
