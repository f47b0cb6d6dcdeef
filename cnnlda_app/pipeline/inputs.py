"""What a network is given for a dataset, and which layers it then has."""

from cnnlda_app.catalogue import BUILTIN_DATASETS, find_network
from cnnlda_app.data.framing import Framing, natural_size
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import Architecture
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.architectures import recall_architecture, remember_architecture
from cnnlda_app.store.datasets import list_datasets, open_dataset
from cnnlda_app.store.home import Home

_PAPER_LEAST_SIDE = 28  # the paper leaves MNIST at its own size


def describe_input(home: Home, spec: RunSpec) -> tuple[Framing, Architecture]:
    """The framing and the layers of a run. It downloads nothing, so a menu can ask."""
    network = find_network(spec.network)
    builtin = BUILTIN_DATASETS.get(spec.dataset)
    if builtin and spec.dataset not in {record.name for record in list_datasets(home)}:
        shapes = list(builtin.image_shapes)
    else:
        images = open_dataset(home, spec.dataset).images
        shapes = images[["height", "width", "channels"]].to_numpy().tolist()
    size = spec.input_size or natural_size(
        [shape[:2] for shape in shapes],
        least_side=min(network.least_side, _PAPER_LEAST_SIDE)
        if spec.is_paper
        else network.least_side,
        largest_area=network.largest_area,
    )
    channels = max(shape[2] for shape in shapes) if network.library == "none" else 3

    architecture = recall_architecture(home, network, size, channels)
    if architecture is None:
        from cnnlda_app.features.probe import probe

        architecture = probe(network, size, channels)
        remember_architecture(home, network, size, channels, architecture)
    if spec.input_size not in (None, architecture.input_size):
        raise UserError(
            "{} takes only {}x{} pixels.".format(network.title, *architecture.input_size)
        )
    return Framing(
        size=architecture.input_size, fit=spec.fit, background=spec.background, channels=channels
    ), architecture
