"""The one decoder: any photograph to upright 8-bit sRGB pixels, at working size."""

import base64
import contextlib
import hashlib
import io
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, TiffImagePlugin

from cnnlda_app.data.decoding.bands import Bands, in_8_bits
from cnnlda_app.data.decoding.headers import Header, blaming_the_file, fitted_size, read_header
from cnnlda_app.data.decoding.memory import MemoryBudget
from cnnlda_app.data.rendering import (
    WHITE,
    Exposure,
    Rendering,
    Scale,
    hiding_backdrops,
    measure_exposure,
)
from cnnlda_app.errors import UserError

WORKING_SIDE = 448
SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
    ".bmp",
    ".gif",
    ".heic",
    ".heif",
    ".avif",
    ".jp2",
    ".j2k",
    ".j2c",
    ".jpc",
    ".jpf",
    ".jpx",
    ".btf",
    ".tf8",
)
_SRGB = ImageCms.createProfile("sRGB")
_DECODING = MemoryBudget(10**9)  # shared by all the threads of a process


@dataclass(frozen=True)
class Scan:
    """An upright image at working size, not yet laid on a backdrop.

    Attributes:
        colours: (height, width, 3), in sRGB.
        opacity: (height, width), if anything is transparent.
        exposure, scale: The range of deep samples, and the one that brought them to 8 bits.
        orientation: The EXIF orientation that was applied.
        remarks: How several pages or channels became one picture.
    """

    colours: np.ndarray
    opacity: np.ndarray | None
    exposure: Exposure | None
    scale: Scale | None
    orientation: int
    remarks: tuple[str, ...]

    def pixels(self, backdrop: int | None) -> np.ndarray:
        """(height, width, channels), on white unless a grey is given. Grey has one channel."""
        pixels = self.colours
        if self.opacity is not None:
            picture, grey = Image.fromarray(pixels), WHITE if backdrop is None else backdrop
            ground = Image.new("RGB", picture.size, (grey, grey, grey))
            pixels = np.asarray(Image.composite(picture, ground, Image.fromarray(self.opacity)))
        red, green, blue = pixels[..., 0], pixels[..., 1], pixels[..., 2]
        return pixels[..., :1].copy() if (red == green).all() and (red == blue).all() else pixels


def decode(source: IO[bytes], rendering: Rendering | None = None) -> np.ndarray:
    """Pixels (height, width, channels), at most `WORKING_SIDE` a side. Grey has one channel.

    With no `rendering`, the image is treated as a dataset of its own.
    """
    scan = scan_image(source, rendering or Rendering())
    if rendering is None and scan.opacity is not None:
        rendering = Rendering().with_backdrop([hiding_backdrops(scan.colours, scan.opacity)])
    return scan.pixels(rendering.backdrop if rendering else None)


def scan_image(
    source: IO[bytes],
    rendering: Rendering,
    resampling: Image.Resampling = Image.Resampling.BILINEAR,
    *,
    side: int = WORKING_SIDE,
) -> Scan:
    """Decode a file to at most `side` pixels a side.

    A fault in it is a UserError, and a lack of memory a MemoryError.
    """

    def header() -> Header:
        return read_header(source, side, is_format_1=rendering.is_format_1)

    first, memory = None, 0
    with contextlib.suppress(MemoryError):
        first = header()
        memory = first.memory
        with contextlib.suppress(UserError), _DECODING.holding(memory):
            return _scan(first, rendering, resampling, side)
    del first
    # Many decoders report a lack of memory as damage. So try again with no other at work, and
    # believe in the damage only if the memory was there to be had.
    with _DECODING.holding(_DECODING.total):
        try:
            return _scan(header(), rendering, resampling, side)
        except UserError as error:
            reason = str(error)
        np.empty(memory, np.uint8)
    raise UserError(reason)


def upright(picture: Image.Image, orientation: int) -> Image.Image:
    """The image, rotated as its EXIF orientation says."""
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def content_id(pixels: np.ndarray) -> str:
    """A hash of the pixels, the same whichever file they came in."""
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


def as_address(pixels: np.ndarray, longest_side: int = WORKING_SIDE) -> str:
    """A PNG as a data URL."""
    return "data:image/png;base64," + base64.b64encode(encode(pixels, longest_side)).decode()


def _scan(header: Header, rendering: Rendering, resampling: Image.Resampling, side: int) -> Scan:
    exposure, scale = None, None
    with blaming_the_file():
        loaded = header.load()
        if isinstance(loaded, Bands):
            if loaded.needs_scale:
                exposure = measure_exposure(loaded.colours, loaded.stated_white)
                scale = rendering.scale_for(exposure)
            orientation = header.orientation
            picture = upright(loaded.picture(scale or (0, WHITE)), orientation)
        else:
            orientation = loaded.getexif().get(ExifTags.Base.Orientation, 1)
            ImageOps.exif_transpose(loaded, in_place=True)
            picture = _in_usual_mode(loaded)
        if picture.size != (size := fitted_size(picture.size, side)):
            # Pillow weights colours by their opacity, so hidden ones do not bleed in.
            picture = picture.resize(size, resampling, reducing_gap=2)
        opacity = np.asarray(picture.getchannel("A")) if picture.mode == "RGBA" else None
        if opacity is not None and opacity.min() == WHITE:
            opacity = None
        colours = np.asarray(_in_srgb(picture, header.profile))
    return Scan(colours, opacity, exposure, scale, orientation, header.remarks)


def _in_usual_mode(image: Image.Image) -> Image.Image:
    """As L, RGB, CMYK or LAB, or as RGBA if anything may be transparent."""
    if image.mode.startswith(("I", "F")):
        return _as_in_format_1(image)
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK", "LAB") else image.convert("RGB")


def _as_in_format_1(image: Image.Image) -> Image.Image:
    """Deep grey, for the datasets and runs that were made before images shared a scale."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    whites = (1, 255) if image.mode == "F" else ()
    grey = in_8_bits(values, (0, next((w for w in whites if values.max() <= w * 1.5), 65535)))
    if getattr(image, "tag_v2", {}).get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:
        grey = WHITE - grey  # Pillow honours "white is zero" only in 8 bits
    grey[values == image.info.get("transparency")] = WHITE
    return Image.fromarray(grey)


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        # Viewers ignore a profile that is broken or does not suit the image, and so do we.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if source.profile.xcolor_space == "GRAY":
                picture = picture.convert("L")
            picture = ImageCms.profileToProfile(picture, source, _SRGB, outputMode="RGB") or picture
    return picture.convert("RGB")
