"""What a photograph's file says of how it was taken."""

import contextlib
import math
import re
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from cnnlda_app.data.decoding.headers import blaming_the_file
from cnnlda_app.errors import UserError

FACTS = ("camera", "date", "exposure", "grey or colour")
_TAG = ExifTags.Base


def read_facts(original: Path | None, shape: tuple[int, ...]) -> tuple[dict[str, str], list[int]]:
    """Each of `FACTS`, empty if unknown, and the frame's shorter and longer side.

    `shape` is that of the stored pixels, which stand in for a file that Pillow cannot open.
    """
    tags: dict[int, Any] = {}
    size = shape[:2]
    if original:
        with contextlib.suppress(UserError), blaming_the_file(), Image.open(original) as picture:
            size = picture.size
            exif = Image.Image.getexif(picture)  # PNG's own method decodes every pixel
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    day = re.match(r"\d{4}\D\d\d\D\d\d", str(tags.get(_TAG.DateTimeOriginal)))
    camera = (str(tags.get(tag, "")) for tag in (_TAG.Make, _TAG.Model, _TAG.LensModel))
    settings = (_TAG.ExposureTime, _TAG.FNumber, _TAG.ISOSpeedRatings)
    facts = {
        "camera": " ".join(camera).strip(),
        "date": day[0] if day else "",
        "exposure": " ".join(_doublings(tags.get(tag)) for tag in settings).strip(),
        "grey or colour": "grey" if shape[2] == 1 else "colour",
    }
    return facts, sorted(size)


def _doublings(setting: Any) -> str:
    """Its rounded logarithm, so that an automatic exposure's small changes do not count."""
    try:
        return str(round(math.log2(float(setting))))
    except (TypeError, ValueError, ArithmeticError):
        return ""
