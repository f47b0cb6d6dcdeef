"""A run spec resolved against a dataset and a machine."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cnnlda_app import __version__
from cnnlda_app.catalogue import find_network
from cnnlda_app.data.framing import PAPER_SHIFTS, Framing
from cnnlda_app.features.devices import fastest_precision, resolve_device
from cnnlda_app.features.layers import Architecture, Layer
from cnnlda_app.features.pooling import Grid, candidate_grids
from cnnlda_app.features.weights import find_weights
from cnnlda_app.pipeline.features import FeatureSource
from cnnlda_app.pipeline.inputs import describe_input
from cnnlda_app.pipeline.sample import Sample, draw_sample
from cnnlda_app.progress import Progress
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.datasets import Dataset, open_dataset
from cnnlda_app.store.feature_cache import FeatureCache
from cnnlda_app.store.files import fingerprint
from cnnlda_app.store.home import Home


@dataclass(frozen=True)
class Plan:
    """All that the runs on one network's layers share."""

    home: Home
    spec: RunSpec
    dataset: Dataset
    sample: Sample
    framing: Framing
    architecture: Architecture
    source: FeatureSource

    @property
    def training_framings(self) -> list[Framing]:
        """The framing of each copy of a training image, the plain one first."""
        shifts = PAPER_SHIFTS if self.spec.shifts else PAPER_SHIFTS[:1]
        return [self.framing.model_copy(update={"shift": shift}) for shift in shifts]

    def grids(self, layer: Layer) -> list[Grid]:
        """The poolings to choose among, finest first."""
        images = len(self.sample.train) * len(self.training_framings)
        return candidate_grids(self.spec, layer, images)

    def run_id(self, layer: str | None) -> str:
        """Names a run by everything that decides its result."""
        return fingerprint(self._fingerprint, layer)[:12]

    @cached_property
    def _fingerprint(self) -> str:
        tables = (self.sample.points, self.sample.metadata)
        return fingerprint(
            __version__,
            self.spec.model_dump(exclude={"dataset", "layer", "weights", "device", "precision"}),
            self.dataset.record.id,
            self.dataset.record.labelling,
            [(list(table), int(pd.util.hash_pandas_object(table).sum())) for table in tables],
            self.framing,
            self.source.weights and self.source.weights.sha256,
            self.source.device,
            self.source.precision,
        )


def make_plan(home: Home, spec: RunSpec, progress: Progress) -> Plan:
    """Get the dataset and the weights, and settle the split, the input and the device."""
    network, device = find_network(spec.network), resolve_device(spec.device)
    dataset = open_dataset(home, spec.dataset, progress)
    progress("Preparing the network")
    sample = draw_sample(dataset, spec)
    framing, architecture = describe_input(home, spec)
    precision = spec.precision
    if precision == "auto":
        needs_full = spec.is_paper or network.library == "none"
        precision = "float32" if needs_full else fastest_precision(device)
    weights = find_weights(network, spec.weights, progress)
    source = FeatureSource(network, weights, device, precision, FeatureCache(home))
    return Plan(home, spec, dataset, sample, framing, architecture, source)
