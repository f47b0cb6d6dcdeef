"""A dataset's prepared images, their masks and their measures, as files."""

import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cnnlda_app.data.images import encode
from cnnlda_app.data.spreadsheet import as_csv
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.prepared import MEASURES, Prepared
from cnnlda_app.data.store.preparing import Preparation
from cnnlda_app.errors import UserError
from cnnlda_app.util.files import atomic_file
from cnnlda_app.util.progress import Progress

_TABLE = "measures.csv"
_COLUMNS = ["route", "certainty", "doubt", *MEASURES, "poses"]
_MAX_NAME_BYTES = 200
# What some file system forbids: certain characters, a dot or space at the end, and device names.
_FORBIDDEN = re.compile(r'(?i)[\x00-\x1f<>:"\\|?*]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))')


def measures_table(dataset: StoredDataset, preparation: Preparation) -> pd.DataFrame:
    """By image id: its file, how it was prepared, and the organism's size and angle."""
    files = dataset.images[["file"]]
    if preparation.prepared:
        return files.join(preparation.prepared.photographs[_COLUMNS], how="inner")
    facts = {"route": "whole", "certainty": 0.0, "doubt": preparation.guide.habits.why_whole}
    return files.assign(**facts, **dict.fromkeys(MEASURES, np.nan), poses=1)


class PreparedExport:
    """`images/NAME.png` and `masks/NAME.png` for each photograph, and a table of them all."""

    def __init__(self, dataset: StoredDataset, preparation: Preparation) -> None:
        if preparation.prepared is None:
            raise UserError(
                f"There is nothing to export: the images of {dataset.record.name} stay whole, "
                f"since {preparation.guide.habits.why_whole}."
            )
        self._prepared: Prepared = preparation.prepared
        table = measures_table(dataset, preparation)
        names = _png_names(table["file"])
        self._table = table.assign(image="images/" + names, mask="masks/" + names)

    def write(self, folder: Path, progress: Progress, *, replace: bool) -> list[Path]:
        """Write the files. Unless told to `replace` them, write none if any is there already."""
        names = [_TABLE, *self._table["image"], *self._table["mask"]]
        if not replace and (taken := next((n for n in names if (folder / n).exists()), None)):
            raise UserError(
                f"{folder / taken} exists, so nothing was written. "
                "Choose a new folder, or ask to replace the files."
            )
        for done, (name, content) in enumerate(self._files()):
            progress("Writing the files", done, len(names))
            with atomic_file(folder / name, durable=False) as file:
                file.write(content)
        return [folder / name for name in names]

    def zipped(self) -> Iterator[bytes]:
        """The files as a zip, piece by piece."""
        pipe = _Pipe()
        with zipfile.ZipFile(pipe, "w") as archive:
            for name, content in self._files():
                archive.writestr(name, content)
                yield pipe.drain()
        yield pipe.drain()

    def _files(self) -> Iterator[tuple[str, bytes]]:
        yield _TABLE, as_csv(self._table)
        images = self._prepared.best_poses(self._table.index)
        for row, image in zip(self._table.itertuples(), images, strict=True):
            mask = self._prepared.mask(row.Index) | (row.route == "whole")
            yield row.image, encode(image, max(image.shape))
            yield row.mask, encode(mask[..., None] * np.uint8(255), max(mask.shape))


class _Pipe(io.RawIOBase):
    """Holds what is written to it until that is taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: bytes) -> int:  # type: ignore[override]
        self._pieces.append(bytes(piece))
        return len(piece)

    def drain(self) -> bytes:
        content, self._pieces = b"".join(self._pieces), []
        return content


def _png_names(files: pd.Series) -> pd.Series:
    """Relative paths that differ on any file system. A repeat becomes "NAME (2).png"."""
    names, repeats = [], dict[str, int]()
    for stem in map(_safe_stem, files):
        name = stem
        while (key := unicodedata.normalize("NFC", name).casefold()) in repeats:
            repeats[key] += 1
            name = f"{name} ({repeats[key]})"
        repeats[key] = 1
        names.append(f"{name}.png")
    return pd.Series(names, files.index, str)


def _safe_stem(file: str) -> str:
    *folders, stem = re.sub(r"(?<=[^/])\.\w+$", "", file).split("/")
    folders = [re.sub(r"(?i)\.(?=png$)", "_", name) for name in folders if name]  # not as a file
    shortened = (
        name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") for name in [*folders, stem]
    )
    return "/".join(_FORBIDDEN.sub("_", name) or "_" for name in shortened)
