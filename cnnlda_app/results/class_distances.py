"""A stored run's distances between classes: each kind, their intervals and their resamples.

Figures, tests, trees and exports all ask here. A run stores what `stats.estimator` found. Where its
space was fitted to the labels, or it is older than that estimator, only its held-out specimens can
testify, by `stats.crossnobis`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import SDS
from cnnlda_app.errors import unknown_name
from cnnlda_app.results.photography import pair_columns
from cnnlda_app.runs.store import Run
from cnnlda_app.stats.class_distances import ClassDistances
from cnnlda_app.stats.crossnobis import (
    HeldOutSpecimens,
    gather_specimens,
    mean_pairwise,
    plain_distances,
)

CROSS_VALIDATED, PLAIN, PAIRWISE = "cross-validated", "plain", "pairwise"
DISTANCES = {
    CROSS_VALIDATED: "Cross-validated",
    PLAIN: "Plain, as in the paper",
    PAIRWISE: "Mean of image pairs",
}
TOO_FEW = "†"
ROUGH_BELOW = 10  # specimens
_MIN_REPLICATES = 30
_MAX_CELLS = 5000  # in a table of classes, beyond which there are fewer replicates


@lru_cache(maxsize=32)
def class_distances(run: Run, kind: str = CROSS_VALIDATED) -> pd.DataFrame:
    """A square table. Only the cross-validated kind needs no axes: the others are then NaN."""
    if kind not in DISTANCES:
        raise unknown_name("distance", kind, DISTANCES)
    names, plain = run.centroids.index, plain_distances(run.centroids.to_numpy())
    if kind == PLAIN:
        distances = plain
    elif kind == CROSS_VALIDATED:
        distances = _from_squares(_squares(run), plain)
    else:
        rows = run.array("affinity_rows")
        labels = names.get_indexer(pd.Index(run.points["class"].iloc[rows]))
        means = mean_pairwise(run.array("held_out")[rows], labels, len(names))
        distances = _from_squares(means**2, plain)
    if _lacks_space(run) and not (kind == CROSS_VALIDATED and _stored(run)):
        distances = np.where(np.eye(len(names)), 0, np.nan)
    return pd.DataFrame(distances, names, names)


@lru_cache(maxsize=4)
def class_pairs(run: Run) -> pd.DataFrame:
    """A row for each pair of classes: its relation, its distances and their interval."""
    sizes, names = specimen_counts(run).to_numpy(), run.centroids.index
    first, second = np.triu_indices(len(names), 1)
    low, high = _bounds(run)
    fewest = np.minimum(sizes[first], sizes[second])
    relations = run.class_relations(names)
    return pd.DataFrame(
        {
            "class_a": names[first],
            "class_b": names[second],
            "relation": np.array(relations.names)[relations.between(first, second)],
            "distance": class_distances(run).to_numpy()[first, second],
            "low": low[first, second],
            "high": high[first, second],
            "precision": np.select(
                [fewest < 2, fewest < ROUGH_BELOW], ["too few specimens", "rough"], "good"
            ),
            "signed_square": _squares(run)[first, second],
            "plain_distance": class_distances(run, PLAIN).to_numpy()[first, second],
            "mean_pairwise_distance": class_distances(run, PAIRWISE).to_numpy()[first, second],
            "specimens_a": sizes[first],
            "specimens_b": sizes[second],
            **pair_columns(run, first, second),
        }
    )


def distances_with_floor(
    points: pd.DataFrame, classes: pd.Index, arrays: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """(K, K) the distances of a run that is yet to be stored, and their lower bounds.

    Where only held-out specimens testify, the distances stand for their own bounds.
    """
    if stored := ClassDistances.restore(arrays, arrays.__getitem__):
        return np.sqrt(np.maximum(stored.squares, 0)), stored.low
    squares = _gather(points, classes, arrays, arrays.__getitem__).signed_squares
    distances = _from_squares(squares, plain_distances(arrays["centroids"]))
    return distances, distances


def signed_squares(run: Run) -> pd.DataFrame:
    """The cross-validated squared distances, which tests use, of classes with specimens enough."""
    names, kept = run.centroids.index, specimen_counts(run) > 1
    return pd.DataFrame(_squares(run), names, names).loc[kept, kept]


def resampled_distances(run: Run, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """(K, K) cross-validated distances, for each resample of the specimens."""
    replicates, has_unit = _replicates(run, 100), run.record.unit == SDS
    if stored := _stored(run):
        resamples = stored.resampled_squares(replicates, rng)
    else:
        resamples = _held_out_specimens(run).resampled_squares(replicates, rng, has_unit=has_unit)
    plain = class_distances(run, PLAIN).to_numpy()
    return (_from_squares(squares, plain) for squares in resamples)


def resampled_centroids(run: Run, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """(K, axes) centroids, for each resample of the specimens."""
    specimens = _held_out_specimens(run)
    return specimens.resampled_centroids(run.array("centroids"), _replicates(run, 200), rng)


def specimen_counts(run: Run) -> pd.Series:
    """By class, how many specimens its cross-validated distances rest on."""
    sizes = (_stored(run) or _held_out_specimens(run)).sizes
    return pd.Series(sizes, run.centroids.index, name="specimens")


def uses_every_specimen(run: Run) -> bool:
    """False where only held-out specimens give the cross-validated distances."""
    return _stored(run) is not None


def with_too_few(run: Run) -> list[str]:
    """The classes whose distances rest on one specimen, or none."""
    return run.centroids.index[specimen_counts(run) < 2].tolist()


def meaning_of_mark(run: Run) -> str:
    """A sentence for a caption, or nothing if no class is marked."""
    if not with_too_few(run):
        return ""
    if uses_every_specimen(run):
        return f"{TOO_FEW} marks a class of one specimen."
    return f"{TOO_FEW} marks a class with under two held-out specimens, which has plain distances."


def marked_names(run: Run) -> dict[str, str]:
    """By class, its name with a dagger if it has too few specimens."""
    few = set(with_too_few(run))
    return {name: f"{name} {TOO_FEW}" if name in few else name for name in run.record.classes}


@lru_cache(maxsize=16)
def _stored(run: Run) -> ClassDistances | None:
    return ClassDistances.restore(run.array_names, run.array)


def _lacks_space(run: Run) -> bool:
    """A run of format 1 keeps the distances that it was stored with, even without axes."""
    return not run.scores.axes and run.record.results_version > 0


def _squares(run: Run) -> np.ndarray:
    if stored := _stored(run):
        return stored.squares
    squares = _held_out_specimens(run).signed_squares
    return np.full_like(squares, np.nan) if _lacks_space(run) else squares


def _bounds(run: Run) -> tuple[np.ndarray, np.ndarray]:
    if stored := _stored(run):
        return stored.low.astype(float), stored.high.astype(float)
    if _lacks_space(run):
        return _squares(run), _squares(run)
    rng, has_unit = np.random.default_rng(run.record.spec.seed), run.record.unit == SDS
    return _held_out_specimens(run).intervals(_replicates(run, 400), rng, has_unit=has_unit)


@lru_cache(maxsize=16)
def _held_out_specimens(run: Run) -> HeldOutSpecimens:
    return _gather(run.points, pd.Index(run.record.classes), run.array_names, run.array)


def _gather(
    all_points: pd.DataFrame,
    classes: pd.Index,
    names: Collection[str],
    read: Callable[[str], np.ndarray],
) -> HeldOutSpecimens:
    """Those of which a fit saw no image. A split column may put others among the test images."""
    rows = read("affinity_rows")
    points, train = all_points.iloc[rows], all_points.query("split == 'train'")
    places = read("held_out")[rows].astype(float)
    if "affinities" in names:  # format 1 kept those of each fold
        affinities = read("affinities").astype(float)
    else:
        affinities = places @ read("centroids").T
    return gather_specimens(
        labels=classes.get_indexer(pd.Index(points["class"])),
        groups=points["group"].to_numpy(np.int64),
        affinities=affinities,
        points=places,
        trains=(points["split"] == "train").to_numpy(),
        training_sizes=train.groupby("class")["group"].nunique()[classes].to_numpy(),
    )


def _from_squares(squares: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Distances: 0 where a square is negative, and the plain distance where it is NaN."""
    return np.where(np.isnan(squares), plain, np.sqrt(np.maximum(squares, 0)))


def _replicates(run: Run, usual: int) -> int:
    affordable = usual * _MAX_CELLS // len(run.record.classes) ** 2
    return min(usual, max(_MIN_REPLICATES, affordable))
