"""The slides' grid search: two folds of whole groups, on at most 1,000 rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cnnlda_app.centroids import log_scores
from cnnlda_app.data.splits import draw_folds, draw_test
from cnnlda_app.methods.base import Embedding, Trial, classifying_spread
from cnnlda_app.methods.calibration import calibrate

MOST_ROWS = 1000


def grid_search(
    make: Callable[[float | None], Embedding],
    deltas: Sequence[float | None],
    dimensions: Sequence[int | None],
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> list[Trial]:
    """Score each δ with each number of leading axes. The best comes first, with its log loss."""
    if len(labels) > MOST_ROWS:
        rows = draw_test(labels, groups, fraction=MOST_ROWS / len(labels), seed=seed)
        features = features[rows]
        groups = groups[rows]
        labels = np.unique(labels[rows], return_inverse=True)[1]
    folds = draw_folds(labels, groups, count=2, seed=seed) if labels.any() else labels - 1
    parts = [folds == fold for fold in np.unique(folds[folds >= 0])]
    if not parts:
        return []
    truth = np.concatenate([labels[part] for part in parts])

    trials = []
    for delta in deltas:
        models = [make(delta).fit(features[~part], labels[~part], groups[~part]) for part in parts]
        placed = [m.transform(features[part]) for m, part in zip(models, parts, strict=True)]
        for count in dimensions:
            scores = np.concatenate(
                [
                    _scores(m, labels[~part], new, count)
                    for m, part, new in zip(models, parts, placed, strict=True)
                ]
            )
            accuracy = float(np.mean(scores.argmax(axis=1) == truth))
            error = float(np.sqrt(accuracy * (1 - accuracy) / len(set(groups))))
            loss = calibrate(scores, truth)[1]
            trials.append(
                Trial(
                    delta=delta,
                    dimensions=count,
                    accuracy=accuracy,
                    standard_error=error,
                    log_loss=loss,
                )
            )
    best, *others = sorted(trials, key=lambda trial: trial.log_loss or 0)
    return [best, *(replace(trial, log_loss=None) for trial in others)]


def _scores(model: Embedding, labels: np.ndarray, new: np.ndarray, count: int | None) -> np.ndarray:
    if count is None or model.embedding_ is None:
        return model.log_scores(new)
    spread = classifying_spread(model.embedding_[:, :count], labels)
    return log_scores(new[:, :count] / spread, model.centroids_[:, :count] / spread, model.priors_)
