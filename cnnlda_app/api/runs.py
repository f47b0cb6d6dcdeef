"""Runs. `options` are the fields of `RunSpec`; docs/reference.md lists them."""

from collections.abc import Sequence
from typing import Any

from cnnlda_app.features.layers import Layer
from cnnlda_app.pipeline.inputs import describe_input
from cnnlda_app.progress import Progress
from cnnlda_app.spec import RunSpec
from cnnlda_app.store import runs
from cnnlda_app.store.home import Home
from cnnlda_app.store.runs import Run
from cnnlda_app.terminal import progress_bars


def run(dataset: str, *, progress: Progress | bool = True, **options: Any) -> Run:
    """Embed and score a dataset."""
    return run_layers(dataset, (), progress=progress, **options)[0]


def run_layers(
    dataset: str, layers: Sequence[str], *, progress: Progress | bool = True, **options: Any
) -> list[Run]:
    """A run for each of several layers, from one pass through the network."""
    spec = RunSpec.checked(dataset=dataset, **options)
    with progress_bars(progress) as report:
        from cnnlda_app.pipeline.runs import run_layers

        return list(
            run_layers(Home.open(), spec, [layers] if isinstance(layers, str) else layers, report)
        )


def layers(dataset: str, **options: Any) -> list[Layer]:
    """A network's layers, with their shapes for this dataset's images."""
    return describe_input(Home.open(), RunSpec.checked(dataset=dataset, **options))[1].blocks


def load_run(run_id: str) -> Run:
    """A stored run."""
    return runs.load_run(Home.open(), run_id)
