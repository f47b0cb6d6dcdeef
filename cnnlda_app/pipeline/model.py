"""A fitted model: which features it takes, and where it puts them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from cnnlda_app.compute.rows import SameRows, mapped
from cnnlda_app.features.pooling import Grid, coarsen, describe_grid
from cnnlda_app.features.source import Candidate, FeatureSource
from cnnlda_app.methods.base import Embedding, Trial
from cnnlda_app.methods.evidence import Evidence
from cnnlda_app.pipeline.adjustment import Adjustment
from cnnlda_app.runs.records import Setting


@dataclass(frozen=True)
class Placement:
    """Of n images: (n, p) features, (n, axes) coordinates and (n, K) calibrated log scores."""

    features: np.ndarray
    coordinates: np.ndarray
    log_scores: np.ndarray

    @property
    def probabilities(self) -> np.ndarray:
        """(n, K), in the order of the model's classes."""
        return softmax(self.log_scores, axis=1)


@dataclass(frozen=True)
class Model:
    """An estimator that was fitted to a candidate's features, pooled to `grid`.

    Attributes:
        effects: (q, p) those of a nuisance, if one was taken out of the features first.
        adjustment: How a stored run takes them out of the images that it places.
    """

    candidate: Candidate
    grid: Grid
    estimator: Embedding
    effects: np.ndarray | None = None
    adjustment: Adjustment | None = None

    @property
    def has_axes(self) -> bool:
        """False if nothing separates the classes."""
        return bool(self.estimator.centroids_.size)

    @property
    def evidence(self) -> Evidence | None:
        """That the classes differ in its features, if its method tests that."""
        return self.estimator.validation_.evidence if self.estimator.validation_ else None

    @property
    def setting(self) -> Setting:
        """Its layer, pooling and parameters, with their out-of-fold scores."""
        return self._describe(self.estimator.chosen_)

    @property
    def search(self) -> tuple[Setting, ...]:
        """Every setting that its estimator compared."""
        trials = dict.fromkeys([*self.estimator.trials_, self.estimator.chosen_])
        return tuple(map(self._describe, trials))

    def pooled(self, rows: SameRows) -> SameRows:
        """Average a source's features to the grid that the estimator was fitted on."""
        return pooled(rows, self.candidate, self.grid)

    def place(
        self, source: FeatureSource, images: Sequence[np.ndarray], ids: pd.Index | None = None
    ) -> Placement:
        """Where decoded images fall. With `ids`, they are adjusted as those of the run were."""
        features = self.pooled(source.rows_of(images, self.candidate))
        if self.adjustment:
            features = self.adjustment.apply(features, ids)
        coordinates = self.estimator.transform(features)
        scores = (self.estimator.temperature_ or 1) * self.estimator.log_scores(coordinates)
        return Placement(features, coordinates, scores)

    def _describe(self, trial: Trial) -> Setting:
        layer = self.candidate.layer
        return Setting(
            layer=layer.name,
            pooling=describe_grid(self.grid, layer.grid),
            mirrored=self.candidate.is_mirrored,
            features=layer.channels * math.prod(self.grid),
            **asdict(trial),
        )


def pooled(rows: SameRows, candidate: Candidate, grid: Grid) -> SameRows:
    """Average features from the candidate's finest grid to this one."""
    width = candidate.layer.channels * math.prod(grid)
    return mapped(rows, lambda block: coarsen(block, candidate.grids[0], grid), width)
