"""Estimate distances between classes, from every specimen, that do not grow as the classes shrink.

With δ the difference of two class means, W the metric of `stats.metric` and Σ the covariance of a
new image, the classes are d of their own SDs apart on the line Wδ:

    d² = δᵀWδ / u        u = δᵀWΣWδ / δᵀWδ

Means of n specimens add tr(WΣ) / n each to δᵀWδ. That noise and u are measured on specimens that
are left out of W in turn, and the noise is taken off. docs/method.md has every step.
"""

import numpy as np
import scipy

from cnnlda_app.compute.centroids import of_pairs
from cnnlda_app.compute.rows import Rows
from cnnlda_app.stats.class_distances import ClassDistances
from cnnlda_app.stats.contrasts import Contrasts, take_contrasts
from cnnlda_app.stats.left_out import LeftOut, leave_out
from cnnlda_app.stats.resampling import Z

_PRIOR_FREEDOM = 2  # the weight of a pooled variance against a line's own, or a class's own
_FEW_FEATURES = 64


def estimate_distances(
    features: Rows,
    labels: np.ndarray,
    groups: np.ndarray,
    *,
    in_sds: bool = True,
    ridge: float | None = None,
    excess_noise: np.ndarray | None = None,
) -> ClassDistances | None:
    """None if no class has two specimens that differ. Without `in_sds` they are Euclidean.

    `ridge` is λ over the features' mean variance. It is best left to `stats.metric`.
    `excess_noise` (K, K) is the class means' covariance beyond what their specimens explain, in
    units of a usual specimen's.
    """
    contrasts = take_contrasts(features, labels, groups)
    rounding = 100 * np.finfo(contrasts.means.dtype).eps * np.abs(contrasts.means).max()
    if np.abs(contrasts.rows[: contrasts.cells]).max() <= rounding:
        return None
    left_out, sizes = (
        leave_out(contrasts, is_whitened=in_sds, ridge=ridge),
        np.diag(contrasts.shared),
    )

    # 1. The plain squares, in the metric that leaves out a specimen of each of the two classes.
    plain = of_pairs(left_out.means) + left_out.growth

    # 2. The noise in them.
    noise = _noise_of_means(contrasts, left_out)
    drift_share = np.maximum(sizes - 2, 0) / np.maximum(sizes - 1, 1)
    excess = np.zeros_like(noise) if excess_noise is None else excess_noise
    pair_noise = of_pairs(noise - drift_share[:, None] * left_out.drift + left_out.noise * excess)

    # 3. The unit. Its error, on f degrees of freedom, would add 2/f to `plain` but not to the
    #    noise, which errs with it.
    units, error = np.ones_like(plain), np.zeros_like(plain)
    if in_sds:
        units, error = _units(contrasts, left_out, 1 - _ratio(pair_noise, plain).clip(0, 1))
    squares = (plain * np.maximum(1 - error, 0.5) - pair_noise) / units

    # 4. The interval, for which a class's own noise is drawn towards the usual.
    trust = (sizes - 1) / (sizes - 1 + _PRIOR_FREEDOM)
    variances = trust * np.diag(noise) / left_out.noise + (1 - trust) / sizes
    covariances = noise / left_out.noise
    np.fill_diagonal(covariances, variances)
    low, high = _bounds(squares, units, error, covariances + excess, contrasts, left_out)
    return ClassDistances(
        squares=squares,
        low=low.astype(np.float32),
        high=high.astype(np.float32),
        sizes=sizes.astype(int),
        units=units,
        variances=variances,
        line_scatter=left_out.line_scatter,
        noise_power=np.array(left_out.noise_power),
    )


def _noise_of_means(contrasts: Contrasts, left_out: LeftOut) -> np.ndarray:
    """(K, K) the expected products of the errors of two class means.

    They are shared by classes that share specimens. A class of one has the usual noise.
    """
    products, sizes = left_out.class_noise.copy(), np.diag(contrasts.shared)
    lone = np.flatnonzero(sizes == 1)
    products[lone, lone] = left_out.noise
    return products * contrasts.shared / np.outer(sizes, sizes)


def _units(
    contrasts: Contrasts, left_out: LeftOut, reliability: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """u for each pair, and its relative variance.

    A line that is mostly noise, or is measured on few specimens, is drawn towards a usual line's
    unit. Else the chance length of a line would set its own unit.
    """
    width = contrasts.rows.shape[1]
    own = _ratio(of_pairs(left_out.image_scatter), of_pairs(left_out.grown_means))
    usual, unfitted = left_out.image_noise / width, 1.0
    if width > _FEW_FEATURES:
        usual = max(usual, left_out.image_power / left_out.noise)
    else:
        # A line found from a sample's covariance is not quite the best. The classical factor
        # (ν - p + 1) / ν, with p as far as the ridge allows, restores Mahalanobis's distance.
        unfitted = max(1 - left_out.fitted * (1 - 1 / width), 1 / 3)
    freedom = contrasts.freedom * unfitted
    weight = reliability * freedom / (freedom + _PRIOR_FREEDOM)
    units = usual * np.maximum(own * unfitted / usual, 1e-12) ** weight
    pooled = (contrasts.cells - len(own)) * unfitted * np.clip(left_out.noise / usual, 1, width)
    return units, 2 * weight**2 / freedom + 2 * (1 - weight**2) / pooled


def _bounds(
    squares: np.ndarray,
    units: np.ndarray,
    unit_error: np.ndarray,
    covariances: np.ndarray,
    contrasts: Contrasts,
    left_out: LeftOut,
) -> tuple[np.ndarray, np.ndarray]:
    """95% bounds on d. With Var(d²) = a (d² + c), the spread of √(d² + c) does not depend on d."""
    variances, sizes = np.diag(covariances), np.diag(contrasts.shared)
    of_pair = np.maximum(of_pairs(covariances), 1e-12)
    on_line = _ratio(of_pairs(left_out.line_scatter), of_pairs(left_out.grown_means))
    slope = 4 * of_pair * np.maximum(on_line, 1e-3 * left_out.noise / contrasts.rows.shape[1])
    slope /= units
    of_estimate = variances**2 / np.maximum(sizes - 1, 1)
    floor = 2 * left_out.noise_power * (of_pair**2 + of_estimate[:, None] + of_estimate) / units**2
    offset, positive = floor / slope, np.maximum(squares, 0)
    root = np.sqrt(positive + offset + slope / 2)  # the last term allows for its skew
    student = scipy.special.stdtrit(contrasts.freedom, 0.975)
    margin = np.sqrt(Z**2 * slope / 4 + unit_error * (student * positive / (2 * root)) ** 2)
    low, high = (
        np.sqrt(np.maximum(np.maximum(bound, 0) ** 2 - offset, 0))
        for bound in (root - margin, root + margin)
    )
    return low, high


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
