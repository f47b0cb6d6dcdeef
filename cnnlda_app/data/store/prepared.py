"""A dataset's prepared images. A run keeps the table of those that it used."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from cnnlda_app.data.preparation.guide import Specimen
from cnnlda_app.data.preparation.parts import Finding, Outline
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.pixels import PLACE, read_pixels
from cnnlda_app.util.files import fingerprint
from cnnlda_app.util.tables import read_table, write_table

PREPARED = "prepared"
OUTLINE_PLACE = [f"outline_{name}" for name in PLACE]
MEASURES = ["area_px", "length_px", "angle_deg"]


@dataclass(frozen=True, eq=False)
class Prepared:
    """`images` has a row for each pose of each photograph, whose id is in `photograph`.

    Its other columns are the `PLACE` of its pixels and of its outline, its `finding` and its
    `specimen` as JSON, its `route`, `certainty`, `doubt` and `has_cast`, and the `MEASURES`.
    """

    folder: Path
    images: pd.DataFrame

    @cached_property
    def id(self) -> str:
        """The same for the same pixels of the same photographs."""
        table = self.images[["photograph", "content", "outline_content", "specimen"]]
        return fingerprint(int(pd.util.hash_pandas_object(table).sum()))

    @cached_property
    def photographs(self) -> pd.DataFrame:
        """By image id: its best pose's row, with the number of that `row` and of its `poses`."""
        rows = self.images.assign(row=self.images.index).drop_duplicates("photograph")
        rows = rows.set_index("photograph").rename_axis("id")
        return rows.assign(poses=self.images["photograph"].value_counts())

    def pixels(self, rows: Iterable[int]) -> Iterator[np.ndarray]:
        """The prepared images of these rows of `images`."""
        return self._read(self.images.loc[list(rows), PLACE])

    def best_poses(self, ids: Iterable[int]) -> Iterator[np.ndarray]:
        """One prepared image for each of these photographs."""
        return self._read(self.photographs.loc[list(ids), PLACE])

    def all_poses(self, image_id: int) -> np.ndarray:
        """(poses, height, width, channels) for one photograph."""
        first, count = self.photographs.loc[image_id, ["row", "poses"]]
        return np.stack(list(self.pixels(range(first, first + count))))

    def specimen(self, image_id: int) -> Specimen:
        """How a photograph was prepared."""
        return Specimen.model_validate_json(self.photographs.at[image_id, "specimen"])

    def outline(self, image_id: int) -> Outline:
        """All the parts that were found in a photograph."""
        return read_outline_of(self.folder, self.photographs.loc[image_id])

    def mask(self, image_id: int) -> np.ndarray:
        """True on the organism, at working size. A photograph that was left whole has no True."""
        return self.outline(image_id).mask(self.specimen(image_id).kept)

    def keep(self) -> None:
        """Store the table, so that `load_prepared` finds it whatever is corrected later."""
        if not (path := _table_path(self.folder, self.id)).exists():
            write_table(path, self.images, self.images[[]])

    def _read(self, places: pd.DataFrame) -> Iterator[np.ndarray]:
        return read_pixels(self.folder, places.itertuples(index=False))


def load_prepared(dataset: StoredDataset, prepared_id: str) -> Prepared:
    """The prepared images that a run kept."""
    return _load(dataset.folder / PREPARED, prepared_id)


def read_outline_of(folder: Path, row: pd.Series) -> Outline:
    """The outline in a row of `Prepared.images`."""
    numbers = next(read_pixels(folder, [tuple(row[OUTLINE_PLACE])]))[..., 0]
    return Outline(numbers, Finding.model_validate_json(row["finding"]))


@lru_cache(maxsize=8)
def _load(folder: Path, prepared_id: str) -> Prepared:
    return Prepared(folder, read_table(_table_path(folder, prepared_id))[0])


def _table_path(folder: Path, prepared_id: str) -> Path:
    return folder / "kept" / f"{prepared_id}.parquet"
