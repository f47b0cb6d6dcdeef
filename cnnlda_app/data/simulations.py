"""The slides' three simulations. They give no formulas, so these are ours."""

import numpy as np
import pandas as pd

from cnnlda_app.data.collection import Collection, Labelling
from cnnlda_app.data.numbers import content_ids, glyphs

_POINTS_A_CLASS = 300


def three_rings() -> Collection:
    """Circles of radius 1, 2 and 3 about one centre, with noise of SD 0.1."""
    rng, labels = np.random.default_rng(0), np.arange(3).repeat(_POINTS_A_CLASS)
    angles = rng.uniform(0, 2 * np.pi, len(labels))
    points = (labels + 1)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return _collection(
        points + rng.normal(0, 0.1, points.shape), np.array(["inner", "middle", "outer"])[labels]
    )


def wine_chocolate() -> Collection:
    """A liqueur chocolate: a ball of radius 1 within a shell of radius 2, with noise of SD 0.1."""
    rng, labels = np.random.default_rng(0), np.arange(2).repeat(_POINTS_A_CLASS)
    directions = rng.normal(size=(len(labels), 3))
    radii = np.where(labels, 2, rng.uniform(size=len(labels)) ** (1 / 3))
    points = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    return _collection(
        points + rng.normal(0, 0.1, points.shape), np.array(["wine", "chocolate"])[labels]
    )


def swiss_roll() -> Collection:
    """(t cos t, t sin t, h) for t from 1.5π to 4.5π, cut in four along t, with noise of SD 0.3."""
    rng, labels = np.random.default_rng(0), np.arange(4).repeat(_POINTS_A_CLASS)
    turns = np.pi * (1.5 + 0.75 * (labels + rng.uniform(size=len(labels))))
    points = np.column_stack(
        [turns * np.cos(turns), turns * np.sin(turns), rng.uniform(0, 10, len(labels))]
    )
    return _collection(
        points + rng.normal(0, 0.3, points.shape), np.char.add("part ", (labels + 1).astype(str))
    )


def _collection(points: np.ndarray, labels: np.ndarray) -> Collection:
    points, names = points.round(5), tuple("xyz"[: points.shape[1]])
    return Collection(
        files=[f"point {number + 1}" for number in range(len(points))],
        pixels=glyphs(points),
        contents=content_ids(points),
        metadata=pd.DataFrame(points, columns=names).assign(label=labels).astype(str),
        labelling=Labelling(class_columns=("label",), measure_columns=names),
    )
