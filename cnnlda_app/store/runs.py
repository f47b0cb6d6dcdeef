"""Stored runs. Each carries its own copy of the labels, so later edits cannot change it."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from cnnlda_app.analysis.scores import Scores
from cnnlda_app.catalogue import COLUMNS, METHODS, find_network
from cnnlda_app.data.framing import Framing
from cnnlda_app.data.labels import with_class
from cnnlda_app.data.relations import SAME_CLASS, Kinship, Relation
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import Layer
from cnnlda_app.spec import Precision, Record, RunSpec
from cnnlda_app.store.files import (
    atomic_file,
    finished,
    publish,
    read_record,
    scratch_folder,
    write_record,
)
from cnnlda_app.store.home import Home
from cnnlda_app.store.tables import read_table, write_table
from cnnlda_app.text import count

_RECORD = "run.json"


class Setting(Record):
    """A choice of layer, pooling and parameters, with its out-of-fold scores.

    Only the parameters that were taken for a pooling have a `log_loss`.
    """

    layer: str
    pooling: str
    mirrored: bool
    features: int
    shrinkage: float | None
    delta: float | None
    dimensions: int | None
    accuracy: float | None
    standard_error: float | None
    log_loss: float | None

    @property
    def parameters(self) -> str:
        """In words."""
        named = (("δ", self.delta), ("shrinkage", self.shrinkage), ("dimensions", self.dimensions))
        return ", ".join(f"{name} {value:.3g}" for name, value in named if value is not None)

    @property
    def rank(self) -> float:
        """Lower is better."""
        return math.inf if self.log_loss is None else self.log_loss


class RunRecord(Record):
    """What a run was asked, what it used and what it scored.

    Attributes:
        grids: The grid to which the layer was pooled, then the one to which that was averaged.
        search: Every setting that cross-validation compared, `setting` being the one taken.
        screening: The best setting of each layer in a first round: on a sample, or by LDA.
        temperature: The factor on log scores that calibrates them.
        depth: The layer's place in the network, from 0 to 1.
        sample_id: The same for runs with the same images, classes and split.
        palette, all_relations: The classes and relations before any subset, to colour by.
        labels_id: The same for runs with the same images and classes.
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
    screening: tuple[Setting, ...]
    temperature: float
    depth: float
    sample_id: str
    labels_id: str
    class_columns: tuple[str, ...]
    split_column: str | None
    palette: tuple[str, ...]
    all_relations: tuple[str, ...]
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
        parts = [self.spec.subject, network.title, *[self.layer.name] * (network.library != "none")]
        return ", ".join(parts + [METHODS[self.spec.method].title] * (self.spec.method != "lda"))

    @property
    def recipe(self) -> str:
        """How the embedding was made, in a sentence or two."""
        setting, (height, width) = self.setting, self.framing.size
        pooled = {"flatten": "flattened", "global": "averaged over the image"}.get(
            setting.pooling, f"pooled to {setting.pooling.replace('x', ' × ')}"
        )
        pooled += " and averaged with their mirror images" * setting.mirrored
        source = (
            "" if self.spec.network == COLUMNS else f" of {height} × {width} pixel images, {pooled}"
        )
        parts = (
            count(setting.features, "feature") + source,
            setting.parameters,
            count(self.scores.axes, "axis", "axes"),
        )
        sizes = f"Trained on {self.train_images:,} and scored on {self.test_images:,}"
        return f"{'; '.join(filter(None, parts))}. {sizes}."

    @property
    def unit(self) -> str:
        """What its distances are measured in."""
        return METHODS[self.spec.method].unit

    @property
    def reason(self) -> str | None:
        """Why this setting was taken, if there was a choice."""
        contenders = sorted(
            (each for each in self.search if each.log_loss is not None), key=lambda s: s.rank
        )
        if len(contenders) < 2:
            first = f", after a first round of {len(self.screening)} layers" * bool(self.screening)
            searched = f"Chosen among {len(self.search)} settings by cross-validation{first}."
            return searched if len(self.search) > 1 else None
        layers = len({each.layer for each in contenders})
        rival = next((each for each in contenders if each.layer != self.layer.name), contenders[1])
        tried = f"{count(len(contenders), 'setting')} of {count(layers, 'layer')}"
        tried += f" (after a first round of {len(self.screening)})" * bool(self.screening)
        own, other = (f"{s.log_loss:.3f} and {s.accuracy:.3f}" for s in (self.setting, rival))
        return (
            f"Chosen among {tried} by cross-validation within the training images. Its log loss "
            f"and accuracy there are {own}, against {other} for "
            f"{rival.layer if layers > 1 else f'pooling {rival.pooling}'}."
        )

    @property
    def spec_for_repeats(self) -> RunSpec:
        """Its spec with a random split by specimen, so that each seed gives another."""
        if not self.split_column:
            return self.spec
        share = round(self.test_images / (self.test_images + self.train_images), 2)
        return self.spec.model_copy(
            update={"split_column": None, "test_fraction": min(max(share, 0.01), 0.99)}
        )

    def headline_scores(self) -> dict[str, float | None]:
        """By title: accuracy, and the confusion of the dataset's first relation."""
        relation = self.relations[0].name if self.relations else SAME_CLASS
        confusion = self.scores.confusion[relation]
        return {
            "Accuracy": self.scores.accuracy,
            f"{relation}, centroids": confusion.centroids,
            f"{relation}, images": confusion.images,
        }

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        flat = {"id", "device", "precision", "train_images", "test_images", "notes"}
        flat |= {"specimens_on_both_sides", "classes_without_held_out_score"}
        return {
            **self.spec.model_dump(include={"dataset", "network", "method", "preset", "seed"}),
            **self.setting.model_dump(exclude={"accuracy", "standard_error", "log_loss"}),
            "input_size": list(self.framing.size),
            "subset": [*self.spec.only, *(f"not {each}" for each in self.spec.without)],
            "cross_validated_accuracy": self.setting.accuracy,
            "cross_validated_log_loss": self.setting.log_loss,
            "reason": self.reason,
            **self.scores.model_dump(exclude={"confusion_between"}),
            "confusion": {name: c.model_dump() for name, c in self.scores.confusion.items()},
            **self.model_dump(mode="json", include=flat),
        }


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
        return pd.DataFrame(
            scipy.spatial.distance.cdist(self.centroids, self.centroids), classes, classes
        )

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
    """The record of every stored run, newest first."""
    records = []
    for path in finished(home.root / "runs", f"*/{_RECORD}"):
        with contextlib.suppress(FileNotFoundError):  # deleted meanwhile
            records.append(_read_record(path, path.stat().st_mtime_ns))
    return sorted(records, key=lambda record: record.created, reverse=True)


# A run never changes, though it may be deleted and made again.
@lru_cache(maxsize=32)
def _open_run(folder: Path, written: int) -> Run:
    return Run(_read_record(folder / _RECORD, written), folder)


@lru_cache(maxsize=4096)
def _read_record(path: Path, _written: int) -> RunRecord:
    return read_record(path, RunRecord)
