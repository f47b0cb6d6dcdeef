"""The metric W = (S + λI)⁻¹ of the within-class scatter S. No class mean has a say in it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs, solve_triangular
from sklearn.utils.extmath import randomized_svd

from cnnlda_app.compute.arrays import eigh
from cnnlda_app.stats.contrasts import Contrasts, is_wide

_RIDGES = np.geomspace(1e-8, 1e3, 23)  # in units of the features' mean variance
_MAX_DOMINANT = 10
_MAX_FOR_LIKELIHOOD = 300  # specimens of each length


@dataclass(frozen=True)
class Products:
    """In the metric: among K class means, between them and m probes, and among the probes.

    `fitted` is tr((WS)²), the number of features that W whitens in full, where that is known.
    """

    means: np.ndarray
    mixed: np.ndarray
    probes: np.ndarray
    fitted: float = 0

    @classmethod
    def of(cls, means: np.ndarray, probes: np.ndarray, fitted: float = 0) -> "Products":
        """Of rows in whose own coordinates the metric is the identity."""
        precise = means.astype(float)
        return cls(precise @ precise.T, (means @ probes.T).astype(float), probes @ probes.T, fitted)


def euclidean_products(contrasts: Contrasts) -> Products:
    """For features that are an embedding already."""
    rows = contrasts.rows[contrasts.probes] * contrasts.weights[contrasts.probes, None]
    return Products.of(contrasts.means.astype(float), rows)


def whitened_products(contrasts: Contrasts, relative_ridge: float | None) -> Products:
    """Unless it is given, λ is the likeliest for left-out specimens.

    Wide features get their mean minor variance instead. Their likelihood rests on thousands of
    faint directions, and asks for less shrinkage than sets new specimens' classes furthest apart.
    """
    rows, means, probes = contrasts.rows, contrasts.means, contrasts.probes
    weights = contrasts.weights[probes].astype(rows.dtype)
    width = rows.shape[1]

    if not is_wide(rows):
        values, vectors = eigh(rows.T @ rows)
        values, scores = np.maximum(values, 0), rows[probes] @ vectors * weights[:, None]
        ridges = np.array([relative_ridge]) if relative_ridge else _RIDGES
        ridge = _likeliest(values.mean() * ridges, values, scores, contrasts)
        root = np.sqrt(values + ridge)
        return Products.of(means @ vectors / root, scores / root, np.sum((values / root**2) ** 2))

    gram = rows.T @ rows if len(rows) > width else rows @ rows.T
    total = np.trace(gram, dtype=float)
    ridge = relative_ridge * total if relative_ridge else _minor_variance(gram, contrasts.freedom)
    ridge = float(max(ridge / width, 100 * np.finfo(gram.dtype).eps * total))
    gram[np.diag_indices_from(gram)] += ridge
    if len(rows) <= width:
        return _dual_products(contrasts, gram, ridge)
    whitened = solve_triangular(_factor(gram), np.vstack([means, rows[probes]]).T, lower=True).T
    return Products.of(whitened[: len(means)], whitened[len(means) :] * weights[:, None])


def _dual_products(contrasts: Contrasts, gram: np.ndarray, ridge: float) -> Products:
    """With fewer rows R than features, WRᵀ = Rᵀ(RRᵀ + λI)⁻¹, by Woodbury's identity.

    `gram` is RRᵀ + λI, and is overwritten. Each class's specimen contrasts sum to 0, and along
    those sums the inverse is 1 / λ: so large that its rounding would swamp an outlier's 1 - H.
    With N the projection on them and c the mean of the diagonal, that part is taken exactly:

        (RRᵀ + λI)⁻¹ = (RRᵀ + λI + cN)⁻¹ + (1 / λ - 1 / (λ + c)) N        RᵀN = 0
    """
    probes, lift = contrasts.probes, float(gram.diagonal().mean())
    labels = contrasts.labels[: contrasts.cells]
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for cells in classes:
        gram[np.ix_(cells, cells)] += lift / len(cells)
    factor = _factor(gram)
    inverse = get_lapack_funcs("potri", (factor,))(factor, lower=True, overwrite_c=True)[0]
    inverse += np.tril(inverse, -1).T

    hat = np.eye(len(probes)) - ridge * inverse[np.ix_(probes, probes)].astype(float)
    for cells in classes:
        places = np.flatnonzero(np.isin(probes, cells))
        hat[np.ix_(places, places)] -= lift / (ridge + lift) / len(cells)

    overlap = (contrasts.means @ contrasts.rows.T).astype(float)
    mixed, precise = overlap @ inverse, contrasts.means.astype(float)
    weights = contrasts.weights[probes]
    return Products(
        means=(precise @ precise.T - mixed @ overlap.T) / ridge,
        mixed=mixed[:, probes] * weights,
        probes=hat * np.outer(weights, weights),
    )


def _factor(gram: np.ndarray) -> np.ndarray:
    """Its lower Cholesky factor, in its own place."""
    return np.asarray(cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False))


def _minor_variance(gram: np.ndarray, freedom: int) -> float:
    """The total variance, less that of a few dominant components such as brightness."""
    count = min(_MAX_DOMINANT, freedom // 10)
    dominant = randomized_svd(gram, count, n_iter=1, random_state=0)[1].sum() if count else 0
    return float(np.trace(gram, dtype=float) - dominant)


def _likeliest(
    ridges: np.ndarray, values: np.ndarray, scores: np.ndarray, contrasts: Contrasts
) -> float:
    """The λ under which left-out specimen contrasts are likeliest.

    `values` are the eigenvalues of S, and `scores` the probes on its eigenvectors. With H and J as
    in `stats.left_out`, at the best scale and up to a constant,

        -2 log L = p log mean(J_ii - 1) + log |S + λI| + mean log |I - H|
    """
    is_informative = contrasts.is_informative[contrasts.probes]
    squares, determinants, count = np.zeros(len(ridges)), np.zeros(len(ridges)), 0
    for places in contrasts.blocks():
        places = places[is_informative[places].any(axis=1)][:_MAX_FOR_LIKELIHOOD]
        own, kept = scores[places], is_informative[places]
        count += kept.sum()
        for index, ridge in enumerate(ridges):
            hat = own / (values + ridge) @ own.mT
            complement = np.eye(places.shape[1]) - hat
            squares[index] += np.abs(
                np.linalg.diagonal(np.linalg.solve(complement, hat))[kept]
            ).sum()
            determinants[index] += np.linalg.slogdet(complement)[1] @ kept.sum(axis=1)
    whole = np.log(values[:, None] + ridges).sum(axis=0)
    losses = len(values) * np.log(np.maximum(squares, 1e-300)) + whole + determinants / count
    return float(ridges[losses.argmin()])
