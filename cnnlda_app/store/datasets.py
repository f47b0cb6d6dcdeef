"""Stored datasets: a record, a table of images, and their pixels."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import BUILTIN_DATASETS
from cnnlda_app.data.builtin import make_builtin
from cnnlda_app.data.collection import Collection, Labelling
from cnnlda_app.errors import UserError, unknown_name
from cnnlda_app.progress import Progress, silent
from cnnlda_app.spec import Record
from cnnlda_app.store.files import atomic_folder, finished, write_record
from cnnlda_app.store.home import Home
from cnnlda_app.store.pixels import read_pixels, write_pixels
from cnnlda_app.store.tables import read_table, write_table

_RECORD = "dataset.json"


class DatasetRecord(Record):
    """A dataset's `id` never changes. `table` names the file of its present table."""

    id: str
    name: str
    created: datetime
    labelling: Labelling
    table: str


@dataclass(frozen=True)
class Dataset:
    """`images` and `metadata` share an index of image ids, which are never reused."""

    record: DatasetRecord
    folder: Path
    images: pd.DataFrame
    metadata: pd.DataFrame

    def pixels(self, ids: pd.Index) -> Iterator[np.ndarray]:
        """The decoded images with these ids, in order."""
        return read_pixels(self.folder, self.images.loc[ids])


def list_datasets(home: Home) -> list[DatasetRecord]:
    """Those that are stored, oldest first."""
    paths = finished(home.root / "datasets", f"*/{_RECORD}")
    records = [DatasetRecord.model_validate_json(path.read_bytes()) for path in paths]
    return sorted(records, key=lambda record: record.created)


def load_dataset(home: Home, dataset_id: str) -> Dataset:
    """The stored dataset with this id."""
    folder = home.entry("datasets", dataset_id)
    if not folder.is_dir():
        raise UserError("That dataset is no longer stored.")
    record = DatasetRecord.model_validate_json((folder / _RECORD).read_bytes())
    return Dataset(record, folder, *_read_table(folder / record.table))


def open_dataset(home: Home, name: str, progress: Progress = silent) -> Dataset:
    """The dataset with this name. A built-in one is made on first use."""
    stored = {record.name: record.id for record in list_datasets(home)}
    if name in stored:
        return load_dataset(home, stored[name])
    if name not in BUILTIN_DATASETS:
        raise unknown_name("dataset", name, {**BUILTIN_DATASETS, **stored})
    collection = make_builtin(name, progress)
    progress(f"Storing {name}")
    return create_dataset(home, name, collection, dataset_id=name)


def create_dataset(home: Home, name: str, collection: Collection, *, dataset_id: str) -> Dataset:
    """Store a collection, whole or not at all."""
    record = DatasetRecord(
        id=dataset_id,
        name=name,
        created=datetime.now(UTC),
        labelling=collection.labelling,
        table=f"images-{secrets.token_hex(8)}.parquet",
    )
    with atomic_folder(home.entry("datasets", dataset_id)) as folder:
        images = write_pixels(folder, collection.pixels).assign(file=collection.files)
        write_table(folder / record.table, images, collection.metadata.reset_index(drop=True))
        write_record(folder / _RECORD, record)
    return load_dataset(home, dataset_id)


# A table's file never changes, so it can be remembered by its path.
_read_table = lru_cache(maxsize=8)(read_table)
