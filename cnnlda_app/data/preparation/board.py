"""Tell a smooth board, with its shading and its shadows, from whatever lies on it."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import (
    components,
    grown,
    means_by,
    opened,
    quantile,
    reached,
    resized,
    shrunk,
)

MIN_EDGE = 2.8  # the step at a clear outline, in tolerances of the board
_LIGHTNESS_WEIGHT = 0.5  # of OpenCV's 8-bit L, against its a and b
_MIN_STEP, _MAX_GRAIN = 3.5, 6.0  # differences between neighbouring pixels
_MIN_TOLERANCE, _MAX_NOISE = 3.0, 2.5  # differences from the fitted surface
_SHADE = (0.45, 1.25)  # the lightness of a shadow or a glare, as a share of the board's
_SHADOW_TINT = 10  # in a or b: light from the organism tints its shadow
_DARK, _FAINT = 0.88, 12  # as a share of the board's lightness, and as a difference from it
_MAX_SLIVER_SHARE = 0.03
_MAX_BEND = 0.11
_MAX_GREY_CHROMA, _MIN_LIT = 15, 140
_LAB_ORIGIN = np.array([16 * 2.55, -128, -128], np.float32)
_SAME_BOARD = np.array([24.0, 6, 6])  # in L, a and b: light falls off, but hue holds
_RIDGE = np.diag(np.array([0, 1, 1, 1, 1, 1], np.float32)) / 1000
_FIT_SIDE = 36
_SMALL_SIDE = 200  # a smaller image is not blurred


@dataclass(frozen=True)
class Board:
    """Masks of the photograph's size.

    Attributes:
        is_covered: Whatever lies on the board, with its holes.
        is_alike, is_faint: The pixels of the board's own colour, and of nearly that.
        is_shaded: Those that could be the board in a shadow.
        is_shadow: Those that were taken for it.
        steps: The difference between each pixel's neighbours, in tolerances of the board.
        share: Of the seeds, those that are board.
        is_coloured: Whether it is far from any grey.
    """

    is_covered: np.ndarray
    is_alike: np.ndarray
    is_faint: np.ndarray
    is_shaded: np.ndarray
    is_shadow: np.ndarray
    steps: np.ndarray
    share: float
    is_coloured: bool

    def edge_of(self, mask: np.ndarray) -> float:
        """The step that three quarters of a region's outline reach, less its legs."""
        body = opened(mask, 1 if max(mask.shape) <= _SMALL_SIDE else 2)
        if 2 * np.count_nonzero(body) < np.count_nonzero(mask):  # it is all leg, as a worm is
            body = mask
        steps = cv2.dilate(self.steps, np.ones((3, 3)))[body & ~shrunk(body, 1)]
        return quantile(steps, 0.25) if steps.size else 0


