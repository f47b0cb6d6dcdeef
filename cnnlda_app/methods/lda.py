"""Linear discriminant analysis whose distances hold for images it has not seen."""

from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from cnnlda_app.arrays import on_device
from cnnlda_app.centroids import class_means, log_scores
from cnnlda_app.methods.calibration import calibrate
from cnnlda_app.methods.ridge import RidgeProblem
from cnnlda_app.methods.unshrunk import unshrunk_scalings
from cnnlda_app.methods.validation import Validation, cross_validate, most_shrunk_of_the_best

# Ridges of 0.01 to 30 times the mean within-class variance, as scikit-learn's shrinkage.
SHRINKAGES = tuple(ridge / (1 + ridge) for ridge in (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30))
# Single precision is used only for float32 input that takes more operations than this.
_CHEAP_OPERATIONS = 2e8


class ShrinkageLDA(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """LDA with the within-class covariance shrunk towards a multiple of the identity.

    Args:
        shrinkage: In [0, 1), as in scikit-learn, or "auto" to choose by cross-validation.
        calibrate: Keep only the axes that replicate out of fold, and scale them by one factor
            so that the out-of-fold within-class SD is 1. Needs some shrinkage.
        device: "cpu", or a CUDA device to compute on.
        random_state: Seeds the folds.

    Attributes:
        mean_: (p,) the mean of the training features.
        scalings_: (p, axes) from centred features to coordinates. There may be no axes.
        centroids_: (K, axes) the coordinates of the class means.
        priors_: (K,) each class's share of the training images.
        shrinkage_: The shrinkage that was used.
        temperature_: The factor on log posteriors that minimises their out-of-fold `log_loss_`.
        search_: A `Validation` for each shrinkage tried, of which `validation_` was taken.
    """

    def __init__(
        self,
        shrinkage: float | Literal["auto"] = "auto",
        *,
        calibrate: bool = True,
        device: str = "cpu",
        random_state: int = 0,
    ) -> None:
        self.shrinkage = shrinkage
        self.calibrate = calibrate
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to features X (n, p). Rows that share a group, such as a specimen, share a fold."""
        self._check_parameters()
        features, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("LDA needs at least two classes, but got one class.")
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        check_consistent_length(labels, groups)

        self.priors_ = np.bincount(labels) / len(labels)
        self.search_: list[Validation] = []
        self.validation_: Validation | None = None
        if self.shrinkage == 0:
            self.shrinkage_ = 0.0
            self.mean_ = features.mean(axis=0, dtype=float)
            self.scalings_ = unshrunk_scalings(features, labels, self.device)
            self.centroids_ = (class_means(features, labels) - self.mean_) @ self.scalings_
        else:
            self._fit_shrunk(features, labels, groups)

        # An eigenvector's sign is arbitrary. Fix it, so that every device draws the same map.
        farthest = np.abs(self.centroids_).argmax(axis=0)
        signs = np.sign(self.centroids_[farthest, np.arange(len(farthest))])
        self.scalings_, self.centroids_ = self.scalings_ * signs, self.centroids_ * signs
        self._n_features_out = len(signs)
        self.temperature_: float = 1.0
        self.log_loss_: float | None = None
        if self.validation_ and self.calibrate:
            held_out = self.validation_
            self.temperature_, self.log_loss_ = calibrate(
                held_out.log_scores, labels[held_out.rows]
            )
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The coordinates (n, axes) of features X (n, p)."""
        return self._coordinates(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class that minimises ½‖x - μ‖² - log π."""
        scores = self._log_scores(X)
        return np.asarray(self.classes_[scores.argmax(axis=1)])

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The posterior (n, K) of each class, with out-of-fold calibration if it was asked for."""
        scores = self._log_scores(X)
        return np.asarray(softmax(self.temperature_ * scores, axis=1))

    def _check_parameters(self) -> None:
        shrinkage: Any = self.shrinkage
        if shrinkage != "auto" and not (isinstance(shrinkage, Real) and 0 <= float(shrinkage) < 1):
            raise ValueError(f'shrinkage must be "auto" or in [0, 1), not {shrinkage!r}.')
        if shrinkage == 0 and self.calibrate:
            raise ValueError("shrinkage=0 needs calibrate=False.")

    def _fit_shrunk(self, features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        if features.size * min(features.shape) < _CHEAP_OPERATIONS:
            features = features.astype(float, copy=False)
        problem = RidgeProblem(on_device(features, self.device), labels)
        candidates = SHRINKAGES if self.shrinkage == "auto" else (float(self.shrinkage),)
        if self.calibrate or len(candidates) > 1:
            self.search_ = cross_validate(problem, groups, candidates, seed=self.random_state)
        if self.search_:
            self.validation_ = most_shrunk_of_the_best(self.search_)
        self.shrinkage_ = self.validation_.shrinkage if self.validation_ else candidates[-1]

        coefficients, axes = problem.solve(problem.ridge(self.shrinkage_))
        if not self.calibrate:
            kept, unit = axes.exists, float(np.sqrt(1 - self.shrinkage_))
        elif self.validation_:
            kept, unit = axes.exists & self.validation_.replicates, self.validation_.unit
        else:
            kept, unit = np.zeros_like(axes.exists), 1.0
        self.mean_ = problem.mean
        self.scalings_ = coefficients @ axes.scalings[:, kept] / unit
        self.centroids_ = axes.centroids[:, kept] / unit

    def _coordinates(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        mean, scalings = self.mean_.astype(features.dtype), self.scalings_.astype(features.dtype)
        blocks = np.array_split(features, 1 + features.size // 2**20)
        return np.concatenate([(block - mean) @ scalings for block in blocks]).astype(float)

    def _log_scores(self, X: ArrayLike) -> np.ndarray:
        return log_scores(self._coordinates(X), self.centroids_, self.priors_)
