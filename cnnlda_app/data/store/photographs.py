"""Keep one photograph: its original untouched, under the hash of its bytes, and its mask."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cnnlda_app.data.decoding.memory import MemoryBudget
from cnnlda_app.data.decoding.outlines import align_outline, read_outline
from cnnlda_app.data.images import Scan, scan_image
from cnnlda_app.data.intake.reading import needing_memory_for, read_photograph
from cnnlda_app.data.intake.sources import Entry, Skipped
from cnnlda_app.data.rendering import Exposure, Rendering, hiding_backdrops, is_on_white
from cnnlda_app.data.store.masks import write_mask
from cnnlda_app.errors import UserError

ORIGINALS = "originals"
_FILES = MemoryBudget(500 * 10**6)  # for the files that are held in memory


@dataclass(frozen=True, slots=True)
class Photograph:
    """What is known of a kept photograph, less its pixels. The names are of stored files.

    Attributes:
        hidden_by: For a cut-out, its `hiding_backdrops`.
        unused_mask: The file beside it, if that could not serve as its mask.
    """

    file: str
    original: str
    mask: str
    mask_original: str
    exposure: Exposure | None
    hidden_by: list[int] | None
    is_on_white: bool
    remarks: tuple[str, ...]
    unused_mask: Skipped | None


def keep_photograph(folder: Path, entry: Entry, rendering: Rendering) -> tuple[Photograph, Scan]:
    """Decode and keep a photograph. Raises UserError if it is unreadable, or MemoryError."""
    with _FILES.holding(entry.size):
        content = read_photograph(entry)
        scan = scan_image(io.BytesIO(content), rendering)
        original = _write_original(folder, content, entry)
    del content
    opacity, mask_original, unused_mask = scan.opacity, "", None
    if entry.mask:
        try:
            opacity, mask_original = _keep_mask(folder, entry.mask, scan)
        except UserError as error:
            unused_mask = Skipped(file=entry.mask.name, reason=str(error))
    photograph = Photograph(
        file=entry.name,
        original=original,
        mask="" if opacity is None else write_mask(folder, opacity),
        mask_original=mask_original,
        exposure=scan.exposure,
        hidden_by=None if scan.opacity is None else hiding_backdrops(scan.colours, scan.opacity),
        is_on_white=scan.opacity is None and is_on_white(scan.colours),
        remarks=scan.remarks,
        unused_mask=unused_mask,
    )
    return photograph, scan


def rescan(folder: Path, photograph: Photograph, rendering: Rendering) -> Scan:
    """Decode a kept original again."""
    with (
        needing_memory_for(photograph.file),
        (folder / ORIGINALS / photograph.original).open("rb") as file,
    ):
        return scan_image(file, rendering)


def read_given_mask(content: bytes, photograph: Scan) -> np.ndarray:
    """The opacity that a mask's file gives a photograph."""
    outline = read_outline(io.BytesIO(content))
    if outline is None:
        raise UserError("named as a mask, but looks like a photograph: rename it to import it")
    opacity = align_outline(outline, photograph)
    return opacity if photograph.opacity is None else np.minimum(opacity, photograph.opacity)


def _keep_mask(folder: Path, mask: Entry, photograph: Scan) -> tuple[np.ndarray, str]:
    with _FILES.holding(mask.size):
        content = read_photograph(mask)
        return read_given_mask(content, photograph), _write_original(folder, content, mask)


def _write_original(folder: Path, content: bytes, entry: Entry) -> str:
    name = hashlib.sha256(content).hexdigest()[:32] + entry.suffix
    (folder / ORIGINALS / name).write_bytes(content)
    return name
