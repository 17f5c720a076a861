"""A twin in the browser, with a slider per joint."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from kinetwin.errors import needs_extra
from kinetwin.model.frames import Frame
from kinetwin.model.preview import part_colour
from kinetwin.model.twin import Twin
from kinetwin.splats.record import Splats
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.appearance import textured

with needs_extra("view"):
    import viser

_SURFACES, _OVERLAYS = ("Mesh", "Parts", "Splats", "Collision"), ("Axes", "Cameras")
_SHOWN_UNITS = {"revolute": ("°", float(np.degrees(1))), "prismatic": ("mm", 1000.0)}


@contextmanager
def serving(twin: Twin, host: str = "127.0.0.1", port: int = 8080) -> Iterator["Viewer"]:
    """If the port is taken, the next free one is used."""
    server = viser.ViserServer(host=host, port=port, label="Kinetwin", verbose=False)
    try:
        yield Viewer(server, textured(twin))
    finally:
        server.stop()


class Viewer:
    def __init__(self, server: viser.ViserServer, twin: Twin) -> None:
        self.server, self._twin = server, twin
        self._layers: dict[str, list[viser.SceneNodeHandle]] = defaultdict(list)
        server.gui.configure_theme(show_share_button=False, show_logo=False)  # sharing relays through a public server
        server.scene.set_up_direction("+z")
        middle = np.array([0, 0, np.concatenate([mesh.vertices for mesh in twin.parts.values()])[:, 2].max() / 2])
        server.initial_camera.position = middle + twin.size_m * np.array([1.2, -0.8, 0.6])
        server.initial_camera.look_at = middle

        self.parts = {name: self._add_part(index, name) for index, name in enumerate(twin.parts)}
        for joint, ends in zip(twin.joints, twin.axis_segments({}), strict=True):
            index = list(twin.parts).index(joint.child)
            name = f"{self.parts[joint.parent].name}/axis{index}"
            self._layers["Axes"].append(
                server.scene.add_line_segments(
                    name, ends[None], part_colour(index), thickness=0.006 * twin.size_m, thickness_units="world"
                )
            )
        for index, frame in enumerate(twin.frames):
            self._add_camera(index, frame)

        self._surface = server.gui.add_dropdown("Show", [name for name in _SURFACES if name in self._layers])
        self._overlays = {
            name: server.gui.add_checkbox(name, name == "Axes") for name in _OVERLAYS if name in self._layers
        }
        self._sliders = {}
        for joint in twin.joints:
            unit, factor = _SHOWN_UNITS[joint.type]
            low, high = round(factor * joint.lower, 1), round(factor * joint.upper, 1)
            self._sliders[joint.name] = server.gui.add_slider(
                f"{joint.child} ({unit})", low, high, 0.1, 0.0, hint=joint.name
            )
        controls: list[Any] = [self._surface, *self._overlays.values(), *self._sliders.values()]
        for control in controls:
            control.on_update(lambda _: self._update())
        self._update()

    @property
    def url(self) -> str:
        return f"http://{self.server.get_host()}:{self.server.get_port()}"

    def _update(self) -> None:
        twin = self._twin
        poses = twin.poses({j.name: self._sliders[j.name].value / _SHOWN_UNITS[j.type][1] for j in twin.joints})
        shown = [self._surface.value, *(name for name, box in self._overlays.items() if box.value)]
        with self.server.atomic():
            for name, frame in self.parts.items():
                frame.wxyz, frame.position = _wxyz(poses[name]), poses[name][:3, 3]
            for layer, nodes in self._layers.items():
                for node in nodes:
                    node.visible = layer in shown

    def _add_part(self, index: int, name: str) -> viser.FrameHandle:
        scene, mesh, path = self.server.scene, self._twin.parts[name], f"/part{index}"  # a name could hold a slash
        frame = scene.add_frame(path, show_axes=False)
        self._layers["Mesh"].append(scene.add_mesh_trimesh(f"{path}/mesh", _as_trimesh(mesh)))
        tinted = scene.add_mesh_simple(
            f"{path}/tinted", mesh.vertices, mesh.faces, color=part_colour(index), flat_shading=True
        )
        self._layers["Parts"].append(tinted)
        if self._twin.splats and len((splats := self._twin.splats[self._twin.splats.parts == index]).means):
            shapes = splats.means, _covariances(splats), splats.colours.clip(0, 1), splats.opacities[:, None]
            self._layers["Splats"].append(scene.add_gaussian_splats(f"{path}/splats", *shapes))
        if hulls := self._twin.hulls.get(name):
            tints = np.random.default_rng(index).uniform(0.5, 1, len(hulls))[:, None] * part_colour(index) / 255
            pieces = Mesh.joined(
                [Mesh(h.vertices, h.faces, tint + 0 * h.vertices) for h, tint in zip(hulls, tints, strict=True)]
            )
            shape = trimesh.Trimesh(pieces.vertices, pieces.faces, vertex_colors=pieces.colours, process=False)
            self._layers["Collision"].append(scene.add_mesh_trimesh(f"{path}/collision", shape))
        return frame

    def _add_camera(self, index: int, frame: Frame) -> None:
        camera = frame.camera
        frustum = self.server.scene.add_camera_frustum(
            f"/camera{index}",
            fov=2 * np.arctan(camera.height / 2 / camera.fy),
            aspect=camera.width / camera.height,
            scale=0.15 * self._twin.size_m,
            image=np.asarray(Image.open(io.BytesIO(frame.jpeg))),
            wxyz=_wxyz(camera.T_world_camera),
            position=camera.T_world_camera[:3, 3],
        )
        self._layers["Cameras"].append(frustum)


def _wxyz(T: np.ndarray) -> np.ndarray:
    return Rotation.from_matrix(T[:3, :3]).as_quat(scalar_first=True)


def _covariances(splats: Splats) -> np.ndarray:
    axes = Rotation.from_quat(splats.quaternions, scalar_first=True).as_matrix() * splats.scales[:, None]
    return axes @ axes.swapaxes(1, 2)


def _as_trimesh(mesh: Mesh) -> trimesh.Trimesh:
    assert mesh.texture
    corners, faces = mesh.split_corners()
    material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=Image.fromarray(mesh.texture.image), metallicFactor=0
    )
    visual = trimesh.visual.TextureVisuals(uv=corners[:, 6:] * [1, -1] + [0, 1], material=material)
    return trimesh.Trimesh(corners[:, :3], faces, vertex_normals=corners[:, 3:6], visual=visual, process=False)
