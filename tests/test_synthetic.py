import numpy as np
import pytest
import trimesh
import yourdfpy
from PIL import Image
from scipy.spatial import KDTree

from kinetwin import InputError, load_twin
from kinetwin.captures.reading import read_states
from kinetwin.cli import main
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.recording import OBJECTS, synthesise
from kinetwin.synthetic.settings import SynthSettings
from kinetwin.synthetic.urdf_reader import read_urdf

URDF = """<robot name="r">
  <material name="red"><color rgba="1 0 0 1"/></material>
  <link name="world"/>
  <link name="body"><visual><geometry><box size="0.2 0.3 0.1"/></geometry><material name="red"/></visual></link>
  <link name="arm"><visual><origin xyz="0.1 0 0" rpy="0.2 0.4 0"/>
    <geometry><mesh filename="package://r/Arm.STL" scale="0.2 0.02 0.03"/></geometry></visual></link>
  <joint name="fix" type="fixed"><parent link="world"/><child link="body"/><origin rpy="0 0.3 1"/></joint>
  <joint name="swing" type="revolute"><parent link="body"/><child link="arm"/>
    <origin xyz="0.1 0 0.1" rpy="0.5 0 0.2"/><axis xyz="0 1 0"/><limit lower="-1" upper="0.5"/></joint>
</robot>"""


@pytest.mark.parametrize("name", OBJECTS)
def test_depth_lies_on_the_saved_truth(tmp_path, name):
    assert main(["synth", name, "-o", str(tmp_path / "out"), "--views", "3", "--size", "64", "--seed", "5"]) == 0
    truth, captures = load_twin(tmp_path / "out/truth"), read_states([tmp_path / "out/state0", tmp_path / "out/state1"])
    for state, capture in zip(truth.states, captures, strict=True):
        mesh = Mesh.joined(list(truth.posed(state).values())).moved(truth.world_from_model)
        surface = KDTree(mesh.surfels(400_000, np.random.default_rng(0)).points)
        assert surface.query(np.concatenate([view.points() for view in capture.views]))[0].max() < 0.01


@pytest.mark.parametrize("name", ["door", "sliding-doors", "box", "stack", "sideboard", "chain"])
def test_a_family_varies_with_its_seed_and_its_parts_open_into_free_space(name):
    twins = [OBJECTS[name](np.random.default_rng(seed)) for seed in range(12)]
    designs = {
        tuple((joint.axis, round(twin.size_m, 3) * (name in ("sliding-doors", "box"))) for joint in twin.joints)
        for twin in twins
    }
    assert len(designs) >= 3
    for twin in twins if name in ("door", "box", "stack", "sideboard") else []:
        low, high = np.quantile(twin.parts["base"].vertices, [0, 1], axis=0)
        for mesh in list(twin.posed(twin.opened(0.9)).values())[1:]:
            centre = mesh.shell_moments()[1]
            assert np.any(centre > high) or centre[0] < low[0]


def test_shadows_and_an_arm_show_in_a_blank_video(tmp_path):
    def frame(**options):
        folder = tmp_path / "-".join(["take", *options])
        synthesise("door", folder, SynthSettings(frames=3, size=96, clutter=True, blank=True, **options))
        return np.asarray(Image.open(folder / "video/images/0001.png"), float)

    plain, shaded, held = frame(), frame(shadows=True), frame(arm=True)
    assert len(np.unique(plain.reshape(-1, 3), axis=0)) < 80
    is_darker = (shaded != plain).any(2)
    assert 0.02 < is_darker.mean() < 0.4 and np.allclose(shaded[is_darker], 0.6 * plain[is_darker], atol=1)
    assert 0.01 < (held != plain).any(2).mean() < 0.2


def test_a_urdf_is_posed_as_another_reader_poses_it(tmp_path):
    trimesh.creation.box().export(tmp_path / "arm.stl")
    (tmp_path / "ours.urdf").write_text(URDF)
    (tmp_path / "theirs.urdf").write_text(URDF.replace("package://r/Arm.STL", "arm.stl"))
    twin, theirs = read_urdf(tmp_path / "ours.urdf"), yourdfpy.URDF.load(str(tmp_path / "theirs.urdf"))
    theirs.update_cfg({"swing": -0.7})
    ours = Mesh.joined(list(twin.posed({"swing": -0.7}).values()))
    assert KDTree(ours.vertices).query(theirs.scene.to_mesh().vertices)[0].max() < 1e-6
    assert np.all(twin.parts["world"].colours == [1, 0, 0])


@pytest.mark.parametrize(("text", "cause"), [(URDF, "Arm.STL is missing"), (URDF[:200], "not a usable URDF")])
def test_a_bad_urdf_is_refused(tmp_path, text, cause):
    (tmp_path / "r.urdf").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_urdf(tmp_path / "r.urdf")


def test_rendering_again_keeps_a_folder_of_the_users_photos(tmp_path):
    synthesise("laptop", tmp_path, SynthSettings(views=1, size=32))
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/mine.jpg").write_text("mine")
    synthesise("laptop", tmp_path, SynthSettings(frames=2, size=32), overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".kinetwin", "photos", "truth", "video"]


def test_rendering_again_deletes_only_what_was_rendered(tmp_path):
    synthesise("laptop", tmp_path, SynthSettings(views=2, size=32))
    mine = ["state0/images/mine.png", "truth/notes.txt", "state1/transforms.json"]
    for path in mine:
        (tmp_path / path).write_text("mine")
    synthesise("laptop", tmp_path, SynthSettings(views=1, size=32), overwrite=True)
    assert [(tmp_path / path).read_text() for path in (*mine[:2], f"backup-1/{mine[2]}")] == ["mine"] * 3
    assert sorted(path.name for path in (tmp_path / "state0/images").iterdir()) == ["0000.png", "mine.png"]
    assert main(["demo", "-o", str(tmp_path), "--overwrite"]) == 2
