"""Decoding a movie as a player would: past any damage, and in sRGB."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.video.reformatter import Colorspace, VideoReformatter
from PIL import Image

from kinetwin.captures.colour import needs_conversion, to_srgb
from kinetwin.captures.files import Location
from kinetwin.captures.pixels import Picture, decoding, require_small
from kinetwin.captures.recording import require_few
from kinetwin.errors import InputError
from kinetwin.geometry.images import reduced_size

# They are named, since a playlist under a movie's name could make FFmpeg open other files or addresses.
_CONTAINERS = "mov,avi,matroska,mpegts,mpeg,asf,flv,ogg,gif"
_SLACK_FRAMES = 3  # by which a whole movie may fall short of its stated duration

OnFault = Callable[[InputError], None]


def count_frames(file: Location) -> int:
    """Return how many it holds, whatever its header claims."""
    return len(_times(file))


def stored_frames(file: Location, places: Sequence[int]) -> Iterator[Image.Image | InputError]:
    """Yield the pixels as stored for each of some ascending places, or why they cannot be had."""
    place_at, waiting = {time: place for place, time in enumerate(_times(file))}, list(reversed(places))
    with _opened(file) as container:
        converter = _Converter(container)
        for count, frame in enumerate(_decoded(container, file, lambda _: None)):
            place = place_at.get(frame.pts or 0, count)  # by time, so that a lost frame shifts no other
            while waiting and waiting[-1] < place:
                yield InputError(f"{file}: frame {waiting.pop()} is damaged")
            if waiting and waiting[-1] == place:
                waiting.pop()
                yield Image.fromarray(converter.rgb(frame, frame.width, frame.height))
            if not waiting:
                return
    yield from (InputError(f"{file}: it is cut off before frame {place}") for place in reversed(waiting))


def shown_frames(file: Location, most_side_px: int, on_fault: OnFault) -> Iterator[Picture]:
    """Yield every frame that decodes, with square pixels, and turned and mirrored as its tags ask."""
    with _opened(file) as container:
        stream, converter = container.streams.video[0], _Converter(container)
        require_few(stream.frames, file)
        for count, frame in enumerate(_decoded(container, file, on_fault), 1):
            require_few(count, file)
            size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
            pixels = converter.rgb(frame, *reduced_size(size, most_side_px))
            # The display matrix takes (x, y) to (ax + cy, bx + dy).
            matrix = frame.side_data.get(SideDataType.DISPLAYMATRIX)
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
            if abs(b) > abs(a):
                pixels, size, a, d = pixels.swapaxes(0, 1), size[::-1], c, b
            yield np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]), size


class _Converter:
    def __init__(self, container: InputContainer) -> None:
        self._codec, self._scaler = container.streams.video[0].codec_context, VideoReformatter()

    def rgb(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        space = self._codec.color_primaries, self._codec.color_trc
        layout = "rgb48le" if needs_conversion(*space) else "rgb24"
        # Older PyAV takes the frame's own matrix only if the colour space is said to change.
        other = Colorspace.ITU601 if frame.colorspace == Colorspace.ITU709 else Colorspace.ITU709
        pixels = self._scaler.reformat(
            frame, width, height, layout, dst_colorspace=other, interpolation="AREA"
        ).to_ndarray()
        return to_srgb(pixels, *space) if needs_conversion(*space) else pixels


def _decoded(container: InputContainer, file: Location, on_fault: OnFault) -> Iterator[av.VideoFrame]:
    """Yield the frames that decode, but for those that build on a lost one. They are smeared until a key frame."""
    stream, is_damaged, is_smeared = container.streams.video[0], False, False
    # A decoder with threads does not say which packet failed, but that one's time never comes out.
    awaited, latest = deque[int](), -math.inf
    for count, packet in enumerate(_packets(container, file, on_fault)):
        if packet is not None and packet.pts is not None and packet.pts > latest:  # few build on one that is reordered
            awaited.append(latest := packet.pts)
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            frames, is_damaged = [], True
            on_fault(InputError(f"{file}: it is damaged near frame {count}"))
        for frame in frames:
            while awaited and frame.pts is not None and awaited[0] <= frame.pts:
                is_smeared |= awaited.popleft() < frame.pts and is_damaged
            if not (is_smeared := is_smeared and not frame.key_frame):
                yield frame


def _packets(container: InputContainer, file: Location, on_fault: OnFault) -> Iterator[av.Packet | None]:
    """Yield the picture's packets, and then None to drain the decoder."""
    stream, count, end_s = container.streams.video[0], 0, 0.0
    try:
        for packet in container.demux():
            if packet.pts is not None:  # of any stream, since the sound may well outlast the picture
                end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream and packet.size:
                count += 1
                yield packet
    except av.FFmpegError:
        on_fault(InputError(f"{file}: it is damaged or cut off after frame {count}"))
    stated_s = (container.duration or 0) / av.time_base
    if count < stream.frames:
        on_fault(InputError(f"{file}: it is cut off, and holds {count} of the {stream.frames} frames that it claims"))
    elif not stream.frames and 0 < end_s < stated_s - _SLACK_FRAMES / (stream.guessed_rate or 1):
        on_fault(InputError(f"{file}: it is cut off after {end_s:.1f} of the {stated_s:.1f} s that it claims"))
    yield None


def _times(file: Location) -> list[int]:
    """Return the frames' times in order. Only packets are read."""
    with _opened(file) as container:
        return sorted(one.pts or 0 for one in container.demux(video=0) if one.size and not one.is_discard)


@contextmanager
def _opened(file: Location) -> Iterator[InputContainer]:
    with (
        decoding(file),
        file.open("rb") as data,
        av.open(data, "r", options={"format_whitelist": _CONTAINERS}, metadata_errors="replace") as container,
    ):
        if not container.streams.video:
            raise InputError(f"{file}: holds no picture")
        stream = container.streams.video[0]
        require_small((stream.width, stream.height), file)
        stream.thread_type = "AUTO"
        yield container
