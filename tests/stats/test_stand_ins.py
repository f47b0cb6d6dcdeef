"""The noise that adjusting adds, against simulated truths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cnnlda_app.stats.adjusted_distances import adjusted_distances
from cnnlda_app.stats.nuisance import Design
from cnnlda_app.stats.stand_ins import StandIns
from tests.nuisances import confounded


def design_of(table):
    values = pd.get_dummies(table["batch"], dtype=float).to_numpy()
    return Design(values, pd.factorize(table["kind"])[0], table["specimen"].to_numpy())


def test_stand_ins_are_free_of_the_nuisance_and_independent():
    table, _ = confounded([0, 0, 0], np.random.default_rng(0), 2, size=10, levels=3, usual=0.6)
    stand_ins = StandIns(design := design_of(table))
    weights = stand_ins.rows(np.eye(30), is_levelled=True)
    assert len(weights) == 28
    weights -= weights.mean(axis=0)
    assert_allclose(weights @ design.values, 0, atol=1e-9)
    assert_allclose(weights @ weights.T, np.eye(28) - 1 / 28, atol=1e-9)


@pytest.mark.parametrize("images", [1, 2])
def test_wide_twins_are_at_no_distance_on_average(images):
    rng, squares = np.random.default_rng(0), []
    for _ in range(12):
        table, _ = confounded([0, 0], rng, 520, size=20, images=images)
        distances = adjusted_distances(table.iloc[:, :520].to_numpy(), design_of(table))
        squares.append(distances.squares[0, 1])
    assert abs(np.mean(squares)) < 3  # the effect's error alone would add over 20
