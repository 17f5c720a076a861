"""An input frame that is kept with a twin."""

from dataclasses import dataclass

from kinetwin.geometry.views import Camera


@dataclass(frozen=True)
class Frame:
    state: int
    camera: Camera  # its world is the model's frame
    jpeg: bytes
    is_cut_out: bool = False  # it shows nothing of the room
