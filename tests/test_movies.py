"""Movies and photos as cameras and editors really save them."""

import json
import logging
import struct
import zipfile
import zlib

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from films import FAST, eased, filmed, staged, write_frames, write_movie
from PIL import Image, ImageCms

import kinetwin
from kinetwin.captures.colour import HLG, PQ
from kinetwin.captures.movies import stored_frames
from kinetwin.captures.pictures import footage_in, photos_in, read_photo, read_pictures
from kinetwin.captures.reading import read_video
from kinetwin.cli import main
from kinetwin.synthetic import objects
from kinetwin.videos.plain.clip import read_clip

SWATCHES = np.array([[200, 40, 40], [40, 160, 60], [50, 60, 200], [128, 128, 128], [30, 30, 30], [220, 190, 150]])
LIGHT = np.where(SWATCHES < 11, SWATCHES / 255 / 12.92, ((SWATCHES / 255 + 0.055) / 1.055) ** 2.4)


def ramps(count=12):
    """Each unlike the others, and unlike itself turned."""
    rows, columns = np.indices((64, 96))
    return [np.dstack([3 * rows, 2 * columns, 0 * rows + 20 * index]).astype(np.uint8) for index in range(count)]


def pictures_in(path):
    return [pixels for pixels, _ in read_pictures(read_video(path, FAST.reading), 720)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.MOV", {"codec": "libx265", "pixels": "yuv420p10le"}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.MTS", {"container": "mpegts"}),
        ("a.3gp", {}),
        ("a.mkv", {"times": [0, 1, 2, 9, 10, 11, 30, 31, 32, 33, 34, 70]}),
    ],
)
def test_movies_of_every_kind_give_their_frames(tmp_path, name, options):
    found = pictures_in(write_movie(tmp_path / name, ramps(), **options))
    assert np.abs(np.array(found, float) - ramps()).mean() < 4


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotation_tag_turns_the_frames_upright(tmp_path, turns):
    write_movie(tmp_path / "a.mp4", [np.rot90(one, -turns) for one in ramps()], rotation=90 * turns)
    pixels, size = next(read_pictures([tmp_path / "a.mp4"], 720))
    assert size == (96, 64)
    assert np.abs(pixels.astype(float) - ramps()[0]).mean() < 4


