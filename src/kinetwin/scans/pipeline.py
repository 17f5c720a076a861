"""The stages of a scan, in order."""

import logging
import os
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from kinetwin.captures import read_states
from kinetwin.captures.capture import UP_OF_A_CAMERA_RAD, Capture
from kinetwin.errors import InputError, NothingMovedError
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import Surfels
from kinetwin.scans.alignment import in_one_frame
from kinetwin.scans.change import FEWEST_SURFELS, Sides, compare
from kinetwin.scans.cutout import cut_out, without_clutter
from kinetwin.scans.discovery import discover
from kinetwin.scans.labelling import BASE, STRAY
from kinetwin.scans.parts import Parts, settle
from kinetwin.scans.settings import ScanSettings
from kinetwin.twin.assembly import assemble
from kinetwin.twin.model import Twin

log = logging.getLogger(__name__)

_MOST_STRAY_SHARE = 0.4


def scan(*states: str | os.PathLike[str], settings: ScanSettings | None = None) -> Twin:
    """Reconstruct an object from a scan of each of two states.

    Raises `InputError` if the captures cannot be used, and `NothingMovedError` if they show no joint.
    """
    settings = settings or ScanSettings()
    rng = np.random.default_rng(settings.seed)

    log.info("Reading the captures")
    captures = read_states([Path(state) for state in states], settings.depth_unit_m)

    log.info("Finding what moved")
    captures, observations = in_one_frame(captures, rng)
    sides = compare(*observations)
    _require_motion(sides)
    cuts = None if all(capture.is_cut_out for capture in captures) else cut_out(captures, sides, rng)
    if cuts:
        log.info("Cutting the object from its surroundings")
        captures, observations = in_one_frame(cuts, rng, is_roughly_aligned=True)
        sides = compare(*observations)
        _require_motion(sides)

    log.info("Searching for motions")
    spacing_m = observations[0].spacing_m
    motions = discover(sides, rng)

    log.info("Fitting joints")
    hint = settings.joint_types
    parts = settle(sides, motions, len(hint) or None, rng)
    _require_explained(parts, captures)
    if len(parts.proposals) < len(hint):
        log.warning("The hint names %d joints, but the scans show %d", len(hint), len(parts.proposals))

    log.info("Fusing the meshes")
    base, moving = parts.base(sides), parts.moving(sides, hint)
    if cuts:
        base = without_clutter(base, [part.surfels for part in moving], spacing_m)
    return replace(assemble(base, moving, spacing_m, _up(captures[0], base)), settings=asdict(settings))


def _require_motion(sides: Sides) -> None:
    if max(side.moved.sum() for side in sides) < FEWEST_SURFELS:
        raise NothingMovedError("Nothing moved between the states. Open a part further, and scan it again")


def _require_explained(parts: Parts, captures: list[Capture]) -> None:
    labels = parts.labelling.labels
    stray_share = max(np.mean(own == STRAY) for own in labels)
    if stray_share > _MOST_STRAY_SHARE or not any((own == BASE).any() for own in labels):
        raise InputError(
            f"{captures[0].name} and {captures[1].name} do not overlap as states of one object would:"
            f" {stray_share:.0%} of the surface neither stayed still nor moved on a joint"
        )
    if not parts.proposals:
        raise NothingMovedError(
            "Nothing moved on a joint. Some surface changed, but no part was found in both states."
            " Scan the same side of the part in each"
        )


def _up(capture: Capture, base: Surfels) -> np.ndarray:
    """Where up is only guessed, as for a cloud, the object's nearest axis is a better guess."""
    axes = box_axes(base)
    nearest = max((*axes, *-axes), key=lambda axis: axis @ capture.up)
    is_tilted = capture.up_slack_rad == UP_OF_A_CAMERA_RAD
    return nearest if is_tilted else capture.up
