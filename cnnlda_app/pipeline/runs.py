"""Make the runs of one network's layers, from one pass over the images."""

from collections.abc import Iterator, Sequence
from functools import partial

from cnnlda_app.pipeline.fitting import fit_layer
from cnnlda_app.pipeline.inputs import default_layer
from cnnlda_app.pipeline.plan import make_plan
from cnnlda_app.pipeline.scoring import finish_run
from cnnlda_app.progress import Progress
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.home import Home
from cnnlda_app.store.runs import Run, has_run, load_run


def run_layers(
    home: Home, spec: RunSpec, layer_names: Sequence[str], progress: Progress
) -> Iterator[Run]:
    """A run for each named layer, or for the spec's own, as it finishes. Stored ones are reused."""
    plan = make_plan(home, spec, progress)
    names = dict.fromkeys(
        layer_names or [spec.layer or default_layer(spec, plan.architecture).name]
    )
    layers = sorted(map(plan.architecture.layer, names), key=plan.architecture.layers.index)
    grids = {
        layer: plan.grids(layer)[0]
        for layer in layers
        if not has_run(home, plan.run_id(layer.name))
    }
    try:
        plan.source.fill_cache(
            plan.dataset, plan.sample.points.index, plan.framing, grids, progress
        )
        for framing in plan.training_framings[1:]:
            plan.source.fill_cache(plan.dataset, plan.sample.train.index, framing, grids, progress)
        for done, layer in enumerate(layers):
            run_id = plan.run_id(layer.name)
            if layer in grids:
                step = partial(progress, "Fitting and scoring", done, len(layers))
                fitted = fit_layer(plan, layer, progress, step)
                step()
                finish_run(plan, fitted, run_id, progress)
            yield load_run(home, run_id)
    finally:
        plan.source.cache.trim()
