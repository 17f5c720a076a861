"""Surface that no scan shows, but without which a twin would look broken or spill what it holds."""

from functools import partial

import numpy as np

from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.scans.completion.carcass import closing_panels
from kinetwin.scans.completion.slides import continued


def completed(bodies: list[Surfels], links: list[Link], states: list[Observation], up: np.ndarray) -> list[Surfels]:
    """Nothing is added where a camera looked through."""
    bodies, spacing_m = list(bodies), states[0].spacing_m

    def is_seen_empty(part: int, surfels: Surfels) -> np.ndarray:
        placed = [surfels.moved(poses_in(links, state)[part]) for state in range(len(states))]
        return np.any([one.is_empty_at(p.points, p.normals) for one, p in zip(states, placed, strict=True)], axis=0)

    for part, link in enumerate(links, 1):
        if link.joint.type == "prismatic":
            pair = continued(bodies[part], bodies[link.parent], link, up, spacing_m, partial(is_seen_empty, part))
            bodies[part], bodies[link.parent] = pair
    bodies[0] = Surfels.joined([bodies[0], *closing_panels(bodies, up, spacing_m, partial(is_seen_empty, 0))])
    return bodies
