"""Place every image in a fitted embedding, score the test images and store the run."""

from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
import pandas as pd

from cnnlda_app import __version__
from cnnlda_app.analysis import novelty
from cnnlda_app.analysis.distances import count_distances
from cnnlda_app.analysis.scores import score
from cnnlda_app.centroids import class_means
from cnnlda_app.data.relations import Kinship
from cnnlda_app.features.pooling import coarsen
from cnnlda_app.methods.svm import svm_accuracy
from cnnlda_app.pipeline.fitting import Fitted
from cnnlda_app.pipeline.held_out import hold_out
from cnnlda_app.pipeline.notes import write_notes
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.runs import Run, RunRecord, save_run

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "torchvision", "timm", "pillow")
_VERSIONS = {"cnnlda": __version__} | {name: version(name) for name in _LIBRARIES}


def finish_run(fitted: Fitted, asked: RunSpec, run_id: str) -> Run:
    """The stored run of a fit. `asked` leaves open whatever was chosen for the user."""
    plan, model = fitted.plan, fitted.model
    sample, source = plan.sample, plan.source
    features = coarsen(plan.features(sample.points.index, fitted.layer), *fitted.grids)
    is_train = (sample.points["split"] == "train").to_numpy()
    if model.embedding_ is None:
        coordinates = model.transform(features)
    else:
        coordinates = np.empty((len(features), model.centroids_.shape[1]))
        coordinates[is_train] = model.embedding_[: is_train.sum()]
        coordinates[~is_train] = model.transform(features[~is_train])
    held_out = hold_out(sample, model, coordinates)
    predicted = held_out.probabilities.argmax(axis=1)

    classes, test = model.classes_.tolist(), sample.test
    is_test = sample.points.index.isin(test.index)
    relations = sample.relations
    image_kinship = Kinship.of_images(test["class"], sample.metadata[is_test], relations)
    class_kinship = Kinship.of_classes(classes, sample.points["class"], sample.metadata, relations)
    untrained = sorted(set(test["class"]) - set(classes))
    scores = score(
        points=coordinates[is_test],
        labels=pd.Index(classes + untrained).get_indexer(pd.Index(test["class"])),
        predicted=predicted[is_test],
        centroids=model.centroids_,
        centroid_counts=count_distances(model.centroids_, class_kinship, source.device),
        image_counts=count_distances(coordinates[is_test], image_kinship, source.device),
    )

    if plan.spec.method != "lda" if plan.spec.svm is None else plan.spec.svm:
        names = (part["class"].to_numpy(str) for part in (sample.train, test))
        accuracy = svm_accuracy(
            coordinates[is_train], next(names), coordinates[is_test], next(names)
        )
        scores = scores.model_copy(update={"svm_accuracy": accuracy})

    untested = sorted(set(classes) - set(test["class"]))
    record = RunRecord(
        id=run_id,
        created=datetime.now(UTC),
        spec=asked,
        dataset_id=plan.dataset.record.id,
        framing=plan.framing,
        layer=fitted.layer,
        grids=fitted.grids,
        weights_source=source.weights.source if source.weights else None,
        weights_sha256=source.weights.sha256 if source.weights else None,
        device=source.device,
        precision=source.precision,
        versions=_VERSIONS,
        setting=fitted.setting,
        search=fitted.search,
        screening=fitted.screening,
        temperature=held_out.temperature,
        depth=plan.architecture.depth(fitted.layer),
        sample_id=sample.fingerprint,
        labels_id=sample.labels_fingerprint,
        class_columns=sample.class_columns,
        split_column=sample.split_column,
        palette=sample.all_classes,
        all_relations=tuple(each.name for each in plan.dataset.record.labelling.relations),
        classes=tuple(classes),
        relations=relations,
        train_images=len(sample.train),
        test_images=len(test),
        specimens_on_both_sides=sample.specimens_on_both_sides,
        classes_without_held_out_score=tuple(untested),
        scores=scores,
        notes=tuple(write_notes(asked, fitted, scores, untested=untested, untrained=untrained)),
    )
    labels = pd.Index(classes).get_indexer(pd.Index(sample.points["class"]))
    feature_means = class_means(features[is_train], labels[is_train]).astype(np.float32)
    distances = novelty.strangeness(features, coordinates, feature_means, model.centroids_)
    arrays = {
        "held_out": held_out.coordinates.astype(np.float32),
        "affinity_rows": held_out.affinity_rows,
        "affinities": held_out.affinities.astype(np.float32),
        "feature_means": feature_means,
        "strangeness_limits": np.maximum(
            novelty.limits(distances[is_test]), distances[is_train].mean(axis=0)
        ),
        "coordinates": coordinates.astype(np.float32),
        "centroids": model.centroids_,
        "priors": model.priors_,
        "spread": np.array(model.spread_),
        **{f"model.{name}": values for name, values in model.state_.items()},
    }
    points = sample.points.assign(
        predicted=model.classes_[predicted],
        probability=held_out.probabilities.max(axis=1),
        is_held_out=held_out.is_held_out,
    )
    return save_run(plan.home, record, points, sample.metadata, arrays)
