"""The one decoder: any photograph to upright 8-bit sRGB pixels, at working size."""

import hashlib
import io
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

WORKING_SIDE = 448


def decode(source: Path | IO[bytes]) -> np.ndarray:
    """Pixels of shape (height, width, channels), at most `WORKING_SIDE` along either side."""
    with Image.open(source) as image:
        image.thumbnail((WORKING_SIDE, WORKING_SIDE))
        return np.asarray(image.convert("RGB"))


def content_id(pixels: np.ndarray) -> str:
    """Names what an image shows, whichever file it came in."""
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()[:32]


def as_picture(pixels: np.ndarray) -> Image.Image:
    """Pixels of one or three channels as a Pillow image."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def encode(pixels: np.ndarray, longest_side: int) -> bytes:
    """A PNG to show in a page."""
    picture = as_picture(pixels)
    picture.thumbnail((longest_side, longest_side))
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
