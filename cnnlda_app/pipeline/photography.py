"""Hold a run's distances against those of its photography."""

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import SDS
from cnnlda_app.methods.base import Embedding
from cnnlda_app.pipeline.evaluate import Evaluation
from cnnlda_app.pipeline.recognition import measure_photography
from cnnlda_app.pipeline.study import Study
from cnnlda_app.results.class_distances import distances_with_floor
from cnnlda_app.results.photography import DISTANCES, MARKED
from cnnlda_app.results.photography_risk import Comparison, judge, tells_class
from cnnlda_app.runs.photography import FULL_DISTANCE, MarkedPair, Photography
from cnnlda_app.stats.agreement import distance_agreement

_MAX_LISTED_PAIRS = 20
_CLEAR_DISTANCE = 1  # SDs, which the lower bound of a clear difference exceeds


def assess_photography(
    study: Study, estimator: Embedding, evaluation: Evaluation
) -> tuple[Photography | None, dict[str, np.ndarray]]:
    """What a run records of its photography, and the arrays that it stores. A table has none."""
    if study.source.origin.framing is None:
        return None, {}
    measured, classes = measure_photography(study), pd.Index(estimator.classes_.tolist())
    arrays = evaluation.arrays | estimator.stored_arrays()
    looks, floor = distances_with_floor(evaluation.points, classes, arrays)
    in_sds, saw_backgrounds = study.learner.method.unit == SDS, _saw_backgrounds(study)

    places = classes.get_indexer(measured.classes)
    among, agreement = np.ix_(places, places), None
    distances, is_marked = np.full(looks.shape, np.nan, np.float32), np.zeros(looks.shape, bool)
    if found := measured.distances:
        distances[among] = np.sqrt(np.maximum(found.squares, 0))
        kept = np.ix_(places[found.sizes > 1], places[found.sizes > 1])
        agreement = distance_agreement(looks[kept], distances[kept], np.random.default_rng(0))
        if in_sds and tells_class(measured.recognition):
            needed = np.minimum(floor, FULL_DISTANCE) if saw_backgrounds else floor
            is_marked[among] = (found.low > _CLEAR_DISTANCE) & (distances >= needed)[among]

    comparison = Comparison(
        saw_backgrounds=saw_backgrounds,
        tried_to_prepare=study.preparation is not None,
        finds_difference=bool(evaluation.scores.axes or floor.max() > _CLEAR_DISTANCE),
        accuracy=evaluation.scores.accuracy,
        widest_distance=float(looks.max()) if in_sds else None,
        marked_pairs=int(np.triu(is_marked, 1).sum()),
        agreement=agreement,
    )
    risk, sentence = judge(measured.recognition, comparison)
    record = Photography(
        **dict(measured.recognition),
        distance_correlation=agreement[0] if agreement else None,
        correlation_p_value=agreement[1] if agreement else None,
        marked_pairs=comparison.marked_pairs,
        pairs=_listed_pairs(classes, is_marked, looks, distances),
        risk=risk,
        sentence=sentence,
    )
    return record, {DISTANCES: distances, MARKED: is_marked} if found else {}


def _saw_backgrounds(study: Study) -> bool:
    if study.prepared is None:
        return True
    return bool((study.prepared.photographs["route"] == "whole").mean() > 0.5)


def _listed_pairs(
    classes: pd.Index, is_marked: np.ndarray, looks: np.ndarray, distances: np.ndarray
) -> tuple[MarkedPair, ...]:
    first, second = np.nonzero(np.triu(is_marked, 1))
    listed = np.argsort(-looks[first, second], kind="stable")[:_MAX_LISTED_PAIRS]
    return tuple(
        MarkedPair(
            class_a=classes[a], class_b=classes[b], looks=looks[a, b], photography=distances[a, b]
        )
        for a, b in zip(first[listed], second[listed], strict=True)
    )
