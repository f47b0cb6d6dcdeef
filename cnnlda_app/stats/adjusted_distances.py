"""Distances between classes once a nuisance is taken out, less the noise that doing so adds."""

from dataclasses import replace

import numpy as np

from cnnlda_app.compute.rows import Rows
from cnnlda_app.stats.class_distances import ClassDistances
from cnnlda_app.stats.estimator import estimate_distances
from cnnlda_app.stats.nuisance import Design
from cnnlda_app.stats.stand_ins import StandIns


def adjusted_distances(
    features: Rows, design: Design, *, in_sds: bool = True, ridge: float | None = None
) -> ClassDistances | None:
    """As `estimate_distances`, with the nuisance's effect estimated from these same rows."""
    stand_ins = StandIns(design)
    rows, kept = stand_ins.rows(features, is_levelled=False), design[stand_ins.kept]
    excess = stand_ins.excess_noise
    distances = estimate_distances(
        rows, kept.labels, kept.groups, in_sds=in_sds, ridge=ridge, excess_noise=excess
    )
    if distances is None:
        return None
    # Trees redraw each class's noise on its own. Twice the variance covers any correlation.
    variances = distances.variances + 2 * np.maximum(np.diag(excess), 0)
    return replace(distances, sizes=design.sizes, variances=variances)
