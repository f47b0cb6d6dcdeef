"""Prepare a dataset's images. Each is done once, and again only if a correction changes it."""

import contextlib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from cnnlda_app.data.preparation.corrections import Correction
from cnnlda_app.data.preparation.guide import Guide, Specimen, learn_guide
from cnnlda_app.data.preparation.parts import Finding, Outline
from cnnlda_app.data.preparation.sampling import Map
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.data.preparation.spotting import Eye
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.guides import (
    StoredGuide,
    guide_sample,
    load_guide,
    photograph_keys,
    save_guide,
)
from cnnlda_app.data.store.pixels import write_pixels
from cnnlda_app.data.store.prepared import PREPARED, Prepared, read_outline_of
from cnnlda_app.data.store.shots import stored_shots
from cnnlda_app.errors import DamagedError, UserError
from cnnlda_app.util.files import fingerprint, finished
from cnnlda_app.util.progress import Progress, silent
from cnnlda_app.util.tables import read_table, write_table

_SHARD_IMAGES = 256
_STAGE = "Cutting out the organisms"
_Result = tuple[Outline, list[np.ndarray], Specimen]


@dataclass(frozen=True)
class Preparation:
    """`prepared` is None if all the images stay whole. The guide then says why."""

    guide: Guide
    prepared: Prepared | None


def prepare(
    dataset: StoredDataset, ids: pd.Index, eye: Eye, map_: Map, progress: Progress
) -> Preparation:
    """Prepare whichever of these images have not been."""
    if dataset.record.labelling.measure_columns:
        raise UserError(f"{dataset.record.name} is a table of numbers, with no images to prepare.")
    found: dict[int, Outline] = {}
    if (stored := load_guide(dataset)) is None:
        progress("Learning what the organisms look like")
        sample = guide_sample(dataset)
        shots = list(stored_shots(dataset, sample))
        earlier = load_guide(dataset, even_if_outgrown=True)
        guide, outlines = learn_guide(shots, eye, map_, earlier.guide if earlier else None)
        _check_still_stored(dataset)
        stored, found = save_guide(dataset, guide), dict(zip(sample, outlines, strict=True))
    if stored.guide.habits.canvas is None:
        return Preparation(stored.guide, None)
    cache = _Cache(dataset, stored)
    cache.fill(ids, found, eye, map_, progress)
    return Preparation(stored.guide, cache.prepared(ids))


def find_preparation(dataset: StoredDataset, max_redone: int = 0) -> Preparation | None:
    """The images that are prepared so far, or None with no guide. It needs no network.

    If corrections have changed no more than `max_redone` images, those are cut out anew first.
    """
    if (stored := load_guide(dataset)) is None:
        return None
    if stored.guide.habits.canvas is None:
        return Preparation(stored.guide, None)
    cache, ids = _Cache(dataset, stored), dataset.images.index
    outlined = ids[photograph_keys(dataset).isin(cache.outlined.index)]
    if outlined.empty:
        return None
    if len(cache.lacking(outlined)) <= max_redone:
        cache.fill(outlined, {}, None, map, silent)
    return Preparation(stored.guide, cache.prepared(outlined.difference(cache.lacking(outlined))))


def rows_as_found(dataset: StoredDataset, stored: StoredGuide) -> pd.DataFrame:
    """By photograph key, a row of `Prepared.images` with its `turns` and its `variant`.

    It is the best pose of the uncorrected image, whose variant is empty, if that was ever made.
    """
    return _as_found(tuple(finished(_shard_folder(dataset, stored), "*.parquet")))