def test_frames_in_a_folder_or_its_zip_are_taken_as_people_count(tmp_path):
    folder = write_frames(tmp_path / "take", ramps())
    (folder / "._Frame0.PNG").write_bytes(b"junk")
    with zipfile.ZipFile(tmp_path / "take.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, f"take/{file.name}")
    for path in folder, tmp_path / "take.zip":
        np.testing.assert_array_equal(pictures_in(path), ramps())


def test_a_movie_that_is_cut_off_gives_its_start_and_says_so(tmp_path, caplog):
    noise = list(np.random.default_rng(0).integers(0, 255, (12, 64, 96, 3), np.uint8))
    file = write_movie(tmp_path / "a.mp4", noise, movflags="faststart")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    with caplog.at_level(logging.WARNING):
        count = len(pictures_in(file))
    assert 3 <= count < 9
    assert f"the {count} frames that decode" in caplog.text


@pytest.mark.parametrize(
    "content", [b"", b"#EXTM3U\n#EXTINF:1,\nother.mp4\n", b"ffconcat version 1.0\nfile other.mp4\n"]
)
def test_what_only_has_the_name_of_a_movie_is_refused(tmp_path, content):
    write_movie(tmp_path / "other.mp4", ramps())
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(kinetwin.InputError, match=r"a\.mp4"):
        kinetwin.video(tmp_path / "a.mp4", FAST)


def test_a_movie_with_nothing_to_follow_is_refused(tmp_path):
    with pytest.raises(kinetwin.InputError, match="hardly a point"):
        kinetwin.video(write_movie(tmp_path / "a.mp4", [0 * one for one in ramps()]), FAST)


@pytest.mark.parametrize(("turns", "flip"), [(0, np.fliplr), (0, np.flipud), (1, np.fliplr), (3, np.fliplr)])
def test_a_tag_that_mirrors_is_followed_as_a_player_does(tmp_path, turns, flip):
    stored = [np.rot90(flip(one), -turns) for one in ramps()]
    write_movie(tmp_path / "a.mov", stored, rotation=90 * turns, flip=flip)
    assert np.abs(np.array(pictures_in(tmp_path / "a.mov"), float) - ramps()).mean() < 4


def test_a_gif_is_a_movie(tmp_path):
    first, *others = (Image.fromarray(one // 64 * 64 + 4 * index) for index, one in enumerate(ramps()))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others, duration=40)
    np.testing.assert_array_equal(pictures_in(tmp_path / "a.gif"), [first, *others])


def swatches(colours):
    return np.repeat(np.repeat(colours[None], 64, 0), 32, 1)


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_hdr_gives_the_colours_that_sdr_would(tmp_path, transfer):
    nits = 203 * LIGHT @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    if transfer == HLG:  # ITU-R BT.2100, for a display of 1,000 nits
        scene = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000)[:, None] ** (-1 / 6)
        signal = np.where(scene < 1 / 12, (3 * scene) ** 0.5, 0.178833 * np.log(abs(12 * scene - 0.284669)) + 0.559911)
    else:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    luma = signal @ [0.2627, 0.678, 0.0593]
    planes = 64 + 876 * luma, 512 + 896 * (signal[:, 2] - luma) / 1.8814, 512 + 896 * (signal[:, 0] - luma) / 1.4746
    frame = av.VideoFrame(192, 64, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(
            np.pad(swatches(values.round()), ((0, 0), (0, plane.line_size // 2 - 192))).astype("<u2").tobytes()
        )
    with av.open(tmp_path / "a.mov", "w") as movie:
        stream = movie.add_stream("libx264", 30, {"crf": "0"}, width=192, height=64, pix_fmt="yuv444p10le")
        stream.codec_context.color_primaries = stream.codec_context.colorspace = frame.colorspace = 9
        stream.codec_context.color_trc = transfer
        movie.mux([*stream.encode(frame), *stream.encode()])
    np.testing.assert_allclose(pictures_in(tmp_path / "a.mov")[0][32, 16::32], SWATCHES, atol=3)


def display_p3():
    """sRGB's profile with P3's corners, which have the same white and curve."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    corners = {b"r": (0.5151, 0.2412, -0.0011), b"g": (0.292, 0.6922, 0.0419), b"b": (0.1571, 0.0666, 0.7841)}
    for name, xyz in corners.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(name + b"XYZ") + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65536 * value) for value in xyz))
    return bytes(profile)


@pytest.mark.parametrize("kind", ["png", "heic"])
def test_a_display_p3_photo_gives_its_srgb_colours(tmp_path, kind):
    light = LIGHT @ np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]).T
    image = Image.fromarray(swatches(np.rint(255 * (1.055 * light ** (1 / 2.4) - 0.055)).astype(np.uint8)))
    if kind == "png":
        image.save(tmp_path / "a.jpg", "png", icc_profile=display_p3())
    else:  # under another name, as some messengers leave it
        pillow_heif.from_pillow(image).save(
            tmp_path / "a.jpg", quality=-1, chroma=444, color_primaries=12, save_nclx_profile=True
        )
    np.testing.assert_allclose(read_photo(tmp_path / "a.jpg", 720)[0][32, 16::32, :3], SWATCHES, atol=4)


def test_every_kind_of_photo_in_a_folder_is_read_once_and_in_order(tmp_path, caplog):
    for name, level in ("1.jpg", 10), ("2.webp", 20), ("3.tiff", 30), ("4.bmp", 40), ("4.JPG", 40):
        Image.new("L", (64, 64), level).save(tmp_path / name)
    Image.fromarray(np.full((64, 64), 50 * 257, np.uint16)).save(tmp_path / "5.png")
    for name in "1.MOV", "2.mov", "1.dng", "6.dng":
        (tmp_path / name).touch()
    assert [int(one[0, 0, 0]) for one in pictures_in(tmp_path)] == pytest.approx([10, 20, 30, 40, 50], abs=1)
    assert "leaving out 1 raw" in caplog.text


def test_a_movie_among_photos_is_taken_only_where_that_is_plain(tmp_path):
    movie = write_movie(write_frames(tmp_path / "take", ramps()) / "clip.mp4", ramps())
    assert len(photos_in(movie.parent)) == 12 and footage_in(movie.parent, prefers_movie=True) == [movie]
    with pytest.raises(kinetwin.InputError, match=r"12 photos and clip\.mp4"):
        kinetwin.scan(movie.parent, movie.parent, settings=kinetwin.ScanSettings(fast=True))


def test_a_photo_of_200_megapixels_is_called_too_large(tmp_path):
    Image.new("L", (8, 8)).save(file := tmp_path / "a.png")
    header = b"IHDR" + struct.pack(">II", 16320, 12240) + file.read_bytes()[24:29]
    file.write_bytes(file.read_bytes()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.read_bytes()[33:])
    with pytest.raises(kinetwin.InputError, match="limit of 64 megapixels"):
        read_photo(file, 720)


def test_a_cut_off_mkv_says_so_and_a_whole_one_does_not(tmp_path, caplog):
    file = write_movie(tmp_path / "a.mkv", list(np.random.default_rng(0).integers(0, 255, (20, 64, 96, 3), np.uint8)))
    assert len(pictures_in(file)) == 20 and not caplog.text
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert 7 < len(pictures_in(file)) < 11 and "cut off" in caplog.text


def lose_packet(file, index):
    with av.open(file) as movie:
        start, size = [(packet.pos, packet.size) for packet in movie.demux(video=0)][index]
    file.write_bytes(file.read_bytes()[:start] + bytes(size) + file.read_bytes()[start + size :])


def test_frames_after_a_damaged_one_are_read_and_keep_their_places(tmp_path, caplog):
    lose_packet(file := write_movie(tmp_path / "a.mov", ramps(), key_every=1), 4)
    assert np.abs(np.array(pictures_in(file), float) - np.delete(ramps(), 4, 0)).mean() < 4
    assert "damaged" in caplog.text
    lost, later = stored_frames(file, [4, 9])
    assert isinstance(lost, kinetwin.InputError) and np.abs(np.array(later, float) - ramps()[9]).mean() < 4


def pan(count, seed=0):
    """Frames of a camera that drifts over a pattern."""
    pattern = cv2.resize(np.random.default_rng(seed).integers(0, 255, (24, 40, 3), np.uint8), (320, 192))
    return [pattern[20:140, 2 * index : 160 + 2 * index] for index in range(count)]


PAN, NOISE = pan(24), np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8)


@pytest.mark.parametrize(
    ("frames", "used", "has_cut"),
    [
        (PAN, range(24), False),
        ([0 * NOISE, *PAN[:9], 0 * NOISE + 255, *PAN[9:]], [*range(1, 10), *range(11, 26)], False),
        ([*PAN[:9], NOISE, NOISE[::-1], *PAN[11:]], [*range(9), *range(11, 24)], False),
        ([np.uint8(one * min(1, index / 4, (23 - index) / 5)) for index, one in enumerate(PAN)], range(4, 19), False),
        ([one for one in PAN for _ in range(3)], range(0, 72, 3), False),
        ([*pan(10, 1), *PAN, *pan(12, 2)], range(10, 34), True),
        ([*PAN[:9], *(np.hstack([one[:, :115], pan(1, 1)[0][:, :45]]) for one in PAN[9:])], range(24), False),
    ],
    ids=["clean", "blank", "garbled", "faded", "repeated", "cut", "someone steps in"],
)
def test_only_the_sound_frames_of_the_longest_take_are_followed(tmp_path, caplog, frames, used, has_cut):
    clip = read_clip(read_video(write_frames(tmp_path / "take", frames), FAST.reading), "take")
    assert (clip.frames, clip.numbers.tolist(), "has a cut" in caplog.text) == (len(frames), list(used), has_cut)
    assert np.diff(clip.tracks.starts).max() >= len(used)


def test_frames_that_build_on_a_lost_key_frame_are_left_out_and_no_track_bridges_the_gap(tmp_path, caplog):
    file = write_movie(tmp_path / "a.mov", [*PAN[:12], *pan(18, 1)], key_every=6)
    lose_packet(file, 6)
    clip = read_clip([file], "take")
    assert (clip.frames, clip.numbers.tolist()) == (24, list(range(6, 24))) and "a gap" in caplog.text


def test_a_movie_of_one_picture_shows_no_motion(tmp_path):
    with pytest.raises(kinetwin.NothingMovedError):
        kinetwin.video(write_movie(tmp_path / "a.mp4", PAN[:1] * 12), FAST)


def test_inspect_says_how_well_a_video_of_a_moving_part_will_serve(tmp_path, capsys):
    views = filmed(staged(objects.laptop, eased(0.9, 0.45, frames=24)), room=True, moves_camera=False)
    assert main(["inspect", str(write_movie(tmp_path / "a.mp4", [view.detail for view in views])), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["format"], result["frames"], result["joints"]) == ("video", 24, 1) and result["around_deg"] < 5
    assert "The shape will be assumed" in result["advice"][-1]
