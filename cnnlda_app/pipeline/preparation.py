"""Prepare a run's images, and later prepare new ones in the same way."""

from functools import partial

import numpy as np
import pandas as pd

from cnnlda_app.compute.parallel import parallel_imap
from cnnlda_app.data.preparation.guide import Guide
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.prepared import MEASURES, Prepared
from cnnlda_app.data.store.preparing import Preparation, prepare
from cnnlda_app.features.devices import resolve_device
from cnnlda_app.features.finder import Finder
from cnnlda_app.runs.store import Run
from cnnlda_app.util.progress import Progress

_GUIDE = "guide_"  # before the names of its arrays, in a run's
_MAX_THREADS = 8


def prepare_images(
    dataset: StoredDataset, ids: pd.Index, device: str, progress: Progress
) -> Preparation:
    """Prepare these images, with the network on the device if any needs it."""
    finder = Finder(resolve_device(device), progress)
    return prepare(dataset, ids, finder, partial(parallel_imap, max_threads=_MAX_THREADS), progress)


def with_measures(metadata: pd.DataFrame, prepared: Prepared) -> pd.DataFrame:
    """With each specimen's area, length and angle as text. A user's column keeps its name."""
    measures = prepared.photographs.loc[metadata.index, MEASURES]
    cells = measures.map(lambda value: "" if np.isnan(value) else f"{round(value, 1):.10g}")
    names = {name: f"{name} (prepared)" for name in MEASURES if name in metadata}
    return metadata.assign(**cells.astype(str).rename(columns=names))


def guide_arrays(guide: Guide) -> dict[str, np.ndarray]:
    """What a run stores in order to prepare new images, even once its dataset is gone."""
    return {_GUIDE + name: values for name, values in guide.arrays().items()}


class NewImages:
    """Prepares photographs as a stored run's were."""

    def __init__(self, run: Run, device: str, progress: Progress) -> None:
        names = [name for name in run.array_names if name.startswith(_GUIDE)]
        arrays = {name.removeprefix(_GUIDE): run.array(name) for name in names}
        self._guide = Guide.restore(arrays) if arrays else None
        self._finder = Finder(resolve_device(device), progress)

    def prepare(self, shot: Shot) -> tuple[np.ndarray, str | None]:
        """The image, or a stack of its poses, and a warning if it could not be cut out."""
        if self._guide is None:
            return shot.pixels, None
        images, specimen = self._guide.prepare(shot, self._guide.outline(shot, self._finder))
        is_odd = not specimen.kept and not self._guide.habits.why_whole
        return np.stack(images), f"left whole, since {specimen.doubt}" if is_odd else None
