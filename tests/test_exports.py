"""Each format, as a library that shares no code with ours reads it."""

import io
import json
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pybullet
import pygltflib
import pytest
import trimesh
import yourdfpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pxr import Usd, UsdGeom, UsdPhysics, UsdValidation
from scenes import ODD_NAME
from scipy.spatial.transform import Rotation

from kinetwin import load_twin, save_twin
from kinetwin.geometry.rigid import invert, transform
from kinetwin.model.names import identifiers
from kinetwin.twin.editing import dropped, renamed, with_limits, with_simulation


@pytest.fixture(scope="module")
def lamp_folder(lamp, tmp_path_factory):
    save_twin(with_simulation(lamp, free_base=True), folder := tmp_path_factory.mktemp("lamp") / "twin")
    return folder


@pytest.fixture(scope="module")
def rigid_folder(lamp, tmp_path_factory):
    save_twin(dropped(lamp, "lower_arm"), folder := tmp_path_factory.mktemp("rigid") / "twin")
    return folder


@pytest.fixture(params=["cabinet_folder", "lamp_folder", "rigid_folder"])
def folder(request):
    return request.getfixturevalue(request.param)


def link_names(folder):
    return [part["link"] for part in json.loads((folder / "twin.json").read_bytes())["parts"]]


# Each reader gives, per link, its pose and its visual vertices in its own frame, at a share of every joint's range.


def by_yourdfpy(folder, share):
    urdf = yourdfpy.URDF.load(str(folder / "model.urdf"))
    urdf.update_cfg({joint.name: share * joint.limit.upper for joint in urdf.actuated_joints})
    files = {name: folder / link.visuals[0].geometry.mesh.filename for name, link in urdf.link_map.items()}
    return [(urdf.get_transform(name), trimesh.load_mesh(files[name]).vertices) for name in link_names(folder)]


def by_mujoco(folder, share):
    model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr] += share * model.jnt_range[:, 1]
    mujoco.mj_kinematics(model, data)
    links = []
    for name in link_names(folder):
        geom = model.geom(model.body(name).geomadr[0])
        mesh = model.mesh(geom.dataid[0])
        vertices = Rotation.from_quat(geom.quat, scalar_first=True).apply(
            model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        )
        links.append((transform(data.body(name).xmat.reshape(3, 3), data.body(name).xpos), vertices + geom.pos))
    return links


def by_openusd(folder, share):
    stage = Usd.Stage.Open(str(folder / "model.usdz"))
    prims = [stage.GetPrimAtPath(f"/twin/{name}") for name in link_names(folder)]
    poses = {prim.GetPath(): np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(0)).T for prim in prims}

    def frame(prim, side):
        turn = prim.GetAttribute(f"physics:localRot{side}").Get()
        R = Rotation.from_quat([*turn.imaginary, turn.real]).as_matrix()
        return transform(R, list(prim.GetAttribute(f"physics:localPos{side}").Get()))

    for prim in stage.Traverse():
        if prim.IsA(UsdPhysics.RevoluteJoint) or prim.IsA(UsdPhysics.PrismaticJoint):
            axis = np.eye(3)["XYZ".index(prim.GetAttribute("physics:axis").Get())]
            travel = share * prim.GetAttribute("physics:upperLimit").Get() * axis
            is_hinge = prim.IsA(UsdPhysics.RevoluteJoint)
            own = transform(Rotation.from_rotvec(travel, True).as_matrix()) if is_hinge else transform(None, travel)
            parent, child = (prim.GetRelationship(f"physics:body{side}").GetTargets()[0] for side in (0, 1))
            if share:  # at zero, the links must be where the file puts them
                poses[child] = poses[parent] @ frame(prim, 0) @ own @ invert(frame(prim, 1))
    return [(poses[p.GetPath()], np.array(UsdGeom.Mesh(p.GetChild("visual")).GetPointsAttr().Get())) for p in prims]


def by_pygltflib(folder, share):
    file = pygltflib.GLTF2().load(str(folder / "model.glb"))

    def rows(index):
        accessor = file.accessors[index]
        view = file.bufferViews[accessor.bufferView]
        return np.frombuffer(file.binary_blob(), "<f4", view.byteLength // 4, view.byteOffset).reshape(
            accessor.count, -1
        )

    for animation in file.animations:
        for channel in animation.channels:
            keys = rows(animation.samplers[channel.sampler].output)
            setattr(file.nodes[channel.target.node], channel.target.path, keys[round(share * (len(keys) - 1))].tolist())
    links, waiting = {}, [(index, transform(np.eye(3)[[2, 0, 1]])) for index in file.scenes[0].nodes]  # back to z up
    for index, above in waiting:
        node = file.nodes[index]
        T = above @ transform(Rotation.from_quat(node.rotation or [0, 0, 0, 1]).as_matrix(), node.translation or 0)
        waiting += [(child, T) for child in node.children]
        if node.mesh is not None:
            links[node.name] = T, rows(file.meshes[node.mesh].primitives[0].attributes.POSITION)
    return [links[name] for name in load_twin(folder).parts]


