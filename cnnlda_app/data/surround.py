"""Describe what surrounds the organism in a photograph: board, light, grain and props."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cnnlda_app.data.preparation.finding import without_network
from cnnlda_app.data.preparation.frames import unframed
from cnnlda_app.data.preparation.parts import joined, pieces_of
from cnnlda_app.data.preparation.regions import (
    grown,
    reached,
    resized,
    resized_mask,
    rim,
    scaled_shape,
)
from cnnlda_app.data.preparation.shot import Shot, in_colour

GRID = 12  # cells along each side
TRAITS = 4  # L, a, b and texture
_CELL = 5  # samples along a cell's side
_SIDE = GRID * _CELL
_MARGIN = 3  # samples round the organism, which hold its shadow
_BLUR = 2  # pixels by which its edge spreads, which in a small image is more
_MIN_SIDE = 32  # a smaller image has no room for a background
_FINDING_SIDE = 128
_MIN_BOARD_SHARE = 0.5
_MAX_COVERED_SHARE = 0.7
_MIN_NEW_COLOUR_SHARE = 0.05
_COLOUR_STEPS = (43, 20, 20)  # of L, a and b
_TIGHT_SPAN = 0.8
_TEXTURE_WEIGHT = 8  # so that an eighth more grain counts as one step of L


@dataclass(frozen=True)
class Surround:
    """Values are in steps of 8-bit Lab, and NaN where the organism is in the way.

    Attributes:
        cells: (GRID², TRAITS) for each part of the frame that is wholly free of it.
        border: (TRAITS,) for whatever is free of the outermost cells.
        has_outline: Whether the organism was found. If not, only the rim is described.
        stands_out: Whether it was found, or the middle has colours that the rim lacks.
        is_tight: Whether it spans the frame both ways, as in a crop.
    """

    cells: np.ndarray
    border: np.ndarray
    has_outline: bool
    stands_out: bool
    is_tight: bool


def describe_surround(shot: Shot, organism: np.ndarray | None = None) -> Surround:
    """`organism` is its mask, if that is known. No network is used to find it."""
    if max(shot.pixels.shape[:2]) < _MIN_SIDE:
        nothing = np.full((GRID**2, TRAITS), np.nan)
        return Surround(nothing, nothing[0], has_outline=False, stands_out=False, is_tight=True)
    samples, has_outline = _samples(shot.pixels), True
    if organism is None or not organism.any():
        organism, has_outline = _find_organism(shot)
    if organism is None:
        is_hidden, is_tight = ~rim((_SIDE, _SIDE), _CELL), False
    else:
        covered = _reduced(organism.view(np.uint8) * np.uint8(255)) > 0
        blur = math.ceil(_BLUR * _SIDE / min(shot.pixels.shape[:2]))
        is_hidden = grown(covered, max(_MARGIN, blur))
        is_tight = min(cv2.boundingRect(covered.view(np.uint8))[2:]) >= _TIGHT_SPAN * _SIDE
    stands_out = has_outline or _new_colour_share(samples) >= _MIN_NEW_COLOUR_SHARE

    samples[is_hidden] = np.nan
    by_cell = samples.reshape(GRID, _CELL, GRID, _CELL, TRAITS).swapaxes(1, 2)
    cells = by_cell.reshape(GRID**2, -1, TRAITS).mean(axis=1)  # a median would miss a scale bar
    (border,) = _medians(samples[rim(samples.shape, _CELL)][None], _CELL)
    return Surround(cells, border, has_outline, stands_out, is_tight)


def _samples(pixels: np.ndarray) -> np.ndarray:
    """(_SIDE, _SIDE, TRAITS), whatever the frame's proportions."""
    channel = np.ascontiguousarray(pixels[..., pixels.shape[2] // 2])
    grain = _reduced(np.abs(cv2.Laplacian(channel, cv2.CV_32F)))
    colours = in_colour(_reduced(pixels).reshape(_SIDE, _SIDE, -1))
    lab = cv2.cvtColor(colours, cv2.COLOR_RGB2Lab)
    return np.dstack([lab, _TEXTURE_WEIGHT * np.log(grain + 4)]).astype(np.float32)


def _reduced(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def _find_organism(shot: Shot) -> tuple[np.ndarray | None, bool]:
    """A mask that hides it, if there is a board; and whether that mask is its outline."""
    shot = shot if shot.mask is None else unframed(shot)
    if shot.mask is not None and (given := shot.mask > 127).any():
        return given, True
    shape = scaled_shape(shot.pixels.shape, min(1, _FINDING_SIDE / max(shot.pixels.shape[:2])))
    small = Shot(resized(shot.colours, shape))
    small = unframed(small)
    if (outline := without_network(small)) and outline.finding.kept:
        return outline.organism, True
    board = small.board
    if board is None or board.share < _MIN_BOARD_SHARE:
        return None, False
    if board.is_covered.mean() > _MAX_COVERED_SHARE:  # the rim shows a table, under the true board
        return None, False
    middle = resized_mask(~rim((_SIDE, _SIDE), _SIDE // 4), shape)
    natural = [each for each in pieces_of(board.is_covered) if not each.is_man_made(shape)]
    return middle | reached(board.is_covered, middle, 8) | joined(natural, shape), False


def _new_colour_share(samples: np.ndarray) -> float:
    """The share of the middle whose colours are over ten times rarer in the rim."""
    bins = (samples[..., :3] // _COLOUR_STEPS).astype(int) @ [256, 16, 1]
    inner, outer = bins[~rim(bins.shape, _SIDE // 4)], bins[rim(bins.shape, _CELL)]
    in_middle, in_rim = (np.bincount(each, minlength=16**3) / len(each) for each in (inner, outer))
    return float(in_middle[in_middle > 10 * in_rim].sum())


def _medians(values: np.ndarray, fewest: float) -> np.ndarray:
    """Over the middle axis of three, ignoring NaN. It is NaN where too few values are left."""
    counts = np.isfinite(values[..., 0]).sum(axis=1)
    medians = np.sort(values, axis=1)[np.arange(len(values)), counts // 2]
    return np.where(counts[:, None] >= fewest, medians, np.nan)
