"""Colour casts. Their size is read from a card or from a neutral board, never from the organism."""

from collections.abc import Sequence

import cv2
import numpy as np

from cnnlda_app.data.preparation.parts import Finding, Surface, Tint
from cnnlda_app.data.preparation.regions import grown, shrunk, thickness

_MAX_CAST = 0.35  # a tint beyond this is a colour
_MIN_CAST, _FAINT = 0.035, 0.1
_USABLE = (40, 253)  # levels that are neither lost in noise nor clipped
_MIN_CARD_PATCHES, _MIN_GREYS, _SAME_TINT = 10, 3, 0.05
_MIN_WITNESSES = 3
_SAMPLED_PIXELS, _CELLS = 3000, 35
_MIN_SURFACE, _MIN_BOARD = 0.006, 0.3  # of the surroundings


def tint_of(colour: Sequence[float]) -> Tint:
    """log(red / green) and log(blue / green)."""
    red, green, blue = np.log(np.maximum(colour, 1))
    return round(float(red - green), 4), round(float(blue - green), 4)


def own_tint(colours: np.ndarray, organism: np.ndarray) -> Tint:
    """That of an organism's palest parts, in which a cast shows best."""
    step = max(1, round((np.count_nonzero(organism) / _SAMPLED_PIXELS) ** 0.5))
    pixels = colours[::step, ::step][
        shrunk(organism, int(min(3, thickness(organism) / 2)))[::step, ::step]
    ] + np.float32(1)
    weights = _least(pixels) ** 2
    return tint_of(weights @ pixels / weights.sum()) if len(pixels) else (0, 0)


def greyest_surface(colours: np.ndarray, organism: np.ndarray) -> Surface | None:
    """The one nearest to grey, be it the board, a label or a ruler, if any is near."""
    step = max(1, round((organism.size / _SAMPLED_PIXELS) ** 0.5))
    pixels = colours[::step, ::step][~grown(organism[::step, ::step].copy(), 1)]
    logs = np.log(pixels[_least(pixels) >= _USABLE[0]].astype(np.float32))
    tints = logs[:, ::2] - logs[:, 1:2]
    tints = tints[np.maximum(*np.abs(tints).T) < _MAX_CAST]
    cells = ((tints + _MAX_CAST) / (2 * _MAX_CAST) * _CELLS).astype(int).clip(0, _CELLS - 1)
    in_cell = np.bincount(cells @ [_CELLS, 1], minlength=_CELLS**2).reshape(_CELLS, _CELLS)
    counts = cv2.boxFilter(in_cell.astype(np.float32), -1, (3, 3), normalize=False)
    is_peak = counts >= np.maximum(cv2.dilate(counts, np.ones((5, 5))), _MIN_SURFACE * len(pixels))
    if not (peaks := np.argwhere(is_peak & (counts > 0))).size:
        return None
    nearest = peaks[np.hypot(*(peaks - (_CELLS - 1) / 2).T).argmin()]
    own = tints[np.maximum(*np.abs(cells - nearest).T) <= 2]
    return Surface(tint=own.mean(axis=0).tolist(), is_board=len(own) > _MIN_BOARD * len(pixels))


def card_tint(colours: np.ndarray, organism: np.ndarray) -> Tint | None:
    """That of a colour card's greys: among many equal flat patches, a ramp of one tint."""
    steps = cv2.morphologyEx(cv2.blur(colours, (2, 2)), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    is_flat = (cv2.inRange(steps, np.zeros(3), np.full(3, 14.0)) > 0) & ~grown(organism, 2)
    _, _, facts, centres = cv2.connectedComponentsWithStats(is_flat.view(np.uint8), connectivity=4)
    widths, heights, areas = facts[:, 2:].T
    is_square = (areas >= 16) & (areas > 0.45 * np.maximum(widths, heights) ** 2)
    if is_square.sum() < _MIN_CARD_PATCHES:
        return None
    is_patch = is_square & (np.abs(np.log(areas / np.median(areas[is_square]) + 1e-9)) < 0.5)
    x, y = centres[is_patch].round().astype(int).T
    patches = cv2.blur(colours, (3, 3))[y, x]
    tints = np.array([tint_of(each) for each in patches.astype(float)]).reshape(-1, 2)
    if len(patches) < _MIN_CARD_PATCHES or (np.abs(tints).max(axis=1) > _MAX_CAST).sum() < 4:
        return None  # graph paper has patches too, but no colours
    is_grey = (patches.min(axis=1) >= _USABLE[0]) & (patches.max(axis=1) <= _USABLE[1])
    is_grey &= np.abs(tints).max(axis=1) <= _MAX_CAST
    tints, levels = tints[is_grey], patches[is_grey, 1]
    is_same = np.abs(tints[:, None] - tints).max(axis=2) <= _SAME_TINT
    ramp = max(is_same, key=np.sum, default=np.zeros(0, bool))
    if ramp.sum() < _MIN_GREYS or levels[ramp].max() < 1.5 * levels[ramp].min():
        return None
    red, blue = np.median(tints[ramp], axis=0)
    return float(red), float(blue)


def witnesses(findings: Sequence[Finding]) -> np.ndarray:
    """(n, 4): the tints of the greyest surface and of the organism, less any card's cast."""
    rows = [
        np.subtract([each.surface.tint, each.own_tint], each.card_tint or (0, 0)).ravel()
        for each in findings
        if each.surface and each.own_tint
    ]
    return np.reshape(rows, (-1, 4))


def cast_of(finding: Finding, seen: np.ndarray) -> Tint:
    """The cast to take out of a photograph. `seen` are the dataset's `witnesses`.

    Cream card in white light looks like white card in warm light. But only the light tints the
    organisms too. So a tint counts as a cast only if the organisms beside such tints differ from
    the others by about as much. For a board's faint tint, less is enough.
    """
    if finding.card_tint:
        return finding.card_tint
    if not (surface := finding.surface) or (size := np.hypot(*surface.tint)) < _MIN_CAST:
        return 0, 0
    boards, organisms = seen[:, :2], seen[:, 2:]
    is_like = np.hypot(*(boards - surface.tint).T) <= size / 3
    is_nearer_grey = np.hypot(*boards.T) <= size / 2
    is_other = is_nearer_grey if is_nearer_grey.sum() >= _MIN_WITNESSES else ~is_like
    is_cast, is_faint = False, surface.is_board and size <= _FAINT
    if min(is_like.sum(), is_other.sum()) >= _MIN_WITNESSES:
        expected = boards[is_like].mean(axis=0) - boards[is_other].mean(axis=0)
        found = organisms[is_like].mean(axis=0) - organisms[is_other].mean(axis=0)
        shares = [
            organisms[each] @ expected / (expected @ expected) for each in (is_like, is_other)
        ]
        error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in shares))
        if is_faint:
            is_cast = shares[0].mean() - shares[1].mean() + error > 0.5
        else:
            is_cast = np.hypot(*(found - expected)) < (0.6 - error) * np.hypot(*expected)
    return surface.tint if is_cast else (0, 0)


def without_cast(colours: np.ndarray, cast: Tint) -> np.ndarray:
    """Floating-point colours, at the same mean brightness."""
    logs = np.array([cast[0], 0, cast[1]], np.float32)
    return colours * np.exp(logs.mean() - logs) if any(cast) else colours


def _least(pixels: np.ndarray) -> np.ndarray:
    """The least channel of each of (n, 3) pixels."""
    red, green, blue = pixels.T
    return np.minimum(np.minimum(red, green), blue)
