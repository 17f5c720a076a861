"""Finding people with the real networks."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from films import FAST, eased, filmed, staged
from scipy.ndimage import binary_dilation
from skimage.data import astronaut

import kinetwin
from kinetwin.geometry.trajectories import inverses
from kinetwin.registration.overlap import depth_maps
from kinetwin.synthetic import objects
from kinetwin.synthetic.joinery import rod
from kinetwin.videos.labels.arms import Arms
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.labelling import ARM, label_changes
from kinetwin.videos.masks import Masker

WITH_MASKS = replace(FAST, without="")


@pytest.fixture(scope="module")
def masker():
    return Masker.load(WITH_MASKS)


def test_someone_who_does_not_touch_the_border_is_found(masker):
    picture = np.pad(astronaut()[::2, ::2], ((60, 60), (100, 100), (0, 0)), constant_values=128)
    mask = masker.people(picture, masker.seen(picture), picture.shape[1::-1]).any(0)
    assert mask[[120, 230], [212, 180]].all()  # her face and her suit
    assert not mask[:50].any() and not mask[:, :90].any() and not mask[100, 320]


def test_with_depth_an_arm_is_found_with_its_glove_and_without_the_drawer_in_it(masker, monkeypatch):
    truth = staged(lambda rng: objects.chest(rng, rows=2), eased(0, 0.8, frames=12), np.zeros(12))

    def arm(frame):
        hand = np.array([0.25 + truth.states[frame][truth.joints[0].name], 0.05, 0.1 + 0.01 * frame])
        elbow, shoulder = (hand + share * np.array([0.3, 1, 0.3]) for share in (0.15, 1.5))
        return [rod(hand, elbow, 0.03, (0.1, 0.9, 0.1)), rod(elbow, shoulder, 0.035, (0.1, 0.1, 0.9))]

    monkeypatch.setattr("kinetwin.videos.labels.arms._KEYFRAMES", 2)
    views = filmed(truth, room=True, moves_camera=False, extras=arm, side_px=400)
    poses = inverses(np.array([view.camera.T_world_camera for view in views]))
    depths = DepthFrames(depth_maps(views), poses)
    is_arm = np.array([own.grid == ARM for own in Arms(depths, masker).marked(label_changes(depths, poses[None], 0))])
    colours = np.array([one.view.colour[::2, ::2] for one in depths.maps])
    glove, sleeve = (colours[..., channel] > 3.0 * colours[..., 0] for channel in (1, 2))
    assert is_arm[glove].mean() > 0.8 and is_arm[sleeve].mean() > 0.8
    assert is_arm[~binary_dilation(glove | sleeve, np.ones((1, 5, 5)))].mean() < 0.001


def test_without_the_default_detector_masks_go_on_but_another_must_load(tmp_path, monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError("offline")

    monkeypatch.setattr("transformers.DetrForObjectDetection.from_pretrained", refuse)
    with caplog.at_level(logging.WARNING):
        assert Masker.load(WITH_MASKS).detector is None
    assert "--detector takes a folder" in caplog.text
    with pytest.raises(kinetwin.InputError, match="--detector"):
        Masker.load(replace(WITH_MASKS, detector=str(tmp_path)))
