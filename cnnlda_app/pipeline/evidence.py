"""Where in an image the evidence lies, by covering each part of it in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from cnnlda_app.data.store.datasets import load_dataset
from cnnlda_app.errors import UserError
from cnnlda_app.pipeline.restore import load_model, reopen_source
from cnnlda_app.runs.inputs import unframed_inputs
from cnnlda_app.runs.store import Run
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress

_STEPS = 8  # along the shorter side; a window is two steps wide
_COVER_IMAGES, _EXAMPLES = 32, 4  # of each class


@dataclass(frozen=True)
class Evidence:
    """`weights` (height, width) are the log odds that each place adds over the rival class."""

    image: np.ndarray
    weights: np.ndarray
    for_class: str
    against: str
    image_id: int | None  # None for the mean of a class


def image_evidence(home: Home, run: Run, image_id: int, progress: Progress) -> Iterator[Evidence]:
    """An image's evidence for its fitted class, against the class that is most in doubt."""
    occluder = _Occluder(home, run, progress)
    image = occluder.framed(pd.Index([image_id]))[0]
    ranking = [run.record.classes[k] for k in np.argsort(-occluder.scores([image], image_id)[0])]
    first, held_out = ranking[0], run.points.loc[image_id, ["class", "predicted"]]
    rival = next(name for name in (*held_out, *ranking) if name != first and name in ranking)
    yield Evidence(image, occluder.weigh(image, image_id, first, rival), first, rival, image_id)


def class_evidence(
    home: Home, run: Run, pair: Sequence[str], progress: Progress
) -> Iterator[Evidence]:
    """Each of two classes' evidence against the other: a few held-out images, then their mean."""
    occluder = _Occluder(home, run, progress)
    for side, (name, rival) in enumerate((pair, pair[::-1])):
        own = run.points[run.points["class"] == name].sort_values("split", kind="stable")
        ids = own.drop_duplicates("specimen").index[:_EXAMPLES]
        images, weights = occluder.framed(ids), []
        for done, (image_id, image) in enumerate(zip(ids, images, strict=True)):
            progress("Covering each part of the images", side * _EXAMPLES + done, 2 * _EXAMPLES)
            weights.append(occluder.weigh(image, image_id, name, rival))
            yield Evidence(image, weights[-1], name, rival, int(image_id))
        mean_image = images.mean(axis=0).round().astype(np.uint8)
        yield Evidence(mean_image, np.mean(weights, axis=0), name, rival, None)


class _Occluder:
    """Covers a window with the mean image of the two classes, which favours neither."""

    def __init__(self, home: Home, run: Run, progress: Progress) -> None:
        if not run.scores.axes:
            raise UserError("This run has no axes, so there is no evidence to show.")
        progress("Preparing the network")
        self._run, self._dataset = run, load_dataset(home, run.record.dataset_id)
        # Images reach it framed and covered, and must not be blanked again.
        self._source = reopen_source(home, run.record, progress, background="keep")
        self._model = load_model(run)

    def framed(self, ids: pd.Index) -> np.ndarray:
        record = self._run.record
        return np.stack(list(map(record.framed, unframed_inputs(record, self._dataset, ids))))

    def scores(self, framed: Sequence[np.ndarray], image_id: int) -> np.ndarray:
        """Of versions of one image, which all keep its values of any nuisance."""
        ids = pd.Index([image_id] * len(framed))
        return self._model.place(self._source, framed, ids).log_scores

    def weigh(self, image: np.ndarray, image_id: int, name: str, rival: str) -> np.ndarray:
        train = self._run.points.query("split == 'train'")["class"]
        means = [
            self.framed(train.index[train == each][:_COVER_IMAGES]).mean(0)
            for each in (name, rival)
        ]
        cover = np.mean(means, axis=0).round().astype(np.uint8)

        step = max(1, round(min(image.shape[:2]) / _STEPS))
        starts = (range(-step, side, step) for side in image.shape[:2])
        windows = [
            np.s_[max(y, 0) : y + 2 * step, max(x, 0) : x + 2 * step] for y, x in product(*starts)
        ]
        covered = np.repeat(image[None], len(windows) + 1, axis=0)
        for copy, window in zip(covered[1:], windows, strict=True):
            copy[window] = cover[window]
        first, second = map(self._run.record.classes.index, (name, rival))
        scores = self.scores(list(covered), image_id)
        odds = scores[:, first] - scores[:, second]

        weights = np.zeros(image.shape[:2])
        for window, loss in zip(windows, odds[0] - odds[1:], strict=True):
            weights[window] += loss / 4  # each pixel lies in four windows
        return weights
