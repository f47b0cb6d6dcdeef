"""A dataset's outlines, to look through. An image is cut out anew only when it is looked at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from cnnlda_app.data.preparation.corrections import Correction, Traits
from cnnlda_app.data.preparation.guide import Guide, Specimen
from cnnlda_app.data.preparation.parts import Finding, Outline
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.guides import StoredGuide, load_guide, photograph_keys
from cnnlda_app.data.store.pixels import PLACE, read_pixels
from cnnlda_app.data.store.prepared import PREPARED, read_outline_of
from cnnlda_app.data.store.preparing import rows_as_found
from cnnlda_app.data.store.shots import stored_shots
from cnnlda_app.errors import UserError
from cnnlda_app.util.files import fingerprint

Kept = tuple[int, ...]  # the numbers of the parts that are the organism


@dataclass(frozen=True, eq=False)
class Outlines:
    """The outlines that have been found so far, with the dataset's present corrections."""

    dataset: StoredDataset
    stored: StoredGuide

    @property
    def guide(self) -> Guide:
        """The dataset's guide."""
        return self.stored.guide

    @cached_property
    def found(self) -> pd.DataFrame:
        """By image id, the least certain first: `route`, `doubt`, and `position` in the rows.

        Corrections change neither these nor their order.
        """
        keys = photograph_keys(self.dataset)
        positions = pd.Series(self._rows.index.get_indexer(keys), keys.index)
        positions = positions[positions >= 0]
        rows = self._rows.reindex(columns=["route", "doubt", "certainty"]).iloc[positions]
        rows = rows.set_axis(positions.index).assign(position=positions)
        return rows.sort_values("certainty", kind="stable")

    def outline(self, image_id: int) -> Outline:
        """All the parts that were found in an image."""
        if image_id not in self.dataset.images.index:
            raise UserError("That image is no longer in the dataset.")
        if image_id not in self.found.index:
            raise UserError(f"{self.dataset.images['file'][image_id]} has not been prepared yet.")
        return _outline(self, image_id)

    def kept(self, image_id: int) -> Kept:
        """The numbers of the parts that are now the organism."""
        return self.dataset.correction(image_id).kept(
            self.outline(image_id), self.dataset.unwanted_parts
        )

    def version(self, image_id: int) -> str:
        """A name that changes whenever the prepared image does."""
        kept, turns = self.kept(image_id), self.dataset.record.quarter_turns
        pose, source = self.dataset.correction(image_id).pose, self._row(image_id).name
        return fingerprint(self.stored.id, source, kept, pose, turns)

    def is_as_found(self, image_id: int) -> bool:
        """Whether no correction, of its own or of the whole dataset, changes an image."""
        found = self.outline(image_id).finding.kept
        return self.kept(image_id) == found and self.dataset.correction(image_id).pose is None

    def picture(self, image_id: int) -> np.ndarray:
        """The prepared image, in its best pose."""
        if not self.is_as_found(image_id) or (row := self._row(image_id))["variant"]:
            return self.cut(image_id)[0][0]
        pixels = next(read_pixels(self.dataset.folder / PREPARED, [tuple(row[PLACE])]))
        return np.rot90(pixels, self.dataset.record.quarter_turns - int(row["turns"]))

    def cut(
        self, image_id: int, correction: Correction | None = None
    ) -> tuple[list[np.ndarray], Specimen]:
        """What a run would make of an image, with its own correction or with another."""
        return _cut(self, image_id, correction or self.dataset.correction(image_id))

    def changed_by(self, unwanted: Sequence[Traits]) -> dict[int, tuple[Kept, Kept]]:
        """By image id, the parts before and after, where dropping these everywhere changes them."""
        before = self.dataset.unwanted_parts
        states, changes = (before, (*before, *unwanted)), {}
        texts = self._rows["finding"].iloc[self.found["position"]]
        for image_id, text in zip(self.found.index, texts, strict=True):
            if correction := self.dataset.corrections.get(image_id):
                old, new = map(partial(correction.kept, self.outline(image_id)), states)
            else:
                old, new = map(Finding.model_validate_json(text).kept_without, states)
            if old != new:
                changes[image_id] = old, new
        return changes

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return rows_as_found(self.dataset, self.stored)

    def _row(self, image_id: int) -> pd.Series:
        return self._rows.iloc[self.found.at[image_id, "position"]]


def open_outlines(dataset: StoredDataset) -> Outlines | None:
    """None until the dataset has a guide, and again once it has outgrown that."""
    folder = dataset.folder / PREPARED
    written = [path.stat().st_mtime_ns for path in folder.glob("*.npz")]
    return _open(dataset, (*written, frozenset(folder.glob("found/*/*.parquet"))))


def require_outlines(dataset: StoredDataset) -> Outlines:
    """As `open_outlines`, or an error that says why there are none."""
    name = dataset.record.name
    if (outlines := open_outlines(dataset)) is None:
        raise UserError(f"The images of {name} have not been prepared yet. Prepare them first.")
    if outlines.guide.habits.canvas is None:
        raise UserError(
            f"The images of {name} stay whole, since {outlines.guide.habits.why_whole}."
        )
    return outlines


@lru_cache(maxsize=4)
def _open(dataset: StoredDataset, _files: object) -> Outlines | None:
    stored = load_guide(dataset)
    return Outlines(dataset, stored) if stored else None


@lru_cache(maxsize=32)
def _outline(outlines: Outlines, image_id: int) -> Outline:
    return read_outline_of(outlines.dataset.folder / PREPARED, outlines._row(image_id))


@lru_cache(maxsize=8)
def _cut(
    outlines: Outlines, image_id: int, correction: Correction
) -> tuple[list[np.ndarray], Specimen]:
    outline = outlines.outline(image_id)
    shot = next(stored_shots(outlines.dataset, [image_id]))
    return outlines.guide.prepare(shot, outline, correction)
