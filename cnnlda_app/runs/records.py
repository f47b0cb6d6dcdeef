"""What is recorded of a run, and how that is put in words."""

import math
from collections.abc import Hashable
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import model_validator

from cnnlda_app.data.framing import Framing
from cnnlda_app.data.relations import Relation
from cnnlda_app.data.rendering import FORMAT_1, Rendering
from cnnlda_app.features.layers import Layer
from cnnlda_app.runs.migration import from_format_1
from cnnlda_app.runs.photography import Photography
from cnnlda_app.runs.scores import SCORES, first_relation
from cnnlda_app.spec import RunSpec, StoredSpec
from cnnlda_app.stats.scores import Scores
from cnnlda_app.util.records import Record
from cnnlda_app.util.text import count

# Part of every run's id. Raise it whenever the same data and options give another result.
RESULTS_VERSION = 2
NEAR_PERFECT = 0.99


class Setting(Record):
    """A choice of layer, pooling and parameters, with its out-of-fold scores.

    Only the parameters that were taken for a pooling have a `log_loss`. The `separation` is the
    mean of log(1 + d′) over pairs of classes.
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
    separation: float | None = None

    @property
    def parameters(self) -> str:
        """The searched parameters as text, such as “shrinkage 0.3, dimensions 40”."""
        named = (("δ", self.delta), ("shrinkage", self.shrinkage), ("dimensions", self.dimensions))
        return ", ".join(f"{name} {value:.3g}" for name, value in named if value is not None)

    @property
    def rank(self) -> float:
        """Lower is better: the log loss, or minus the separation where accuracy is near perfect.

        There the log loss no longer tells features that keep a difference from those that blur it.
        """
        if self.log_loss is None:
            return math.inf
        if self.separation and (self.accuracy or 0) >= NEAR_PERFECT:
            return -self.separation
        return self.log_loss


class Making(Record):
    """What the catalogue and the recipe said when a run was made, so that it reads without them.

    Attributes:
        has_layers: Whether the network has several, so that the run's own is worth naming.
        is_calibrated: Whether axes had to replicate, and took their unit, out of fold.
        ranking: The name of the ranking by which its recipe orders runs.
    """

    network_title: str
    is_trained: bool
    has_layers: bool
    method_title: str
    unit: str
    is_calibrated: bool
    ranking: str
    chose_on_test_images: bool


class PreparedImages(Record):
    """The `id` of a run's prepared images, and how many photographs were treated in each way."""

    id: str
    given: int
    plain: int
    network: int
    whole: int
    corrected: int
    averaged_over_poses: int
    colour_corrected: int


