"""Over-segmenting the moved surface into pieces that each lie mostly on one part."""

from dataclasses import dataclass

import numpy as np

from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import FEWEST_SURFELS, voxel_keys
from kinetwin.scans.change import Side

_MOST_PIECES = 14
_PATCH = 9  # surfel spacings


@dataclass(frozen=True)
class Piece:
    side: Side
    members: np.ndarray  # surfel indices


def split_into_pieces(side: Side, unexplained: np.ndarray, with_faces: bool) -> list[Piece]:
    """Each connected region, and each large face with its rim and handles: neighbours touch, but share no face."""
    graph = side.own.graph
    regions = graph.groups(unexplained, least=FEWEST_SURFELS)[: _MOST_PIECES // 2]
    pieces = list(regions)
    faces = graph.groups(unexplained, graph.smooth_edges(), FEWEST_SURFELS) if with_faces else []
    for face in faces[: 2 * _MOST_PIECES]:
        rimmed = graph.grown(face, 4, unexplained)
        if not any(rimmed[piece].sum() > 0.7 * max(len(piece), rimmed.sum()) for piece in pieces):
            pieces.append(np.flatnonzero(rimmed))
        if len(pieces) == _MOST_PIECES:
            break
    return [Piece(side, members) for members in pieces]


def patch_numbers(state: Observation) -> np.ndarray:
    """Per surfel, a number shared within a small patch that faces one way."""
    surfels = state.surfels
    cell = np.unique(voxel_keys(surfels.points, _PATCH * state.spacing_m), return_inverse=True)[1]
    direction = (np.rint(1.2 * surfels.normals).astype(int) + 1) @ [9, 3, 1]
    return np.unique(27 * cell + direction, return_inverse=True)[1]