@pytest.mark.parametrize("read", [by_yourdfpy, by_mujoco, by_openusd, by_pygltflib])
def test_every_format_poses_every_link_alike(folder, read):
    twin = load_twin(folder)
    for share in 0, 0.5, 1:
        poses, meshes = twin.poses(twin.opened(share)), twin.posed(twin.opened(share))
        for name, (T, vertices) in zip(twin.parts, read(folder, share), strict=True):
            assert np.allclose(T, poses[name] @ transform(translation=twin.origins[name]), atol=1e-5)
            placed = vertices @ T[:3, :3].T + T[:3, 3]
            for end in np.min, np.max:
                assert np.allclose(end(placed, axis=0), end(meshes[name].vertices, axis=0), atol=1e-5)


def test_every_format_puts_the_texture_on_the_same_way(cabinet_folder):
    def colours(uv, image):
        return trimesh.visual.color.uv_to_color(np.array(uv), image)[:, :3] / 255

    texture = load_twin(cabinet_folder).parts["base"].texture
    scenes = trimesh.load_scene(cabinet_folder / "meshes/base_0.obj"), trimesh.load_scene(cabinet_folder / "model.glb")
    obj, glb = (next(iter(scene.geometry.values())) for scene in scenes)
    stage = Usd.Stage.Open(str(cabinet_folder / "model.usdz"))
    st = np.reshape(stage.GetPrimAtPath("/twin/base/visual").GetAttribute("primvars:st").Get(), (-1, 3, 2))
    for found in (
        colours(obj.visual.uv[obj.faces].mean(1), obj.visual.material.image),
        colours(glb.visual.uv[glb.faces].mean(1), glb.visual.material.baseColorTexture),
        colours(st.mean(1), Image.open(io.BytesIO(zipfile.ZipFile(cabinet_folder / "model.usdz").read("base_0.jpg")))),
    ):
        assert np.abs(found - texture.at(texture.uv.mean(1))).mean() < 0.015


def test_openusds_validators_find_nothing(folder):
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert len(validators) > 15
    stage = Usd.Stage.Open(str(folder / "model.usdz"))
    assert [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)] == []


def test_the_khronos_validator_finds_nothing(folder):
    package = Path(sys.prefix, "node_modules", "gltf-validator")
    if not (shutil.which("node") and package.exists()):
        pytest.skip("needs Node.js and gltf-validator, which .ci/run installs")
    script = """require(process.argv[1]).validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[2])))
        .then((report) => console.log(JSON.stringify(report.issues)))"""
    result = subprocess.run(["node", "-e", script, package, folder / "model.glb"], capture_output=True, check=True)
    issues = json.loads(result.stdout)
    assert (issues["numErrors"], issues["numWarnings"]) == (0, 0), issues["messages"]


def test_mujoco_shows_the_urdfs_meshes(cabinet_folder):
    model, twin = mujoco.MjModel.from_xml_path(str(cabinet_folder / "model.urdf")), load_twin(cabinet_folder)
    assert np.bincount(model.geom_contype).tolist() == [len(twin.parts), sum(map(len, twin.hulls.values()))]


def test_pybullet_holds_and_drives_each_joint(cabinet_folder):
    client = pybullet.connect(pybullet.DIRECT)
    try:
        pybullet.setGravity(0, 0, -9.81)
        pybullet.setPhysicsEngineParameter(contactBreakingThreshold=0.001)  # as the manual says
        flags = pybullet.URDF_USE_SELF_COLLISION | pybullet.URDF_USE_SELF_COLLISION_INCLUDE_PARENT
        body = pybullet.loadURDF(str(cabinet_folder / "model.urdf"), useFixedBase=True, flags=flags)
        joints = [pybullet.getJointInfo(body, index) for index in range(pybullet.getNumJoints(body))]
        for share in 0, 1:
            for _ in range(480):
                pybullet.stepSimulation()
            for index, *_, upper, effort, speed in (joint[:12] for joint in joints):
                assert pybullet.getJointState(body, index)[0] == pytest.approx(
                    share * upper, abs=0.002 + 0.03 * share * upper
                )
                pybullet.setJointMotorControl2(
                    body, index, pybullet.POSITION_CONTROL, upper, force=effort, maxVelocity=speed
                )
    finally:
        pybullet.disconnect(client)


def test_pybullet_leaves_the_texture_as_bright_as_it_is(lamp_folder):
    client = pybullet.connect(pybullet.DIRECT)
    try:
        shapes = pybullet.getVisualShapeData(pybullet.loadURDF(str(lamp_folder / "model.urdf")))
        assert {shape[7] for shape in shapes} == {(1, 1, 1, 1)}
    finally:
        pybullet.disconnect(client)