class RunRecord(Record):
    """What a run was asked, what it used and what it scored.

    Attributes:
        results_version: The `RESULTS_VERSION` that made it; 0 for a run of format 1.
        prepared: None if its images were left whole.
        framing: What its network was given. A table of numbers has none.
        rendering: How its dataset's files were decoded, and so how new ones are.
        grids: The grid to which the layer was pooled, then the one to which that was averaged.
        search: Every setting that cross-validation compared, `setting` being the one taken.
        screening: The best setting of each layer in a first round: on a sample, or by LDA.
        temperature: The factor on log scores that calibrates them.
        depth: The layer's place in the network, from 0 to 1.
        sample_id: The same for runs with the same images, classes and split.
        palette, all_relations: The classes and relations before any subset, to colour by.
        labels_id: The same for runs with the same images and classes.
        columns_id: The same for the same values in the columns that scores depend on. Runs of
            format 1 lack it.
        classes: Those with training images, in the order of the centroids.
        photography: None for a table of numbers, and for runs made before it was measured.
        notes: Plain sentences that a reader of the scores should know.
    """

    id: str
    created: datetime
    results_version: int
    spec: StoredSpec
    making: Making
    dataset_id: str
    prepared: PreparedImages | None = None
    framing: Framing | None
    rendering: Rendering = FORMAT_1
    layer: Layer
    grids: tuple[tuple[int, int], tuple[int, int]]
    weights_source: str | None
    weights_sha256: str | None
    device: str
    precision: str
    versions: dict[str, str]
    setting: Setting
    search: tuple[Setting, ...]
    screening: tuple[Setting, ...]
    temperature: float
    depth: float
    sample_id: str
    labels_id: str
    columns_id: str | None = None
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
    photography: Photography | None = None
    notes: tuple[str, ...]

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, values: Any) -> Any:
        is_format_1 = isinstance(values, dict) and "results_version" not in values
        return from_format_1(values) if is_format_1 else values

    def framed(self, pixels: np.ndarray) -> np.ndarray:
        """An image as the run's network saw it."""
        return self.framing.apply(pixels) if self.framing else pixels

    @property
    def title(self) -> str:
        """What was run on what."""
        parts = [self.spec.subject, self.making.network_title]
        if self.making.has_layers:
            parts.append(self.layer.name)
        if self.spec.method != RunSpec.model_fields["method"].default:
            parts.append(self.making.method_title)
        return ", ".join(parts)

    @property
    def recipe(self) -> str:
        """How the embedding was made, in a sentence or two."""
        setting, source = self.setting, ""
        if self.framing:
            pooled = {"flatten": "flattened", "global": "averaged over the image"}.get(
                setting.pooling, f"pooled to {setting.pooling.replace('x', ' × ')}"
            )
            source = " of {} × {} pixel images, {}".format(*self.framing.size, pooled)
        if setting.mirrored:
            source += " and averaged with their mirror images"
        parts = (
            count(setting.features, "feature") + source,
            setting.parameters,
            count(self.scores.axes, "axis", "axes"),
        )
        sizes = f"Trained on {self.train_images:,} and scored on {self.test_images:,}"
        return f"{'; '.join(filter(None, parts))}. {sizes}."

    @property
    def treatment(self) -> str:
        """Whether its images were prepared, in a sentence. A table of numbers has none."""
        if self.prepared:
            return "Organisms were cut out, levelled and scaled."
        return "Images were left whole." if self.framing else ""

    @property
    def unit(self) -> str:
        """What its distances are measured in."""
        return self.making.unit

    @property
    def reason(self) -> str | None:
        """Why this setting was taken, if there was a choice."""
        contenders = sorted(
            (each for each in self.search if each.log_loss is not None), key=lambda s: s.rank
        )
        if len(self.search) < 2 or all(each.accuracy is None for each in self.search):
            return None
        if len(contenders) < 2:
            searched = f"Chosen among {len(self.search)} settings by cross-validation"
            if self.screening:
                searched += f", after a first round of {len(self.screening)} layers"
            return f"{searched}."
        layers = len({each.layer for each in contenders})
        rival = next((each for each in contenders if each.layer != self.layer.name), contenders[1])
        tried = f"{count(len(contenders), 'setting')} of {count(layers, 'layer')}"
        if self.screening:
            tried += f" (after a first round of {len(self.screening)})"
        own, other = (f"{s.log_loss:.3f} and {s.accuracy:.3f}" for s in (self.setting, rival))
        chosen = f"Chosen among {tried} by cross-validation within the training images."
        if self.setting.rank < 0:
            return (
                f"{chosen} Of those with near-perfect accuracy, it sets the classes furthest apart."
            )
        return (
            f"{chosen} Its log loss "
            f"and accuracy there are {own}, against {other} for "
            f"{rival.layer if layers > 1 else f'pooling {rival.pooling}'}."
        )

    @property
    def contest(self) -> Hashable:
        """The same for runs whose scores answer one question, and so can be ranked and averaged."""
        prepared_id = self.prepared.id if self.prepared else None
        return self.sample_id, self.relations, self.columns_id, self.results_version, prepared_id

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
        relation = first_relation(self)
        confusion = self.scores.confusion[relation]
        return {
            SCORES["accuracy"].title: self.scores.accuracy,
            f"{relation}, centroids": confusion.centroids,
            f"{relation}, images": confusion.images,
        }

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        flat = {
            "id",
            "results_version",
            "device",
            "precision",
            "train_images",
            "test_images",
            "notes",
            "prepared",
            "photography",
        }
        flat |= {"specimens_on_both_sides", "classes_without_held_out_score"}
        return {
            **self.spec.model_dump(include={"dataset", "network", "method", "preset", "seed"}),
            **self.setting.model_dump(
                exclude={"accuracy", "standard_error", "log_loss", "separation"}
            ),
            "input_size": list(self.framing.size) if self.framing else None,
            "subset": [*self.spec.only, *(f"not {each}" for each in self.spec.without)],
            "cross_validated_accuracy": self.setting.accuracy,
            "cross_validated_log_loss": self.setting.log_loss,
            "reason": self.reason,
            **self.scores.model_dump(exclude={"confusion_between"}),
            "confusion": {name: c.model_dump() for name, c in self.scores.confusion.items()},
            **self.model_dump(mode="json", include=flat),
        }
