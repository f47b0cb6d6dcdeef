"""The one decoder: any photograph to upright 8-bit sRGB pixels, at working size."""

import base64
import contextlib
import hashlib
import io
import warnings
from collections.abc import Iterator
from typing import IO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin

from cnnlda_app.errors import UserError

WORKING_SIDE = 448
MOST_PIXELS = 250_000_000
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
)
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "HEIF", "AVIF")
_SRGB = ImageCms.createProfile("sRGB")

pillow_heif.register_heif_opener(thumbnails=False)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # on odd metadata
TiffImagePlugin.READ_LIBTIFF = True  # Pillow's own reader garbles planar 16-bit colour
Image.MAX_IMAGE_PIXELS = None  # `opened` has the limit, with a message of our own


@contextlib.contextmanager
def opened(source: IO[bytes]) -> Iterator[Image.Image]:
    """An image of which only the header has been read. Any fault in the file is a UserError."""
    try:
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise UserError(
                    f"{image.width:,} × {image.height:,} pixels is past the limit of "
                    f"{MOST_PIXELS // 10**6} megapixels"
                )
            yield image
    except UserError:
        raise
    except Image.UnidentifiedImageError:
        raise UserError("damaged, or not an image in a format that can be read") from None
    except Exception as error:  # decoders fail in many ways
        raise UserError(f"damaged image ({error})") from error


def decode(source: IO[bytes]) -> np.ndarray:
    """Pixels (height, width, channels), at most `WORKING_SIDE` a side. Grey has one channel.

    Whatever is transparent becomes white.
    """
    with opened(source) as image:
        profile = image.info.get("icc_profile")
        image.draft(None, _working_size(image))
        ImageOps.exif_transpose(image, in_place=True)
        picture = _in_8_bits(image)
        if picture.size != (size := _working_size(picture)):
            # Pillow weights colours by their opacity, so hidden ones do not bleed in.
            picture = picture.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
        pixels = np.asarray(_in_srgb(picture, profile))
    is_grey = (pixels[..., 0] == pixels[..., 1]).all() and (pixels[..., 0] == pixels[..., 2]).all()
    return pixels[..., :1].copy() if is_grey else pixels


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


def as_address(pixels: np.ndarray, longest_side: int = WORKING_SIDE) -> str:
    """A PNG that is its own address."""
    return "data:image/png;base64," + base64.b64encode(encode(pixels, longest_side)).decode()


def _working_size(image: Image.Image) -> tuple[int, int]:
    scale = min(1, WORKING_SIDE / max(image.size))
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def _in_8_bits(image: Image.Image) -> Image.Image:
    """As L, RGB, CMYK or LAB, or as RGBA if anything may be transparent."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = (
            65535
            if image.mode != "F"
            else next(w for w in (1, 255, np.inf) if values.max() <= w * 1.5)
        )
        grey = np.clip(values * (255 / min(white, 65535)) + 0.5, 0, 255).astype(np.uint8)
        if getattr(image, "tag_v2", {}).get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:
            grey = 255 - grey  # Pillow honours "white is zero" only in 8 bits
        grey[values == image.info.get("transparency")] = 255
        return Image.fromarray(grey)
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK", "LAB") else image.convert("RGB")


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    opacity = picture.getchannel("A") if picture.mode == "RGBA" else None
    if profile:
        # Viewers ignore a profile that is broken or does not suit the image, and so do we.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if source.profile.xcolor_space == "GRAY":
                picture = picture.convert("L")
            picture = ImageCms.profileToProfile(picture, source, _SRGB, outputMode="RGB") or picture
    picture = picture.convert("RGB")
    return (
        Image.composite(picture, Image.new("RGB", picture.size, "white"), opacity)
        if opacity
        else picture
    )
