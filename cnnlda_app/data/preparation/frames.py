"""Look past what frames the true board: a table, a microscope's dark surround, clear corners."""

from dataclasses import replace

import cv2
import numpy as np

from cnnlda_app.data.preparation.board import find_board
from cnnlda_app.data.preparation.parts import Piece, joined, pieces_of
from cnnlda_app.data.preparation.regions import contour, filled, rim, shrunk
from cnnlda_app.data.preparation.shot import Shot

_INSET = 4  # pixels of a frame's edge, which are neither frame nor board
_MIN_FILL = 0.96
_DARK = 50  # of 255


def unframed(shot: Shot) -> Shot:
    """With the frame painted in the colour of the board within it, or else the same shot."""
    if shot.mask is not None:
        inside = shot.mask > 127
        return _painted(shot, inside) if _is_turned_photograph(inside) else shot
    if shot.board is None or shot.board.share < 0.5 or not shot.pieces:
        return shot
    largest, *others = shot.pieces
    if not (largest.fill >= _MIN_FILL or _is_field_of_view(shot, largest)):
        return shot
    shape = shot.pixels.shape
    if any(each.thickness > _INSET and not each.is_man_made(shape) for each in others):
        return shot  # that may be the organism, and this its label
    inside = joined([largest], shape)
    return _painted(shot, inside) if _holds_something(shot, inside) else shot


def _is_turned_photograph(is_opaque: np.ndarray) -> bool:
    """Whether only straight corners are missing from it."""
    sides = [each[place] for each in (is_opaque, is_opaque.T) for place in np.s_[:_INSET, -_INSET:]]
    if is_opaque.all() or not all(side.any() for side in sides):
        return False
    edge = contour(is_opaque)
    corners = cv2.approxPolyDP(edge, 2, True)
    is_solid = is_opaque.sum() >= cv2.contourArea(edge)
    return bool(is_solid and 4 <= len(corners) <= 8 and cv2.isContourConvex(corners))


def _is_field_of_view(shot: Shot, piece: Piece) -> bool:
    """Whether it is a bright circle on black, about as wide as the photograph."""
    shape, on_frame = shot.pixels.shape, shot.colours[rim(shot.pixels.shape, 2)]
    if np.median(on_frame) > _DARK or min(piece.mask.shape) < 0.8 * min(shape[:2]):
        return False
    (x, y), radius = cv2.minEnclosingCircle(contour(piece.mask))
    rows, columns = np.indices(piece.mask.shape)
    return bool(piece.area >= _MIN_FILL * (np.hypot(columns - x, rows - y) < radius).sum())


def _holds_something(shot: Shot, inside: np.ndarray) -> bool:
    """Whether it is mostly a smooth board, with something on it that is not writing."""
    seeds, within = _inner_rim(inside), shrunk(inside, _INSET)
    board = find_board(shot.colours, seeds) if seeds.any() else None
    if board is None or board.share < 0.9 or board.is_covered[within].mean() > 0.6:
        return False
    things = pieces_of(filled(board.is_covered & within))
    return bool(things) and things[0].thickness > _INSET and things[0].fill < _MIN_FILL


def _painted(shot: Shot, inside: np.ndarray) -> Shot:
    """Each outer pixel takes the colour of the nearest inner one, smoothed."""
    from scipy.ndimage import distance_transform_edt

    if not (within := shrunk(inside, _INSET)).any():
        return shot
    _, (rows, columns) = distance_transform_edt(~within, return_indices=True)
    outer = cv2.medianBlur(shot.colours[rows, columns], 9)
    return replace(shot, pixels=np.where(within[..., None], shot.colours, outer), mask=None)


def _inner_rim(inside: np.ndarray) -> np.ndarray:
    return shrunk(inside, _INSET) & ~shrunk(inside, 2 * _INSET)
