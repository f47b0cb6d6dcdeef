"""Photographs to prepare, from a stored dataset or from a new file."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from cnnlda_app.data.images import scan_image
from cnnlda_app.data.intake.reading import read_photograph
from cnnlda_app.data.intake.sources import Entry
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.data.rendering import Rendering
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.masks import read_mask
from cnnlda_app.data.store.originals import rendering_of
from cnnlda_app.data.store.photographs import ORIGINALS, read_given_mask
from cnnlda_app.util.damage import reading


def stored_shots(dataset: StoredDataset, ids: Iterable[int]) -> Iterator[Shot]:
    """Those of these images, in order."""
    ids, rendering = list(ids), rendering_of(dataset.images)
    originals = dataset.images["original"].loc[ids]
    for image_id, pixels, name in zip(ids, dataset.pixels(ids), originals, strict=True):
        opener = partial(_open, dataset.folder / ORIGINALS / name) if name else None
        yield Shot(pixels, read_mask(dataset, image_id), opener, rendering)


def new_shot(entry: Entry, rendering: Rendering) -> Shot:
    """A file, read as its dataset's were. Raises UserError if it or its mask cannot be used."""
    content = read_photograph(entry)
    scan = scan_image(io.BytesIO(content), rendering)
    mask = read_given_mask(read_photograph(entry.mask), scan) if entry.mask else scan.opacity
    return Shot(scan.pixels(rendering.backdrop), mask, partial(io.BytesIO, content), rendering)


def _open(path: Path) -> IO[bytes]:
    with reading(path):
        return path.open("rb")