def find_board(colours: np.ndarray, seeds: np.ndarray) -> Board | None:
    """The board that most of the `seeds` show, or None if they show nothing smooth.

    It spreads from them over pixels of its colour, and over shadows: pixels of its hue that no
    edge parts from it. So a pale wing needs only an edge to be kept.
    """
    if max(colours.shape) > _SMALL_SIDE:
        colours = cv2.GaussianBlur(colours, (3, 3), 0)
    lab = cv2.cvtColor(colours, cv2.COLOR_RGB2Lab)
    steps = _largest(*cv2.split(cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, np.ones((3, 3)))))
    grain = quantile(steps[seeds], 0.35)
    if grain > _MAX_GRAIN:
        return None
    max_step = max(_MIN_STEP, 2.5 * grain)
    is_smooth = steps <= max_step
    surface, noise = _fit_surface(lab, is_smooth, seeds)

    if min(noise, 1.25 * grain) > _MAX_NOISE:  # a texture, and not just uneven light
        return None
    difference = _largest(*cv2.split(cv2.absdiff(lab, surface)))
    tolerance = max(_MIN_TOLERANCE, 4 * min(noise, 1.5))
    is_alike = difference <= tolerance
    is_lit = is_alike | ((steps <= 2) & (difference <= 4 * tolerance))  # light drifts, as in glare
    shade, tint = _shading(lab, surface)
    is_in_range = (shade > _SHADE[0]) & (shade < _SHADE[1])
    is_shaded = is_in_range & (tint <= tolerance + _SHADOW_TINT * np.abs(1 - shade))
    is_open = is_lit | (is_shaded & (is_smooth | _is_gradual(lab[..., 0], grain)))

    is_board = reached(shrunk(is_open, 1), seeds & is_alike)  # no leak through a narrow gap
    is_board = grown(grown(is_board, 1), 1) & is_open
    is_board &= ~_leaks(is_board, is_alike, is_open, difference)
    lightness, *hue = surface[::8, ::8].mean(axis=(0, 1)) + _LAB_ORIGIN
    if lightness > _MIN_LIT:  # on a dark board, they could be black stripes
        core = shrunk(~is_board, 3)
        is_grey = np.count_nonzero(is_shaded & core) > 0.15 * np.count_nonzero(core)
        is_trough = _is_trough(difference) & is_shaded & (shade < 1) & (not is_grey)
        is_board |= _slivers(is_board, is_trough | (difference <= 2.5 * tolerance))
    is_covered = _tightened(~is_board, difference, is_shaded)
    return Board(
        is_covered=is_covered,
        is_alike=is_alike,
        is_faint=difference <= _FAINT,
        is_shaded=is_shaded,
        is_shadow=is_board & ~is_lit & (shade < _DARK),
        steps=steps / np.float32(max_step),
        share=float(np.mean(~is_covered[seeds])),
        is_coloured=bool(np.hypot(*hue) > _MAX_GREY_CHROMA and lightness > _MIN_LIT),
    )


def _leaks(
    is_board: np.ndarray, is_alike: np.ndarray, is_open: np.ndarray, difference: np.ndarray
) -> np.ndarray:
    """Pale parts that were entered as shadows, though an edge parts most of each from the board.

    A faint part has an edge if it is mottled, and reaches its own level within a few pixels.
    """
    is_dim = is_board & ~is_alike
    if not (broad := opened(is_dim | (shrunk(grown(is_dim, 1), 1) & is_board), 4)).any():
        return broad
    numbers, areas = components(broad)
    levels = means_by(numbers[broad], difference[broad], len(areas))
    flank = broad & ~shrunk(broad, 1) & grown(is_board & is_alike, 6)
    owners = numbers[flank]
    rises = cv2.morphologyEx(cv2.blur(difference, (3, 3)), cv2.MORPH_GRADIENT, np.ones((7, 7)))
    inner = shrunk(broad, 4)
    mottling = means_by(numbers[inner], rises[inner], len(areas))
    is_faint = (levels <= _FAINT) & (mottling > rises[is_board & is_alike].mean() + 0.8)
    is_step = is_faint[owners] & (rises[flank] >= np.maximum(0.65 * levels[owners], 3))
    walled = means_by(owners, is_step | grown(~is_open, 2)[flank], len(areas))
    leaks = (walled > 0.6).take(numbers)
    return leaks | (grown(leaks, 4) & is_dim)


def _is_trough(difference: np.ndarray) -> np.ndarray:
    """The pixels that are nearer to the board than to what lies beside them, as a leg is not."""
    return difference < cv2.dilate(difference, np.ones((7, 7))) * 0.55


def _slivers(is_board: np.ndarray, is_like_it: np.ndarray) -> np.ndarray:
    """Board that shows through narrow gaps, as between wings. Much of it would be a pale wing."""
    slivers = reached(is_board | is_like_it, is_board, 8) & ~is_board
    is_little = shrunk(slivers, 1).sum() <= _MAX_SLIVER_SHARE * (~is_board).sum()
    return slivers & ~grown(opened(slivers, 4), 3) & is_little


