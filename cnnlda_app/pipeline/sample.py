"""The images of a run, with their classes and their sides of the split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cnnlda_app.data.labels import UNLABELLED, class_names, column, specimen_names
from cnnlda_app.data.splits import draw_test, link_groups, read_test
from cnnlda_app.errors import UserError
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.datasets import Dataset


@dataclass(frozen=True)
class Sample:
    """`points` and `metadata` are indexed by image id.

    Attributes:
        points: `file`, `content`, `class`, `specimen`, `group` (a specimen with its duplicates)
            and `split`: "train", "test" or "unlabelled".
    """

    points: pd.DataFrame
    metadata: pd.DataFrame
    split_column: str | None

    @property
    def train(self) -> pd.DataFrame:
        """The points that fit and choose."""
        return self.points[self.points["split"] == "train"]

    @property
    def test(self) -> pd.DataFrame:
        """The points that are only scored."""
        return self.points[self.points["split"] == "test"]

    @property
    def specimens_on_both_sides(self) -> int:
        """Specimens with test images that have an image, or a duplicate of one, in training."""
        return int(self.test["specimen"][self.test["group"].isin(self.train["group"])].nunique())


def draw_sample(dataset: Dataset, spec: RunSpec) -> Sample:
    """Label and split a dataset's images as the spec asks."""
    labelling, metadata = dataset.record.labelling, dataset.metadata
    points = dataset.images[["file", "content"]].copy()
    points["class"] = class_names(metadata, labelling.class_columns)
    points["specimen"] = specimen_names(metadata, labelling.specimen_column, points["file"])
    points["group"] = link_groups(points["specimen"], points["content"])

    labelled = points[points["class"] != UNLABELLED]
    labels, classes = pd.factorize(labelled["class"], sort=True)
    if len(classes) < 2:
        raise UserError(f"A run needs at least two classes, but these images have {len(classes)}.")
    split_column = spec.split_column or labelling.official_split
    if split_column:
        is_test = read_test(column(metadata, split_column).loc[labelled.index])
    else:
        groups = labelled["group"].to_numpy()
        is_test = draw_test(labels, groups, fraction=spec.test_fraction, seed=spec.seed)
    if not is_test.any():
        raise UserError(
            "No class has a second specimen, so there is nothing to test on. Add specimens, or "
            "choose a class column that groups them."
        )
    if len(np.unique(labels[~is_test])) < 2:
        raise UserError("The training images must hold at least two classes.")
    points["split"] = "unlabelled"
    points.loc[labelled.index, "split"] = np.where(is_test, "test", "train")
    return Sample(points, metadata, split_column)
