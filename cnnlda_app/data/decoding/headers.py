"""Tell from a file's header which library decodes it, and how much memory that takes."""

import contextlib
import math
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import IO

import imagecodecs
import pillow_heif
from PIL import ExifTags, Image, TiffImagePlugin

from cnnlda_app.data.decoding.bands import Bands
from cnnlda_app.data.decoding.tiff import SIGNATURES, Tiff
from cnnlda_app.errors import UserError

MAX_PIXELS = 250_000_000
MAX_VALUES = 4 * 10**9  # over all the pages and bands of a TIFF
_MAX_TIFF_MEMORY = 16 * 10**9
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "HEIF", "AVIF", "JPEG2000")
# Bytes to a pixel, for the decoder's own buffers and the copies made up to the working size.
_MEMORY_BY_FORMAT = {"JPEG2000": 28, "WEBP": 20, "HEIF": 16, "AVIF": 16}
_USUAL_MEMORY = 12
_PNG_DEPTH_AT = 24
_JPEG_2000_HEADER_BYTES = 1 << 24
_JPEG_2000_START, _JPEG_2000_DEPTH_AT = b"\xff\x4f\xff\x51", 42

pillow_heif.register_heif_opener(thumbnails=False)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # on odd metadata
TiffImagePlugin.READ_LIBTIFF = True  # Pillow's own reader garbles planar 16-bit colour
Image.core.set_block_size(64 << 20)  # malloc would keep smaller blocks, once for each thread
Image.MAX_IMAGE_PIXELS = None  # `read_header` has the limit, with a message of our own


@dataclass(frozen=True)
class Header:
    """An image that is yet to be decoded.

    Attributes:
        load: Decodes it. A Pillow image knows its own orientation; bands have `orientation`.
        longest_side: In pixels, as the file has it.
        memory: About the most bytes that decoding takes.
        remarks: How several pages or channels become one picture.
    """

    load: Callable[[], Image.Image | Bands]
    longest_side: int
    memory: int
    profile: bytes | None
    orientation: int = 1
    remarks: tuple[str, ...] = ()


