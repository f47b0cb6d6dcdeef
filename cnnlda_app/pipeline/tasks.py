"""The work that the dashboard asks of a worker. Arguments and results are JSON values."""

from collections.abc import Iterator
from typing import Any

from cnnlda_app.features.devices import resolve_device
from cnnlda_app.pipeline.runs import run_layers
from cnnlda_app.progress import Progress
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.home import Home


def run(home: Home, progress: Progress, spec: dict[str, Any], layers: list[str]) -> Iterator[str]:
    """The id of each run as it finishes."""
    for finished in run_layers(home, RunSpec(**spec), layers, progress):
        yield finished.id


def warm_up() -> str:
    """Load the slow libraries before anyone waits for them, and name the device."""
    import timm  # noqa: F401

    return resolve_device("auto")
