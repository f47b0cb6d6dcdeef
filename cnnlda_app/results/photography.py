"""A stored run's photography, as tables."""

import numpy as np
import pandas as pd

from cnnlda_app.runs.store import Run

DISTANCES, MARKED = "photography.distances", "photography.marked"  # among a run's arrays


def marked_pairs(run: Run) -> pd.DataFrame:
    """By class and class, whether the two differ in photography as much as in looks."""
    names = run.centroids.index
    return pd.DataFrame(run.array(MARKED) if MARKED in run.array_names else False, names, names)


def pair_columns(run: Run, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """For these pairs of classes, by position. A run that did not measure them has none."""
    if run.record.photography is None:
        return {}
    has_distances = DISTANCES in run.array_names
    distances = run.array(DISTANCES)[first, second] if has_distances else np.zeros(len(first))
    return {
        "photography_distance": distances.astype(float),
        "photography_marked": marked_pairs(run).to_numpy()[first, second],
    }
