"""Fit an embedding to one layer. Nothing here sees a test image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cnnlda_app.features.layers import Layer
from cnnlda_app.features.pooling import Grid, coarsen, describe_grid
from cnnlda_app.methods.lda import ShrinkageLDA
from cnnlda_app.methods.validation import Validation
from cnnlda_app.pipeline.plan import Plan
from cnnlda_app.progress import Progress
from cnnlda_app.store.runs import Setting


@dataclass(frozen=True)
class Fitted:
    """The best pooling of a layer: `grids` are the one extracted and the one fitted."""

    layer: Layer
    grids: tuple[Grid, Grid]
    model: ShrinkageLDA
    setting: Setting
    search: tuple[Setting, ...]


def fit_layer(plan: Plan, layer: Layer, progress: Progress, step: Callable[[], None]) -> Fitted:
    """Fit each pooling, and take the one whose best out-of-fold accuracy is highest."""
    spec, train, grids = plan.spec, plan.sample.train, plan.grids(layer)
    copies = [
        plan.source.load(plan.dataset, train.index, framing, layer, grids[0], progress)
        for framing in plan.training_framings
    ]
    labels, groups = (np.tile(train[name].to_numpy(), len(copies)) for name in ("class", "group"))
    features = np.concatenate(copies) if len(copies) > 1 else copies[0]
    del copies

    def setting(grid: Grid, shrinkage: float, validation: Validation | None) -> Setting:
        return Setting(
            layer=layer.name,
            pooling=describe_grid(grid, layer.grid),
            features=layer.channels * grid[0] * grid[1],
            shrinkage=shrinkage,
            accuracy=validation.accuracy if validation else None,
            standard_error=validation.standard_error if validation else None,
        )

    models = {}
    for grid in grids:
        step()
        models[grid] = ShrinkageLDA(
            0 if spec.is_paper else spec.shrinkage or "auto",
            calibrate=not spec.is_paper,
            device=plan.source.device,
            random_state=spec.seed,
        ).fit(coarsen(features, grids[0], grid), labels.astype(str), groups)

    def best_accuracy(grid: Grid) -> float:
        return max((validation.accuracy for validation in models[grid].search_), default=0)

    grid = max(grids, key=best_accuracy)
    model = models[grid]
    search = (setting(g, v.shrinkage, v) for g in grids for v in models[g].search_)
    chosen = setting(grid, model.shrinkage_, model.validation_)
    return Fitted(layer, (grids[0], grid), model, chosen, tuple(search))
