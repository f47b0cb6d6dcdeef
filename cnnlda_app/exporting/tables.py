"""A run's tables, by the names of their files."""

from collections.abc import Callable

import pandas as pd

from cnnlda_app.results.class_distances import PLAIN, class_distances, class_pairs, specimen_counts
from cnnlda_app.results.intervals import score_intervals
from cnnlda_app.results.mistakes import classification_counts
from cnnlda_app.runs.scores import SCORES
from cnnlda_app.runs.store import Run


def coordinates(run: Run) -> pd.DataFrame:
    """Each image as the whole fit places it, with all its metadata."""
    own = run.points[["file", "class", "specimen", "split"]].join(run.coordinates)
    own = own.join(run.points[["predicted", "probability", "is_held_out"]])
    return own.join(run.metadata.rename(columns=lambda n: f"{n} (metadata)" if n in own else n))


def square(table: pd.DataFrame) -> pd.DataFrame:
    """A square table with its row names in a first column without a heading, as R expects."""
    return table.reset_index(names="", allow_duplicates=True)


def classification(run: Run) -> pd.DataFrame:
    """Counts by label and by prediction, with the same classes down and across."""
    return square(classification_counts(run))


def scores(run: Run) -> pd.DataFrame:
    """Every score, with its interval if it has one."""
    rows = [estimate.model_dump() for estimate in score_intervals(run)]
    rest = run.scores.model_dump(exclude={"accuracy", "axes", "confusion_between"})
    rows += [
        {"name": SCORES[name].csv_name or SCORES[name].title, "value": value}
        for name, value in rest.items()
    ]
    return pd.DataFrame(rows).rename(columns={"name": "score"})


def photography(run: Run) -> pd.DataFrame:
    """What the photography alone tells. It has no rows if the run did not measure that."""
    rows = run.record.photography.scores if run.record.photography else []
    return pd.DataFrame(rows, columns=["score", "value", "chance", "p_value"])


TABLES: dict[str, Callable[[Run], pd.DataFrame]] = {
    "coordinates": coordinates,
    "class_pairs": class_pairs,
    "classes": lambda run: specimen_counts(run).reset_index(),
    "plain_centroid_distances": lambda run: square(class_distances(run, PLAIN)),
    "scores": scores,
    "photography": photography,
    "classification": classification,
    "likely_mislabels": lambda run: coordinates(run).loc[run.likely_mislabels().index],
    "settings_tried": lambda run: pd.DataFrame(
        [s.model_dump() for s in run.record.search + run.record.screening]
    ),
}
