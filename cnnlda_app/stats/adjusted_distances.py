"""Distances between classes once a nuisance is taken out, less the noise that doing so adds."""

from dataclasses import replace

import numpy as np

from cnnlda_app.compute.centroids import of_pairs
from cnnlda_app.compute.rows import Rows
from cnnlda_app.stats.class_distances import ClassDistances
from cnnlda_app.stats.contrasts import take_contrasts
from cnnlda_app.stats.estimator import _bounds, _units, estimate_distances
from cnnlda_app.stats.left_out import leave_out
from cnnlda_app.stats.nuisance import Design
from cnnlda_app.stats.stand_ins import StandIns


def adjusted_distances(
    features: Rows, design: Design, *, in_sds: bool = True, ridge: float | None = None
) -> ClassDistances | None:
    """As `estimate_distances`, with the nuisance's effect estimated from these same rows."""
    stand_ins = StandIns(design)
    rows, kept = stand_ins.rows(features, is_levelled=False), design[stand_ins.kept]
    distances = estimate_distances(rows, kept.labels, kept.groups, in_sds=in_sds, ridge=ridge)
    if distances is None:
        return None

    contrasts = take_contrasts(rows, kept.labels, kept.groups)
    left_out = leave_out(contrasts, is_whitened=in_sds, ridge=ridge)
    excess, units = stand_ins.excess_noise, distances.units
    squares = distances.squares - left_out.noise * of_pairs(excess) / units
    error = np.zeros_like(units)
    if in_sds:
        plain = np.maximum(of_pairs(left_out.means) + left_out.growth, 1e-300)
        error = _units(contrasts, left_out, (squares * units / plain).clip(0, 1))[1]
    covariances = left_out.class_noise / left_out.noise * contrasts.shared
    covariances /= np.outer(kept.sizes, kept.sizes)
    np.fill_diagonal(covariances, distances.variances)
    low, high = _bounds(squares, units, error, covariances + excess, contrasts, left_out)
    return replace(
        distances,
        squares=squares,
        low=low.astype(np.float32),
        high=high.astype(np.float32),
        sizes=design.sizes,
        # Trees redraw each class's noise on its own. Twice the variance covers any correlation.
        variances=distances.variances + 2 * np.maximum(np.diag(excess), 0),
    )
