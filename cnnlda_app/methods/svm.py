"""The slides' classifier: a linear SVM, with C = 1, on the reduced data."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

MOST_ROWS = 10_000


def svm_accuracy(
    train: np.ndarray, labels: np.ndarray, test: np.ndarray, truth: np.ndarray
) -> float | None:
    """On test coordinates. All axes are scaled by one factor, so that C means the same for all."""
    if not train.shape[1]:
        return None
    rows = np.random.default_rng(0).permutation(len(train))[:MOST_ROWS]
    scale = np.sqrt(train.var(axis=0).mean()) or 1
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return float(
            LinearSVC(C=1, dual=False)
            .fit(train[rows] / scale, labels[rows])
            .score(test / scale, truth)
        )
