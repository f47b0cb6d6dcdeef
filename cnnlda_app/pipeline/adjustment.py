"""Take a nuisance's effect out of the images that a stored run places."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from cnnlda_app.compute.arrays import on_host, solve_ridge
from cnnlda_app.compute.rows import Rows

_STORED = "adjustment."
_MAX_FOR_METRIC, _MAX_CANDIDATES = 2000, 5000


@dataclass(frozen=True)
class Adjustment:
    """What a run keeps in order to adjust images later.

    A new image x has no value, so it gets the one that fits it best: of the training images' z,
    that which minimises ‖x - m - zB‖² in the metric (T + λI)⁻¹. Here m and T are the mean and the
    scatter of the adjusted training features, so that neither class nor noise counts for much.

    Attributes:
        effects: (q, p) B.
        ids, values: The run's images, and their (n, q) values.
        candidates: (c, q) the values that a new image may get.
        mean, filters: (p,) m, and (p, q) (T + λI)⁻¹Bᵀ.
    """

    effects: np.ndarray
    ids: np.ndarray
    values: np.ndarray
    candidates: np.ndarray
    mean: np.ndarray
    filters: np.ndarray

    @classmethod
    def of(
        cls, effects: np.ndarray, values: pd.DataFrame, adjusted: Rows, is_train: np.ndarray
    ) -> Self:
        """From the values and the adjusted features of all of a run's images."""
        train = np.random.default_rng(0).permutation(np.flatnonzero(is_train))
        rows = on_host(adjusted[np.sort(train[:_MAX_FOR_METRIC])]).astype(float)
        mean = rows.mean(axis=0)
        rows -= mean
        gram = rows @ rows.T
        ridge = float(np.trace(gram)) / rows.shape[1] or 1.0
        filters = effects.T - rows.T @ solve_ridge(gram, ridge, rows @ effects.T)  # by Woodbury
        candidates = values.iloc[train].drop_duplicates().head(_MAX_CANDIDATES).to_numpy()
        return cls(effects, values.index.to_numpy(), values.to_numpy(), candidates, mean, filters)

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """From a run's arrays, if they hold one."""
        if f"{_STORED}effects" not in arrays:
            return None
        return cls(**{each.name: arrays[_STORED + each.name] for each in fields(cls)})

    def stored_arrays(self) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        return {_STORED + each.name: getattr(self, each.name) for each in fields(self)}

    def apply(self, features: np.ndarray, ids: pd.Index | None = None) -> np.ndarray:
        """Adjust by the values of these images of the run, or else by those that fit best."""
        if ids is None:
            values = self._best_values(features)
        else:
            values = self.values[pd.Index(self.ids).get_indexer(ids)]
        return (features - values @ self.effects).astype(features.dtype)

    def _best_values(self, features: np.ndarray) -> np.ndarray:
        lengths = np.vecdot(self.candidates @ (self.effects @ self.filters), self.candidates)
        fits = (features - self.mean) @ self.filters @ self.candidates.T - lengths / 2
        return self.candidates[fits.argmax(axis=1)]
