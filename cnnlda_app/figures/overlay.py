"""Evidence, painted over the image that it was found in."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from cnnlda_app.data.images import as_picture

FOR, AGAINST = (213, 60, 0), (0, 114, 178)
_WIDTH = 320


def overlay(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The image in pale grey, tinted red where it speaks for a class and blue where against."""
    size = (_WIDTH, max(1, round(_WIDTH * image.shape[0] / image.shape[1])))
    grey = np.asarray(as_picture(image).convert("L").resize(size, Image.Resampling.BICUBIC), float)
    smooth = gaussian_filter(weights, min(weights.shape) / 24)
    share = np.asarray(
        Image.fromarray((smooth / (np.abs(smooth).max() or 1)).astype(np.float32)).resize(size)
    )
    tint = np.where(share[..., None] > 0, FOR, AGAINST)
    opacity = 0.75 * np.clip(np.abs(share), 0, 1)[..., None] ** 1.3
    return (
        ((90 + 0.65 * grey[..., None]) * (1 - opacity) + tint * opacity)
        .clip(0, 255)
        .astype(np.uint8)
    )
