"""Stored runs. Each carries its own copy of the labels, so later edits cannot change it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cnnlda_app.analysis.scores import Scores
from cnnlda_app.catalogue import find_network
from cnnlda_app.data.framing import Framing
from cnnlda_app.data.relations import Kinship, Relation
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import Layer
from cnnlda_app.spec import Precision, Record, RunSpec
from cnnlda_app.store.files import atomic_file, finished, publish, scratch_folder, write_record
from cnnlda_app.store.home import Home
from cnnlda_app.store.tables import read_table, write_table
from cnnlda_app.text import count

_RECORD = "run.json"


class Setting(Record):
    """A choice of layer, pooling and shrinkage, with its out-of-fold accuracy if it has one."""

    layer: str
    pooling: str
    features: int
    shrinkage: float
    accuracy: float | None
    standard_error: float | None


class RunRecord(Record):
    """What a run was asked, what it used and what it scored.

    Attributes:
        grids: The grid to which the layer was pooled, then the one to which that was averaged.
        search: Every setting that cross-validation compared, `setting` being the one taken.
        classes: Those with training images, in the order of the centroids.
        notes: Plain sentences that a reader of the scores should know.
    """

    id: str
    created: datetime
    spec: RunSpec
    dataset_id: str
    framing: Framing
    layer: Layer
    grids: tuple[tuple[int, int], tuple[int, int]]
    weights_source: str | None
    weights_sha256: str | None
    device: str
    precision: Precision
    versions: dict[str, str]
    setting: Setting
    search: tuple[Setting, ...]
    classes: tuple[str, ...]
    relations: tuple[Relation, ...]
    train_images: int
    test_images: int
    specimens_on_both_sides: int
    classes_without_held_out_score: tuple[str, ...]
    scores: Scores
    notes: tuple[str, ...]

    @property
    def title(self) -> str:
        """What was run on what."""
        network = find_network(self.spec.network)
        layer = "" if network.library == "none" else f", {self.layer.name}"
        return f"{self.spec.subject}, {network.title}{layer}"

    @property
    def recipe(self) -> str:
        """How the embedding was made, in a sentence or two."""
        setting, (height, width) = self.setting, self.framing.size
        pooled = {"flatten": "flattened", "global": "averaged over the image"}.get(
            setting.pooling, f"pooled to {setting.pooling.replace('x', ' × ')}"
        )
        shrinkage = f"shrinkage {setting.shrinkage:.2g}" if setting.shrinkage else "no shrinkage"
        return (
            f"{count(setting.features, 'feature')} of {height} × {width} pixel images, {pooled}; "
            f"{shrinkage}; {self.scores.axes} of {count(len(self.classes) - 1, 'axis', 'axes')}. "
            f"Trained on {count(self.train_images, 'image')} and scored on {self.test_images:,}."
        )

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        flat = {"id", "device", "precision", "train_images", "test_images", "notes"}
        flat |= {"specimens_on_both_sides", "classes_without_held_out_score"}
        return {
            **self.spec.model_dump(include={"dataset", "network", "method", "preset", "seed"}),
            **self.setting.model_dump(exclude={"accuracy", "standard_error"}),
            "input_size": list(self.framing.size),
            "cross_validated_accuracy": self.setting.accuracy,
            **self.scores.model_dump(exclude={"confusion_between"}),
            "confusion": {name: c.model_dump() for name, c in self.scores.confusion.items()},
            **self.model_dump(mode="json", include=flat),
        }


@dataclass(frozen=True)
class Run:
    """A finished run. Its tables and arrays are read when first used."""

    record: RunRecord
    folder: Path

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
        """By image id: `file`, `class`, `specimen`, `split` and the `predicted` class."""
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

    @property
    def centroid_distances(self) -> pd.DataFrame:
        """The square table of distances between centroids."""
        from scipy.spatial.distance import cdist

        classes = self.centroids.index
        return pd.DataFrame(cdist(self.centroids, self.centroids), classes, classes)

    def image_kinship(self, ids: pd.Index) -> Kinship:
        """The relations among these images."""
        classes, metadata = self.points["class"].loc[ids], self.metadata.loc[ids]
        return Kinship.of_images(classes, metadata, self.record.relations)

    def class_kinship(self, names: pd.Index) -> Kinship:
        """The relations among these classes."""
        classes, relations = self.points["class"], self.record.relations
        return Kinship.of_classes(list(names), classes, self.metadata, relations)

    def array(self, name: str) -> np.ndarray:
        """One of the stored arrays that docs/storage.md lists."""
        with np.load(self.folder / "arrays.npz") as arrays:
            return np.asarray(arrays[name])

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
    return _open_run(home.entry("runs", run_id))


def list_runs(home: Home) -> list[RunRecord]:
    """The record of every stored run, newest first."""
    records = [_read_record(path) for path in finished(home.root / "runs", f"*/{_RECORD}")]
    return sorted(records, key=lambda record: record.created, reverse=True)


# A run never changes, so it can be remembered by its path.
@lru_cache(maxsize=16)
def _open_run(folder: Path) -> Run:
    return Run(_read_record(folder / _RECORD), folder)


@lru_cache(maxsize=4096)
def _read_record(path: Path) -> RunRecord:
    return RunRecord.model_validate_json(path.read_bytes())
