"""The images that a stored run's network saw."""

from collections.abc import Iterable, Iterator

import numpy as np

from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.prepared import Prepared, load_prepared
from cnnlda_app.runs.records import RunRecord


def prepared_of(record: RunRecord, dataset: StoredDataset) -> Prepared | None:
    """Its prepared images, unless it took them whole."""
    return load_prepared(dataset, record.prepared.id) if record.prepared else None


def unframed_inputs(
    record: RunRecord, dataset: StoredDataset, ids: Iterable[int]
) -> Iterator[np.ndarray]:
    """These images as it had them before framing: prepared, in their best pose, or else whole."""
    prepared = prepared_of(record, dataset)
    return prepared.best_poses(ids) if prepared else dataset.pixels(ids)
