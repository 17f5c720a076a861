"""Rendering scans, a video or photos of an object, with the truth beside them."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kinetwin.captures.records import T_OPENGL_OPENCV
from kinetwin.compute import parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View
from kinetwin.model.twin import Twin
from kinetwin.outputs.staging import check_output, staged
from kinetwin.storage.saving import write_twin
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import families, objects
from kinetwin.synthetic.cameras import bounding_sphere, camera_at_corner, cameras_around, cameras_passing
from kinetwin.synthetic.filming import all_mottled, arm_in, film_states, mottled
from kinetwin.synthetic.joinery import box, paint
from kinetwin.synthetic.settings import SynthSettings
from kinetwin.synthetic.shadows import Sun
from kinetwin.synthetic.urdf_reader import read_urdf

log = logging.getLogger(__name__)

_MOST_TURN_RAD = 2.2
OBJECTS: dict[str, Callable[[np.random.Generator], Twin]] = {
    "cabinet": objects.cabinet,
    "chest": objects.chest,
    "laptop": objects.laptop,
    "lamp": objects.lamp,
    "door": families.door,
    "sliding-doors": families.sliding_doors,
    "box": families.lidded_box,
    "stack": families.stack,
    "sideboard": families.sideboard,
    "chain": families.chain,
}


def is_recording(folder: Path) -> bool:
    return (folder / "truth" / "twin.json").is_file()


def is_demo(folder: Path) -> bool:
    return is_recording(folder) and (folder / "opening.png").is_file()


def synthesise(model: str, folder: Path, settings: SynthSettings, overwrite: bool = False) -> Twin:
    """Record one of `OBJECTS`, or a URDF, in two states, a video or photos. Returns the truth."""
    check_output(folder, overwrite, "rendering", is_recording(folder) and not is_demo(folder))
    if model not in OBJECTS and not Path(model).is_file():
        raise InputError(f"{model}: neither a URDF file nor one of {', '.join(OBJECTS)}")
    with staged(folder) as new:
        return render(model, new, settings)


def render(model: str, folder: Path, settings: SynthSettings) -> Twin:
    """Do the same in a folder that is empty."""
    rng = np.random.default_rng(settings.seed)
    twin = OBJECTS[model](rng) if model in OBJECTS else read_urdf(Path(model))
    states = choose_states(twin, rng)
    if settings.frames:
        twin = twin if settings.blank else all_mottled(twin)
        return film(replace(twin, states=film_states(twin, states, settings.frames)), folder, settings)
    if settings.photos:
        return photograph(replace(twin, states=photo_states(twin, settings.photos, rng)), folder, settings)
    return record(replace(twin, states=states), folder, settings)


def choose_states(twin: Twin, rng: np.random.Generator) -> list[dict[str, float]]:
    """Nearly shut, then well open. No two joints travel alike, since parts that did would be one part."""
    starts = rng.uniform(0.03, 0.15, len(twin.joints))
    ends = starts + rng.permutation(np.linspace(0.7, 0.35, len(twin.joints)))
    return [_opened(twin, starts), _opened(twin, ends)]


def photo_states(twin: Twin, count: int, rng: np.random.Generator) -> list[dict[str, float]]:
    """Its last joint from shut to open, in any order. The others stay shut."""
    is_last = np.arange(len(twin.joints)) == len(twin.joints) - 1
    return [_opened(twin, share * is_last) for share in rng.permutation(np.linspace(0, 0.85, count))]


def _opened(twin: Twin, shares: np.ndarray) -> dict[str, float]:
    spans = [min(j.upper - j.lower, _MOST_TURN_RAD if j.type == "revolute" else np.inf) for j in twin.joints]
    return {j.name: float(j.lower + share * span) for j, share, span in zip(twin.joints, shares, spans, strict=True)}


def record(twin: Twin, folder: Path, settings: SynthSettings) -> Twin:
    """Write a folder for each of the twin's states, and `truth`. Returns the twin, placed in the first world."""
    rng = np.random.default_rng([settings.seed, 1])
    stages = [Mesh.joined(list(twin.posed(state).values())) for state in twin.states]
    centre, radius_m = bounding_sphere(twin)
    extras, sun = _set(twin, settings, rng), Sun(centre, radius_m) if settings.shadows else None
    worlds = [rigid.turn_about(rng.normal(0, radius_m, 3), [0, 0, rng.uniform(1, 5)]) for _ in stages]

    for index, stage in enumerate(stages):
        log.info("Rendering state %d", index)
        heading_rad = 0.0 if settings.views < 8 else rng.uniform(0, 1)
        cameras = cameras_around(
            centre, radius_m, settings.views, settings.size, heading_rad, 0.15 if settings.clutter else -0.1
        )
        T_world_model = worlds[index if settings.unaligned else 0]
        scenes = [Mesh.joined([stage, *extras])] * len(cameras)
        _write_frames(folder / f"state{index}", scenes.__getitem__, cameras, T_world_model, settings, sun, rng)
    truth = replace(twin, world_from_model=worlds[0], settings=asdict(settings))
    write_twin(truth, folder / "truth", ["model.urdf"])
    return truth


