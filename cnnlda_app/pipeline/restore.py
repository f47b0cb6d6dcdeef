"""Bring back a stored run's model and its source, to place new images."""

from pkgutil import resolve_name

from cnnlda_app.catalogue import METHODS, find_network
from cnnlda_app.errors import UserError
from cnnlda_app.features.devices import resolve_device
from cnnlda_app.features.source import Candidate, FeatureSource, Origin
from cnnlda_app.features.sources.factory import open_source
from cnnlda_app.features.weights import find_weights, full_path
from cnnlda_app.methods.base import Embedding
from cnnlda_app.pipeline.adjustment import Adjustment
from cnnlda_app.pipeline.model import Model
from cnnlda_app.runs.records import RunRecord
from cnnlda_app.runs.store import Run
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress


def load_model(run: Run) -> Model:
    """The model of a stored run."""
    record = run.record
    if record.spec.method not in METHODS:
        raise UserError(f"This cnnlda lacks the method “{record.spec.method}”, so it cannot place.")
    kind: type[Embedding] = resolve_name(METHODS[record.spec.method].estimator)
    arrays = run.arrays
    estimator = kind.restore(arrays, record.classes, record.temperature)
    candidate = Candidate(record.layer, record.grids[:1], record.setting.mirrored)
    return Model(candidate, record.grids[1], estimator, adjustment=Adjustment.restore(arrays))


def reopen_source(
    home: Home, record: RunRecord, progress: Progress, device: str = "auto", **framing: object
) -> FeatureSource:
    """A stored run's source, for new images. Keywords replace parts of its framing."""
    network, file = find_network(record.spec.network), record.spec.weights
    if file and not (path := full_path(file)).is_file():
        raise UserError(
            f"This run's weights file, {file}, is not in {path.parent}. Make the same run again "
            "with the file's full path (--weights), which records where the file is."
        )
    weights = find_weights(network, file, progress)
    if weights and weights.sha256 != record.weights_sha256:
        raise UserError(
            f"{weights.source} has changed since this run was made. Run again, with it or "
            "with the full path of the earlier file (--weights)."
        )
    own = record.framing and record.framing.model_copy(update=framing)
    return open_source(
        home, Origin(network, own, weights, resolve_device(device), record.precision)
    )
