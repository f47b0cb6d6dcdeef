"""Open the source of features that a run's options name."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from cnnlda_app.catalogue import BUILTIN_DATASETS, COLUMNS, Network, find_network
from cnnlda_app.data.framing import Framing, natural_size
from cnnlda_app.data.store.datasets import StoredDataset, list_datasets, open_dataset
from cnnlda_app.data.store.prepared import Prepared
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import Architecture
from cnnlda_app.features.source import FeatureSource, Origin, SourceKind
from cnnlda_app.features.sources.mirror import MirrorAveraging
from cnnlda_app.features.sources.poses import PoseAveraging
from cnnlda_app.features.weights import find_weights
from cnnlda_app.spec import RunSpec
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress


@dataclass(frozen=True)
class Input:
    """What a network is given for a dataset, and which layers it then has."""

    network: Network
    framing: Framing | None
    architecture: Architecture


def describe_input(
    home: Home,
    spec: RunSpec,
    dataset: StoredDataset | None = None,
    prepared: Prepared | None = None,
) -> Input:
    """For this dataset, or else the spec's. It downloads nothing, so a menu can ask."""
    builtin = BUILTIN_DATASETS.get(spec.dataset)
    if not dataset and builtin and builtin.image_shapes and not _is_stored(home, spec.dataset):
        return _image_input(home, spec, list(builtin.image_shapes))
    dataset = dataset or open_dataset(home, spec.dataset)
    if measures := dataset.record.labelling.measure_columns:
        network = find_network(COLUMNS)
        return Input(
            network, None, _kind(network).architecture(home, network, (1, 1, len(measures)))
        )
    shapes = (prepared or dataset).images[["height", "width", "channels"]]
    return _image_input(home, spec, shapes.to_numpy().tolist())


def find_origin(given: Input, spec: RunSpec, progress: Progress) -> Origin:
    """Get the weights, and settle the device and the precision."""
    from cnnlda_app.features.devices import fastest_precision, resolve_device

    device, precision = resolve_device(spec.device), spec.precision
    if precision == "auto":
        fastest = fastest_precision(device) if given.network.has_weights else "float32"
        precision = spec.recipe.precision or fastest
    weights = find_weights(given.network, spec.weights, progress)
    return Origin(given.network, given.framing, weights, device, precision)


def open_source(
    home: Home,
    origin: Origin,
    dataset: StoredDataset | None = None,
    training_ids: pd.Index | None = None,
    prepared: Prepared | None = None,
) -> FeatureSource:
    """The source of a dataset's features or, without one, only of new images'."""
    ids = pd.Index([]) if training_ids is None else training_ids
    source = _kind(origin.network)(home, origin, prepared or dataset, ids)
    return MirrorAveraging(PoseAveraging(source, prepared) if prepared or not dataset else source)


def _image_input(home: Home, spec: RunSpec, shapes: list[Any]) -> Input:
    if spec.network == COLUMNS:
        raise UserError(f"{spec.dataset} has images, and no columns of numbers. Choose a network.")
    network = find_network(spec.network)
    size = spec.input_size or natural_size(
        [shape[:2] for shape in shapes],
        min_side=min(network.min_side, spec.recipe.min_side or network.min_side),
        max_area=network.max_area,
    )
    channels = network.channels or max(shape[2] for shape in shapes)
    architecture = _kind(network).architecture(home, network, (*size, channels))
    size = architecture.input_size
    if spec.input_size not in (None, size):
        raise UserError(f"{network.title} takes only {size[0]}x{size[1]} pixels.")
    framing = Framing(size=size, fit=spec.fit, channels=channels)
    return Input(network, framing, architecture)


def _is_stored(home: Home, name: str) -> bool:
    return name in {record.name for record in list_datasets(home)}


def _kind(network: Network) -> SourceKind:
    return resolve_name(network.source)
