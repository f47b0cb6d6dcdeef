"""A dataset's guide is learnt once, and holds until the dataset has doubled."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cnnlda_app.data.preparation.guide import Guide
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.prepared import PREPARED
from cnnlda_app.errors import DamagedError
from cnnlda_app.util.files import fingerprint
from cnnlda_app.util.npz import array_names, read_array, write_arrays

VERSION = 1  # raise it when the same photograph would be prepared otherwise
_SAMPLE_SIZE, _MIN_SAMPLE_LEFT = 64, 0.75


@dataclass(frozen=True)
class StoredGuide:
    """`id` names what was found with it. The dataset's turn is in the guide, but not in the id."""

    id: str
    guide: Guide


def photograph_keys(dataset: StoredDataset) -> pd.Series:
    """By image id, a name for its pixels and its user's mask."""
    masks = dataset.images["mask"].fillna("") if "mask" in dataset.images else ""
    return dataset.images["content"] + masks


def guide_sample(dataset: StoredDataset) -> pd.Index:
    """The images to learn from. Their hashes pick them, so labels and order have no say."""
    return _included_keys(dataset).drop_duplicates().sort_values().index[:_SAMPLE_SIZE]


def load_guide(dataset: StoredDataset, *, even_if_outgrown: bool = False) -> StoredGuide | None:
    """Its guide, unless the dataset has outgrown that or has left out much of the sample."""
    path = dataset.folder / PREPARED / "guide.npz"
    if not path.exists():
        return None
    with contextlib.suppress(DamagedError):  # it is learnt again
        arrays = {name: read_array(path, name) for name in array_names(path)}
        keys, sample = _included_keys(dataset), arrays["sample"].tolist()
        is_current = len(keys) < 2 * arrays["images"] and keys[
            keys.isin(sample)
        ].nunique() >= _MIN_SAMPLE_LEFT * len(sample)
        if arrays["version"] == VERSION and (is_current or even_if_outgrown):
            return _stored(dataset, Guide.restore(arrays))
    return None


def save_guide(dataset: StoredDataset, guide: Guide) -> StoredGuide:
    """Make it the dataset's guide."""
    sample = np.array(photograph_keys(dataset)[guide_sample(dataset)].tolist())
    facts = {"version": VERSION, "images": len(_included_keys(dataset)), "sample": sample}
    write_arrays(dataset.folder / PREPARED / "guide.npz", guide.arrays() | facts)
    return _stored(dataset, guide)


def _included_keys(dataset: StoredDataset) -> pd.Series:
    keys, is_excluded = photograph_keys(dataset), dataset.images["excluded"]
    return keys if is_excluded.all() else keys[~is_excluded]


def _stored(dataset: StoredDataset, guide: Guide) -> StoredGuide:
    name = fingerprint(VERSION, [each.tobytes().hex() for each in guide.arrays().values()])
    own = {"quarter_turns": dataset.record.quarter_turns, "unwanted": dataset.unwanted_parts}
    return StoredGuide(name, replace(guide, habits=guide.habits.model_copy(update=own)))