class _Cache:
    """Rows of `Prepared.images`, under their photograph's `source` and their `variant` of it."""

    def __init__(self, dataset: StoredDataset, stored: StoredGuide) -> None:
        self._dataset, self._guide = dataset, stored.guide
        self._folder = dataset.folder / PREPARED
        self._shards = _shard_folder(dataset, stored)
        self._sources = photograph_keys(dataset)
        self._read()

    def lacking(self, ids: pd.Index) -> pd.Index:
        """Those that have no rows."""
        return ids[~self._keys(ids).isin(self._rows["key"])]

    def prepared(self, ids: pd.Index) -> Prepared:
        """The rows of these images."""
        keys = pd.DataFrame({"photograph": ids, "key": self._keys(ids).to_numpy()})
        rows = keys.merge(self._rows, on="key").sort_values(["photograph", "pose"])
        return Prepared(self._folder, rows.drop(columns=["key", "source"]).reset_index(drop=True))

    def fill(
        self,
        ids: pd.Index,
        found: Mapping[int, Outline],
        eye: Eye | None,
        map_: Map,
        progress: Progress,
    ) -> None:
        """Make the rows that these images lack. A cancelled job keeps its finished shards."""
        if (lacking := self.lacking(ids)).empty:
            return

        def work(item: tuple[int, Shot]) -> _Result:
            image_id, shot = item
            outline = found.get(image_id) or self._known_outline(image_id)
            if outline is None:
                assert eye is not None
                outline = self._guide.outline(shot, eye)
            return outline, *self._guide.prepare(shot, outline, self._dataset.correction(image_id))

        def results() -> Iterator[tuple[int, _Result]]:
            shots = zip(lacking, stored_shots(self._dataset, lacking), strict=True)
            for done, pair in enumerate(zip(lacking, map_(work, shots), strict=True)):
                progress(_STAGE, done, len(lacking))
                yield pair

        with contextlib.closing(results()) as pending:  # type: ignore[type-var]
            while shard := list(islice(pending, _SHARD_IMAGES)):
                self._write(shard)
        self._read()

    def _read(self) -> None:
        rows = _read_shards(finished(self._shards, "*.parquet"))
        self._rows = rows.drop_duplicates(["key", "pose"])
        self.outlined = rows.drop_duplicates("source").set_index("source")

    def _known_outline(self, image_id: int) -> Outline | None:
        if (source := self._sources[image_id]) not in self.outlined.index:
            return None
        return read_outline_of(self._folder, self.outlined.loc[source])

    def _keys(self, ids: pd.Index) -> pd.Series:
        """An image with no outline yet has a key that no row has, whatever its variant."""
        sources, variants = self._sources[ids], {}
        may_differ = ids if self._guide.habits.unwanted else self._dataset.corrections
        findings = self.outlined["finding"].reindex(sources).set_axis(ids).dropna()
        for image_id, finding in findings[findings.index.isin(may_differ)].items():
            variants[image_id] = self._variant(image_id, _parse_finding(finding))
        return self._key(sources, pd.Series(variants, ids, str).fillna(""))

    def _key(self, source: "pd.Series | str", variant: "pd.Series | str") -> "pd.Series | str":
        return source + f"/{self._guide.habits.quarter_turns}/" + variant

    def _variant(self, image_id: int, finding: Finding) -> str:
        """Empty if corrections leave the image as it was found."""
        correction = self._dataset.correction(image_id)
        kept = finding.kept_without(self._guide.habits.unwanted)
        if correction == Correction() and kept == finding.kept:
            return ""
        return fingerprint(correction, kept)

    def _write(self, shard: Sequence[tuple[int, _Result]]) -> None:
        _check_still_stored(self._dataset)
        outlines, images, specimens = zip(*(result for _, result in shard), strict=True)
        places = write_pixels(self._folder, (each.numbers[..., None] for each in outlines))
        rows = []
        for (image_id, _), outline, specimen in zip(shard, outlines, specimens, strict=True):
            source = self._sources[image_id]
            turn = 90 * self._guide.habits.quarter_turns
            rows.append(
                {
                    "key": self._key(source, self._variant(image_id, outline.finding)),
                    "source": source,
                    "finding": outline.finding.model_dump_json(exclude_defaults=True),
                    "specimen": specimen.model_dump_json(exclude_defaults=True),
                    **specimen.model_dump(include={"route", "certainty", "doubt"}),
                    "has_cast": any(specimen.cast),
                    "area_px": specimen.area,
                    "length_px": specimen.length,
                    "angle_deg": specimen.poses[0].turned(turn).angle if specimen.poses else np.nan,
                }
            )
        table = pd.DataFrame(rows).astype({"area_px": float, "length_px": float})
        table = table.join(places.add_prefix("outline_"))
        table = table.loc[table.index.repeat(list(map(len, images)))]
        table = table.assign(pose=table.groupby(level=0).cumcount()).reset_index(drop=True)
        table = table.join(write_pixels(self._folder, chain.from_iterable(images)))
        write_table(self._shards / f"{secrets.token_hex(8)}.parquet", table, table[[]])


def _shard_folder(dataset: StoredDataset, stored: StoredGuide) -> Path:
    return dataset.folder / PREPARED / "found" / stored.id


@lru_cache(maxsize=4)
def _as_found(paths: tuple[Path, ...]) -> pd.DataFrame:
    rows = _read_shards(paths)
    rows = rows.join(rows["key"].str.extract(r"/(?P<turns>\d)/(?P<variant>\w*)$"))
    return rows.sort_values(["variant", "pose"]).drop_duplicates("source").set_index("source")


def _read_shards(paths: Sequence[Path]) -> pd.DataFrame:
    tables = []
    for path in paths:
        with contextlib.suppress(DamagedError):  # its images are prepared again
            tables.append(_read_shard(path))
    empty = pd.DataFrame({"key": [], "pose": [], "source": [], "finding": []}, dtype=str)
    return pd.concat(tables or [empty], ignore_index=True)


@lru_cache(maxsize=1024)
def _read_shard(path: Path) -> pd.DataFrame:
    return read_table(path)[0]


@lru_cache(maxsize=8192)
def _parse_finding(text: str) -> Finding:
    return Finding.model_validate_json(text)


def _check_still_stored(dataset: StoredDataset) -> None:
    if not dataset.folder.exists():
        raise UserError(f"The dataset {dataset.record.name} has been deleted.")
