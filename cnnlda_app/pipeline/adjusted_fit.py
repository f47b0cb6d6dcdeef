"""Fit a method to features less a nuisance, so that the effect's error passes for no difference."""

from dataclasses import replace

import numpy as np
from scipy.linalg import polar

from cnnlda_app.compute.centroids import class_means, log_scores
from cnnlda_app.compute.rows import Rows
from cnnlda_app.methods.base import Embedding
from cnnlda_app.methods.calibration import calibrate
from cnnlda_app.methods.validation import Validation
from cnnlda_app.stats.nuisance import less_effects, some_rows, weighted_sums
from cnnlda_app.stats.stand_ins import StandIns


def fit_adjusted(
    estimator: Embedding, features: Rows, labels: np.ndarray, stand_ins: StandIns
) -> np.ndarray:
    """Fit the estimator, and return the (q, p) effects to take out of the rows that it places.

    One that tests its axes and takes its unit out of fold does so on the stand-ins. Its centroids
    and its left-out points then go back to where the adjusted features put them.
    """
    design = stand_ins.design
    effects = weighted_sums(design.estimating, features)
    if not getattr(estimator, "calibrate", False):
        estimator.fit(less_effects(features, design.values, effects), labels, design.groups)
        return effects

    kept, rows = stand_ins.kept, stand_ins.rows(features, is_levelled=True)
    estimator.fit(rows, labels[kept], design.groups[kept])
    estimator.priors_, estimator.embedding_ = np.bincount(design.labels) / len(labels), None
    folds = estimator.validation_
    if folds and folds.units.size and estimator.centroids_.size:
        folds = _turned(folds, estimator.centroids_)
        effects -= _learnt_error(estimator, folds, rows, stand_ins)
    adjusted = less_effects(features, design.values, effects)
    estimator.centroids_ = class_means(estimator.transform(adjusted), design.labels)
    if folds:
        folds = estimator.validation_ = _unlevelled(folds, estimator.centroids_, stand_ins)
        estimator.temperature_ = calibrate(folds.log_scores, design.labels[folds.rows])[0]
    return effects


def _turned(folds: Validation, centroids: np.ndarray) -> Validation:
    """In the frame of the whole fit's centroids (orthogonal Procrustes)."""
    rotation = polar(folds.centroids.T @ centroids)[0]
    return replace(
        folds, coordinates=folds.coordinates @ rotation, centroids=folds.centroids @ rotation
    )


def _learnt_error(
    estimator: Embedding, folds: Validation, rows: Rows, stand_ins: StandIns
) -> np.ndarray:
    """(q, p) the part of the effects' error that lies along the axes, which were fitted to it.

    Left in, it would spread new images by their values. The noise of the class means reaches as
    far along the axes as fitted rows lie from the same rows out of fold. The effects' error
    follows by regression on that noise, and is put in terms of the class means' features.
    """
    kept = stand_ins.design[stand_ins.kept]
    gaps = estimator.transform(some_rows(rows, folds.rows)) - folds.coordinates
    noise = class_means(gaps, kept.labels[folds.rows], len(kept.sizes))
    means, centroids = weighted_sums(kept.averaging, rows), estimator.centroids_
    shares = stand_ins.error_slopes @ noise @ np.linalg.pinv(centroids - centroids.mean(axis=0))
    return np.asarray(shares @ (means - means.mean(axis=0)))


def _unlevelled(folds: Validation, centroids: np.ndarray, stand_ins: StandIns) -> Validation:
    """The folds with their classes as far apart as before levelling, and the design's rows."""
    rows, count = stand_ins.kept[folds.rows], len(centroids)
    if not (folds.units.size and centroids.size):
        return replace(folds, rows=rows)
    labels, even = stand_ins.design.labels[rows], np.ones(count)
    was_left_out = np.bincount(labels, minlength=count)[:, None] > 0
    means = np.where(was_left_out, class_means(folds.coordinates, labels, count), folds.centroids)
    moved = folds.coordinates + (np.linalg.solve(stand_ins.levelling, means) - means)[labels]
    before = log_scores(folds.coordinates, folds.centroids, even)
    scores = folds.log_scores + log_scores(moved, centroids, even) - before
    return replace(folds, rows=rows, coordinates=moved, centroids=centroids, log_scores=scores)
