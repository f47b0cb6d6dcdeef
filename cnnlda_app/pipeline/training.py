"""The training rows: all that choosing and fitting may see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cnnlda_app.compute.executors import Executor
from cnnlda_app.compute.rows import LazyRows, stacked
from cnnlda_app.data.splits import draw_test
from cnnlda_app.features.source import PLAIN, Candidate, FeatureSource, View
from cnnlda_app.pipeline.nuisance import Nuisance
from cnnlda_app.stats.stand_ins import StandIns

_THIN_IMAGES, _THIN_IMAGES_PER_CLASS = 600, 8


@dataclass(frozen=True)
class Training:
    """The training set: a row for each view of each image, the plain views first.

    Attributes:
        points: By image id, its `class` and its `group`, which stays within one fold.
        nuisance: What is to be taken out of the features.
    """

    points: pd.DataFrame
    views: tuple[View, ...] = (PLAIN,)
    seed: int = 0
    nuisance: Nuisance | None = None

    def __len__(self) -> int:
        return len(self.points) * len(self.views)

    @property
    def labels(self) -> np.ndarray:
        """The class of each row."""
        return np.tile(self.points["class"].to_numpy(), len(self.views)).astype(str)

    @property
    def groups(self) -> np.ndarray:
        """The group of each row."""
        return np.tile(self.points["group"].to_numpy(), len(self.views))

    @cached_property
    def stand_ins(self) -> StandIns | None:
        """For the rows once they are adjusted, if they are to be."""
        if self.nuisance is None:
            return None
        return StandIns(self.nuisance.design(self.points, len(self.views)))

    def rows(self, source: FeatureSource, candidate: Candidate) -> LazyRows:
        """The features of each row."""
        return stacked([source.rows(self.points.index, candidate, view) for view in self.views])

    def thinned(self) -> "Training | None":
        """A subsample on which to screen many layers, or None unless it is under half."""
        labels, count = pd.factorize(self.points["class"])[0], len(self.points)
        fraction = max(_THIN_IMAGES, _THIN_IMAGES_PER_CLASS * labels.max(), count // 30) / count
        if fraction > 0.5:
            return None
        groups = self.points["group"].to_numpy()
        points = self.points[draw_test(labels, groups, fraction=fraction, seed=self.seed)]
        return replace(self, points=points) if points["class"].nunique() > 1 else None


def extract(
    source: FeatureSource,
    ids: pd.Index,
    candidates: Sequence[Candidate],
    executor: Executor,
    views: Sequence[View] = (PLAIN,),
) -> None:
    """Have the source prepare these images, with one pass for all the candidates."""

    def prepare(shard: pd.Index, inner: Executor) -> None:
        for view in views:
            source.prepare(shard, candidates, view, inner.progress)

    if candidates:
        list(executor.map(prepare, executor.shards(ids), "Extracting features"))
