"""The edge of an organism on an uneven background, by GrabCut (Rother et al. 2004)."""

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import (
    box_around,
    filled,
    grown,
    resized,
    resized_mask,
    scaled_shape,
    shrunk,
)

_MAX_AREA = 160 * 160
_LEVELS = 16  # to a channel of the colour histograms


def cut_by_colour(
    colours: np.ndarray,
    chances: np.ndarray,
    is_marked: np.ndarray,
    patch: int,
    is_board: np.ndarray | None = None,
) -> np.ndarray:
    """A mask of the organism, which lies within a `patch` of pixels of what is marked.

    The marks take in a halo, so only those unlike the surroundings start as organism.
    """
    box = box_around(is_marked, patch * 3 // 2)
    full = is_marked[box].shape
    scale = min(1, (_MAX_AREA / is_marked[box].size) ** 0.5)
    shape, patch = scaled_shape(full, scale), max(2, round(patch * scale))
    small = np.ascontiguousarray(resized(colours[box], shape))
    marked, chances = resized_mask(is_marked[box], shape), resized(chances[box], shape)
    is_outside = ~grown(marked, patch * 2 // 3)
    around = ~marked & (chances < 0.3)
    if is_board is not None:
        is_outside |= resized_mask(is_board[box], shape)

    is_unlike = _frequency(small, marked) > 2 * _frequency(small, around | is_outside)
    states = np.where(marked & is_unlike, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    states[shrunk(marked & is_unlike, 1) & shrunk(marked, patch // 2)] = cv2.GC_FGD
    states[shrunk(marked, patch * 3 // 2) & (chances > 0.9)] = cv2.GC_FGD
    states[is_outside] = cv2.GC_BGD
    is_organism = states % 2 == 1
    if min(is_organism.sum(), (~is_organism).sum()) > 20:  # enough for its mixtures of colours
        cv2.setRNGSeed(0)
        models = np.zeros((2, 1, 65))
        cv2.grabCut(small, states, (0, 0, 0, 0), models[0], models[1], 1, cv2.GC_INIT_WITH_MASK)
    mask = np.zeros(is_marked.shape, bool)
    mask[box] = resized_mask(filled(states % 2 == 1), full)
    return mask


def _frequency(colours: np.ndarray, region: np.ndarray) -> np.ndarray:
    """How common each pixel's colour is in a region."""
    from scipy.ndimage import gaussian_filter

    red, green, blue = np.moveaxis(colours // (256 // _LEVELS), 2, 0).astype(np.intp)
    bins = (red * _LEVELS + green) * _LEVELS + blue
    counts = np.bincount(bins[region], minlength=_LEVELS**3) / max(1, region.sum())
    return gaussian_filter(counts.reshape((_LEVELS,) * 3), 0.5).ravel()[bins]
