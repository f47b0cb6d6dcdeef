"""Features of prepared photographs: the mean over the poses that could not be told apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cnnlda_app.compute.arrays import Array, to_device_of
from cnnlda_app.compute.rows import LazyRows
from cnnlda_app.data.store.prepared import Prepared
from cnnlda_app.features.layers import Layer
from cnnlda_app.features.pooling import PoolingRule
from cnnlda_app.features.source import PLAIN, Candidate, FeatureSource, View
from cnnlda_app.util.progress import Progress


class PoseAveraging:
    """Serves photographs from a source of the rows of `prepared`, or else only new images."""

    def __init__(self, inner: FeatureSource, prepared: Prepared | None) -> None:
        self.origin, self._inner, self._prepared = inner.origin, inner, prepared

    def candidate(self, layer: Layer, rule: PoolingRule, training_rows: int) -> Candidate:
        """The inner source's candidate for this layer."""
        return self._inner.candidate(layer, rule, training_rows)

    def prepare(
        self, ids: pd.Index, candidates: Sequence[Candidate], view: View, progress: Progress
    ) -> None:
        """One pass for all the poses."""
        self._inner.prepare(self._poses(ids)[0], candidates, view, progress)

    def rows(self, ids: pd.Index, candidate: Candidate, view: View = PLAIN) -> LazyRows:
        """The mean over each photograph's poses."""
        pose_rows, counts = self._poses(ids)
        poses, starts = self._inner.rows(pose_rows, candidate, view), counts.cumsum() - counts

        def load(positions: np.ndarray) -> Array:
            places = np.arange(len(ids))[positions]
            return _means(poses[_ranges(starts[places], counts[places])], counts[places])

        return LazyRows((len(ids), candidate.width), load, poses.is_on_device)

    def rows_of(
        self, images: Sequence[np.ndarray], candidate: Candidate, view: View = PLAIN
    ) -> np.ndarray:
        """Each image may be a stack of its poses."""
        stacks = [image if image.ndim == 4 else image[None] for image in images]
        poses = self._inner.rows_of([pose for each in stacks for pose in each], candidate, view)
        return _means(poses, np.array([len(each) for each in stacks]))

    def _poses(self, ids: pd.Index) -> tuple[pd.Index, np.ndarray]:
        """The rows of these photographs' poses, and how many each has."""
        assert self._prepared is not None
        firsts, counts = self._prepared.photographs.loc[ids, ["row", "poses"]].to_numpy().T
        return pd.Index(_ranges(firsts, counts)), counts


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())


def _means(rows: Array, counts: np.ndarray) -> Array:
    """The mean of each run of rows."""
    if len(rows) == len(counts):
        return rows
    starts = counts.cumsum() - counts
    sums = rows[starts]
    for pose in range(1, counts.max()):
        (having,) = np.nonzero(counts > pose)
        sums[having] += rows[starts[having] + pose]
    return sums / to_device_of(counts[:, None].astype(np.float32), sums)
