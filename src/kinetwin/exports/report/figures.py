"""The report's pictures of the twin against its input."""

import cv2
import numpy as np
from PIL import Image

from kinetwin.kinematics.tree import Joint
from kinetwin.model.frames import Frame
from kinetwin.model.twin import Twin
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh


def rendering(twin: Twin, frame: Frame) -> tuple[np.ndarray, str]:
    """The textured meshes as the frame's camera would see them, and their outline as an SVG path."""
    camera, mesh = frame.camera, Mesh.joined(list(twin.posed(twin.states[frame.state]).values()))
    view = draw(mesh, camera.resized(2 * camera.width, 2 * camera.height))
    loops = cv2.findContours(view.keep.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    path = "".join(f"M{' '.join(map(str, cv2.approxPolyDP(loop, 1, True).ravel() / 2))}Z" for loop in loops)
    return np.asarray(Image.fromarray(view.colour).reduce(2)), path


def axis_lines(twin: Twin, frame: Frame) -> list[tuple[Joint, list[float]]]:
    """Per joint that lies before the camera, the pixels x1, y1, x2, y2 of its axis."""
    lines = [frame.camera.project(ends) for ends in twin.axis_segments(twin.states[frame.state])]
    return [
        (joint, line.ravel().round(1).tolist())
        for joint, line in zip(twin.joints, lines, strict=True)
        if np.isfinite(line).all()
    ]


def chart_points(twin: Twin, joint: Joint) -> list[list[float]]:
    """A point per state, in a box of 100 by 30 with y down."""
    low, high = twin.seen_range(joint)
    shares = [(state.get(joint.name, 0) - low) / max(high - low, 1e-9) for state in twin.states]
    return np.column_stack([np.linspace(0, 100, len(shares)), 30 - 30 * np.array(shares)]).round(2).tolist()
