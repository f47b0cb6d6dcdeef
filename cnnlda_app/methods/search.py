"""The slides' grid search: two folds of whole groups, on at most 1,000 rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from cnnlda_app.centroids import log_scores
from cnnlda_app.data.splits import draw_folds, draw_test
from cnnlda_app.methods.base import Embedding, Trial, classifying_spread
from cnnlda_app.methods.calibration import calibrate
from cnnlda_app.parallel import side_by_side

MOST_ROWS = 1000

# Given δ and the rows to leave out: a model of the others, and where it puts those rows.
Place = Callable[[float, np.ndarray], tuple[Embedding, np.ndarray]]


class GridSearch:
    """`rows` are those that it uses. `labels`, `groups` and the folds, `parts`, are theirs."""

    def __init__(self, labels: np.ndarray, groups: np.ndarray, seed: int) -> None:
        self.rows = np.arange(len(labels))
        if len(labels) > MOST_ROWS:
            fraction = MOST_ROWS / len(labels)
            self.rows = self.rows[draw_test(labels, groups, fraction=fraction, seed=seed)]
        self.labels = np.unique(labels[self.rows], return_inverse=True)[1]
        self.groups = groups[self.rows]
        self.parts: list[np.ndarray] = []
        if self.labels.any():
            folds = draw_folds(self.labels, self.groups, count=2, seed=seed)
            self.parts = [folds == fold for fold in np.unique(folds[folds >= 0])]

    def trials(
        self, place: Place, deltas: Sequence[float], dimensions: Sequence[int | None]
    ) -> list[Trial]:
        """Each δ with each number of leading axes. The best comes first, with its log loss."""
        if not self.parts:
            return []
        fits = list(product(deltas, self.parts))
        bytes_each = 64 * len(self.rows) ** 2
        done = iter(list(side_by_side(lambda fit: place(*fit), fits, bytes_each=bytes_each)))
        placed = {delta: [next(done) for _ in self.parts] for delta in deltas}

        def try_setting(setting: tuple[float, int | None]) -> Trial:
            delta, count = setting
            return replace(self.trial(placed[delta], count), delta=delta)

        found = side_by_side(try_setting, list(product(deltas, dimensions)), bytes_each=bytes_each)
        best, *others = sorted(found, key=lambda trial: trial.log_loss or 0)
        return [best, *(replace(trial, log_loss=None) for trial in others)]

    def trial(self, placed: Sequence[tuple[Embedding, np.ndarray]], count: int | None) -> Trial:
        """Of each fold's model and left-out coordinates, on their leading axes."""
        truth = np.concatenate([self.labels[part] for part in self.parts])
        scores = np.concatenate(
            [
                _scores(model, self.labels[~part], new, count)
                for part, (model, new) in zip(self.parts, placed, strict=True)
            ]
        )
        accuracy = float(np.mean(scores.argmax(axis=1) == truth))
        return Trial(
            dimensions=count,
            accuracy=accuracy,
            standard_error=float(np.sqrt(accuracy * (1 - accuracy) / len(set(self.groups)))),
            log_loss=calibrate(scores, truth)[1],
        )


def _scores(model: Embedding, labels: np.ndarray, new: np.ndarray, count: int | None) -> np.ndarray:
    if count is None or model.embedding_ is None:
        return model.log_scores(new)
    spread = classifying_spread(model.embedding_[:, :count], labels)
    return log_scores(new[:, :count] / spread, model.centroids_[:, :count] / spread, model.priors_)
