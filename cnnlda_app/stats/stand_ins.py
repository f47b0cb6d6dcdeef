"""Rows that stand in for adjusted features wherever specimens must be independent.

Adjusted rows X - ZB̂ are not independent, in two ways.

1. Their residuals have lost the r directions of Z̃. So one that is left out can be rebuilt from
   the others, and among wide features it looks far less new than it is. Up to r specimens are
   therefore spent: their rows go, and their noise fills those directions, much as in Theil's
   (1965) BLUS residuals. They still count in B̂ and in the class means.
2. Their class means share the error of B̂, which replicates in every fold like a real difference.
   A test must know of it, or else be given class means whose noise is scaled to what it expects.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import qr
from scipy.sparse import csr_array, hstack

from cnnlda_app.compute.rows import Rows
from cnnlda_app.stats.nuisance import Design, less_effects, some_rows, weighted_sums

_TOLERANCE = 1e-10


@dataclass(frozen=True)
class StandIns:
    """Makes them for any features of a design's rows."""

    design: Design

    @cached_property
    def kept(self) -> np.ndarray:
        """The rows of the specimens that are not spent. Each class keeps one at least."""
        design = self.design
        leverages = np.bincount(design.specimens, (design.basis**2).sum(axis=1) * design.weights)
        lightest = pd.Series(leverages[design.specimens]).groupby(design.labels).idxmin()
        (spare,) = np.nonzero(~np.isin(design.specimens, design.specimens[lightest]))
        rank = min(design.basis.shape[1], len(spare))
        spent = spare[qr(design.basis[spare].T, mode="r", pivoting=True)[1][:rank]] if rank else []
        return np.flatnonzero(~np.isin(design.specimens, design.specimens[spent]))

    @cached_property
    def excess_noise(self) -> np.ndarray:
        """(K, K) the covariance of the class means, beyond what the kept specimens would give."""
        return self._noise_of_means[0] - self._noise_of_means[1]

    @cached_property
    def levelling(self) -> np.ndarray:
        """(K, K) turns the class means into ones with no excess noise."""
        return _rescaling(*self._noise_of_means)

    @cached_property
    def error_slopes(self) -> np.ndarray:
        """(q, K) the regression of the error of B̂ on the noise of the levelled class means."""
        design = self.design
        covariance = design.covariance(design.estimating, design.averaging)
        covariance -= design.covariance(design.estimating) @ design.class_values.T
        precision = np.linalg.pinv(self._noise_of_means[1], _TOLERANCE, hermitian=True)
        return np.asarray(covariance @ self.levelling.T @ precision)

    def rows(self, features: Rows, *, is_levelled: bool) -> Rows:
        """The stand-ins of the kept rows, from features that may be adjusted already or not."""
        design, kept = self.design, self._kept_design
        features = less_effects(features, design.values, weighted_sums(design.estimating, features))
        means = weighted_sums(design.averaging, features)
        if is_levelled:
            means = self.levelling @ means
        moves = means - weighted_sums(kept.averaging @ self._keeping, features)
        refills = weighted_sums(self._refilling, features)
        indicators = csr_array((np.ones(len(self.kept)), (np.arange(len(self.kept)), kept.labels)))
        loadings = hstack([indicators, csr_array(kept.basis)], format="csr")
        return less_effects(some_rows(features, self.kept), loadings, -np.vstack([moves, refills]))

    @cached_property
    def _kept_design(self) -> Design:
        return self.design[self.kept]

    @cached_property
    def _keeping(self) -> csr_array:
        """(kept, n) picks the kept rows."""
        count, total = len(self.kept), len(self.design.labels)
        return csr_array((np.ones(count), (np.arange(count), self.kept)), (count, total))

    @cached_property
    def _refilling(self) -> np.ndarray:
        """(r, n) what to add along Z̃, where the kept rows hold a trace of the spent ones."""
        design, kept = self.design, self._kept_design
        along = kept.basis.T * kept.weights @ self._keeping
        remaining = along - along @ design.values @ design.estimating
        scaling = _rescaling(design.covariance(remaining), design.covariance(along))
        return (scaling - np.eye(len(along))) @ along

    @cached_property
    def _noise_of_means(self) -> tuple[np.ndarray, np.ndarray]:
        """Their covariance about their own mean: as it is, and as the kept specimens imply."""
        design = self.design
        centring = np.eye(len(design.sizes)) - 1 / len(design.sizes)
        implied = design.covariance(self._kept_design.averaging @ self._keeping)
        return centring @ design.adjusted_covariance() @ centring, centring @ implied @ centring


def _rescaling(actual: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """T with T · actual · Tᵀ = wanted, which leaves alone the directions that have no variance.

    With wanted = RRᵀ, it is R (R⁺ · actual · R⁺ᵀ)^(-1/2) R⁺.
    """
    variances, vectors = np.linalg.eigh(wanted)
    varies = variances > _TOLERANCE * variances.max(initial=0)
    sds, vectors = np.sqrt(variances[varies]), vectors[:, varies]
    root, inverse = vectors * sds, (vectors / sds).T
    ratios, axes = np.linalg.eigh(inverse @ actual @ inverse.T)
    factors = 1 / np.sqrt(np.where(ratios > _TOLERANCE, ratios, 1))
    return np.asarray(np.eye(len(wanted)) + root @ (axes * (factors - 1)) @ axes.T @ inverse)
