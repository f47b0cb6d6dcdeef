"""Bring images of any shape to a network's input size, cropping nothing."""

import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from cnnlda_app.data.images import WORKING_SIDE, as_picture
from cnnlda_app.util.records import Record

STRIDE = 32
_PLAIN_WITHIN = 45  # of 255, in each channel


class Framing(Record):
    """Everything that decides which pixels a network is given."""

    size: tuple[int, int]
    fit: str
    background: str = "keep"  # some runs of format 1 have "blank"
    channels: int = 3
    is_mirrored: bool = False
    shift: tuple[int, int] = (0, 0)

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """From (any height, any width, 1 or 3) to (*size, channels)."""
        if pixels.shape[:2] != self.size:
            pixels = _pad(pixels, self.size) if self.fit == "pad" else _resize(pixels, self.size)
        if self.background == "blank":
            pixels = _blank(pixels)
        if self.is_mirrored:
            pixels = pixels[:, ::-1]
        if any(self.shift):
            down, right = self.shift
            padded = np.pad(pixels, ((down, 0), (right, 0), (0, 0)), mode="edge")
            pixels = padded[: self.size[0], : self.size[1]]
        if pixels.shape[2] > self.channels:
            return np.asarray(as_picture(pixels).convert("L"))[..., None]
        return pixels if pixels.shape[2] == self.channels else pixels.repeat(3, axis=2)


def natural_size(image_sizes: ArrayLike, *, min_side: int, max_area: int) -> tuple[int, int]:
    """The input size for images of the given (n, 2) heights and widths.

    A size that most images have is kept if it is within bounds. Otherwise the median size is
    brought within bounds and rounded to the stride of the networks.
    """
    sizes = np.asarray(image_sizes)
    height, width = np.median(sizes, axis=0)
    scale = max(min(1, math.sqrt(max_area / (height * width))), min_side / min(height, width))
    if scale == 1 and (sizes == (height, width)).all(axis=1).mean() > 0.5:
        return int(height), int(width)
    rows, columns = (
        min(WORKING_SIDE, STRIDE * max(1, round(side * scale / STRIDE))) for side in (height, width)
    )
    return rows, columns


def _resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    resized = as_picture(pixels).resize(size[::-1], Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(*size, -1)


def _pad(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scale to fit, and centre on the median colour of the image's own border."""
    scale = min(size[0] / pixels.shape[0], size[1] / pixels.shape[1])
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    if (height, width) != pixels.shape[:2]:
        pixels = _resize(pixels, (height, width))
    if (height, width) == size:
        return pixels
    framed = np.empty((*size, pixels.shape[2]), np.uint8)
    framed[0] = _border_colour(pixels)
    framed[1:] = framed[0]
    top, left = (size[0] - height) // 2, (size[1] - width) // 2
    framed[top : top + height, left : left + width] = pixels
    return framed


def _blank(pixels: np.ndarray) -> np.ndarray:
    """Whiten what is near the border's colour and can be reached from the border."""
    from scipy.ndimage import label

    is_alike = np.abs(pixels - _border_colour(pixels).astype(int)).max(axis=2) <= _PLAIN_WITHIN
    regions = label(np.pad(is_alike, 1, constant_values=True))[0]
    return np.where(regions[1:-1, 1:-1, None] == regions[0, 0], np.uint8(255), pixels)


def _border_colour(pixels: np.ndarray) -> np.ndarray:
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return np.sort(border, axis=0, kind="stable")[len(border) // 2]
