"""The features of a table of numbers are its measure columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import AS_GIVEN, STANDARDISED, Network
from cnnlda_app.compute.rows import LazyRows
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import Architecture, Layer
from cnnlda_app.features.pooling import PoolingRule, candidate_grids
from cnnlda_app.features.source import PLAIN, Candidate, Images, Origin, View
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress

_NO_IMAGES = "This run is of a table of numbers, so it cannot look at images."


class TableSource:
    """Its layers are the numbers as given, and standardised by the training rows."""

    def __init__(
        self, home: Home, origin: Origin, dataset: Images | None, training_ids: pd.Index
    ) -> None:
        if not isinstance(dataset, StoredDataset):
            raise UserError(_NO_IMAGES)
        self.origin = origin
        self._numbers, self._training_ids = dataset.numbers, training_ids

    @classmethod
    def architecture(
        cls, home: Home, network: Network, shape: tuple[int, int, int]
    ) -> Architecture:
        """A row counts as one cell, with a channel for each column."""
        layers = (
            Layer(name=name, channels=shape[2], grid=(1, 1), layout="tokens", is_block=True)
            for name in (AS_GIVEN, STANDARDISED)
        )
        return Architecture(input_size=(1, 1), layers=tuple(layers))

    def candidate(self, layer: Layer, rule: PoolingRule, training_rows: int) -> Candidate:
        """There is nothing to pool, but the rule's limits hold."""
        return Candidate(layer, tuple(candidate_grids(rule, layer, training_rows)))

    def prepare(
        self, ids: pd.Index, candidates: Sequence[Candidate], view: View, progress: Progress
    ) -> None:
        """There is nothing to compute."""

    def rows(self, ids: pd.Index, candidate: Candidate, view: View = PLAIN) -> LazyRows:
        """The rows' numbers, in double precision."""
        numbers = self._numbers
        if candidate.layer.name == STANDARDISED:
            train = numbers.loc[self._training_ids]
            numbers = (numbers - train.mean()) / train.std().replace(0, 1)
        values = numbers.loc[ids].to_numpy()
        return LazyRows(values.shape, values.__getitem__)

    def rows_of(
        self, images: Sequence[np.ndarray], candidate: Candidate, view: View = PLAIN
    ) -> np.ndarray:
        """Raise a UserError, since a table has no features for an image."""
        raise UserError(_NO_IMAGES)
