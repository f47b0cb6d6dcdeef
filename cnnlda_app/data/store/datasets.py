"""Stored datasets: a record, a table of images, and their pixels."""

import contextlib
import io
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from filelock import FileLock
from pydantic import Field

from cnnlda_app.catalogue import BUILTIN_DATASETS
from cnnlda_app.data.builtin import make_builtin
from cnnlda_app.data.collection import Collection, Labelling
from cnnlda_app.data.images import WORKING_SIDE, encode
from cnnlda_app.data.intake.sources import Entry
from cnnlda_app.data.labelled import LabelledImages
from cnnlda_app.data.numbers import as_numbers
from cnnlda_app.data.preparation.corrections import Correction, Traits
from cnnlda_app.data.store.pixels import PLACE, read_pixels, write_pixels
from cnnlda_app.errors import DamagedError, UserError, unknown_name
from cnnlda_app.util.files import finished, publish, read_record, scratch_folder, write_record
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress, silent
from cnnlda_app.util.records import Record
from cnnlda_app.util.tables import read_table, write_table

_RECORD = "dataset.json"
_SINCE_FORMAT_2 = {"scope": "", "withdrawn": False}  # columns of the table of images


class Edit(Record):
    """A change that can be undone. `record` names the file of the dataset's record before it."""

    description: str
    record: str
    table: str


class DatasetRecord(Record):
    """A dataset's `id` never changes. `table` names the file of its present table."""

    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    name: str
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    labelling: Labelling
    table: str = ""
    reports: tuple[str, ...] = ()  # the files of its import reports, oldest first
    history: tuple[Edit, ...] = ()  # likewise
    quarter_turns: int = 0  # anticlockwise, of all its prepared images


@dataclass(frozen=True, eq=False)
class StoredDataset:
    """`images` and `metadata` share an index of image ids, which are never reused.

    Attributes:
        withdrawn: The images of additions that were undone, which earlier runs may still show.
    """

    record: DatasetRecord
    folder: Path
    images: pd.DataFrame
    metadata: pd.DataFrame
    withdrawn: pd.DataFrame

    @property
    def is_builtin(self) -> bool:
        """Built-in datasets cannot be edited, so that their names always mean the same."""
        return self.record.id in BUILTIN_DATASETS

    @cached_property
    def labelled(self) -> LabelledImages:
        """The images with their labels, on which edits work."""
        return LabelledImages(self.images, self.metadata, self.record.labelling)

    @property
    def classes(self) -> pd.Series:
        """Each image's class; empty for an unlabelled image."""
        return self.labelled.classes

    @property
    def specimens(self) -> pd.Series:
        """Each image's specimen."""
        return self.labelled.specimens

    @cached_property
    def all_images(self) -> pd.DataFrame:
        """Every image that it has ever had."""
        return pd.concat([self.images, self.withdrawn]) if len(self.withdrawn) else self.images

    @cached_property
    def corrections(self) -> dict[int, Correction]:
        """By image id, for the images whose preparation the user has corrected."""
        texts = self.images.get("correction", pd.Series()).dropna()
        return {n: Correction.model_validate_json(text) for n, text in texts.items() if text}

    def correction(self, image_id: int) -> Correction:
        """What the user has said of an image, which may be nothing."""
        return self.corrections.get(image_id, Correction())

    @cached_property
    def unwanted_parts(self) -> tuple[Traits, ...]:
        """The rulers and cards that the user has pointed out, in any of its images."""
        return tuple(traits for each in self.corrections.values() for traits in each.unwanted)

    @cached_property
    def numbers(self) -> pd.DataFrame:
        """By image id, the measure columns."""
        numbers = self.metadata[list(self.record.labelling.measure_columns)].apply(as_numbers)
        for name, cells in numbers.loc[:, numbers.isna().any()].items():
            raise UserError(
                f"“{name}” is not a number for {self.images['file'][cells.isna().idxmax()]}."
            )
        return numbers

    def entries(self) -> list[Entry]:
        """Images as files under their own names, which decode to the stored pixels."""

        def as_file(image_id: int) -> IO[bytes]:
            return io.BytesIO(encode(next(self.pixels([image_id])), WORKING_SIDE))

        files = self.images["file"]
        return [Entry(file, 1, partial(as_file, image_id)) for image_id, file in files.items()]

    def pixels(self, ids: Iterable[int]) -> Iterator[np.ndarray]:
        """The decoded images with these ids, in order."""
        try:
            places = map(self._places.__getitem__, ids)
            verify = not self.record.labelling.measure_columns  # else the pixels are only glyphs
            yield from read_pixels(self.folder, places, verify=verify)
        except FileNotFoundError:
            if self.folder.exists():
                raise
            raise UserError(f"The dataset {self.record.name} has been deleted.") from None

    @cached_property
    def _places(self) -> dict[int, tuple[Any, ...]]:
        columns = (self.all_images[name].tolist() for name in PLACE)
        return dict(zip(self.all_images.index, zip(*columns, strict=True), strict=True))


