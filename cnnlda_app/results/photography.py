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


def photography_scores(run: Run) -> pd.DataFrame:
    """A row for each score that it has, with what chance gives and a p-value."""
    rows = []
    if found := run.record.photography:
        rows = [
            ("Accuracy without the organism", found.accuracy, found.chance, None),
            ("From backgrounds", found.background_accuracy, found.chance, found.background_p_value),
            ("From the files' facts", found.facts_accuracy, found.chance, found.facts_p_value),
            ("Distance correlation", found.distance_correlation, 0, found.correlation_p_value),
        ]
    table = pd.DataFrame(rows, columns=["score", "value", "chance", "p_value"])
    return table.dropna(subset="value")
