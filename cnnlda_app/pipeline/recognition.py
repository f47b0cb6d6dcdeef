"""Tell a sample's classes from their photography alone. All the runs on a sample share this."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import zscore

from cnnlda_app.methods.lda import ShrinkageLDA
from cnnlda_app.pipeline.sample import Sample
from cnnlda_app.pipeline.study import Study
from cnnlda_app.pipeline.traces import find_traces
from cnnlda_app.results.findings import LEVEL
from cnnlda_app.runs.photography import Recognition
from cnnlda_app.stats.agreement import guessing_p_value, neighbour_p_value, scatter_p_value
from cnnlda_app.stats.association import association_test
from cnnlda_app.stats.class_distances import ClassDistances
from cnnlda_app.stats.estimator import estimate_distances

MAX_IMAGES, MAX_CLASSES = 1000, 400
_MIN_SPECIMENS, _MAX_VIEWS = 2, 2  # in a sample: of each class on each side, and of each specimen
_REMEMBERED_SAMPLES = 4


@dataclass(frozen=True)
class Measurement:
    """`distances` are among `classes`. There are none if the photography does not vary."""

    recognition: Recognition
    classes: pd.Index
    distances: ClassDistances | None


@dataclass(frozen=True)
class _Design:
    """Each image's class, specimen and side."""

    labels: np.ndarray
    groups: np.ndarray
    is_test: np.ndarray

    def guesses(self, features: np.ndarray) -> np.ndarray:
        """For the test images, by LDA on the others."""
        train, model = ~self.is_test, ShrinkageLDA(calibrate=False)
        model.fit(features[train], self.labels[train], self.groups[train])
        return np.asarray(model.predict(features)[self.is_test])

    def accuracy(self, guesses: np.ndarray | np.integer) -> float:
        """On the test images."""
        return float(np.sum(guesses == self.labels[self.is_test]) / max(self.is_test.sum(), 1))

    def p_value(self, features: np.ndarray, guesses: np.ndarray, rng: np.random.Generator) -> float:
        """The least of three tests', by Bonferroni's bound."""
        labels, groups, is_test = self.labels, self.groups, self.is_test
        tests = [
            test(features, labels, groups, rng) for test in (neighbour_p_value, scatter_p_value)
        ]
        if is_test.any():
            tests.append(guessing_p_value(labels[is_test], guesses, groups[is_test], rng))
        return len(tests) * min(tests)


_measurements: dict[Hashable, Measurement] = {}
_lock = threading.Lock()


def measure_photography(study: Study) -> Measurement:
    """It is made once in a process, for the same images, outlines, classes and split."""
    prepared = study.prepared.id if study.prepared else study.preparation is not None
    key = (study.dataset.folder, study.dataset.record.table, study.sample.fingerprint, prepared)
    with _lock:
        if key not in _measurements:
            if len(_measurements) >= _REMEMBERED_SAMPLES:
                del _measurements[next(iter(_measurements))]
            _measurements[key] = _measure(study)
        return _measurements[key]


def _measure(study: Study) -> Measurement:
    rng = np.random.default_rng(0)
    points = _measured_points(study.sample, rng)
    labels, classes = pd.factorize(points["class"], sort=True)
    design = _Design(labels, points["group"].to_numpy(), (points["split"] == "test").to_numpy())
    traces = find_traces(study, points["group"])
    sources = {"background": traces.surround, "facts": traces.indicators}
    sources = {name: _standardised(values) for name, values in sources.items() if values.size}

    accuracies, p_values = {}, {}
    for name, features in sources.items():
        guesses = design.guesses(features)
        accuracies[name] = design.accuracy(guesses)
        p_values[name] = min(1, len(sources) * design.p_value(features, guesses, rng))

    chance = design.accuracy(np.bincount(labels[design.is_test], minlength=1).argmax())
    accuracy, distances = chance, None
    if sources:
        joined = np.hstack(list(sources.values()))
        accuracy = design.accuracy(design.guesses(joined) if len(sources) > 1 else guesses)
        distances = estimate_distances(joined, labels, design.groups)
    facts_tell = p_values.get("facts", 1) <= LEVEL
    recognition = Recognition(
        accuracy=accuracy,
        chance=chance,
        has_background=traces.has_background,
        background_accuracy=accuracies.get("background"),
        background_p_value=p_values.get("background"),
        facts_accuracy=accuracies.get("facts"),
        facts_p_value=p_values.get("facts"),
        telling_facts=_telling_facts(traces.facts, design, rng) if facts_tell else (),
        images=len(points),
        specimens=points["group"].nunique(),
    )
    return Measurement(recognition, classes, distances)


def _measured_points(sample: Sample, rng: np.random.Generator) -> pd.DataFrame:
    """Those of the trained classes; of too many, the same share of each class on each side."""
    classes = sample.train.groupby("class")["group"].nunique().nlargest(MAX_CLASSES).index
    points = sample.points[sample.points["class"].isin(classes)]
    if len(points) <= MAX_IMAGES:
        return points
    strata = ["class", "split"]
    shuffled = points.iloc[rng.permutation(len(points))]
    shuffled = shuffled.groupby([*strata, "group"]).head(_MAX_VIEWS)
    specimens = shuffled[[*strata, "group"]].drop_duplicates()
    sizes = specimens.groupby(strata)["group"].transform("size")
    quota = np.maximum(np.round(sizes * MAX_IMAGES / len(shuffled)), _MIN_SPECIMENS)
    taken = specimens[specimens.groupby(strata).cumcount() < quota]
    return shuffled.reset_index(names="id").merge(taken).set_index("id").sort_index()


def _standardised(features: np.ndarray) -> np.ndarray:
    """With equal variances that sum to 1, so that each source has the same weight."""
    return np.asarray(zscore(features) / np.sqrt(features.shape[1]))


def _telling_facts(
    facts: pd.DataFrame, design: _Design, rng: np.random.Generator
) -> tuple[str, ...]:
    """Those that go with class, the closest first."""
    specimens, taus = pd.factorize(design.groups)[0], {}
    for name, codes in facts.items():
        rows = np.unique([specimens, design.labels, codes], axis=1)
        if (found := association_test(rows[0], rows[1], rows[2], rng)).p_value <= LEVEL:
            taus[str(name)] = found.tau
    return tuple(sorted(taus, key=taus.__getitem__, reverse=True))
