"""The frames of a video that belongs to a recording."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import av
from PIL import Image

from kinetwin.captures.files import Location
from kinetwin.captures.pixels import decoding, require_small


def count_frames(file: Location) -> int:
    """Those that will decode, whatever the header claims. Only packets are read."""
    with opened(file) as container:
        return sum(bool(packet.size and not packet.is_discard) for packet in container.demux(video=0))


def read_frames(file: Location, places: Sequence[int]) -> Iterator[Image.Image]:
    """In one pass, for ascending places. The pixels are as stored."""
    wanted = set(places)
    with opened(file) as container:
        for place, frame in enumerate(container.decode(video=0)):
            if place in wanted:
                yield frame.to_image()
            if place == places[-1]:
                return
        raise ValueError(f"it ends before frame {places[-1]}")


@contextmanager
def opened(file: Location) -> Iterator[av.container.InputContainer]:
    # The formats are named, since a playlist under this name could make FFmpeg open other files or addresses.
    with (
        decoding(file),
        file.open("rb") as data,
        av.open(data, "r", options={"format_whitelist": "mov,avi,matroska"}) as container,
    ):
        stream = container.streams.video[0]
        require_small((stream.width, stream.height), file)
        stream.thread_type = "AUTO"
        yield container
