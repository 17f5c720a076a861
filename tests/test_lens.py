"""The focal length and up of a plain video, from its tags and its straight edges."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base

from kinetwin.captures.lens_tags import tagged_focal
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.joinery import box
from kinetwin.videos.plain.lens import USUAL_FOCAL, lens_and_ups


def atom(kind, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind) + b"".join(contents)


def iphone_movie(kind, value):
    names = (
        atom(b"mdta", b"com.apple.quicktime.camera." + one) for one in (b"lens_model", b"focal_length.35mm_equivalent")
    )
    items = (
        atom(struct.pack(">I", number), atom(b"data", struct.pack(">II", *header), own))
        for number, header, own in ((1, (1, 0), b"back camera"), (2, (kind, 0), value))
    )
    meta = atom(
        b"meta", atom(b"hdlr", bytes(26)), atom(b"keys", struct.pack(">II", 0, 2), *names), atom(b"ilst", *items)
    )
    long_data = struct.pack(">I4sQ", 1, b"mdat", 116) + bytes(100)
    return (
        atom(b"ftyp", b"qt  ") + long_data + atom(b"moov", atom(b"trak"), atom(b"trak", atom(b"tkhd", bytes(84)), meta))
    )


@pytest.mark.parametrize(
    ("kind", "value", "wanted"),
    [(1, b"28", 0.8), (21, b"\0\x1c", 0.8), (23, struct.pack(">f", 14), 0.4), (1, b"wide", None), (21, b"\0", None)],
)
def test_a_movie_has_its_focal_length_in_its_track(tmp_path, kind, value, wanted):
    (file := tmp_path / "a.MOV").write_bytes(iphone_movie(kind, value))
    assert tagged_focal(file) == pytest.approx(wanted)


@given(st.integers(0, 400), st.binary(max_size=8), st.booleans())
def test_a_damaged_tag_is_no_error(tmp_path_factory, place, damage, is_cut):
    data, file = iphone_movie(1, b"28"), tmp_path_factory.getbasetemp() / "damaged.mov"
    file.write_bytes(data[:place] + damage + data[place + len(damage) :] * (not is_cut))
    assert (focal := tagged_focal(file)) is None or 0.2 < focal < 12


def test_a_frame_has_its_focal_length_in_its_exif(tmp_path):
    exif = Image.Exif()
    Image.new("RGB", (8, 8)).save(tmp_path / "bare.jpg")
    exif.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = 70
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert [tagged_focal(tmp_path / name) for name in ("a.jpg", "bare.jpg")] == [2, None]


def test_the_edges_of_a_room_give_the_focal_length_and_up():
    rng = np.random.default_rng(0)
    corners = rng.uniform([-0.6, -0.6, 0], [0.3, 0.3, 0.4], (8, 3))
    scene = Mesh.joined([box(*np.transpose([one, one + 0.3]), rng.uniform(0.1, 1, 3)) for one in corners])
    camera = Camera(480, 360, 290, 290, 240, 180, rigid.look_at(np.array([0.9, 0.7, 1.2]), np.array([0, 0, 0.3])))
    focal, ups = lens_and_ups([draw(scene, camera).colour], None)
    assert abs(np.log(480 * focal.sides / 290)) < 2 * focal.std < 0.25
    assert rigid.rotate(camera.T_world_camera, ups[0])[2] > np.cos(np.radians(2))


@pytest.mark.parametrize(("tagged", "wanted"), [(None, USUAL_FOCAL.sides), (1.5, 1.5)])
def test_with_no_edges_the_tag_or_the_usual_lens_stands(tagged, wanted):
    assert lens_and_ups([np.zeros((90, 120, 3), np.uint8)], tagged)[0].sides == pytest.approx(wanted, rel=0.01)
