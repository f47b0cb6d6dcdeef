"""Tell a smooth board, with its shading and its shadows, from whatever lies on it."""

from dataclasses import dataclass

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import grown, opened, reached, resized, shrunk

_LIGHTNESS_WEIGHT = 0.5  # of OpenCV's 8-bit L, against its a and b
_MIN_STEP, _MAX_GRAIN = 3.5, 6.0  # differences between neighbouring pixels
_MIN_TOLERANCE = 3.0
_SHADE = (0.4, 1.25)  # the lightness of a shadow or a glare, as a share of the board's
_FIT_SIDE = 48
_SMALL_SIDE = 200  # a smaller image is not blurred


@dataclass(frozen=True)
class Board:
    """Masks of the photograph's size.

    Attributes:
        is_covered: Whatever lies on the board, with its holes.
        is_alike: The pixels of the board's own colour, wherever they are.
        steps: The difference between each pixel's neighbours, in tolerances of the board.
        share: Of the seeds, those that are board.
        is_coloured: Whether it is far from any grey.
    """

    is_covered: np.ndarray
    is_alike: np.ndarray
    steps: np.ndarray
    share: float
    is_coloured: bool

    def edge_of(self, mask: np.ndarray) -> float:
        """The step that three quarters of a region's outline reach."""
        steps = self.steps[mask & ~shrunk(mask, 1)]
        return float(np.quantile(steps, 0.25)) if steps.size else 0


def find_board(colours: np.ndarray, seeds: np.ndarray) -> Board | None:
    """The board that most of the `seeds` show, or None if they show nothing smooth.

    It spreads from them over pixels of its colour, and over shadows: pixels of its hue that no
    edge parts from it. So a pale wing needs only an edge to be kept.
    """
    if max(colours.shape) > _SMALL_SIDE:
        colours = cv2.GaussianBlur(colours, (3, 3), 0)
    lab = cv2.cvtColor(colours, cv2.COLOR_RGB2Lab)
    steps = _largest(*cv2.split(cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, np.ones((3, 3)))))
    grain = float(np.quantile(steps[seeds], 0.35))
    if grain > _MAX_GRAIN:
        return None
    max_step = max(_MIN_STEP, 2.5 * grain)
    is_smooth = steps <= max_step
    surface, noise = _fit_surface(lab, is_smooth, seeds)

    lightness, board_lightness = lab[..., 0], surface[..., 0]
    offsets = cv2.split(cv2.absdiff(lab, surface))
    difference = _largest(*offsets)
    tolerance = max(_MIN_TOLERANCE, 4 * noise)
    is_alike = difference <= tolerance
    chroma = float(np.abs(surface[::8, ::8, 1:].mean(axis=(0, 1)) - 128).max())
    shade = cv2.divide(lightness, np.maximum(board_lightness, 1), dtype=cv2.CV_32F)
    has_its_hue = cv2.max(*offsets[1:]) <= tolerance + 1 + (chroma * 0.6 + 8) * np.abs(1 - shade)
    is_shadow = is_smooth & has_its_hue & (shade > _SHADE[0]) & (shade < _SHADE[1])

    is_open = is_alike | opened(is_shadow, 1)
    is_board = reached(shrunk(is_open, 1), seeds & is_alike)  # no leak through a narrow gap
    for _ in range(2):
        is_board = grown(is_board, 1) & (is_open | is_shadow)
    is_covered = _tightened(~is_board, difference)
    share = float(np.mean(~is_covered[seeds]))
    return Board(is_covered, is_alike, steps / np.float32(max_step), share, chroma > 12)


def _largest(lightness: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.max(cv2.convertScaleAbs(lightness, alpha=_LIGHTNESS_WEIGHT), cv2.max(a, b))


def _fit_surface(
    lab: np.ndarray, is_smooth: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, float]:
    """The board's colour everywhere, as a quadratic in x and y, and the scatter about that."""
    step = max(1, max(lab.shape) // _FIT_SIDE)
    grid = np.s_[::step, ::step]
    on_seeds = lab[seeds & is_smooth]
    on_seeds = on_seeds[:: max(1, len(on_seeds) // 100)].astype(np.float32)
    weights = np.array([_LIGHTNESS_WEIGHT / 2, 1, 1], np.float32)  # light falls off, hue holds
    apart = (np.abs(on_seeds[:, None] - on_seeds) * weights).max(axis=2)
    commonest = on_seeds[(apart < 6).sum(axis=1).argmax()]

    values = lab[grid].astype(np.float32)
    is_near = cv2.inRange(lab, commonest - 6 / weights, commonest + 6 / weights) > 0
    is_used = reached(is_smooth, seeds & is_near)[grid].ravel()
    if not is_used.any():
        return np.full_like(lab, commonest), 0
    height, width = values.shape[:2]
    y, x = (2 * np.indices((height, width)).reshape(2, -1) / [[height], [width]]) - 1
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1)
    values, is_fitted = values.reshape(-1, 3), is_used
    for _ in range(3):
        used = terms[is_fitted]
        ridge = np.diag([0, 1, 1, 1, 1, 1]) * len(used) * 1e-3
        surface = terms @ np.linalg.solve(used.T @ used + ridge, used.T @ values[is_fitted])
        errors = (np.abs(values - surface) * [_LIGHTNESS_WEIGHT, 1, 1]).max(axis=1)
        noise = float(np.median(errors[is_used]))
        is_fitted = is_used & (errors <= 2.5 * noise + 0.5)
    coarse = surface.reshape(height, width, 3).round().clip(0, 255).astype(np.uint8)
    return resized(coarse, lab.shape), min(noise, 1.5)


def _tightened(is_covered: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """Move the edge in to where the difference from the board is half of what lies just inside."""
    peak = cv2.dilate(difference, np.ones((5, 5)))
    return is_covered & (shrunk(is_covered, 2) | (difference > peak * 0.45))
