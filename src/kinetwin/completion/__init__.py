"""Surface that no capture shows, but without which a twin would look broken or spill what it holds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kinetwin.completion.carcass import closing_panels
from kinetwin.completion.slides import continued
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.links import Link


def completed(
    bodies: list[Surfels],
    links: list[Link],
    up: np.ndarray,
    spacing_m: float,
    is_seen_empty: Callable[[int, Surfels], np.ndarray],
) -> list[Surfels]:
    """Nothing is added to a part where a camera looked through."""
    bodies = list(bodies)
    for part, link in enumerate(links, 1):
        if link.joint.type == "prismatic":
            pair = continued(bodies[part], bodies[link.parent], link, up, spacing_m, partial(is_seen_empty, part))
            bodies[part], bodies[link.parent] = pair
    bodies[0] = Surfels.joined([bodies[0], *closing_panels(bodies, links, up, spacing_m, partial(is_seen_empty, 0))])
    return bodies
