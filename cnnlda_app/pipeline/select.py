"""Choose a layer, its pooling and mirroring, by cross-validation within the training rows.

Every such choice is made here. Nothing here sees a test image or the store of runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cnnlda_app.compute.executors import Executor, call
from cnnlda_app.compute.parallel import parallel_map
from cnnlda_app.features.layers import Layer
from cnnlda_app.features.pooling import Grid
from cnnlda_app.features.source import Candidate, FeatureSource
from cnnlda_app.methods.evidence import FALSE_AXIS_RATE, Evidence, believable
from cnnlda_app.pipeline.adjusted_fit import fit_adjusted
from cnnlda_app.pipeline.learner import Learner
from cnnlda_app.pipeline.model import Model, pooled
from cnnlda_app.pipeline.training import Training, extract
from cnnlda_app.runs.failures import Failure, as_error, attempt_layer, split_failures
from cnnlda_app.runs.records import Setting

AUTOMATIC_LAYERS, FINALISTS = 10, 3
FITTING = "Fitting and scoring"


@dataclass(frozen=True)
class Fitted:
    """A model, and what it was compared with.

    Attributes:
        search: Every setting of its method that was compared.
        evidence: That the classes differ, allowing for the choice among its poolings.
        screening: The best setting of each layer in a first round: on a sample, or by a scout.
        failures: The layers that could not be compared.
    """

    model: Model
    search: tuple[Setting, ...]
    evidence: Evidence | None
    screening: tuple[Setting, ...] = ()
    failures: tuple[Failure, ...] = ()

    @property
    def candidate(self) -> Candidate:
        """The model's."""
        return self.model.candidate


@dataclass(frozen=True)
class Unfitted:
    """Features that were chosen without fitting the method to them."""

    candidate: Candidate
    grid: Grid
    screening: tuple[Setting, ...] = ()
    failures: tuple[Failure, ...] = ()


Choice = Fitted | Unfitted


def select(
    source: FeatureSource,
    layers: Sequence[Layer],
    train: Training,
    learner: Learner,
    executor: Executor,
    *,
    mirror: bool | None = False,
) -> Choice:
    """The features that rank best out of fold. With `mirror` None, both are tried."""
    # A network's layers differ in depth, and any method prefers the same depth. A descriptor's
    # layers are its settings, which belong to the method's own search.
    is_network = source.origin.network.has_weights
    judge = learner.scout if is_network and learner.scout else learner
    if not judge.method.is_cross_validated:
        layers = layers[:1]
    if len(layers) == 1 and mirror is not None:
        (candidate,) = _prepared(source, layers, train, learner, mirror, executor)
        return call(executor, partial(_choose_pooling, source, train, learner, candidate), FITTING)

    failures: list[Failure] = []

    def compare(layers: Sequence[Layer], rows: Training, mirror: bool, stage: str) -> list[Fitted]:
        made, failed = _compare(
            source, layers, rows, judge=judge, mirror=mirror, executor=executor, stage=stage
        )
        failures.extend(failed)
        return made

    if is_network:
        layers = _spread_over_depth(layers)
    screened: list[Fitted] = []
    if len(layers) > FINALISTS and (few := train.thinned()):
        screened = compare(layers, few, mirror=bool(mirror), stage="Trying layers on a sample")
        finalists = 1 if judge.scout else FINALISTS  # a method that has a scout is slow
        layers = [each.candidate.layer for each in screened[:finalists]]
    fits = compare(layers, train, mirror=bool(mirror), stage=FITTING)
    if not fits:
        raise as_error(failures)
    if mirror is None:
        fits += compare([fits[0].candidate.layer], train, mirror=True, stage=FITTING)

    # The first round saw some of the same specimens, so its layers count as tries too.
    rate = FALSE_AXIS_RATE * FINALISTS / max(len(screened), FINALISTS)
    evidence = Evidence.of_best(each.evidence for each in fits)
    options = believable(fits, evidence, lambda each: each.model.has_axes, rate)
    best = min(options, key=lambda each: each.model.setting.rank)
    if judge is learner:
        search = tuple(setting for each in fits for setting in each.search)
        return replace(best, search=search, screening=_settings(screened), failures=tuple(failures))
    own = source.candidate(best.candidate.layer, learner.rule, len(train))
    own = replace(own, is_mirrored=best.candidate.is_mirrored)
    return replace(_on_advice(own, best.model), screening=_settings(fits), failures=tuple(failures))


