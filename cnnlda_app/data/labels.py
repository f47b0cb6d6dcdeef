"""The class and the specimen of each image, from its metadata."""

from collections.abc import Sequence

import pandas as pd

from cnnlda_app.errors import unknown_name

UNLABELLED = ""


def column(metadata: pd.DataFrame, name: str) -> pd.Series:
    """The named column, or an error that points to the nearest name."""
    if name not in metadata:
        raise unknown_name("column", name, metadata.columns)
    return metadata[name]


def class_names(metadata: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """The values of the class columns, joined with a space."""
    first, *rest = (column(metadata, name) for name in columns)
    return first.str.cat(rest, sep=" ") if rest else first


def specimen_names(metadata: pd.DataFrame, name: str | None, files: pd.Series) -> pd.Series:
    """The specimen column. An image that it does not name is a specimen of its own."""
    return files if name is None else column(metadata, name).mask(lambda names: names == "", files)
