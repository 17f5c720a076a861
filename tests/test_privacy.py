"""A twin can be passed on: it shows nothing of its room, of who stood there, or of the machine that made it."""

import io
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from films import arm_holding, eased, filmed, staged
from PIL import Image
from scenes import contents

from kinetwin import load_twin, save_twin
from kinetwin.outputs.privacy import portable_text
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import objects
from kinetwin.twin.filmstrip import film_strip


def shown_and_drawn(twin, frame):
    """Which pixels are not blank, and which the twin covers."""
    pixels = np.asarray(Image.open(io.BytesIO(frame.jpeg)))
    return pixels.min(2) < 225, draw(
        Mesh.joined(list(twin.posed(twin.states[frame.state]).values())), frame.camera
    ).keep


def reach_px(shown, mask):
    """How far beyond the mask anything is shown."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)[shown].max()


def test_a_frame_keeps_the_object_and_neither_the_room_nor_an_arm_before_it():
    truth = staged(objects.laptop, eased(0.5, 0.9, frames=6))
    arm = arm_holding(truth, 0, (0.1, 0, 0.05), (1, -0.1, 0.35))
    alone, view = filmed(truth)[5], filmed(truth, room=True, extras=arm)[5]
    (frame,) = film_strip(truth, {5: view})
    shown, drawn = shown_and_drawn(truth, frame)
    is_hidden = alone.keep & (view.depth_m < alone.depth_m - 0.05)
    hidden_share = is_hidden.sum() / alone.keep.sum()
    assert hidden_share > 0.1 and reach_px(shown, drawn) < 5
    assert 0.9 - hidden_share < shown[drawn].mean() < 1 - hidden_share / 2


def test_an_older_twins_frames_lose_their_room_when_it_is_saved_again(tmp_path):
    old = load_twin(Path(__file__).parent / "data" / "twin-format-1-complete")
    save_twin(old, tmp_path / "twin")
    for before, after in zip(old.frames, load_twin(tmp_path / "twin").frames, strict=True):
        assert reach_px(*shown_and_drawn(old, after)) < 3 < reach_px(*shown_and_drawn(old, before))


def test_no_absolute_path_goes_into_a_twin(lamp, tmp_path):
    settings = {"tracks": "/home/someone/a.npz", "batch": {"options": {"depth": "C:\\someone\\maps"}}, "model": "a/b"}
    save_twin(replace(lamp, settings=settings), tmp_path / "someone")
    assert load_twin(tmp_path / "someone").settings == {
        "tracks": "a.npz",
        "batch": {"options": {"depth": "maps"}},
        "model": "a/b",
    }
    assert not any(b"someone" in data or b"/tmp" in data for data in contents(tmp_path / "someone").values())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/my scans/a/b.r3d: damaged ('/usr/lib/c.py')", "a/b.r3d: damaged ('c.py')"),
        ("C:\\Users\\someone\\a.mov and 3/4 of images/0.png", "a.mov and 3/4 of images/0.png"),
    ],
)
def test_a_message_loses_its_absolute_paths(text, expected):
    assert portable_text(text, [Path("/my scans")]) == expected
