"""How the light falls, from surface that turns in it."""

from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels
from kinetwin.surfaces.lighting import Lighting, fit_lighting
from kinetwin.videos.evidence import Witnesses
from kinetwin.videos.sights import Sights


def lighting_of(sights: Sights, witnesses: Witnesses) -> Lighting:
    """From how the colour of each part differs between keyframes."""
    frames, rig, sightings = list(sights.views)[:: 1 + len(sights.views) // 10], sights.rig, []
    for frame, other in zip(frames, frames[2:], strict=False):
        own, view = witnesses.maps[frame], sights.views[frame]
        columns, rows = view.at(np.eye(4)).camera.project(own.samples.points).astype(int).T
        before, after = [], []
        for part, poses in enumerate(rig.poses):
            T_other_own = poses[other] @ rigid.invert(poses[frame])
            landed = own.landing(witnesses.maps[other], T_other_own)
            is_same = (sights.parts[frame][rows, columns][landed.chosen] == part) & (
                np.abs(landed.gaps_m) < witnesses.tolerance_m
            )
            seen = own.samples[landed.chosen[is_same]]
            before.append(seen.moved(rigid.invert(rig.poses[0, frame])))
            after.append(
                replace(seen.moved(rigid.invert(rig.poses[0, other]) @ T_other_own), colours=landed.colours[is_same])
            )
        sightings.append((Surfels.joined(before), Surfels.joined(after)))
    return fit_lighting(sightings)
