"""Gaussian classes with known distances, and a nuisance that goes partly with class."""

import numpy as np
import pandas as pd

from tests.designs import draw, mixing


def confounded(
    places,
    rng,
    width,
    *,
    size=24,
    levels=2,
    usual=0.8,
    effect=10,
    covariance="independent",
    images=1,
    by_image=False,
):
    """A table with the column `batch`, and its true means: classes at `places` on one line.

    A `usual` share of each class has that class's own level. With no `levels`, it is a number.
    """
    line = rng.normal(size=width)
    means = np.outer(places, line / np.linalg.norm(line))
    table = draw(means, [size] * len(places), rng, covariance, images)
    each = 1 if by_image else images
    labels = pd.factorize(table["kind"])[0][::each]
    if levels:
        ranks = np.concatenate([rng.permutation(n) / n for n in np.bincount(labels)])
        others = rng.integers(1, levels, len(labels))
        codes = ((labels + np.where(ranks < usual, 0, others)) % levels).repeat(each)
        values, cells = np.eye(levels)[codes] / np.sqrt(2), [f"b{code}" for code in codes]
    else:
        cells = (labels % 2 + rng.normal(0, 0.6, len(labels))).round(3).repeat(each)
        values = cells[:, None]
    effects = rng.normal(size=(values.shape[1], width)) * effect / np.sqrt(width)
    shifts = values @ effects @ mixing(covariance, width, rng)
    return pd.concat([table.iloc[:, :width] + shifts, table.iloc[:, width:]], axis=1).assign(
        batch=cells
    ), means
