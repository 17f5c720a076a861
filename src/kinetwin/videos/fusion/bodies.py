"""Each part's surface, from all that the keyframes show of it."""

from dataclasses import dataclass

import numpy as np

from kinetwin.captures.capture import Capture
from kinetwin.completion import completed
from kinetwin.compute import parallel_map
from kinetwin.cutout.automatic import clutter
from kinetwin.cutout.scene import touching
from kinetwin.errors import NothingMovedError
from kinetwin.geometry import rigid
from kinetwin.geometry.free_space import FreeSpace
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.kinematics.sweep import Sweep
from kinetwin.videos.fusion.ghosts import without_ghosts
from kinetwin.videos.fusion.part_maps import PartMaps

_LEAST_PIECE, _LEAST_FAR_PIECE = 0.03, 0.4  # of a part's largest


@dataclass(frozen=True)
class Surfaces:
    part_maps: PartMaps
    bodies: list[Surfels]  # per part, as in the first keyframe
    spacing_m: float

    def whole(self, up: np.ndarray, floor: np.ndarray | None, tolerance_m: float) -> list[Surfels]:
        """The bodies with the surface that must be there, but that no keyframe shows."""
        spaces = [FreeSpace(self.part_maps.of_part(part), None if part else floor) for part in range(len(self.bodies))]

        def is_seen_empty(part: int, surfels: Surfels) -> np.ndarray:
            return spaces[part].contains(surfels.points, surfels.normals, tolerance_m)

        return completed(self.bodies, self.part_maps.mechanism.links, up, self.spacing_m, is_seen_empty)


def fused(part_maps: PartMaps, capture: Capture, ghost_m: float) -> Surfaces:
    """Without the specks that a few wrong pixels leave, and the clutter that only an arm had joined to the object."""
    bodies, sampling = part_maps.bodies()
    spacing_m = sampling.spacing_m
    if min(map(len, bodies)) < FEWEST_SURFELS or len(bodies) == 1:
        raise NothingMovedError(
            "No joint could be measured. Something moved only as a whole, or it or its base is too thin for the "
            "depth. Leave the object where it stands, and film it from closer"
        )

    def cleaned(part: int) -> Surfels:
        body, joint = bodies[part], part_maps.mechanism.links[part - 1].joint
        group = touching(body.points, 3 * spacing_m)
        sizes = np.bincount(group, body.weights)
        main = body.points[group == sizes.argmax()]
        is_near = rigid.length(body.points - main.mean(0)) < 1.2 * np.ptp(main, axis=0).max()
        least = np.where(np.bincount(group, is_near) > 0, _LEAST_PIECE, _LEAST_FAR_PIECE)
        is_kept = sizes > least * sizes.max()
        if joint.type == "prismatic":  # a drawer's front hides where its sides join it
            counts, is_behind = np.bincount(group), Sweep(joint, main, spacing_m).cells_away(body.points) < 2
            is_kept |= (np.bincount(group, is_behind) > 0.8 * counts) & (counts > FEWEST_SURFELS)
        return body[is_kept[group]]

    moving = parallel_map(cleaned, range(1, len(bodies)))
    base = without_ghosts(part_maps, [bodies[0], *moving], ghost_m)
    if not capture.is_cut_out:
        base = base[~clutter(base, moving, spacing_m, capture.hole_m)]
    return Surfaces(part_maps, [base, *moving], spacing_m)
