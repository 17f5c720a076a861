"""The last steps of every method: textures, collision pieces, and the way back to the input's world."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from kinetwin.captures.capture import UP_OF_A_CAMERA_RAD, Capture
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.rigid import invert, transform
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import View
from kinetwin.model.twin import Twin
from kinetwin.physics.collision import with_collision_pieces
from kinetwin.settings import Settings
from kinetwin.twin.appearance import textured
from kinetwin.twin.editing import resized

log = logging.getLogger(__name__)


def near_origin(capture: Capture) -> np.ndarray:
    """T_near_world. Gaussians are held in float32, too coarse far from the origin, as in survey coordinates."""
    return transform(translation=-capture.views[0].camera.T_world_camera[:3, 3].round(-2))


def upright(capture: Capture, base: Surfels) -> np.ndarray:
    """Where up is only guessed, as for a cloud, the object's nearest axis is a better guess."""
    axes = box_axes(base)
    nearest = max((*axes, *-axes), key=lambda axis: axis @ capture.up)
    return nearest if capture.up_slack_rad == UP_OF_A_CAMERA_RAD else capture.up


def in_given_world(twin: Twin, first: Capture, T_near_world: np.ndarray) -> Twin:
    """From the world that `T_near_world` leads to, back into the first capture's own."""
    in_given_units = np.diag([*[1 / first.source.world_unit_m] * 3, 1])
    return replace(twin, world_from_model=in_given_units @ invert(T_near_world) @ twin.world_from_model)


def finished(twin: Twin, views: Mapping[int, list[View]], slack_m: float, settings: Settings) -> Twin:
    """`views` are by state, in the twin's world."""
    log.info("Baking the textures")
    twin = textured(twin, views, slack_m)
    twin = replace(twin, settings=asdict(settings), simulation=settings.simulation)
    log.info("Cutting collision shapes")
    return with_collision_pieces(resized(twin, settings.size) if settings.size else twin)
