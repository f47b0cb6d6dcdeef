"""An organism's own part of its file, with its edge drawn again where that shows more."""

from dataclasses import dataclass

import numpy as np

from cnnlda_app.data.preparation.board import MIN_EDGE, find_board
from cnnlda_app.data.preparation.parts import Outline
from cnnlda_app.data.preparation.regions import (
    box_around,
    grown,
    reached,
    resized,
    resized_mask,
    scaled_shape,
    shrunk,
    thickness,
)
from cnnlda_app.data.preparation.shot import Shot

_MAX_FILE_SIDE, _MAX_SIDE = 8000, 900  # as decoded, and as cropped
_MIN_THICKNESS = 14  # with fewer pixels to a body, its legs look as stout as it does
_MIN_REDRAWN_ZOOM = 1.9
_MAX_GROWTH = 0.35  # of the area, for the legs that were too thin to see


@dataclass(frozen=True)
class Detail:
    """A crop, with `zoom` pixels to one of the working size.

    Attributes:
        opacity: The user's own, if there is one.
        doubt: By how many pixels the edge of the `mask` may be off.
    """

    colours: np.ndarray
    mask: np.ndarray
    opacity: np.ndarray | None
    zoom: float
    doubt: float


def look_closer(shot: Shot, outline: Outline, kept: tuple[int, ...], zoom: float) -> Detail:
    """The kept parts at this zoom or somewhat more, as far as the file allows."""
    mask, is_given = outline.mask(kept), outline.finding.route == "given"
    zoom = max(zoom, _MIN_THICKNESS / thickness(mask[box_around(mask)]))
    whole = shot.enlarged(min(zoom, _MAX_FILE_SIDE / max(mask.shape)))
    zooms = np.divide(whole.shape[:2], mask.shape)
    is_redrawn = zooms.max() >= _MIN_REDRAWN_ZOOM and not is_given
    box = box_around(mask, 6 + (max(mask[box_around(mask)].shape) // 3 if is_redrawn else 0))
    rows, columns = (
        slice(round(side.start * factor), round(side.stop * factor))
        for side, factor in zip(box, zooms, strict=True)
    )
    colours = np.ascontiguousarray(whole[rows, columns])
    colours = resized(colours, scaled_shape(colours.shape, min(1, _MAX_SIDE / max(colours.shape))))
    zoom, enlarged = len(colours) / len(mask[box]), resized_mask(mask[box], colours.shape)
    if is_given and shot.mask is not None:
        opacity = resized(shot.mask[box] * grown(mask[box], 2) / np.float32(255), colours.shape)
        return Detail(colours, enlarged, opacity, zoom, 0)
    doubt = zoom
    if is_redrawn:
        is_dropped = resized_mask((outline.numbers[box] > 0) & ~mask[box], colours.shape)
        if (redrawn := _redrawn(colours, enlarged, is_dropped, round(zoom))) is not None:
            enlarged, doubt = redrawn, 1
    box = box_around(enlarged, round(6 * doubt))
    return Detail(colours[box].copy(), enlarged[box].copy(), None, zoom, doubt)


def _redrawn(
    colours: np.ndarray, mask: np.ndarray, is_dropped: np.ndarray, doubt: int
) -> np.ndarray | None:
    """What lies on the board there, if the board is smooth and that bears out the coarse mask."""
    seeds = ~grown(mask | is_dropped, 3 * doubt)
    board = find_board(colours, seeds) if seeds.any() else None
    if board is None or board.share < 0.9:
        return None
    core = shrunk(mask, 2 * doubt)
    redrawn = reached(board.is_covered & ~is_dropped, mask, 8)
    is_borne_out = (
        (redrawn & core).sum() >= 0.97 * core.sum()
        and (redrawn & ~grown(mask, doubt)).sum() <= _MAX_GROWTH * mask.sum()
        and board.edge_of(redrawn) >= MIN_EDGE / 2
    )
    return redrawn if is_borne_out else None
