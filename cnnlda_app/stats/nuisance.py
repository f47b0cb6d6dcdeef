"""The effect of a nuisance on features, estimated within classes: an analysis of covariance.

For features X (n, p), class indicators Y and the nuisance's values Z (n, q),

    X = YM + ZB + E        B̂ = AX        A = (Z̃ᵀDZ̃)⁺ Z̃ᵀD

where Z̃ is Z less its class means, and the weights D make each specimen count once in a class.
Since AY = 0, no class mean has a say in B̂.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, eye_array, hstack, issparse

from cnnlda_app.compute.arrays import Array, on_host, to_device_of
from cnnlda_app.compute.rows import LazyRows, Rows, blocks

# The share of their variance that the images of one specimen are taken to have in common. It
# matters only where specimens have several images, and those differ in number or in value.
_SPECIMEN_SHARE = 0.5
_LEAST_VARIANCE = 1e-10
Operator = Any  # (m, n) weights on the rows, dense or sparse


@dataclass(frozen=True)
class Design:
    """Of n rows: (n, q) values of about unit size, labels from 0 to K - 1, and specimens."""

    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Design":
        return Design(self.values[rows], self.labels[rows], self.groups[rows])

    @cached_property
    def specimens(self) -> np.ndarray:
        """(n,) the groups, numbered from 0."""
        return pd.factorize(self.groups)[0]

    @cached_property
    def weights(self) -> np.ndarray:
        """(n,) the diagonal of D."""
        cells = pd.factorize(self.specimens * (self.labels.max() + 1) + self.labels)[0]
        return 1 / np.bincount(cells)[cells]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(K,) the specimens in each class."""
        return np.bincount(self.labels, self.weights).round().astype(int)

    @cached_property
    def averaging(self) -> csc_array:
        """(K, n) gives the class means."""
        places = self.labels, np.arange(len(self.labels))
        return csc_array((self.weights / self.sizes[self.labels], places))

    @cached_property
    def class_values(self) -> np.ndarray:
        """(K, q) the class means of Z."""
        return np.asarray(self.averaging @ self.values)

    @cached_property
    def basis(self) -> np.ndarray:
        """(n, r) spans Z̃, and is orthonormal under D."""
        return self._within @ self._whitening

    @cached_property
    def estimating(self) -> np.ndarray:
        """(q, n) A."""
        return self._whitening @ self.basis.T * self.weights

    def inseparable(self) -> np.ndarray:
        """(K, q) the part of each class's mean value along which no class varies."""
        return self.class_values - self.class_values @ (self.estimating @ self._within).T

    def covariance(self, first: Operator, second: Operator | None = None) -> np.ndarray:
        """Of the noise in two weighted sums of the rows, in units of a usual specimen's."""
        left = first @ self._noise
        product = left @ (left if second is None else second @ self._noise).T
        return np.asarray(product.toarray() if issparse(product) else product)

    def adjusted_covariance(self) -> np.ndarray:
        """(K, K) that of the class means of X - ZB̂, which share the error of B̂."""
        values = self.class_values
        mixed = self.covariance(self.averaging, self.estimating) @ values.T
        shared = values @ self.covariance(self.estimating) @ values.T
        return self.covariance(self.averaging) - mixed - mixed.T + shared

    @cached_property
    def _within(self) -> np.ndarray:
        return self.values - self.class_values[self.labels]

    @cached_property
    def _whitening(self) -> np.ndarray:
        scatter, vectors = np.linalg.eigh(self._within.T * self.weights @ self._within)
        varies = scatter > _LEAST_VARIANCE * self.weights.sum()
        return vectors[:, varies] / np.sqrt(scatter[varies])

    @cached_property
    def _noise(self) -> csc_array:
        """Each row's loadings on independent noises: its specimen's, and its own."""
        count = len(self.labels)
        members = csc_array((np.ones(count), (np.arange(count), self.specimens)))
        own_share = 1 - _SPECIMEN_SHARE
        usual = _SPECIMEN_SHARE + own_share * np.average(self.weights, weights=self.weights)
        parts = members * np.sqrt(_SPECIMEN_SHARE), eye_array(count) * np.sqrt(own_share)
        return hstack(parts, format="csc") / np.sqrt(usual)


def weighted_sums(operator: Operator, features: Rows) -> np.ndarray:
    """(m, p) the operator times the features, a block at a time and in double precision."""
    sums = np.zeros((operator.shape[0], features.shape[1]))
    for place, block in blocks(features):
        sums += operator[:, place] @ on_host(block).astype(float, copy=False)
    return sums


def some_rows(features: Rows, rows: np.ndarray) -> Rows:
    """Those at these positions. Lazy features stay lazy."""
    if isinstance(features, LazyRows):
        shape = len(rows), features.shape[1]
        return LazyRows(shape, lambda at: features[rows[at]], features.is_on_device)
    return features[rows]


def less_effects(features: Rows, values: Operator, effects: np.ndarray) -> Rows:
    """X - ZB. Lazy features stay lazy, and on their device."""

    def load(positions: np.ndarray) -> Array:
        block = features[positions]
        precision = np.float64 if block.dtype.itemsize == 8 else np.float32
        offsets = values[positions].astype(precision) @ effects.astype(precision)
        return block - to_device_of(offsets, block)

    if isinstance(features, LazyRows):
        return LazyRows(features.shape, load, features.is_on_device)
    return load(np.arange(len(features)))