def list_datasets(home: Home) -> list[DatasetRecord]:
    """Those that are stored, oldest first. `upkeep` reports any whose record is damaged."""
    records = []
    for path in finished(home.root / "datasets", f"*/{_RECORD}"):
        with contextlib.suppress(FileNotFoundError, DamagedError):
            records.append(read_record(path, DatasetRecord))
    return sorted(records, key=lambda record: record.created)


def load_dataset(home: Home, dataset_id: str) -> StoredDataset:
    """The stored dataset with this id."""
    folder = home.entry("datasets", dataset_id)
    if not folder.is_dir():
        raise UserError("That dataset is no longer stored.")
    return open_revision(folder, read_record(folder / _RECORD, DatasetRecord))


def open_dataset(home: Home, name: str, progress: Progress = silent) -> StoredDataset:
    """The dataset with this name. A built-in one is made on first use."""
    stored = {record.name: record.id for record in list_datasets(home)}
    if name in stored:
        return load_dataset(home, stored[name])
    for folder in finished(home.root / "datasets", name if name in BUILTIN_DATASETS else "*"):
        with contextlib.suppress(FileNotFoundError):  # if it is damaged, it may be the one meant
            read_record(folder / _RECORD, DatasetRecord)
    if name not in BUILTIN_DATASETS:
        raise unknown_name("dataset", name, {**BUILTIN_DATASETS, **stored})
    collection = make_builtin(name, progress)
    progress(f"Storing {name}")
    return create_dataset(home, name, collection, dataset_id=name)


def create_dataset(
    home: Home, name: str, collection: Collection, *, dataset_id: str
) -> StoredDataset:
    """Store a collection, whole or not at all."""
    with scratch_folder(home.root / "datasets") as folder:
        images = write_pixels(folder, collection.pixels).assign(file=collection.files, original="")
        images["content"] = collection.contents or images["content"]
        images = images.assign(excluded=False, scope="")
        record = DatasetRecord(id=dataset_id, name=name, labelling=collection.labelling)
        return publish_dataset(
            home, folder, record, images, collection.metadata.reset_index(drop=True)
        )


def publish_dataset(
    home: Home, folder: Path, record: DatasetRecord, images: pd.DataFrame, metadata: pd.DataFrame
) -> StoredDataset:
    """Turn a scratch folder that holds the images' pixels into a new dataset."""
    write_revision(folder, record, images, metadata)
    with editing_lock(home):
        if record.id not in BUILTIN_DATASETS:
            check_name(home, record.name)
        publish(folder, home.entry("datasets", record.id))
    return load_dataset(home, record.id)


def write_revision(
    folder: Path, record: DatasetRecord, images: pd.DataFrame, metadata: pd.DataFrame
) -> None:
    """Write a new table, and then the record that points to it.

    Images that have no metadata are stored as withdrawn.
    """
    table = f"images-{secrets.token_hex(8)}.parquet"
    write_table(
        folder / table, images.assign(withdrawn=~images.index.isin(metadata.index)), metadata
    )
    write_record(folder / _RECORD, record.model_copy(update={"table": table}))


def check_name(home: Home, name: str) -> None:
    """Refuse a name that a new dataset cannot have."""
    if not name or name != name.strip() or len(name) > 200 or not name.isprintable():
        raise UserError(
            "A dataset needs a name of 1 to 200 characters, with no space at either end."
        )
    if name in BUILTIN_DATASETS or name in {record.name for record in list_datasets(home)}:
        raise UserError(f"There is a dataset named “{name}” already. Choose another name.")


def editing_lock(home: Home) -> FileLock:
    """Held while any dataset's name or table changes, so that no edit undoes another."""
    return FileLock(home.root / "datasets.lock")


@lru_cache(maxsize=16)
def open_revision(folder: Path, record: DatasetRecord) -> StoredDataset:
    """A dataset as one of its records, present or past, describes it."""
    images, metadata = read_table(folder / record.table)
    images = images.assign(**{n: v for n, v in _SINCE_FORMAT_2.items() if n not in images})
    is_withdrawn = images.pop("withdrawn")
    return StoredDataset(
        record, folder, images[~is_withdrawn], metadata[~is_withdrawn], images[is_withdrawn]
    )
