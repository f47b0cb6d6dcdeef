"""Lift an organism off its background, leaving none of that in its edge."""

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import grown, opened, reached, shrunk

_MIN_CONTRAST = 20  # of 255; with less, the mask decides
_FAR_WEIGHT = 1e-3
_EDGE_BLUR, _EDGE_SLOPE, _RIM = 1.4, 3, 2  # in pixels of the canvas


def matte(colours: np.ndarray, mask: np.ndarray, band: int) -> tuple[np.ndarray, np.ndarray]:
    """The organism's own colours, and its opacity from 0 to 1, for a mask right to `band` pixels.

    A pixel at the edge is I = αF + (1 − α)B. F and B are spread in from either side, and α is
    the projection of I − B on F − B. Every pixel that is not surely organism then takes the colour
    F, so no halo is left.
    """
    pixels = colours.astype(np.float32)
    inside, outside = _inside(mask, band), ~grown(mask, band)
    opacity, own = mask.astype(np.float32), spread(pixels, inside, band)
    if outside.any():
        edge = np.nonzero(~inside & ~outside)
        behind = spread(pixels, outside, band)[edge]
        towards, doubt = own[edge] - behind, _MIN_CONTRAST**2
        mixed = ((pixels[edge] - behind) * towards).sum(axis=1) + doubt * opacity[edge]
        opacity[edge] = (mixed / ((towards**2).sum(axis=1) + doubt)).clip(0, 1)
    return own, opacity


def spread(pixels: np.ndarray, known: np.ndarray, band: int) -> np.ndarray:
    """The known pixels, and elsewhere the mean of those near by, or of all where none is near."""
    window, flags = (4 * band + 1,) * 2, known.view(np.uint8)
    overall = np.array(cv2.mean(pixels, flags)) * _FAR_WEIGHT
    sums = cv2.add(cv2.blur(cv2.copyTo(pixels, flags), window), overall)
    weights = cv2.blur(known.astype(np.float32), window) + np.float32(_FAR_WEIGHT)
    return cv2.copyTo(pixels, flags, cv2.divide(sums, cv2.merge([weights] * 3)))


def evened(colours: np.ndarray, opacity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give every edge one smoothness, and the colour just inside it.

    A rough or a tinged edge tells what it was cut from. Legs and antennae stay as they are.
    """
    body = ((cv2.GaussianBlur(opacity, (0, 0), _EDGE_BLUR) - 0.5) * _EDGE_SLOPE + 0.5).clip(0, 1)
    is_body = body > 0.5
    limbs = reached(~grown(is_body, 1) & (opacity > 0.15), ~grown(is_body, 3), 8)
    if (core := shrunk(is_body, _RIM)).any():
        near = grown(core, _RIM + 1).view(np.uint8)
        colours = cv2.copyTo(spread(colours, core, 1), near, colours.copy())
    return colours, np.where(grown(limbs, 2), np.maximum(body, opacity), body)


def _inside(mask: np.ndarray, band: int) -> np.ndarray:
    """The pixels that are surely organism. A thin leg has none, since the board tinges it all."""
    inside = opened(shrunk(mask, band), band)
    return inside if inside.any() else mask
