"""A mesh in metres, as most scanning apps export one: GLB, OBJ, or PLY with faces."""

import re

import numpy as np

from kinetwin.captures.capture import UP_OF_A_CAMERA_RAD, UP_UNKNOWN_RAD, Capture, Source
from kinetwin.captures.files import Location
from kinetwin.captures.formats.ply import header_of, require_metres
from kinetwin.captures.recording import Y_UP
from kinetwin.captures.settings import ReadSettings
from kinetwin.compute import parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View, cameras_facing
from kinetwin.surfaces.drawing import blended, visible_faces
from kinetwin.surfaces.mesh import Mesh

NAME, DESCRIPTION = "mesh", "a mesh (GLB, OBJ or PLY)"

_VIEWS, _SIDE_PX = 48, 560


def recognise(location: Location) -> list[Location]:
    suffix = location.name.lower().rpartition(".")[2] if location.is_file() else ""
    has_faces = suffix == "ply" and re.search(rb"element\s+face\s+0*[1-9]", header_of(location))
    return [location] if suffix in ("glb", "obj") or has_faces else []


def read(file: Location, settings: ReadSettings) -> Capture:
    from kinetwin.captures.formats.mesh_files import read_pieces  # slow to load

    pieces = read_pieces(file)
    whole = Mesh.joined([Mesh(piece.vertices, piece.faces, piece.colours) for piece in pieces])
    points = whole.vertices[whole.faces[:, 0]]
    require_metres(points, file)
    owners = np.repeat(np.arange(len(pieces)), [len(piece.faces) for piece in pieces])
    starts, normals = np.searchsorted(owners, np.arange(len(pieces))), whole.area_vectors()

    def view(camera: Camera) -> View:
        """What lies behind the back of a face was not scanned from here."""
        depth_m, faces, weights = visible_faces(whole.vertices, whole.faces, camera)
        colours = np.einsum("nk,nkd->nd", weights, whole.colours[whole.faces[faces]])
        for index, piece in enumerate(pieces):
            if piece.texture and (own := owners[faces] == index).any():
                colours[own] = piece.texture.at(blended(piece.texture.uv, faces[own] - starts[index], weights[own]) % 1)
        is_hit, colour = np.isfinite(depth_m), np.full((*depth_m.shape, 3), 255, np.uint8)
        colour[is_hit] = np.rint(255 * colours.clip(0, 1))
        depth_m[is_hit] *= rigid.dot(normals[faces], camera.T_world_camera[:3, 3] - points[faces]) > 0
        return View(camera, depth_m.astype(np.float32), colour, is_hit & (depth_m > 0))

    views = parallel_map(
        view, cameras_facing(whole.vertices[np.unique(whole.faces)], rigid.sphere_directions(_VIEWS), _SIDE_PX)
    )
    if not any(one.keep.any() for one in views):
        raise InputError(f"{file}: the faces form no surface")
    is_y_up = not file.name.lower().endswith(".ply")  # by rule in glTF, and by habit in OBJ
    up = (Y_UP, UP_OF_A_CAMERA_RAD) if is_y_up else (np.array([0.0, 0, 1]), UP_UNKNOWN_RAD)
    return Capture(str(file), views, views, False, *up, Source(NAME))
