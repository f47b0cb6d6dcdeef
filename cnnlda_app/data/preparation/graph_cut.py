"""The edge of an organism on an uneven background: by colour, then GrabCut (Rother et al. 2004)."""

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import (
    box_around,
    filled,
    grown,
    opened,
    reached,
    resized,
    resized_mask,
    scaled_shape,
    shrunk,
)

_MAX_AREA = 160 * 160  # for GrabCut
_BINS = (32, 40, 40)
_BIN_OF = np.stack(  # for each level of L, a and b
    [np.arange(256) // 8, *[np.clip((np.arange(256) - 68) // 3, 0, 39)] * 2], axis=1
).astype(np.uint8)[None]
_SHADES = np.array([1, 1, 1, 0.9, 0.8, 0.7, 0.6, 0.5], np.float32)
_SURE_ODDS = 4
_MAX_UNSURE_SHARE = 0.1


def cut_by_colour(
    colours: np.ndarray,
    chances: np.ndarray,
    is_marked: np.ndarray,
    patch: int,
    is_board: np.ndarray | None = None,
) -> np.ndarray:
    """A mask of the organism, which lies within a `patch` of pixels of what is marked.

    The marks take in a halo. So each pixel's colour is weighed between the organism and its
    surroundings, lit or shaded. GrabCut settles the rest if many colours are common to both.
    """
    box = box_around(is_marked, patch * 3 // 2)
    colours, chances, marked = np.ascontiguousarray(colours[box]), chances[box], is_marked[box]
    is_outside = ~grown(marked, patch * 2 // 3)
    around = is_outside | (~marked & (chances < 0.3))
    if is_board is not None:
        is_outside |= is_board[box]
    bins, behind = _bins(colours), _frequencies(_bins(_shaded(colours[around | is_outside])))
    deep = next(each for n in (1, 2, 4, 99) if (each := shrunk(marked, patch // n)).any())
    inside = deep & ~is_outside
    for _ in range(2):
        odds = (_frequencies(bins[inside]) / behind)[bins]
        inside = marked & ~is_outside & (odds > 1) & (deep | (odds > _SURE_ODDS))

    logs = cv2.blur(np.log(odds).clip(-3, 3), (3, 3))
    is_inside = ~is_outside & (logs > np.log(_SURE_ODDS))
    is_outside = reached(is_outside | (logs < -np.log(_SURE_ODDS)), is_outside)
    organism = ~is_outside & (logs > 0)
    is_unsure = opened(~is_inside & ~is_outside, 1)
    if is_unsure.sum() > _MAX_UNSURE_SHARE * organism.sum():
        states = np.where(organism & marked, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
        states[is_outside] = cv2.GC_BGD
        states[is_inside & shrunk(marked, patch // 3)] = cv2.GC_FGD
        states[shrunk(marked, patch * 3 // 2) & (chances > 0.9) & (logs > -1)] = cv2.GC_FGD
        organism = _grab_cut(colours, states) & ~is_outside
        organism = cv2.medianBlur(organism.view(np.uint8), 5).view(bool) | (organism & is_inside)
    mask = np.zeros(is_marked.shape, bool)
    mask[box] = _with_own_holes(organism, logs)
    return mask


def _with_own_holes(organism: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Fill all holes but those that are surely of the background's colours."""
    holes = filled(organism) & ~organism
    return organism | (holes & ~reached(holes, shrunk(holes & (logs < -2), 2)))


def _grab_cut(colours: np.ndarray, states: np.ndarray) -> np.ndarray:
    shape = scaled_shape(states.shape, min(1, (_MAX_AREA / states.size) ** 0.5))
    small = cv2.resize(states, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if np.bincount(small.ravel() % 2, minlength=2).min() > 20:  # enough for mixtures of colours
        cv2.setRNGSeed(0)
        models, pixels = np.zeros((2, 1, 65)), resized(colours, shape)
        cv2.grabCut(pixels, small, (0, 0, 0, 0), models[0], models[1], 1, cv2.GC_INIT_WITH_MASK)
    return resized_mask(small % 2 == 1, states.shape)


def _shaded(colours: np.ndarray) -> np.ndarray:
    """(shades, n, 3): a sample of (n, 3) colours in full light and in shadows."""
    sample = colours[:: max(1, len(colours) // 4000)] if len(colours) else np.zeros((1, 3))
    return (_SHADES[:, None, None] * sample).round().astype(np.uint8)


def _bins(colours: np.ndarray) -> np.ndarray:
    """The cell of each pixel in a histogram over L, a and b."""
    cells = cv2.LUT(cv2.cvtColor(colours, cv2.COLOR_RGB2Lab), _BIN_OF)
    lightness, a, b = np.moveaxis(cells.astype(np.int32), 2, 0)
    return (lightness * _BINS[1] + a) * _BINS[2] + b


def _frequencies(bins: np.ndarray) -> np.ndarray:
    """The smoothed share of each cell, which is never quite zero."""
    from scipy.ndimage import gaussian_filter

    counts = np.bincount(bins.ravel(), minlength=np.prod(_BINS)).astype(np.float32)
    return gaussian_filter(counts.reshape(_BINS) / max(1, bins.size), 0.6, radius=1).ravel() + 1e-5
