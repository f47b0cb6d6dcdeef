"""Colour casts. Their size is read from a card or from a neutral board, never from the organism."""

from collections.abc import Sequence

import cv2
import numpy as np

from cnnlda_app.data.preparation.parts import Finding, Tint
from cnnlda_app.data.preparation.regions import grown

_MAX_CAST = 0.35  # a tint beyond this is a colour
_MIN_CAST = 0.03
_USABLE = (40, 253)  # levels that are neither lost in noise nor clipped
_MIN_CARD_PATCHES, _MIN_GREYS, _SAME_TINT = 10, 3, 0.05
_MIN_WITNESSES = 3


def tint_of(colour: Sequence[float]) -> Tint:
    """log(red / green) and log(blue / green)."""
    red, green, blue = np.log(np.maximum(colour, 1))
    return round(float(red - green), 4), round(float(blue - green), 4)


def board_tint(colours: np.ndarray, organism: np.ndarray, is_covered: np.ndarray) -> Tint | None:
    """That of the board, if it could be grey or white under a coloured light."""
    colour = cv2.mean(colours, (~(is_covered | organism)).view(np.uint8))[:3]
    is_usable = min(colour) >= _USABLE[0] and max(colour) <= _USABLE[1]
    return tint_of(colour) if is_usable and np.abs(tint_of(colour)).max() <= _MAX_CAST else None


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
    """(n, 4): the tints of the board and of the organism, less any cast that a card shows."""
    rows = [
        np.subtract([each.board_tint, each.own_tint], each.card_tint or (0, 0)).ravel()
        for each in findings
        if each.board_tint and each.own_tint
    ]
    return np.reshape(rows, (-1, 4))


def cast_of(finding: Finding, seen: np.ndarray) -> Tint:
    """The cast to take out of a photograph. `seen` are the dataset's `witnesses`.

    Cream card in white light looks like white card in warm light. But only the light tints the
    organisms too. So a board's tint counts as a cast only if the organisms on boards like it
    differ from the others by about as much, and in the same direction.
    """
    if finding.card_tint:
        return finding.card_tint
    if not finding.board_tint or np.hypot(*finding.board_tint) < _MIN_CAST:
        return 0, 0
    boards, organisms = seen[:, :2], seen[:, 2:]
    size = np.hypot(*finding.board_tint)
    is_like = np.hypot(*(boards - finding.board_tint).T) <= size / 3
    is_nearer_grey = np.hypot(*boards.T) <= size / 2
    is_other = is_nearer_grey if is_nearer_grey.sum() >= _MIN_WITNESSES else ~is_like
    if min(is_like.sum(), is_other.sum()) < _MIN_WITNESSES:
        return 0, 0
    expected = boards[is_like].mean(axis=0) - boards[is_other].mean(axis=0)
    found = organisms[is_like].mean(axis=0) - organisms[is_other].mean(axis=0)
    variance = sum(organisms[each].var(axis=0, ddof=1) / each.sum() for each in (is_like, is_other))
    misfit = np.hypot(*(found - expected)) + np.sqrt(np.mean(variance))
    return finding.board_tint if misfit < 0.75 * np.hypot(*expected) else (0, 0)


def without_cast(colours: np.ndarray, cast: Tint) -> np.ndarray:
    """Floating-point colours, at the same mean brightness."""
    logs = np.array([cast[0], 0, cast[1]], np.float32)
    return colours * np.exp(logs.mean() - logs) if any(cast) else colours
