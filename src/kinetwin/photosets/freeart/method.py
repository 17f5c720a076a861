"""The stages of the prior `trellis`, in order."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel

from kinetwin.errors import InputError, KinetwinError, NothingMovedError
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.links import Link, hinted, poses_in
from kinetwin.model.twin import Twin
from kinetwin.networks import pretrained
from kinetwin.photosets.album import Album
from kinetwin.photosets.freeart import start
from kinetwin.photosets.freeart.checkpoint import Checkpoint
from kinetwin.photosets.freeart.cleaning import EMPTY, labelled
from kinetwin.photosets.freeart.disk import disk_top, framed
from kinetwin.photosets.freeart.joints import fit_joints
from kinetwin.photosets.freeart.matching import Matcher, by_features, by_loftr
from kinetwin.photosets.freeart.optimisation import Guide, noise_like, optimise, started
from kinetwin.photosets.freeart.viewpoints import viewpoint
from kinetwin.photosets.overlay import doubted, overlaid
from kinetwin.photosets.settings import PhotoSettings
from kinetwin.photosets.trellis.checkpoints import load_pipeline
from kinetwin.photosets.trellis.condition import cropped, over_black, tokens
from kinetwin.photosets.trellis.flexicubes import extracted
from kinetwin.photosets.trellis.model import Trellis
from kinetwin.photosets.trellis.sparse import Voxels
from kinetwin.splats.record import Splats
from kinetwin.surfaces.lighting import EVEN_LIGHT
from kinetwin.surfaces.mesh import Mesh, surfels_on
from kinetwin.twin.assembly import assemble
from kinetwin.twin.filmstrip import film_strip
from kinetwin.twin.finishing import finished

log = logging.getLogger(__name__)

_START_GUIDANCE = 10.0
_FEWEST_VOXELS, _SURFELS = 20, 120_000


def require_device(wish: str) -> torch.device:
    if wish != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if wish != "cpu":
        raise InputError(
            "--prior trellis would take days without a GPU, and PyTorch finds none. To go on, add --device cpu"
        )
    log.warning("--prior trellis takes days on a CPU. With --checkpoint FILE it can be stopped and resumed")
    return torch.device("cpu")


def generate(album: Album, settings: PhotoSettings, device: torch.device, rng: np.random.Generator) -> Twin:
    stages, checkpoint = settings.stages, _checkpoint(album, settings)
    log.info("Loading TRELLIS")
    trellis = Trellis(*load_pipeline(settings.trellis, device), device)
    network = pretrained(
        AutoModel, settings.image_model, "--image-model", "DINOv2", ("dinov2", "dinov2_with_registers")
    )
    matcher = by_loftr(settings.matcher, device) if settings.matcher else by_features(network)
    conditions = [tokens(network.to(device), over_black(picture)) for picture in cropped(*framed(album, stages.disk))]
    guide = Guide(trellis, [trellis.flow(one) for one in conditions], stages)

    log.info("Generating each state")
    noise, sampler = (
        noise_like(torch.empty(trellis.latent_shape, device=device), rng),
        replace(trellis.sampler, cfg_strength=_START_GUIDANCE),
    )
    grids = [trellis.decoded(sampler.sampled(flow, noise)) > 0.5 for flow in guide.flows]
    links, shut = _start(album, grids, conditions, trellis, matcher, settings, rng)

    log.info("Optimising the parts and joints")
    model = started(grids[shut], links, stages, settings.seed)
    optimise(model, guide, settings.steps, settings.seed, checkpoint)

    log.info("Generating the detail")
    links = [link.with_rival(link.rival.joint, link.rival.travels) if link.rival else link for link in model.links()]
    widest = int(
        np.sum([np.abs(one.travels - one.travels[shut]) / (np.ptp(one.travels) + 1e-9) for one in links], 0).argmax()
    )
    parts = model.posed(widest).detach()
    labels = labelled(
        guide.denoised(parts.amax(0), widest, rng).numpy(force=True), parts.numpy(force=True), stages.disk
    )
    meshes, splats, links = _detailed(
        labels, links, tokens(network, over_black(*cropped(framed(album, False)[widest]))), trellis, rng
    )
    back = np.array([rigid.invert(T) for T in poses_in(links, widest)])
    meshes = [mesh.moved(T) for mesh, T in zip(meshes, back, strict=True)]
    return _twin(album, meshes, splats.moved(back), links, settings, rng)


def _checkpoint(album: Album, settings: PhotoSettings) -> Checkpoint | None:
    if not settings.checkpoint:
        return None
    options: list[Any] = [
        getattr(settings, name) for name in ("seed", "joints", "without", "trellis", "image_model", "matcher", "steps")
    ]
    digest = hashlib.sha256(b"".join([repr(options).encode(), *(photo.tobytes() for photo in album.photos)]))
    checkpoint = Checkpoint(Path(settings.checkpoint), digest.hexdigest())
    checkpoint.require_usable()
    return checkpoint


def _start(
    album: Album,
    grids: list[Tensor],
    conditions: list[Tensor],
    trellis: Trellis,
    matcher: Matcher,
    settings: PhotoSettings,
    rng: np.random.Generator,
) -> tuple[list[Link], int]:
    """The joints, and the photo that is most shut."""
    cells, hint = [grid.nonzero().numpy(force=True) for grid in grids], settings.joint_types
    tops = [disk_top(grid.numpy(force=True)) if settings.stages.disk else -1 for grid in grids]
    states = start.States(
        [(own[own[:, 2] > top] + 0.5) / len(grids[0]) - 0.5 for own, top in zip(cells, tops, strict=True)]
    )
    if (fewest := min(map(len, states.points))) < _FEWEST_VOXELS:
        raise KinetwinError(
            f"TRELLIS made only {fewest} voxels of one photo. Check the cut-outs, or try another --seed"
        )
    candidates = []
    if settings.stages.joint_start:
        log.info("Matching the states")
        voxels, seed = [Voxels(grid.nonzero()) for grid in grids], int(rng.integers(2**31))
        splats = [
            trellis.splats(trellis.detail(one, own, seed), own) for one, own in zip(conditions, voxels, strict=True)
        ]
        found = fit_joints(start.matched(states, splats, matcher), len(grids), hint, rng)
        boxed = [hinted(links, hint) for links in start.of_boxes(album, states, rng)] if len(hint) < 2 else []
        candidates = [links for links in (found, *boxed) if links]
    return start.best_start(candidates or [start.at_random(states, hint, rng)], states), states.shut


def _detailed(
    labels: np.ndarray, links: list[Link], condition: Tensor, trellis: Trellis, rng: np.random.Generator
) -> tuple[list[Mesh], Splats, list[Link]]:
    """The second stage on the whole object, which is then split. Joints that are left with no part are dropped."""
    cells, owners = np.argwhere(labels != EMPTY), labels[labels != EMPTY]
    kept = np.unique(owners)
    if len(kept) < 2 or kept[0]:
        raise NothingMovedError("No part came away from the body. Open it further, or name its type with --joints")
    voxels = Voxels(torch.tensor(cells, device=trellis.device))
    detail = trellis.detail(condition, voxels, int(rng.integers(2**31)))
    splats, (values, cubes) = trellis.splats(detail, voxels), trellis.cubes(detail, voxels)
    on_cubes, places, values_on_cpu = (
        np.repeat(owners, len(cubes) // len(cells)),
        cubes.cells.numpy(force=True),
        values.numpy(force=True),
    )
    meshes = [extracted(places[on_cubes == part], values_on_cpu[on_cubes == part], 4 * len(labels)) for part in kept]
    splats = replace(
        splats,
        colours=splats.colours.clip(0, 1),
        parts=np.repeat(np.searchsorted(kept, owners), len(splats.parts) // len(cells)),
    )
    return meshes, splats, [links[part - 1] for part in kept[1:]]


def _twin(
    album: Album,
    meshes: list[Mesh],
    splats: Splats,
    links: list[Link],
    settings: PhotoSettings,
    rng: np.random.Generator,
) -> Twin:
    """From parts that lie in TRELLIS's cube as in the first photo."""
    log.info("Meshing")
    bodies, spacing_m = surfels_on(meshes, rng, _SURFELS)
    cameras = [
        viewpoint(
            Surfels.joined([body.moved(T) for body, T in zip(bodies, poses_in(links, state), strict=True)]), photo
        )
        for state, photo in enumerate(album.photos)
    ]
    views, _, overlap = overlaid(meshes, links, album.photos, cameras)
    twin = assemble(bodies, doubted(links, overlap), spacing_m, np.eye(3)[2], EVEN_LIGHT, splats, settings.faces)
    twin = replace(twin, is_metric=False, is_shape_assumed=True)
    twin = replace(
        twin,
        frames=film_strip(twin, dict(enumerate(views)), len(views)),
        world_from_model=rigid.invert(cameras[0].T_world_camera) @ twin.world_from_model,
        first_camera=album.first_camera(replace(cameras[0], T_world_camera=np.eye(4))),
    )
    return finished(twin, {}, 0, settings)
