"""How the light falls, from surface that turns in it."""

from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels
from kinetwin.surfaces.lighting import Lighting, fit_lighting
from kinetwin.videos.fusion.part_maps import PartMaps
from kinetwin.videos.labels.depth_frames import DepthFrames


def lighting_of(part_maps: PartMaps, depths: DepthFrames) -> Lighting:
    """From how the colour of each part differs between keyframes."""
    frames, mechanism, sightings = list(part_maps.views)[:: 1 + len(part_maps.views) // 10], part_maps.mechanism, []
    for frame, other in zip(frames, frames[2:], strict=False):
        own, view = depths.maps[frame], part_maps.views[frame]
        columns, rows = view.at(np.eye(4)).camera.project(own.samples.points).astype(int).T
        before, after = [], []
        for part, poses in enumerate(mechanism.poses):
            T_other_own = poses[other] @ rigid.invert(poses[frame])
            landed = own.landing(depths.maps[other], T_other_own)
            is_same = (part_maps.parts[frame][rows, columns][landed.chosen] == part) & (
                np.abs(landed.gaps_m) < depths.tolerance_m
            )
            seen = own.samples[landed.chosen[is_same]]
            before.append(seen.moved(rigid.invert(mechanism.poses[0, frame])))
            after.append(
                replace(
                    seen.moved(rigid.invert(mechanism.poses[0, other]) @ T_other_own), colours=landed.colours[is_same]
                )
            )
        sightings.append((Surfels.joined(before), Surfels.joined(after)))
    return fit_lighting(sightings)
