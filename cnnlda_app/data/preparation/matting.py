"""Lift an organism off its background, leaving none of that in its edge."""

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import grown, opened, shrunk

_MIN_CONTRAST = 20  # of 255; with less, the mask decides


def matte(colours: np.ndarray, mask: np.ndarray, band: int) -> tuple[np.ndarray, np.ndarray]:
    """The organism's own colours, and its opacity from 0 to 1, for a mask right to `band` pixels.

    A pixel at the edge is I = αF + (1 − α)B. F and B are spread in from either side, and α is
    the projection of I − B on F − B. The pixel then takes the colour F, so no halo is left.
    """
    pixels = colours.astype(np.float32)
    inside, outside = _inside(mask, band), ~grown(mask, band)
    opacity = mask.astype(np.float32)
    edge = np.nonzero(~inside & ~outside)
    own = _spread(pixels, inside, band, edge)
    if outside.any():
        behind = _spread(pixels, outside, band, edge)
        contrast = ((own - behind) ** 2).sum(axis=1)
        mixed = ((pixels[edge] - behind) * (own - behind)).sum(axis=1)
        doubt = _MIN_CONTRAST**2
        opacity[edge] = ((mixed + doubt * opacity[edge]) / (contrast + doubt) * 1.2 - 0.1).clip(
            0, 1
        )
    pixels[edge] = own
    return pixels, opacity


def given_matte(colours: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """The organism's own colours, where the user has given its opacity."""
    pixels, inside = colours.astype(np.float32), opacity > 0.95
    if inside.any():
        edge = np.nonzero(~inside & (opacity > 0))
        pixels[edge] = _spread(pixels, inside, 1, edge)
    return pixels


def _inside(mask: np.ndarray, band: int) -> np.ndarray:
    """The pixels that are surely organism. A wide band would swallow legs, so those keep a core."""
    inside = shrunk(mask, band)
    if band > 1:
        inside |= shrunk(mask, 1) & ~opened(mask, band + 1) & shrunk(mask, (band + 1) // 2)
    return inside if inside.any() else mask


def _spread(
    pixels: np.ndarray, known: np.ndarray, band: int, places: tuple[np.ndarray, ...]
) -> np.ndarray:
    """At some places, the mean of the known pixels near by, or of all of them where none is."""
    window, flags = (4 * band + 1,) * 2, known.view(np.uint8)
    sums = cv2.blur(cv2.copyTo(pixels, flags), window)[places]
    weights = cv2.blur(known.astype(np.float32), window)[places][:, None]
    overall = np.array(cv2.mean(pixels, flags)[:3], np.float32)
    return (sums + 1e-3 * overall) / (weights + 1e-3)
