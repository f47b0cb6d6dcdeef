"""Stored runs. Each carries its own copy of the labels, so later edits cannot change it."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from cnnlda_app.analysis.scores import Scores
from cnnlda_app.data.labels import with_class
from cnnlda_app.data.relations import Kinship
from cnnlda_app.errors import UserError
from cnnlda_app.store.files import (
    atomic_file,
    finished,
    publish,
    read_record,
    scratch_folder,
    write_record,
)
from cnnlda_app.store.home import Home
from cnnlda_app.store.run_records import RunRecord
from cnnlda_app.store.tables import read_table, write_table

_RECORD = "run.json"


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. Its tables and arrays are read when first used."""

    record: RunRecord
    folder: Path
    _arrays: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def id(self) -> str:
        """The same for the same data and options."""
        return self.record.id

    @property
    def scores(self) -> Scores:
        """Measured on the test images."""
        return self.record.scores

    @property
    def points(self) -> pd.DataFrame:
        """By image id: `file`, `class`, `specimen`, `split`, and the `predicted` class.

        Where `is_held_out`, that and its `probability` come from a fit that did not see the image.
        """
        return self._tables[0]

    @property
    def metadata(self) -> pd.DataFrame:
        """By image id: the dataset's columns, as they were when the run was made."""
        return self._tables[1]

    @cached_property
    def coordinates(self) -> pd.DataFrame:
        """By image id: the place of every image on each axis."""
        return self._on_axes(self.array("coordinates"), self.points.index)

    @cached_property
    def centroids(self) -> pd.DataFrame:
        """By class: the mean of its training images on each axis."""
        return self._on_axes(self.array("centroids"), pd.Index(self.record.classes, name="class"))

    @cached_property
    def centroid_distances(self) -> pd.DataFrame:
        """The square table of distances between centroids."""
        classes = self.centroids.index
        pairs = scipy.spatial.distance.pdist(np.ascontiguousarray(self.centroids))
        return pd.DataFrame(scipy.spatial.distance.squareform(pairs), classes, classes)

    @cached_property
    def facts(self) -> pd.DataFrame:
        """The columns by which images can be filtered."""
        return with_class(self.metadata, self.points["class"])

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The labelled points whose prediction comes from a fit that did not see them."""
        return self.points.query("is_held_out and split != 'unlabelled'")

    def likely_mislabels(self) -> pd.DataFrame:
        """The judged points that are put in another class with odds above even, surest first.

        Classes of which most images are missed come last: those are hard, not mislabelled.
        """
        is_right = self.judged["predicted"] == self.judged["class"]
        is_hard = is_right.groupby(self.judged["class"]).transform("mean") < 0.5
        wrong = self.judged.assign(is_hard=is_hard)[~is_right & (self.judged["probability"] > 0.5)]
        return wrong.sort_values(["is_hard", "probability"], ascending=[True, False], kind="stable")

    def image_kinship(self, ids: pd.Index) -> Kinship:
        """The relations among these images."""
        classes, metadata = self.points["class"].loc[ids], self.metadata.loc[ids]
        return Kinship.of_images(classes, metadata, self.record.relations)

    def class_kinship(self, names: pd.Index) -> Kinship:
        """The relations among these classes."""
        classes, relations = self.points["class"], self.record.relations
        return Kinship.of_classes(list(names), classes, self.metadata, relations)

    def nearest_specimens(self, point: np.ndarray, most: int) -> pd.DataFrame:
        """The nearest image of each of the nearest labelled specimens, with its `distance`."""
        distances = np.linalg.norm(self.array("coordinates") - point, axis=1)
        labelled = self.points.assign(distance=distances).query("split != 'unlabelled'")
        near = labelled.nsmallest(50 * most, "distance").drop_duplicates("specimen")
        return near.head(most if self.scores.axes else 0)

    def array(self, name: str) -> np.ndarray:
        """One of the stored arrays that docs/storage.md lists. Do not change it."""
        if name not in self._arrays:
            with np.load(self.folder / "arrays.npz") as arrays:
                self._arrays[name] = arrays[name]
        return self._arrays[name]

    def model_state(self) -> dict[str, np.ndarray]:
        """The arrays from which the method's estimator places new images."""
        with np.load(self.folder / "arrays.npz") as arrays:
            return {n.removeprefix("model."): arrays[n] for n in arrays if n.startswith("model.")}

    @cached_property
    def _tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return read_table(self.folder / "points.parquet")

    @staticmethod
    def _on_axes(values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values, index, [f"axis_{n + 1}" for n in range(values.shape[1])])


def save_run(
    home: Home,
    record: RunRecord,
    points: pd.DataFrame,
    metadata: pd.DataFrame,
    arrays: Mapping[str, Any],
) -> Run:
    """Store a run, whole or not at all."""
    with scratch_folder(home.root / "runs") as folder:
        write_table(folder / "points.parquet", points, metadata)
        with atomic_file(folder / "arrays.npz") as file:
            np.savez(file, allow_pickle=False, **arrays)
        write_record(folder / _RECORD, record)
        publish(folder, home.entry("runs", record.id))
    return load_run(home, record.id)


def has_run(home: Home, run_id: str) -> bool:
    """Whether a run with this id is stored."""
    return home.entry("runs", run_id).is_dir()


def load_run(home: Home, run_id: str) -> Run:
    """The stored run with this id."""
    if not has_run(home, run_id):
        raise UserError(f"There is no run with the id “{run_id}”.")
    folder = home.entry("runs", run_id)
    return _open_run(folder, (folder / _RECORD).stat().st_mtime_ns)


def list_runs(home: Home) -> list[RunRecord]:
    """The record of every stored run, newest first. `upkeep` reports any that is damaged."""
    records = []
    for path in finished(home.root / "runs", f"*/{_RECORD}"):
        with contextlib.suppress(FileNotFoundError, UserError):
            records.append(_read_record(path, path.stat().st_mtime_ns))
    return sorted(records, key=lambda record: record.created, reverse=True)


# A run never changes, though it may be deleted and made again.
@lru_cache(maxsize=32)
def _open_run(folder: Path, written: int) -> Run:
    return Run(_read_record(folder / _RECORD, written), folder)


@lru_cache(maxsize=4096)
def _read_record(path: Path, _written: int) -> RunRecord:
    return read_record(path, RunRecord)
