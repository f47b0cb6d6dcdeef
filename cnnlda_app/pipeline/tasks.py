"""The work that the dashboard asks of a worker. Arguments and results are JSON values."""

from collections.abc import Iterator
from typing import Any

from cnnlda_app.data.intake.mapping import Choices
from cnnlda_app.data.intake.survey import survey
from cnnlda_app.features.devices import resolve_device
from cnnlda_app.pipeline.importing import import_images
from cnnlda_app.pipeline.runs import run_layers
from cnnlda_app.progress import Progress
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.datasets import load_dataset, open_dataset
from cnnlda_app.store.home import Home
from cnnlda_app.store.uploads import Upload


def run(home: Home, progress: Progress, spec: dict[str, Any], layers: list[str]) -> Iterator[str]:
    """The id of each run as it finishes."""
    for finished in run_layers(home, RunSpec(**spec), layers, progress):
        yield finished.id


def warm_up() -> str:
    """Load the slow libraries before anyone waits for them, and name the device."""
    import timm  # noqa: F401

    return resolve_device("auto")


def import_upload(
    home: Home,
    progress: Progress,
    upload: str,
    name: str,
    into: str | None,
    choices: dict[str, Any],
) -> Iterator[str]:
    """The id of the dataset, once the upload is stored in it."""
    progress("Listing the files")
    target = load_dataset(home, into) if into else None
    found = survey(Upload.open(home, upload).sources(), target=target)
    yield import_images(home, found, Choices(**choices), target or name, progress).dataset.record.id
    Upload.open(home, upload).discard()


def fetch_builtin(home: Home, progress: Progress, name: str) -> Iterator[str]:
    """The id of a built-in dataset, once it is stored."""
    yield open_dataset(home, name, progress).record.id