def _shading(lab: np.ndarray, surface: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lightness over the board's, and how far a and b are from the board's in that light.

    In less light, a and b fall as L + 16 does.
    """
    (lightness, *hues), (board_lightness, *board_hues) = (
        [plane + origin for plane, origin in zip(cv2.split(each), _LAB_ORIGIN, strict=True)]
        for each in (lab, surface)
    )
    shade = lightness / board_lightness
    a, b = (cv2.absdiff(own, board * shade) for own, board in zip(hues, board_hues, strict=True))
    return shade, cv2.max(a, b)


def _is_gradual(lightness: np.ndarray, grain: float) -> np.ndarray:
    """Where lightness bends little for how much it changes, as across a shadow but not an edge."""
    lightness = np.ascontiguousarray(lightness)
    bend = cv2.absdiff(lightness, cv2.blur(lightness, (5, 5)))
    change = cv2.morphologyEx(lightness, cv2.MORPH_GRADIENT, np.ones((7, 7)))
    return bend <= cv2.convertScaleAbs(change, alpha=_MAX_BEND, beta=grain / 2)


def _largest(lightness: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.max(cv2.convertScaleAbs(lightness, alpha=_LIGHTNESS_WEIGHT), cv2.max(a, b))


def _fit_surface(
    lab: np.ndarray, is_smooth: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, float]:
    """The board's colour everywhere, as a quadratic in x and y, and the scatter about that."""
    step = max(1, max(lab.shape) // _FIT_SIDE)
    grid = np.s_[::step, ::step]
    on_seeds = lab[np.nonzero(seeds & is_smooth)]
    on_seeds = on_seeds[:: max(1, len(on_seeds) // 40)].T.astype(np.float32)
    is_same = (np.abs(on_seeds[:, None] - on_seeds[..., None]) < _SAME_BOARD[:, None, None]).all(0)
    commonest = on_seeds[:, is_same.sum(axis=1).argmax()]
    is_near = cv2.inRange(lab, commonest - _SAME_BOARD, commonest + _SAME_BOARD) > 0
    is_used = reached(is_smooth, seeds & is_near)[grid].ravel()
    if not is_used.any():
        return np.full_like(lab, commonest), 0

    height, width = lab[grid].shape[:2]
    terms = _quadratic_terms(height, width)
    values, is_fitted = lab[grid].reshape(-1, 3).astype(np.float32), is_used
    for _ in range(3):
        used = terms[is_fitted]
        surface = terms @ np.linalg.solve(
            used.T @ used + _RIDGE * len(used), used.T @ values[is_fitted]
        )
        lightness, a, b = np.abs(values - surface).T
        errors = np.maximum(_LIGHTNESS_WEIGHT * lightness, np.maximum(a, b))
        noise = quantile(errors[is_used], 0.5)
        is_fitted = is_used & (errors <= 2.5 * noise + 0.5)
    coarse = surface.reshape(height, width, 3).round().clip(0, 255).astype(np.uint8)
    return resized(coarse, lab.shape), noise


@lru_cache(maxsize=64)
def _quadratic_terms(height: int, width: int) -> np.ndarray:
    y, x = 2 * np.indices((height, width)).reshape(2, -1) / [[height], [width]] - 1
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1).astype(np.float32)


def _tightened(is_covered: np.ndarray, difference: np.ndarray, is_shaded: np.ndarray) -> np.ndarray:
    """Move the edge in to half way between the board, or a shadow on it, and what lies inside."""
    window = np.ones((5, 5))
    peak, trough = cv2.dilate(difference, window), cv2.erode(difference, window)
    halfway = cv2.addWeighted(peak, 0.45, trough * is_shaded, 0.55, 0)
    return is_covered & (shrunk(is_covered, 2) | (difference > halfway))
