"""KPCA, SKPCA and KFDA with the kernel exp(-δ‖x - y‖²).

Each is a linear method on explicit features Φ = K_nm U⁻¹, where K_mm = UᵀU. ΦΦᵀ is the kernel
matrix when all n rows are landmarks, and Nyström's approximation of it when only m are.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from array_api_compat import array_namespace
from scipy.linalg import get_lapack_funcs
from scipy.spatial.distance import pdist
from sklearn.base import clone

from cnnlda_app.arrays import (
    Array,
    leading_eigenvectors,
    on_device,
    on_host,
    principal_axes,
    working_precision,
)
from cnnlda_app.methods.base import Embedding, State, Trial, in_blocks
from cnnlda_app.methods.lda import ShrinkageLDA
from cnnlda_app.methods.search import grid_search

LANDMARKS = 3000
_DELTAS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)  # over the median squared distance
_DIMENSIONS = (2, 4, 8, 16, 32, 64, 128)


class KernelMethod(Embedding):
    """`delta` and `n_components` may each be left to a grid search.

    Above `landmarks` rows, that many are drawn at random for Nyström's approximation.
    """

    def __init__(
        self,
        delta: float | Literal["auto"] = "auto",
        n_components: int | Literal["auto"] = "auto",
        *,
        landmarks: int = LANDMARKS,
        device: str = "cpu",
        random_state: int = 0,
    ) -> None:
        self.delta = delta
        self.n_components = n_components
        self.landmarks = landmarks
        self.device = device
        self.random_state = random_state

    @classmethod
    def projection(cls, state: State) -> Callable[[np.ndarray], np.ndarray]:
        """Kernel values against the landmarks, then a linear map."""

        def project(block: np.ndarray) -> np.ndarray:
            values = _kernel(block - state["centre"], state["landmarks"], float(state["delta"]))
            return values @ state["weights"] - state["offset"]

        return lambda features: in_blocks(project, features, len(state["landmarks"]))

    @abstractmethod
    def _reduce(
        self, mapped: Array, labels: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Set the centroids, and return the mean (r,) and the axes (r, d) of Φ (n, r)."""

    def _fit(self, features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        self._search(features, labels, groups)
        rng = np.random.default_rng(self.random_state)
        if len(features) > self.landmarks:
            self.remark_ = (
                f"The kernel is Nyström's approximation, from {self.landmarks:,} of the "
                f"{len(features):,} training images."
            )
        features = (
            features.astype(float, copy=False)
            if len(features) <= 1000
            else working_precision(features)
        )
        centre = features.mean(axis=0, dtype=float).astype(features.dtype)
        delta = self.chosen_.delta or 1
        landmarks = features[np.sort(rng.permutation(len(features))[: self.landmarks])] - centre
        anchors = on_device(landmarks, self.device)
        among_anchors = on_host(_kernel(anchors, anchors, delta))
        kept, whitening = _inverse_root(among_anchors, _tolerance(features))
        landmarks = landmarks[kept]
        anchors, upper = (on_device(each, self.device) for each in (landmarks, whitening))

        mapped = array_namespace(anchors).empty(
            (len(features), len(kept)), dtype=anchors.dtype, device=anchors.device
        )
        for start in range(0, len(features), 2048):
            block = on_device(features[start : start + 2048] - centre, self.device)
            values, out = _kernel(block, anchors, delta), mapped[start : start + 2048]
            for left in range(0, len(kept), 384):  # by columns, to skip the triangle's zeros
                right = left + 384
                out[:, left:right] = values[:, :right] @ upper[:right, left:right]
        mean, axes = self._reduce(mapped, labels, groups)
        self.state_ = {
            "centre": centre,
            "landmarks": landmarks,
            "delta": np.array(delta),
            "weights": whitening.astype(float) @ axes,
            "offset": mean @ axes,
        }

    def _dimensions(self) -> tuple[int | None, ...]:
        return _DIMENSIONS if self.n_components == "auto" else (self.n_components,)

    def _search(self, features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        deltas = [self.delta] if self.delta != "auto" else _deltas(features)
        dimensions = self._dimensions()
        self.chosen_ = Trial(delta=deltas[min(2, len(deltas) - 1)], dimensions=dimensions[-1])
        if len(deltas) * len(dimensions) > 1:
            widest = {"n_components": dimensions[-1]} if dimensions[-1] else {}
            self.trials_ = grid_search(
                lambda delta: clone(self).set_params(delta=delta, **widest),
                deltas,
                dimensions,
                features,
                labels,
                groups,
                self.random_state,
            )
            self.chosen_ = next(iter(self.trials_), self.chosen_)


class _KernelProjection(KernelMethod):
    """Finds orthonormal axes among the mapped features."""

    @abstractmethod
    def _axes(self, centred: Array, mean: Array, labels: np.ndarray, count: int) -> Array: ...

    def _reduce(
        self, mapped: Array, labels: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = array_namespace(mapped).mean(mapped, axis=0)
        mapped -= mean
        axes = self._axes(mapped, mean, labels, self.chosen_.dimensions or 1)
        self.embedding_ = on_host(mapped @ axes).astype(float)
        self._centre_on(self.embedding_, labels)
        return on_host(mean).astype(float), on_host(axes).astype(float)


class KPCA(_KernelProjection):
    """Kernel PCA. The labels only choose its parameters."""

    def _axes(self, centred: Array, mean: Array, labels: np.ndarray, count: int) -> Array:
        return principal_axes(centred, count)


class SKPCA(_KernelProjection):
    """Maximises tr(βᵀKHLHKβ) for βᵀKβ = I, with the link L_ij = 1(y_i = y_j) k(x_i, x_j)."""

    def _axes(self, centred: Array, mean: Array, labels: np.ndarray, count: int) -> Array:
        xp = array_namespace(centred)
        dependence = xp.zeros((len(mean), len(mean)), dtype=mean.dtype, device=mean.device)
        for label in range(labels.max() + 1):
            own = centred[xp.asarray(labels == label, device=mean.device)]
            if len(own) < len(mean):
                dependence += own.T @ ((own + mean) @ (own + mean).T @ own)
            else:
                half = own.T @ (own + mean)
                dependence += half @ half.T
        return leading_eigenvectors(dependence, count)[1]


class KFDA(KernelMethod):
    """Kernel Fisher analysis: `ShrinkageLDA` on Φ, which also settles its axes and its unit."""

    def __init__(
        self,
        delta: float | Literal["auto"] = "auto",
        shrinkage: float | Literal["auto"] = "auto",
        *,
        landmarks: int = LANDMARKS,
        device: str = "cpu",
        random_state: int = 0,
    ) -> None:
        self.delta = delta
        self.shrinkage = shrinkage
        self.landmarks = landmarks
        self.device = device
        self.random_state = random_state

    def _dimensions(self) -> tuple[int | None, ...]:
        return (None,)

    def _reduce(
        self, mapped: Array, labels: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        model = ShrinkageLDA(self.shrinkage, device=self.device, random_state=self.random_state)
        self._adopt(model.fit(on_host(mapped), labels, groups))
        self.trials_ = [replace(trial, log_loss=None) for trial in self.trials_]
        self.chosen_ = replace(model.chosen_, delta=self.chosen_.delta)
        return model.mean_, model.scalings_


def _kernel(rows: Array, landmarks: Array, delta: float) -> Array:
    exponent = rows @ (2 * delta * landmarks).T
    exponent -= delta * (rows * rows).sum(1)[:, None]
    exponent -= delta * (landmarks * landmarks).sum(1)
    xp = array_namespace(exponent)
    exponent[exponent < -30] = -30  # products of smaller values would be subnormal, and slow
    return xp.exp(exponent, out=exponent)


def _inverse_root(kernel: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The landmarks that add something to the others, and U⁻¹ for them, by pivoted Cholesky."""
    factorise, invert = get_lapack_funcs(("pstrf", "trtri"), (kernel,))
    upper, order, rank, _ = factorise(kernel, tol=tolerance)
    return order[:rank] - 1, np.triu(invert(upper[:rank, :rank])[0])


def _deltas(features: np.ndarray) -> list[float]:
    squares = pdist(features[:: 1 + len(features) // 300], "sqeuclidean")
    typical = np.median(squares[squares > 0]) if squares.any() else 1
    return [float(f"{factor / typical:.3g}") for factor in _DELTAS]


def _tolerance(features: np.ndarray) -> float:
    return 1e-4 if features.dtype == np.float32 else 1e-9