def test_the_urdf_names_files_that_isaac_and_physx_take(cabinet_folder):
    urdf = yourdfpy.URDF.load(str(cabinet_folder / "model.urdf"), load_meshes=False)
    for link in urdf.link_map.values():
        assert all(Path(one.geometry.mesh.filename).stem.isidentifier() for one in (*link.visuals, *link.collisions))
        assert (
            max(len(trimesh.load_mesh(cabinet_folder / one.geometry.mesh.filename).faces) for one in link.collisions)
            <= 64
        )


def test_keyframes_stay_within_narrowed_limits(lamp, tmp_path):
    save_twin(with_limits(lamp, lamp.joints[0].name, 0, 0.1), tmp_path / "twin")
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "twin/model.xml")).key_qpos[1, 0] == 0.1


def test_two_twins_with_their_own_names_can_be_included_in_one_scene(lamp, tmp_path):
    other = lamp
    for name in *lamp.parts, *(joint.name for joint in lamp.joints):
        other = renamed(other, name, f"other_{name}")
    for name, twin in ("a", lamp), ("b", other):
        save_twin(twin, tmp_path / name)
    (scene := tmp_path / "scene.xml").write_text(
        '<mujoco><compiler meshdir="assets"/><include file="a/model.xml"/><include file="b/model.xml"/></mujoco>'
    )
    assert mujoco.MjModel.from_xml_path(str(scene)).njnt == 4


def test_the_manuals_scene_holds_a_twin_twice_beside_its_own_assets_and_degrees(lamp, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs/simulators.md").read_text(encoding="utf-8")
    save_twin(lamp, tmp_path / "room/twin")
    own = '<compiler assetdir="assets"/><worldbody><body><joint range="0 90"/><geom size="1"/></body></worldbody>'
    (tmp_path / "room/scene.xml").write_text(
        re.search("```xml\n(.*?)```", manual, re.DOTALL)[1].replace("<asset>", own + "<asset>")
    )
    monkeypatch.chdir(tmp_path)
    uppers = mujoco.MjModel.from_xml_path("room/scene.xml").jnt_range[:, 1]
    assert uppers == pytest.approx([np.pi / 2, *[joint.upper for joint in lamp.joints] * 2])


def test_a_base_is_fixed_unless_freed(cabinet_folder, lamp_folder):
    for folder, is_free in (cabinet_folder, False), (lamp_folder, True):
        model, stage = (
            mujoco.MjModel.from_xml_path(str(folder / "model.xml")),
            Usd.Stage.Open(str(folder / "model.usdz")),
        )
        assert model.body("base").dofnum == 6 * is_free
        assert any(prim.IsA(UsdPhysics.FixedJoint) for prim in stage.Traverse()) != is_free
        assert sum(prim.HasAPI(UsdPhysics.ArticulationRootAPI) for prim in stage.Traverse()) == 1
        assert model.key_qpos[1, -1] == pytest.approx(list(load_twin(folder).states[1].values())[-1])


def test_an_odd_name_stays_text_beside_a_plain_one(cabinet_folder):
    name, stage = link_names(cabinet_folder)[1], Usd.Stage.Open(str(cabinet_folder / "model.usdz"))
    model = mujoco.MjModel.from_xml_path(str(cabinet_folder / "model.xml"))
    assert name == "b_1_tur"
    assert bytes(model.text_data).decode().rstrip("\0") == ODD_NAME
    assert stage.GetPrimAtPath(f"/twin/{name}").GetDisplayName() == ODD_NAME
    assert pygltflib.GLTF2().load(str(cabinet_folder / "model.glb")).nodes[1].name == ODD_NAME


def test_names_that_look_like_paths_or_keywords_break_nothing(lamp, tmp_path):
    names = dict(zip(lamp.parts, ["world", "../../x", "门"], strict=True))
    twin = replace(
        lamp,
        parts={names[name]: mesh for name, mesh in lamp.parts.items()},
        hulls={names[name]: hulls for name, hulls in lamp.hulls.items()},
        joints=[j.model_copy(update={"parent": names[j.parent], "child": names[j.child]}) for j in lamp.joints],
    )
    save_twin(twin, tmp_path / "twin")
    assert list(load_twin(tmp_path / "twin").parts) == list(names.values())
    assert [path.name for path in tmp_path.iterdir()] == ["twin"]
    for file in "model.xml", "model.urdf":
        assert mujoco.MjModel.from_xml_path(str(tmp_path / "twin" / file)).njnt == 2


@given(st.lists(st.text(max_size=80) | st.sampled_from(["a", "a_", "a!", "1", "part_1", "world"]), unique=True))
def test_identifiers_are_plain_and_distinct(labels):
    names = identifiers(labels)
    assert len(set(names)) == len(labels)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) and name != "world" for name in names)
    assert all(name == label for name, label in zip(names, labels, strict=True) if label in ("a", "part_1"))
