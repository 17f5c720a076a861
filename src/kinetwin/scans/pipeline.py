"""The stages of a scan, in order."""

import logging
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from kinetwin.captures.capture import Capture
from kinetwin.captures.reading import read_states
from kinetwin.completion import completed
from kinetwin.compute import one_blas_thread
from kinetwin.cutout.automatic import clutter, cut_out
from kinetwin.cutout.hints import Pick, Region, box_region
from kinetwin.cutout.scene import Scene
from kinetwin.errors import InputError, NothingMovedError
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.kinematics.links import hinted
from kinetwin.model.twin import Twin
from kinetwin.scans.alignment import in_one_frame
from kinetwin.scans.change import Sides, compare
from kinetwin.scans.discovery import discover
from kinetwin.scans.estimate import ScanEstimate, estimated
from kinetwin.scans.labelling import BASE, STRAY
from kinetwin.scans.settings import ScanSettings
from kinetwin.twin.assembly import assemble
from kinetwin.twin.filmstrip import sample_frames
from kinetwin.twin.finishing import finished, in_given_world, near_origin, upright

log = logging.getLogger(__name__)

_MOST_STRAY_SHARE = 0.4


@one_blas_thread()
def scan(*states: str | os.PathLike[str], settings: ScanSettings | None = None) -> Twin:
    """Reconstruct an object from a scan of each of two or more states.

    Raises `InputError` if the captures cannot be used, and `NothingMovedError` if they show no joint.
    """
    settings = settings or ScanSettings()
    rng = np.random.default_rng(settings.seed)

    if not settings.fast:  # PyTorch is slow to load, but a missing GPU is better known now than after the search
        from kinetwin.scans.refinement.stages import refine
        from kinetwin.splats.rasteriser import choose_device

        device = choose_device(settings.device)
    if settings.point:
        from kinetwin.segmentation import Segmenter

        segmenter = Segmenter(settings.segmenter)

    log.info("Reading the captures")
    captures = read_states([Path(state) for state in states], settings.reading)

    T_near_world = near_origin(captures[0])
    captures = [one.moved(T_near_world) for one in captures]
    pick = Pick.at(settings.point_px, captures[0], segmenter) if settings.point else None
    crop = box_region(settings.crop_m, invert(T_near_world)) if settings.crop else None
    estimate, captures, observed = find_mechanism(captures, settings, rng, pick, crop)
    lighting, splats = estimate.lighting(observed), None
    if not settings.fast:
        log.info("Refining with Gaussians")
        estimate, splats = refine(estimate, captures, observed, lighting, settings.stages, device, rng)

    log.info("Fusing the meshes")
    bodies, spacing_m = estimate.bodies(observed, lighting), observed[0].spacing_m
    up = upright(captures[0], bodies[0])
    bodies = completed(bodies, estimate.links, up, spacing_m, partial(estimate.is_seen_empty, observed))
    links = hinted(estimate.with_uncertainty(observed).links, settings.joint_types)
    twin = assemble(bodies, links, spacing_m, up, lighting, splats, settings.faces)
    twin = replace(
        twin,
        frames=sample_frames(twin, [capture.sensor_views for capture in captures]),
        is_metric=captures[0].is_metric,
        refused=estimate.refused,
    )
    views = {state: capture.views for state, capture in enumerate(captures)}
    twin = finished(twin, views, spacing_m + observed[0].tolerance_m, settings)
    return in_given_world(twin, captures[0], T_near_world)


def find_mechanism(
    captures: list[Capture],
    settings: ScanSettings,
    rng: np.random.Generator,
    pick: Pick | None = None,
    crop: Region | None = None,
) -> tuple[ScanEstimate, list[Capture], list[Observation]]:
    """The geometric half. It also returns the states aligned and cut out, as the mechanism's labels need them."""
    log.info("Finding what moved")
    captures, observed, pairs = _compared(captures, rng)
    sides = [side for pair in pairs for side in pair]
    surfels, moved = (
        Surfels.joined([side.own.surfels for side in sides]),
        np.concatenate([side.moved for side in sides]),
    )
    hole_m = max(one.hole_m for one in captures)
    scene = Scene(surfels, moved, observed[0].spacing_m, observed[0].tolerance_m, hole_m)
    regions = ([pick.region(captures, scene)] if pick else []) + ([crop] if crop else [])
    cuts = cut_out(captures, scene, regions, rng) if regions or not all(one.is_cut_out for one in captures) else None
    if cuts:
        log.info("Cutting the object from its surroundings")
        captures, observed, pairs = _compared(cuts, rng, is_roughly_aligned=True)

    log.info("Searching for motions")
    search = discover(pairs, settings.stages, len(settings.joint_types), rng)

    log.info("Fitting joints")
    estimate = estimated(search, pairs, rng)
    _require_explained(estimate, captures)
    if cuts:
        base, *moving = estimate.bodies(observed)
        estimate = estimate.without(clutter(base, moving, observed[0].spacing_m, hole_m))
    return estimate, captures, observed


def _compared(
    captures: list[Capture], rng: np.random.Generator, is_roughly_aligned: bool = False
) -> tuple[list[Capture], list[Observation], list[Sides]]:
    """The states in one frame, and the first held against each of the others."""
    captures, observed = in_one_frame(captures, rng, is_roughly_aligned)
    pairs = [compare(observed[0], other) for other in observed[1:]]
    if max(side.moved.sum() for pair in pairs for side in pair) < FEWEST_SURFELS:
        raise NothingMovedError("Nothing moved between the states. Open a part further, and scan it again")
    return captures, observed, pairs


def _require_explained(estimate: ScanEstimate, captures: list[Capture]) -> None:
    for own, capture in zip(estimate.labels[1:], captures[1:], strict=True):
        labels = estimate.labels[0], own
        stray_share = max(np.mean(own == STRAY) for own in labels)
        if stray_share > _MOST_STRAY_SHARE or not (labels[0] == BASE).any():
            raise InputError(
                f"{captures[0].name} and {capture.name} do not overlap as states of one object would:"
                f" {stray_share:.0%} of the surface neither stayed still nor moved on a joint"
            )
    if not estimate.links:
        raise NothingMovedError(
            "Nothing moved on a joint. Some surface changed, but no part was found in two states."
            " Scan the same side of the part in each"
        )
