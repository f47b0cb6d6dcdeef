"""Place every image in a fitted model's embedding, and score the test images."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import SDS
from cnnlda_app.compute.arrays import on_host
from cnnlda_app.compute.centroids import class_means
from cnnlda_app.compute.rows import Rows
from cnnlda_app.data.relations import PairRelations
from cnnlda_app.features.source import FeatureSource
from cnnlda_app.methods.base import Embedding
from cnnlda_app.methods.svm import svm_accuracy
from cnnlda_app.pipeline.adjustment import Adjustment
from cnnlda_app.pipeline.held_out import hold_out
from cnnlda_app.pipeline.learner import Learner
from cnnlda_app.pipeline.model import Model
from cnnlda_app.pipeline.sample import Sample
from cnnlda_app.stats.adjusted_distances import adjusted_distances
from cnnlda_app.stats.distances import count_distances
from cnnlda_app.stats.estimator import estimate_distances
from cnnlda_app.stats.novelty import novelty, novelty_limits
from cnnlda_app.stats.nuisance import less_effects, some_rows
from cnnlda_app.stats.scores import Scores, score

MAX_PAIRED_IMAGES = 20_000
_MAX_FOR_NOVELTY = 10_000


@dataclass(frozen=True)
class Evaluation:
    """`points` are the sample's, with their predictions. docs/storage.md lists the `arrays`."""

    scores: Scores
    points: pd.DataFrame
    arrays: dict[str, np.ndarray]
    temperature: float


def evaluate(model: Model, source: FeatureSource, sample: Sample, learner: Learner) -> Evaluation:
    """The scores, and all that a run stores beside its model."""
    estimator = model.estimator
    features = model.pooled(learner.held(source.rows(sample.points.index, model.candidate)))
    is_train, is_test = ((sample.points["split"] == side).to_numpy() for side in ("train", "test"))
    adjustment = None
    if model.effects is not None and (nuisance := sample.training.nuisance):
        values = nuisance.values.loc[sample.points.index]
        features = less_effects(features, values.to_numpy(), model.effects)
        adjustment = Adjustment.of(model.effects, values, features, is_train)
    coordinates = _coordinates(estimator, features, is_train)
    held_out = hold_out(sample, estimator, coordinates)
    predicted = held_out.probabilities.argmax(axis=1)

    scores = _score(estimator, sample, coordinates, predicted, source.origin.device)
    if learner.scores_svm:
        classes = sample.points["class"].to_numpy(str)
        accuracy = svm_accuracy(
            coordinates[is_train], classes[is_train], coordinates[is_test], classes[is_test]
        )
        scores = scores.model_copy(update={"svm_accuracy": accuracy})

    points = sample.points.assign(
        predicted=estimator.classes_[predicted],
        probability=held_out.probabilities.max(axis=1),
        is_held_out=held_out.is_held_out,
    )
    arrays = {
        "coordinates": coordinates.astype(np.float32),
        "held_out": held_out.coordinates.astype(np.float32),
        "affinity_rows": held_out.unseen_rows,
        **_distance_arrays(estimator, sample, features, learner),
        **_novelty_arrays(estimator, sample, features, coordinates),
        **(adjustment.stored_arrays() if adjustment else {}),
    }
    return Evaluation(scores, points, arrays, held_out.temperature)


def _coordinates(estimator: Embedding, features: Rows, is_train: np.ndarray) -> np.ndarray:
    if estimator.embedding_ is None:
        return estimator.transform(features)
    coordinates = np.empty((len(features), estimator.centroids_.shape[1]))
    coordinates[is_train] = estimator.embedding_[: is_train.sum()]
    coordinates[~is_train] = estimator.transform(features[~is_train])
    return coordinates


def _score(
    estimator: Embedding,
    sample: Sample,
    coordinates: np.ndarray,
    predicted: np.ndarray,
    device: str,
) -> Scores:
    classes, names = estimator.classes_.tolist(), sample.points["class"]
    is_test = (sample.points["split"] == "test").to_numpy()
    paired = _at_most(MAX_PAIRED_IMAGES, is_test)
    among_images = PairRelations.of_images(
        names.iloc[paired], sample.metadata.iloc[paired], sample.relations
    )
    among_classes = PairRelations.of_classes(classes, names, sample.metadata, sample.relations)
    return score(
        points=coordinates[is_test],
        labels=pd.Index(classes + sample.untrained_classes).get_indexer(pd.Index(names[is_test])),
        predicted=predicted[is_test],
        centroids=estimator.centroids_,
        centroid_counts=count_distances(estimator.centroids_, among_classes, device),
        image_counts=count_distances(coordinates[paired], among_images, device),
    )


def _distance_arrays(
    estimator: Embedding, sample: Sample, features: Rows, learner: Learner
) -> dict[str, np.ndarray]:
    """Class distances from every labelled specimen, unless the labels have shaped the space."""
    space = estimator.distance_space(features)
    if space is None:
        return {}
    labels = pd.Index(estimator.classes_).get_indexer(pd.Index(sample.points["class"]))
    groups, in_sds = sample.points["group"].to_numpy(), learner.method.unit == SDS
    ridge = estimator.distance_ridge_
    if nuisance := sample.training.nuisance:
        (known,) = np.nonzero(labels >= 0)
        design = nuisance.design(sample.points.iloc[known])
        distances = adjusted_distances(some_rows(space, known), design, in_sds=in_sds, ridge=ridge)
    else:
        distances = estimate_distances(space, labels, groups, in_sds=in_sds, ridge=ridge)
    return distances.stored_arrays() if distances else {}


def _novelty_arrays(
    estimator: Embedding, sample: Sample, features: Rows, coordinates: np.ndarray
) -> dict[str, np.ndarray]:
    """What `stats.novelty` needs to flag a new image."""
    points, centroids = sample.points, estimator.centroids_
    train, test = (
        _at_most(_MAX_FOR_NOVELTY, (points["split"] == side).to_numpy())
        for side in ("train", "test")
    )
    train = np.union1d(train, points.index.get_indexer(sample.train.drop_duplicates("class").index))
    labels = pd.Index(estimator.classes_).get_indexer(pd.Index(points["class"].iloc[train]))
    known, unseen = on_host(features[train]), on_host(features[test])
    means = class_means(known, labels).astype(np.float32)
    usual = novelty(known, coordinates[train], means, centroids).mean(axis=0)
    limits = novelty_limits(novelty(unseen, coordinates[test], means, centroids))
    return {"feature_means": means, "strangeness_limits": np.maximum(limits, usual)}


def _at_most(count: int, marked: np.ndarray) -> np.ndarray:
    """The positions that are marked, or a seeded sample of them."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(marked))[:count])