def fit(
    source: FeatureSource, choice: Choice, train: Training, learner: Learner, executor: Executor
) -> Fitted:
    """The method's model of the chosen features. Choosing may have made it already."""
    if isinstance(choice, Fitted):
        return choice
    fitted = _fit_grids(source, train, learner, choice.candidate, [choice.grid], executor)
    return replace(fitted, screening=choice.screening, failures=choice.failures)


def _compare(
    source: FeatureSource,
    layers: Sequence[Layer],
    train: Training,
    *,
    judge: Learner,
    mirror: bool,
    executor: Executor,
    stage: str,
) -> tuple[list[Fitted], list[Failure]]:
    """The judge's fit to each layer, best first, and the layers that failed."""
    if not layers:
        return [], []

    def try_candidate(candidate: Candidate, inner: Executor) -> Fitted | Failure:
        work, network = partial(fit_candidate, candidate, inner), source.origin.network.name
        return attempt_layer(work, network=network, layer=candidate.layer.name, is_mirrored=mirror)

    def fit_candidate(candidate: Candidate, inner: Executor) -> Fitted:
        choice = _choose_pooling(source, train, judge, candidate, inner)
        return fit(source, choice, train, judge, inner)

    candidates = _prepared(source, layers, train, judge, mirror, executor)
    bytes_each = judge.fitting_bytes(max(candidates, key=lambda each: each.width), len(train))
    results = executor.map(try_candidate, candidates, stage, bytes_each=bytes_each)
    fits, failures = split_failures(results)
    return sorted(fits, key=lambda each: each.model.setting.rank), failures


def _prepared(
    source: FeatureSource,
    layers: Sequence[Layer],
    train: Training,
    learner: Learner,
    mirror: bool,
    executor: Executor,
) -> list[Candidate]:
    candidates = [
        replace(source.candidate(layer, learner.rule, len(train)), is_mirrored=mirror)
        for layer in layers
    ]
    extract(source, train.points.index, candidates, executor, train.views)
    return candidates


def _choose_pooling(
    source: FeatureSource,
    train: Training,
    learner: Learner,
    candidate: Candidate,
    executor: Executor,
) -> Choice:
    if len(candidate.grids) == 1:
        return Unfitted(candidate, candidate.grids[0])
    best = _fit_grids(source, train, learner.scout or learner, candidate, candidate.grids, executor)
    return _on_advice(candidate, best.model) if learner.scout else best


def _on_advice(candidate: Candidate, scouted: Model) -> Unfitted:
    """The scout's pooling, if it found an axis and the candidate has that pooling."""
    is_sound = scouted.has_axes and scouted.grid in candidate.grids
    return Unfitted(candidate, scouted.grid if is_sound else candidate.grids[0])


def _fit_grids(
    source: FeatureSource,
    train: Training,
    learner: Learner,
    candidate: Candidate,
    grids: Sequence[Grid],
    executor: Executor,
) -> Fitted:
    """Fit each pooling, and take the best."""
    features, labels, groups = (
        learner.held(train.rows(source, candidate)),
        train.labels,
        train.groups,
    )

    def fit_grid(grid: Grid) -> Model:
        estimator = learner.estimator(grid, source.origin.device, executor.progress)
        rows = pooled(features, candidate, grid)
        if train.stand_ins is None:
            return Model(candidate, grid, estimator.fit(rows, labels, groups))
        effects = fit_adjusted(estimator, rows, labels, train.stand_ins)
        return Model(candidate, grid, estimator, effects)

    if (bytes_each := learner.fitting_bytes(candidate, len(train))) is None:
        models = list(map(fit_grid, grids))
    else:
        report = partial(executor.progress, FITTING, total=len(grids))
        models = list(parallel_map(fit_grid, grids, bytes_each=bytes_each // 4, report=report))
    evidence = Evidence.of_best(model.evidence for model in models)
    options = believable(models, evidence, lambda model: model.has_axes)
    best = min(options, key=lambda model: model.setting.rank)
    search = tuple(setting for model in models for setting in model.search)
    return Fitted(best, search, evidence)


def _spread_over_depth(layers: Sequence[Layer]) -> list[Layer]:
    """Up to `AUTOMATIC_LAYERS`, evenly spaced and ending with the last."""
    from_the_last = np.linspace(len(layers) - 1, 0, min(len(layers), AUTOMATIC_LAYERS))
    return [layers[index] for index in from_the_last.round().astype(int)[::-1]]


def _settings(fits: Sequence[Fitted]) -> tuple[Setting, ...]:
    return tuple(each.model.setting for each in fits)
