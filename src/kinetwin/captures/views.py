"""From a frame's files to a posed depth image."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import cv2
import numpy as np
from PIL import Image

from kinetwin.captures.colour import as_rgba, in_srgb
from kinetwin.captures.masks import marks_missing_depth, outlines_object
from kinetwin.captures.pixels import decoding, open_image, read_confidence, read_depth, read_mask
from kinetwin.captures.recording import Frame, Lens, Recording
from kinetwin.compute import THREADS, parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry.images import reduced_size
from kinetwin.geometry.views import Camera, View, spread_over

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_MOST_DEPTH_SIDE_PX, _MOST_DETAIL_SIDE_PX, _MOST_STEREO_SIDE_PX = 1024, 720, 640
_MASKS_SAMPLED = 5


def stream_views(
    recording: Recording, frames: Sequence[Frame], digest: Callable[[View, bool], Result]
) -> Iterator[Result]:
    """`digest(view, whether it has a mask)` for some frames in order, of which few are in memory at a time."""
    sources = zip(frames, map(_decoded, _colour_images(recording, frames)), strict=True)
    while batch := list(islice(sources, 4 * THREADS)):
        yield from parallel_map(lambda one: digest(*_view(recording, *one)), batch)


def decodable_views(recording: Recording, digest: Callable[[View, bool], Result]) -> Iterator[tuple[int, Result]]:
    """As `stream_views`, for every frame that decodes, with its place. It says how many did, unless that is all."""
    faults: dict[int, InputError] = {}

    def digested(place: int, image: Image.Image | InputError) -> list[tuple[int, Result]]:
        try:
            view, is_masked = _view(recording, recording.frames[place], _decoded(image))
        except InputError as error:
            faults[place] = error
            return []
        return [(place, digest(view, is_masked))]

    count, waiting = 0, enumerate(_colour_images(recording, recording.frames))
    while batch := list(islice(waiting, 4 * THREADS)):
        for results in parallel_map(lambda source: digested(*source), batch):
            count += len(results)
            yield from results
    if faults and not count:
        raise faults[min(faults)]
    if faults:
        log.warning(
            "Using the %d of %d frames that decode. First, %s", count, len(recording.frames), faults[min(faults)]
        )


def image_size(recording: Recording, frame: Frame) -> tuple[int, int]:
    return _decoded(next(_colour_images(recording, [frame]))).size


def with_masks_understood(recording: Recording) -> Recording:
    """Return it with the meaning of its masks and alpha, as a few frames show it."""
    masks, alphas, depths = [], [], []
    for frame in (recording.frames[index] for index in spread_over(len(recording.frames), _MASKS_SAMPLED)):
        with suppress(InputError):  # that is for the pass that decodes them all
            if frame.mask:
                masks.append(read_mask(frame.mask))
            if (
                frame.depth
                and not isinstance(frame.colour, int)
                and (image := open_image(frame.colour)).has_transparency_data
            ):
                depth = read_depth(frame.depth, recording.depth_shape)
                with decoding(frame.colour):
                    alpha = as_rgba(image).getchannel("A").resize(depth.shape[::-1], Image.Resampling.NEAREST)
                alphas.append(np.asarray(alpha) >= 128)
                depths.append(depth)
    return replace(
        recording,
        masks_are_outlines=not masks or outlines_object(masks),
        alpha_is_outline=not (alphas and marks_missing_depth(alphas, depths)),
    )


def _colour_images(recording: Recording, frames: Sequence[Frame]) -> Iterator[Image.Image | InputError]:
    if recording.video:
        from kinetwin.captures.movies import stored_frames  # slow to load

        yield from stored_frames(recording.video, [frame.colour for frame in frames if isinstance(frame.colour, int)])
    for file in (frame.colour for frame in frames if not isinstance(frame.colour, int)):
        try:
            yield open_image(file)
        except InputError as error:
            yield error


def _decoded(image: Image.Image | InputError) -> Image.Image:
    if isinstance(image, InputError):
        raise image
    return image


def _view(recording: Recording, frame: Frame, image: Image.Image) -> tuple[View, bool]:
    """At the size of its depth image. With none, the depth is 1 inside the mask, until stereo measures it."""
    image_name = recording.video or frame.colour
    if frame.depth:
        depth_m = read_depth(frame.depth, recording.depth_shape) * np.float32(recording.depth_unit_m)
    else:
        depth_m = np.ones(reduced_size(image.size, _MOST_STEREO_SIDE_PX)[::-1], np.float32)
    size, pose = depth_m.shape[::-1], np.eye(4) if frame.T_world_camera is None else frame.T_world_camera
    camera, detail_size = frame.lens.camera(*image.size, pose), reduced_size(image.size, _MOST_DETAIL_SIDE_PX)
    _require_shape(image_name, image.size, camera)
    _require_shape(frame.depth, size, camera)
    with decoding(image_name):
        image.draft(None, max(size, detail_size))  # a JPEG decodes faster at a fraction of its size
        rgba = np.asarray(as_rgba(image))

    def resized(file: object, pixels: np.ndarray) -> np.ndarray:
        _require_shape(file, pixels.shape[::-1], camera)
        return cv2.resize(pixels.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0

    masks = [(resized(frame.mask, read_mask(frame.mask)), recording.masks_are_outlines)] if frame.mask else []
    if rgba[..., 3].min() < 128 and rgba[..., 3].any():  # some cameras fill a fourth channel with 0
        masks.append((resized(image_name, rgba[..., 3] >= 128), recording.alpha_is_outline))
    inside = np.ones(depth_m.shape, bool)
    for mask, is_outline in sorted(masks, key=lambda one: not one[1]):
        inside &= mask
        depth_m[~mask & (depth_m == 0) if is_outline else ~mask] = np.inf if is_outline else 0
    if frame.confidence:
        depth_m[~resized(frame.confidence, read_confidence(frame.confidence, recording.depth_shape))] = 0

    colour, detail = (
        in_srgb(cv2.resize(rgba[..., :3], one, interpolation=cv2.INTER_AREA), image) for one in (size, detail_size)
    )
    view = View(camera.resized(*size), depth_m, colour, inside & (depth_m > 0), detail if detail_size > size else None)
    view = view.thinned(_MOST_DEPTH_SIDE_PX)
    view = _undistorted(view, frame.lens) if any(frame.lens.distortion) or frame.lens.is_fisheye else view
    return view, any(is_outline for _, is_outline in masks)


def _require_shape(file: object, size: tuple[int, ...], camera: Camera) -> None:
    if abs(size[0] / size[1] / (camera.width / camera.height) - 1) > 0.02:
        raise InputError(f"{file}: {size[0]}x{size[1]} is not the shape of its camera, {camera.width}x{camera.height}")


def _undistorted(view: View, lens: Lens) -> View:
    make_maps = cv2.fisheye.initUndistortRectifyMap if lens.is_fisheye else cv2.initUndistortRectifyMap

    def straight(pixels: np.ndarray, interpolation: int = cv2.INTER_NEAREST) -> np.ndarray:
        camera = view.camera.resized(*pixels.shape[1::-1])
        K = np.array([[camera.fx, 0, camera.cx - 0.5], [0, camera.fy, camera.cy - 0.5], [0, 0, 1]])
        x, y = make_maps(K, np.array(lens.distortion), np.eye(3), K, (camera.width, camera.height), cv2.CV_32FC1)
        return cv2.remap(pixels, x, y, interpolation)

    detail = None if view.detail is None else straight(view.detail, cv2.INTER_LINEAR)
    keep = straight(view.keep.astype(np.uint8)) > 0
    return replace(view, depth_m=straight(view.depth_m), colour=straight(view.colour), keep=keep, detail=detail)
