"""One Parquet file for our own columns and the user's, whose names may be anything."""

from pathlib import Path

import pandas as pd

from cnnlda_app.store.files import atomic_file

_USERS = "metadata:"


def write_table(path: Path, own: pd.DataFrame, metadata: pd.DataFrame) -> None:
    """Store two tables that share an index of image ids."""
    with atomic_file(path) as file:
        own.join(metadata.add_prefix(_USERS)).rename_axis("id").to_parquet(file, index=True)


def read_table(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Our own columns and the metadata."""
    table = pd.read_parquet(path, use_threads=False)
    is_users = table.columns.str.startswith(_USERS)
    metadata = table.loc[:, is_users].rename(columns=lambda name: name.removeprefix(_USERS))
    return table.loc[:, ~is_users], metadata
