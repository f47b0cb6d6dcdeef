"""Permutation tests of whether guesses, neighbours or distances agree with what is known."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from sklearn.decomposition import PCA
from sklearn.metrics import euclidean_distances

from cnnlda_app.data.splits import draw_donors

_PERMUTATIONS = 499
_LEADING_AXES = 5
_MAX_TESTED_CLASSES = 40


def guessing_p_value(
    labels: np.ndarray, guesses: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> float:
    """The chance of so many right guesses if specimens traded their classes."""
    return _p_value((_traded(labels, groups, rng) == guesses).sum(axis=1))


def neighbour_p_value(
    features: np.ndarray, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> float:
    """The chance that so many images share a class with the nearest of another specimen.

    This is the nearest-neighbour test of Schilling (1986) and Henze (1988). It fits nothing, so
    every specimen counts, which matters where classes are too small to spare test images.
    """
    distances = euclidean_distances(features)
    distances[groups[:, None] == groups] = np.inf
    traded = _traded(labels, groups, rng)
    return _p_value((traded == traded[:, distances.argmin(axis=1)]).sum(axis=1))


def scatter_p_value(
    features: np.ndarray, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> float:
    """The chance of so much scatter among class means, Σ n_k ‖x̄_k - x̄‖², on the leading axes.

    This is PERMANOVA (Anderson 2001). It finds one odd class among many, which adds few right
    guesses.
    """
    axes = PCA(min(_LEADING_AXES, *features.shape), random_state=0).fit_transform(features)
    traded, classes = _traded(labels, groups, rng), labels.max() + 1
    cells = (traded + classes * np.arange(len(traded))[:, None]).ravel()  # a class in a permutation
    sizes = np.bincount(cells, minlength=classes * len(traded))
    squares = sum(
        np.bincount(cells, np.tile(axis, len(traded)), len(sizes)) ** 2 for axis in axes.T
    )
    return _p_value((squares / np.maximum(sizes, 1)).reshape(-1, classes).sum(axis=1))


def distance_agreement(
    ours: np.ndarray, theirs: np.ndarray, rng: np.random.Generator
) -> tuple[float, float] | None:
    """Pearson's correlation of two (K, K) tables of distances, and Mantel's one-sided p-value.

    None if either is the same for all pairs. Of many classes, a sample is tested.
    """
    pairs = [squareform(table, checks=False) for table in (ours, theirs)]
    if len(ours) < 3 or not all(np.ptp(each) > 0 for each in pairs):
        return None
    tested = rng.permutation(len(ours))[:_MAX_TESTED_CLASSES]
    orders = np.vstack([tested, rng.permuted(np.tile(tested, (_PERMUTATIONS, 1)), axis=1)])
    first, second = np.triu_indices(len(tested), 1)
    products = ours[orders[:, first], orders[:, second]] @ theirs[tested[first], tested[second]]
    return float(np.corrcoef(*pairs)[0, 1]), _p_value(products)


def _traded(labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(1 + permutations, n): the labels as they are, then as traded among specimens."""
    cells, distinct = pd.MultiIndex.from_arrays([groups, labels]).factorize()
    cell_groups, cell_labels = (distinct.get_level_values(n).to_numpy() for n in (0, 1))
    donors = draw_donors(cell_groups, _PERMUTATIONS, rng)
    return np.vstack([labels, cell_labels[donors][:, cells]])


def _p_value(statistics: np.ndarray) -> float:
    """The first is the observed one. Ties count against it."""
    return float(np.mean(statistics >= statistics[0] * (1 - 1e-9)))
