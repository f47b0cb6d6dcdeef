"""Labelled images on their way into the store."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cnnlda_app.data.relations import Relation
from cnnlda_app.spec import Record


class Labelling(Record):
    """What a dataset's columns mean. Without a specimen column each image is a specimen."""

    class_columns: tuple[str, ...]
    specimen_column: str | None = None
    relations: tuple[Relation, ...] = ()
    measure_columns: tuple[str, ...] = ()  # numbers, which take the place of images
    official_split: str | None = None


@dataclass(frozen=True, kw_only=True)
class Collection:
    """File names, pixels and text metadata, all in one order."""

    files: list[str]
    pixels: Iterable[np.ndarray]
    metadata: pd.DataFrame
    labelling: Labelling
    contents: list[str] | None = None  # where the pixels only stand in for numbers