def film(twin: Twin, folder: Path, settings: SynthSettings) -> Twin:
    """Write `video`, with a frame for each of the twin's states, and `truth`."""
    rng, (centre, radius_m) = np.random.default_rng([settings.seed, 1]), bounding_sphere(twin)
    extras = [mesh if settings.blank else mottled(mesh, radius_m / 6) for mesh in _set(twin, settings, rng)]

    def scene(frame: int) -> Mesh:
        arm = arm_in(twin, frame) if settings.arm else []
        return Mesh.joined([*twin.posed(twin.states[frame]).values(), *extras, *arm])

    log.info("Rendering the video")
    sun = Sun(centre, radius_m) if settings.shadows else None
    cameras = cameras_passing(centre, radius_m, settings.frames, settings.size)
    _write_frames(folder / "video", scene, cameras, np.eye(4), settings, sun, rng)
    truth = replace(twin, settings=asdict(settings))
    write_twin(truth, folder / "truth", ["model.urdf"])
    return truth


def photograph(twin: Twin, folder: Path, settings: SynthSettings) -> Twin:
    """Write `photos`, with a cut-out for each of the twin's states, and `truth`. The camera is the world."""
    camera = camera_at_corner(*bounding_sphere(twin), 2 * settings.size)  # drawn large, for smooth edges
    (folder / "photos").mkdir(parents=True)
    for index, state in enumerate(twin.states):
        view = draw(Mesh.joined(list(twin.posed(state).values())), camera)
        Image.fromarray(_cut_out(view)).reduce(2).save(folder / "photos" / f"{index}.png")
    truth = replace(twin, world_from_model=rigid.invert(camera.T_world_camera), settings=asdict(settings))
    write_twin(truth, folder / "truth", ["model.urdf"])
    return truth


def _cut_out(view: View) -> np.ndarray:
    return np.dstack([view.colour, view.keep * np.uint8(255)])


def _set(twin: Twin, settings: SynthSettings, rng: np.random.Generator) -> list[Mesh]:
    """What stands around the object."""
    centre, radius_m = bounding_sphere(twin)
    if not 0.01 < radius_m < 10:
        raise InputError(f"The object is {2 * radius_m:.3g} m across. Depth in whole millimetres suits 0.02 to 20 m")
    lowest_m = min(mesh.vertices[:, 2].min() for mesh in twin.posed(twin.states[0]).values())
    return _surroundings(np.array([*centre[:2], lowest_m]), radius_m, rng) if settings.clutter else []


def _surroundings(foot: np.ndarray, radius_m: float, rng: np.random.Generator) -> list[Mesh]:
    """A floor, and boxes that stand clear of the object."""
    meshes = [box((-3, 3), (-3, 3), (-0.05, 0), (0.6, 0.55, 0.5))]
    for heading in np.linspace(1, 2 * np.pi - 1, 4) + rng.uniform(-0.3, 0.3, 4):
        x, y, z = rng.uniform(0.08, 0.2, 3)
        meshes.append(
            box((1.4 - x, 1.4 + x), (-y, y), (0, 2 * z), paint(rng)).moved(rigid.turn_about(0 * foot, [0, 0, heading]))
        )
    return [replace(mesh, vertices=foot + radius_m * mesh.vertices) for mesh in meshes]


def _write_frames(
    folder: Path,
    scene: Callable[[int], Mesh],
    cameras: list[Camera],
    T_world_model: np.ndarray,
    settings: SynthSettings,
    sun: Sun | None,
    rng: np.random.Generator,
) -> None:
    for kind in "images", "depth":
        (folder / kind).mkdir(parents=True)
    noise_sources = rng.spawn(len(cameras))

    def write_frame(index: int) -> dict[str, Any]:
        view = draw(mesh := scene(index), cameras[index])
        view = (sun.shading(view, mesh) if sun else view).moved(T_world_model)
        depth_mm = 1000 * view.depth_m + noise_sources[index].normal(0, settings.noise_mm, view.keep.shape)
        depth_mm = np.where(depth_mm < 65535, np.rint(depth_mm).clip(0), 0).astype(np.uint16)
        colour = view.colour if settings.clutter else _cut_out(view)
        paths = {"file_path": f"images/{index:04d}.png", "depth_file_path": f"depth/{index:04d}.png"}
        for path, pixels in zip(paths.values(), (colour, depth_mm), strict=True):
            Image.fromarray(pixels).save(folder / path, compress_level=1)
        return paths | {"transform_matrix": (view.camera.T_world_camera @ T_OPENGL_OPENCV).tolist()}

    lens = cameras[0]
    header = {"w": lens.width, "h": lens.height, "fl_x": lens.fx, "fl_y": lens.fy, "cx": lens.cx, "cy": lens.cy}
    frames = parallel_map(write_frame, range(len(cameras)))
    (folder / "transforms.json").write_text(
        json.dumps({"camera_model": "OPENCV", **header, "frames": frames}, indent=1)
    )
