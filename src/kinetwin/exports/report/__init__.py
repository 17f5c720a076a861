"""`report.html`: one file that needs no network, for judging a twin by eye."""

from base64 import b64encode
from typing import Any

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.exports.links import Link
from kinetwin.exports.pages import template
from kinetwin.exports.report.figures import axis_lines, chart_points, rendering
from kinetwin.model.preview import opening_picture, part_colour
from kinetwin.model.twin import Twin
from kinetwin.surfaces.images import jpeg
from kinetwin.surfaces.mesh import Mesh
from kinetwin.units import amount, deviations


def report(twin: Twin, links: list[Link]) -> bytes:
    renderings = parallel_map(lambda frame: rendering(twin, frame), twin.frames)
    frames = [
        {"frame": frame, "rendering": jpeg(picture), "outline": outline, "axes": axis_lines(twin, frame)}
        for frame, (picture, outline) in zip(twin.frames, renderings, strict=True)
    ]
    page = template(__name__, "report.html").render(
        amount=amount,
        deviations=deviations,
        twin=twin,
        links=links,
        colours={name: "#" + bytes(part_colour(index)).hex() for index, name in enumerate(twin.parts)},
        opening=jpeg(np.asarray(opening_picture(twin))),
        frames=frames,
        charts={joint.name: chart_points(twin, joint) for joint in twin.joints},
        scene=_scene(twin),
    )
    return page.encode()


def _scene(twin: Twin) -> dict[str, Any]:
    """What the page's script draws."""
    points = np.concatenate(
        [mesh.vertices for share in (0, 0.5, 1) for mesh in twin.posed(twin.opened(share)).values()]
    )
    centre, names = (points.min(0) + points.max(0)) / 2, list(twin.parts)
    return {
        "centre": centre.tolist(),
        "radius": float(np.linalg.norm(points - centre, axis=1).max()),
        "parts": [_buffers(mesh) | {"tint": part_colour(index)} for index, mesh in enumerate(twin.parts.values())],
        "joints": [
            joint.model_dump(include={"type", "axis", "origin"})
            | {"parent": names.index(joint.parent), "child": names.index(joint.child)}
            for joint in twin.joints
        ],
    }


def _buffers(mesh: Mesh) -> dict[str, Any]:
    assert mesh.texture
    corners, indices = mesh.split_corners()
    data = corners.astype("<f4").tobytes(), indices.astype("<u4").tobytes(), jpeg(mesh.texture.image)
    return {name: b64encode(one).decode() for name, one in zip(("corners", "indices", "jpeg"), data, strict=True)}
