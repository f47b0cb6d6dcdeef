"""Fit an embedding to one layer. Nothing here sees a test image."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cnnlda_app.features.layers import Layer
from cnnlda_app.features.pooling import Grid, coarsen, describe_grid
from cnnlda_app.methods.lda import ShrinkageLDA
from cnnlda_app.methods.validation import Validation
from cnnlda_app.pipeline.parallel import side_by_side
from cnnlda_app.pipeline.plan import Plan
from cnnlda_app.store.runs import Setting


@dataclass(frozen=True)
class Fitted:
    """The best pooling of a layer: `grids` are the one extracted and the one fitted."""

    plan: Plan
    layer: Layer
    grids: tuple[Grid, Grid]
    model: ShrinkageLDA
    setting: Setting
    search: tuple[Setting, ...]
    screening: tuple[Setting, ...] = ()


def fit_layer(plan: Plan, layer: Layer) -> Fitted:
    """Fit each pooling, and take the one with the least out-of-fold log loss."""
    spec, train, grids = plan.spec, plan.sample.train, plan.grids(layer)
    copies = [plan.features(train.index, layer, shift) for shift in plan.shifts]
    labels, groups = (np.tile(train[name].to_numpy(), len(copies)) for name in ("class", "group"))
    features = np.concatenate(copies) if len(copies) > 1 else copies[0]
    del copies

    def setting(grid: Grid, model: ShrinkageLDA, tried: Validation | None) -> Setting:
        return Setting(
            layer=layer.name,
            pooling=describe_grid(grid, layer.grid),
            mirrored=bool(spec.mirror),
            features=layer.channels * grid[0] * grid[1],
            shrinkage=tried.shrinkage if tried else model.shrinkage_,
            accuracy=tried.accuracy if tried else None,
            standard_error=tried.standard_error if tried else None,
            log_loss=model.log_loss_ if tried is model.validation_ else None,
        )

    def fit(grid: Grid) -> ShrinkageLDA:
        return ShrinkageLDA(
            0 if spec.is_paper else spec.shrinkage or "auto",
            calibrate=not spec.is_paper,
            device=plan.source.device,
            random_state=spec.seed,
        ).fit(coarsen(features, grids[0], grid), labels.astype(str), groups)

    report = partial(plan.progress, "Fitting and scoring", total=len(grids))
    fits = side_by_side(fit, grids, bytes_each=plan.fitting_bytes(layer) // 4, report=report)
    models = dict(zip(grids, fits, strict=True))
    settings = {grid: setting(grid, model, model.validation_) for grid, model in models.items()}
    grid = min(grids, key=lambda grid: settings[grid].rank)
    search = (setting(g, models[g], tried) for g in grids for tried in models[g].search_)
    return Fitted(plan, layer, (grids[0], grid), models[grid], settings[grid], tuple(search))
