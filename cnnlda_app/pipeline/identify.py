"""Say which class a new image is most like, how surely, and whether it is like any."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cnnlda_app.compute.parallel import parallel_imap
from cnnlda_app.data.intake.reading import needing_memory_for
from cnnlda_app.data.intake.sources import Entry
from cnnlda_app.data.store.datasets import load_dataset
from cnnlda_app.data.store.shots import new_shot
from cnnlda_app.errors import UserError
from cnnlda_app.pipeline.model import Placement
from cnnlda_app.pipeline.preparation import NewImages
from cnnlda_app.pipeline.restore import load_model, reopen_source
from cnnlda_app.runs.identifications import Identification, Neighbour
from cnnlda_app.runs.inputs import prepared_of
from cnnlda_app.runs.store import Run
from cnnlda_app.stats.novelty import novelty
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress

_BATCH, _NEIGHBOURS = 32, 5
_Input = tuple[np.ndarray | None, dict[str, Any]]  # an image, if it was read, and facts of it


def identify(
    home: Home, run: Run, entries: Sequence[Entry], progress: Progress, device: str = "auto"
) -> Iterator[Identification]:
    """Identify each file, in order. An unreadable one gets an `error` and no class."""
    new_images = NewImages(run, device, progress)

    def read(entry: Entry) -> _Input:
        with needing_memory_for(entry.name):
            try:
                image, warning = new_images.prepare(new_shot(entry, run.record.rendering))
            except UserError as error:
                return None, {"file": entry.name, "error": str(error)}
        return image, {"file": entry.name, "warning": warning}

    inputs = parallel_imap(read, entries, len(entries))
    return _identify(home, run, inputs, len(entries), progress, device)


def identify_stored(
    home: Home, run: Run, ids: pd.Index, progress: Progress, device: str = "auto"
) -> Iterator[Identification]:
    """Identify some of the run's own images, as it prepared them."""
    dataset = load_dataset(home, run.record.dataset_id)
    prepared = prepared_of(run.record, dataset)
    images = map(prepared.all_poses, ids) if prepared else dataset.pixels(ids)
    inputs = zip(images, ({"file": file} for file in run.points["file"][ids]), strict=True)
    return _identify(home, run, inputs, len(ids), progress, device, ids)


def _identify(
    home: Home,
    run: Run,
    inputs: Iterator[_Input],
    total: int,
    progress: Progress,
    device: str,
    ids: pd.Index | None = None,
) -> Iterator[Identification]:
    progress("Preparing the network")
    source, model = reopen_source(home, run.record, progress, device), load_model(run)
    for start in range(0, total, _BATCH):
        progress("Identifying", start, total)
        batch = list(islice(inputs, _BATCH))
        images = [image for image, _ in batch if image is not None]
        own = None if ids is None else ids[start : start + _BATCH]
        answers = _describe(run, model.place(source, images, own)) if images else iter(())
        for image, facts in batch:
            yield Identification.model_validate(facts if image is None else facts | next(answers))


def _describe(run: Run, placed: Placement) -> Iterator[dict[str, object]]:
    distances = novelty(
        placed.features, placed.coordinates, run.array("feature_means"), run.array("centroids")
    )
    is_unlike = np.max(distances > run.array("strangeness_limits"), axis=1)
    for point, chances, unlike in zip(
        placed.coordinates, placed.probabilities, is_unlike, strict=True
    ):
        ordered = pd.Series(chances, run.record.classes).sort_values(ascending=False, kind="stable")
        near = run.nearest_specimens(point, _NEIGHBOURS).reset_index()[
            ["id", "file", "specimen", "class", "distance"]
        ]
        yield {
            "class": ordered.index[0],
            "probabilities": ordered.to_dict(),
            "coordinates": point.tolist(),
            "unlike_any_class": bool(unlike),
            "nearest": [Neighbour.model_validate(row) for row in near.to_dict("records")],
        }