@contextlib.contextmanager
def blaming_the_file() -> Iterator[None]:
    """Report any failure but a lack of memory as a UserError about the file."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Image.UnidentifiedImageError:
        raise UserError("damaged, or not an image in a format that can be read") from None
    except Exception as error:  # decoders fail in many ways
        raise UserError(f"damaged image ({error})") from error


def read_header(source: IO[bytes], min_side: int, *, is_format_1: bool = False) -> Header:
    """Read the header. A JPEG will be decoded reduced, its longer side `min_side` or more."""
    with blaming_the_file():
        if _is_tiff(source):
            return _tiff_header(source, is_format_1)
        image = _open(source)
        if image.format == "JPEG2000":
            image.info["icc_profile"] = _jpeg_2000_profile(source)
        if not is_format_1 or image.format == "JPEG2000":
            deep = _deep_header(source, image)
            if deep:
                return deep
        full_size = image.size
        image.draft(None, fitted_size(full_size, min_side))
        # A progressive JPEG is held whole, however small it is drafted.
        size = full_size if "progressive" in image.info else image.size
        is_film = image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False)
        remarks = ("Only the first frame was read",) if is_film else ()
        return replace(_pillow_header(image, size, remarks), longest_side=max(full_size))


def check_header(source: IO[bytes]) -> None:
    """Refuse, from as little of it as can be, a file that is no image or is past the limit."""
    is_tiff = _is_tiff(source)
    with blaming_the_file():
        try:
            _open(source)
        except (OSError, ValueError):
            if not is_tiff:  # Pillow does not know every TIFF
                raise


def fitted_size(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    """A size in the same proportions, and never a larger one."""
    scale = min(1, longest_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _is_tiff(source: IO[bytes]) -> bool:
    source.seek(0)
    signature = source.read(4)
    source.seek(0)
    return signature in SIGNATURES


def _open(source: IO[bytes]) -> Image.Image:
    source.seek(0)
    try:
        image = Image.open(source, formats=_FORMATS)
    except OSError as error:
        # So says Pillow both of a damaged WebP and of one for which it finds no memory.
        if "could not create decoder" not in str(error):
            raise
        source.seek(0)
        imagecodecs.webp_decode(source.read())
        raise MemoryError from error
    _check_size(*image.size)
    return image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(
            f"{width:,} × {height:,} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )


def _memory(image: Image.Image, size: tuple[int, int]) -> int:
    return math.prod(size) * _MEMORY_BY_FORMAT.get(image.format or "", _USUAL_MEMORY)


def _pillow_header(
    image: Image.Image, size: tuple[int, int], remarks: tuple[str, ...] = ()
) -> Header:
    profile = image.info.get("icc_profile")
    return Header(lambda: image, max(size), _memory(image, size), profile, remarks=remarks)


def _jpeg_2000_profile(source: IO[bytes]) -> bytes | None:
    """Read the ICC profile from its box, which Pillow skips."""
    source.seek(0)
    boxes = source.read(_JPEG_2000_HEADER_BYTES).partition(_JPEG_2000_START)[0]
    found = re.search(rb"(?s)(.{4})colr[\x02\x03]..", boxes)
    return boxes[found.end() : found.start() + int.from_bytes(found[1])] if found else None


def _deep_header(source: IO[bytes], image: Image.Image) -> Header | None:
    """For a PNG or JPEG 2000 of more than 8 bits, of which Pillow would keep only the top 8."""
    if image.format not in ("PNG", "JPEG2000"):
        return None
    source.seek(0)
    if image.format == "PNG":
        depth, decoder = source.read(_PNG_DEPTH_AT + 1)[-1], imagecodecs.png_decode
    else:
        start = source.read(_JPEG_2000_HEADER_BYTES)
        depth = (start[start.index(_JPEG_2000_START) + _JPEG_2000_DEPTH_AT] & 0x7F) + 1
        decoder = imagecodecs.jpeg2k_decode
    if depth <= 8:
        return None

    def load() -> Bands:
        source.seek(0)
        return Bands.from_samples(decoder(source.read()), 2**depth - 1)

    exif = image.getexif() if "exif" in image.info else {}
    orientation = exif.get(ExifTags.Base.Orientation, 1)
    memory, profile = 2 * _memory(image, image.size), image.info.get("icc_profile")
    return Header(load, max(image.size), memory, profile, orientation)


def _tiff_header(source: IO[bytes], is_format_1: bool) -> Header:
    """Pillow takes ordinary TIFFs and those in CMYK or Lab, and tifffile all others."""
    try:
        with blaming_the_file():
            tiff = Tiff(source)
            is_cut_short = tiff.is_cut_short
            is_for_pillow = tiff.is_ordinary or not tiff.has_bands
            is_for_pillow |= is_format_1 and not tiff.is_garbled_by_pillow
    except UserError:  # libtiff forgives some faults in the tags that tifffile does not
        image = _open(source)
        return _pillow_header(image, image.size)
    _check_size(*tiff.size)
    if is_cut_short:
        raise UserError("damaged image (its last pages are missing)")
    remarks = tuple(tiff.remarks(is_read_whole=tiff.is_ordinary or not is_for_pillow))
    if is_for_pillow:
        with contextlib.suppress(Image.UnidentifiedImageError):
            return _pillow_header(_open(source), tiff.size, remarks)
    if not tiff.has_bands:
        raise UserError("a TIFF in a colour space that cannot be read: save it as RGB or grey")
    if tiff.values > MAX_VALUES or tiff.memory > _MAX_TIFF_MEMORY:
        raise UserError(
            f"past the limit of {MAX_VALUES // 10**9} billion values, and "
            f"{_MAX_TIFF_MEMORY // 10**9} GB of memory, to the pages and channels of a TIFF"
        )
    memory = tiff.memory + math.prod(tiff.size) * _USUAL_MEMORY
    remarks = tuple(tiff.remarks(is_read_whole=True))
    return Header(tiff.read, max(tiff.size), memory, tiff.profile, tiff.orientation, remarks)
