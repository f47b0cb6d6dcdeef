"""Measure what the photography alone tells of the class, and hold a run's distances against it."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import SDS
from cnnlda_app.methods.base import Embedding
from cnnlda_app.methods.lda import ShrinkageLDA
from cnnlda_app.pipeline.evaluate import Evaluation
from cnnlda_app.pipeline.study import Study
from cnnlda_app.pipeline.traces import find_traces
from cnnlda_app.results.class_distances import distances_with_floor
from cnnlda_app.results.findings import LEVEL
from cnnlda_app.results.photography import DISTANCES, MARKED
from cnnlda_app.results.photography_risk import Comparison, judge, tells_class
from cnnlda_app.runs.photography import MarkedPair, Photography, Recognition
from cnnlda_app.stats.agreement import (
    distance_agreement,
    guessing_p_value,
    neighbour_p_value,
    scatter_p_value,
)
from cnnlda_app.stats.association import association_test
from cnnlda_app.stats.class_distances import ClassDistances
from cnnlda_app.stats.estimator import estimate_distances

MAX_IMAGES = 1500
_MIN_SPECIMENS, _MAX_VIEWS = 2, 4  # in a sample: of each class on each side, and of each specimen
_MAX_LISTED_PAIRS = 20
_CLEAR_DISTANCE = 1  # SDs, which a marked pair's photography must surely exceed
_FULL_DISTANCE = 6  # SDs: if a network saw backgrounds so unlike, they could explain any distance
_REMEMBERED_SAMPLES = 4


@dataclass(frozen=True)
class _Measurement:
    """What all the runs on one sample share. `distances` are among its trained classes."""

    recognition: Recognition
    distances: ClassDistances | None


_measurements: dict[Hashable, _Measurement] = {}
_lock = threading.Lock()


def assess_photography(
    study: Study, estimator: Embedding, evaluation: Evaluation
) -> tuple[Photography, dict[str, np.ndarray]]:
    """What a run records of its photography, and the arrays that it stores."""
    measured = _shared_measurement(study)
    recognition, theirs = measured.recognition, measured.distances
    classes, arrays = estimator.classes_.tolist(), evaluation.arrays | estimator.stored_arrays()
    ours, floor = distances_with_floor(evaluation.points, pd.Index(classes), arrays)
    in_sds = study.learner.method.unit == SDS
    routes = study.prepared.photographs["route"] if study.prepared else pd.Series(["whole"])
    saw_backgrounds = bool((routes == "whole").mean() > 0.5)
    distances, is_marked, agreement = np.zeros_like(ours), np.zeros(ours.shape, bool), None
    if theirs:
        distances = np.sqrt(np.maximum(theirs.squares, 0))
        kept = np.ix_(theirs.sizes > 1, theirs.sizes > 1)
        agreement = distance_agreement(ours[kept], distances[kept], np.random.default_rng(0))
        if in_sds and tells_class(recognition):
            needed = np.minimum(floor, _FULL_DISTANCE) if saw_backgrounds else floor
            is_marked = (theirs.low > _CLEAR_DISTANCE) & (distances >= needed)

    first, second = np.nonzero(np.triu(is_marked, 1))
    listed = np.argsort(-ours[first, second], kind="stable")[:_MAX_LISTED_PAIRS]
    pairs = [
        MarkedPair(
            class_a=classes[a], class_b=classes[b], looks=ours[a, b], photography=distances[a, b]
        )
        for a, b in zip(first[listed], second[listed], strict=True)
    ]
    comparison = Comparison(
        saw_backgrounds=saw_backgrounds,
        tried_to_prepare=study.preparation is not None,
        finds_difference=bool(evaluation.scores.axes or floor.max() > _CLEAR_DISTANCE),
        accuracy=evaluation.scores.accuracy,
        widest_distance=float(ours.max()) if in_sds else None,
        marked_pairs=len(first),
        agreement=agreement,
    )
    risk, sentence = judge(recognition, comparison)
    record = Photography(
        **dict(recognition),
        distance_correlation=agreement[0] if agreement else None,
        correlation_p_value=agreement[1] if agreement else None,
        marked_pairs=len(first),
        pairs=pairs,
        risk=risk,
        sentence=sentence,
    )
    return record, {DISTANCES: distances.astype(np.float32), MARKED: is_marked} if theirs else {}


def _shared_measurement(study: Study) -> _Measurement:
    prepared = study.prepared.id if study.prepared else study.preparation is not None
    key = (study.dataset.folder, study.dataset.record.table, study.sample.fingerprint, prepared)
    with _lock:
        if key not in _measurements:
            if len(_measurements) >= _REMEMBERED_SAMPLES:
                del _measurements[next(iter(_measurements))]
            _measurements[key] = _measure(study)
        return _measurements[key]


def _measure(study: Study) -> _Measurement:
    sample, rng = study.sample, np.random.default_rng(0)
    points = _thinned(sample.points[sample.points["class"].isin(sample.train["class"])], rng)
    labels, groups = pd.factorize(points["class"], sort=True)[0], points["group"].to_numpy()
    is_test = (points["split"] == "test").to_numpy()
    traces = find_traces(study, points["group"])
    sources = {"surround": traces.surround, "facts": traces.indicators}
    sources = {name: _standardised(values) for name, values in sources.items() if values.size}

    def guess(features: np.ndarray) -> np.ndarray:
        model = ShrinkageLDA(calibrate=False).fit(
            features[~is_test], labels[~is_test], groups[~is_test]
        )
        return model.predict(features[is_test]) if is_test.any() else labels[is_test]

    def accuracy(guesses: np.ndarray) -> float:
        return float(np.sum(guesses == labels[is_test]) / max(is_test.sum(), 1))

    # Each source has several tests, and Bonferroni's bound allows for them all.
    accuracies, p_values = {}, {}
    for name, features in sources.items():
        guesses = guess(features)
        tests = [
            test(features, labels, groups, rng) for test in (neighbour_p_value, scatter_p_value)
        ]
        if is_test.any():
            tests.append(guessing_p_value(labels[is_test], guesses, groups[is_test], rng))
        accuracies[name] = accuracy(guesses)
        p_values[name] = min(1, len(tests) * len(sources) * min(tests))

    chance = accuracy(np.bincount(labels[is_test], minlength=1).argmax())
    joined = np.hstack(list(sources.values())) if sources else None
    overall = (
        accuracy(guess(joined)) if len(sources) > 1 else next(iter(accuracies.values()), chance)
    )
    facts_tell = p_values.get("facts", 1) <= LEVEL
    recognition = Recognition(
        accuracy=overall,
        chance=chance,
        has_background=traces.has_background,
        background_accuracy=accuracies.get("surround"),
        background_p_value=p_values.get("surround"),
        facts_accuracy=accuracies.get("facts"),
        facts_p_value=p_values.get("facts"),
        telling_facts=_telling_facts(traces.facts, labels, groups, rng) if facts_tell else (),
        images=len(points),
        specimens=len(set(groups)),
    )
    return _Measurement(
        recognition, None if joined is None else estimate_distances(joined, labels, groups)
    )


def _thinned(points: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """About `MAX_IMAGES`, as the same share of each class's specimens on each side."""
    if len(points) <= MAX_IMAGES:
        return points
    strata = ["class", "split"]
    shuffled = (
        points.iloc[rng.permutation(len(points))].groupby([*strata, "group"]).head(_MAX_VIEWS)
    )
    specimens = shuffled[[*strata, "group"]].drop_duplicates()
    sizes = specimens.groupby(strata)["group"].transform("size")
    quota = np.maximum(np.round(sizes * MAX_IMAGES / len(shuffled)), _MIN_SPECIMENS)
    taken = specimens[specimens.groupby(strata).cumcount() < quota]
    return shuffled.reset_index(names="id").merge(taken).set_index("id").sort_index()


def _standardised(features: np.ndarray) -> np.ndarray:
    """With equal variances that sum to 1, so that each source has the same weight."""
    return (features - features.mean(axis=0)) / features.std(axis=0) / np.sqrt(features.shape[1])


def _telling_facts(
    facts: pd.DataFrame, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> tuple[str, ...]:
    """Those that go with class, the closest first."""
    specimens, taus = pd.factorize(groups)[0], {}
    for name, codes in facts.items():
        rows = np.unique([specimens, labels, codes], axis=1)
        if (found := association_test(rows[0], rows[1], rows[2], rng)).p_value <= LEVEL:
            taus[str(name)] = found.tau
    return tuple(sorted(taus, key=taus.__getitem__, reverse=True))
