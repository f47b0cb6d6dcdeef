"""The traces of photography in some images, as features that hold nothing of the organism."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import nan_euclidean_distances

from cnnlda_app.compute.parallel import parallel_imap
from cnnlda_app.data.file_facts import FACTS, read_facts
from cnnlda_app.data.preparation.sampling import MIN_SIDE
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.data.store.guides import VERSION, photograph_keys
from cnnlda_app.data.store.photographs import ORIGINALS
from cnnlda_app.data.store.shots import stored_shots
from cnnlda_app.data.surround import GRID, TRAITS, describe_surround
from cnnlda_app.features.cache import FeatureCache
from cnnlda_app.pipeline.study import Study
from cnnlda_app.util.files import fingerprint

_CACHE_KEY = f"photography-1-{VERSION}"  # raise the 1 when an image would be described otherwise
_CELLS = [f"cell {cell}, {trait}" for cell in range(GRID**2) for trait in range(TRAITS)]
_BORDER = [f"border {trait}" for trait in range(TRAITS)]
_SIDES = ["short side", "long side"]
_COLUMNS = [*_CELLS, *_BORDER, "has outline", "stands out", "is tight", *_SIDES, *FACTS]
_MAX_THREADS = 8
_MIN_FREE_SHARE = 0.5  # of the images, in which a part of the frame must show background
_ROUNDING = 0.25  # an SD in steps of 8-bit Lab, which rounding and compression alone can cause
_SIMILAR_SIZE = 0.03
_MAX_VALUES = 32  # of each fact
_FACT_NOISE = 0.3  # so that classes that differ in one fact lie √2 / 0.3 = 4.7 SDs apart


@dataclass(frozen=True)
class Traces:
    """Each has a row for each image, and only the columns that vary.

    Attributes:
        has_background: False for digits, textures and close-ups, whose `surround` is empty.
        facts: A code for each value of each fact.
        indicators: The same, with a column for each value.
    """

    has_background: bool
    surround: np.ndarray
    facts: pd.DataFrame
    indicators: np.ndarray


def find_traces(study: Study, groups: pd.Series) -> Traces:
    """`groups` has the specimen of each image, by id.

    A little noise is added to every feature, so that no class has a spread of nothing, against
    which the faintest difference would look vast.
    """
    table, rng = _descriptions(study, groups.index), np.random.default_rng(0)
    was_searched = study.preparation is not None and table["long side"].median() >= MIN_SIDE
    found_none = was_searched and study.prepared is None
    has_background = bool(table["has outline" if found_none else "stands out"].mean() >= 0.5)
    surround = _surround(table) if has_background else np.empty((len(table), 0))

    facts = table[list(FACTS)].assign(size=_frames(table, groups, has_background))
    facts = facts.loc[:, facts.nunique() > 1].apply(lambda cells: pd.factorize(cells)[0])
    columns = [
        facts[name] == value for name in facts for value in _shared_values(facts[name], groups)
    ]
    indicators = np.array(columns, float).reshape(-1, len(table)).T
    return Traces(
        has_background=has_background,
        surround=surround + rng.normal(0, _ROUNDING, surround.shape),
        facts=facts,
        indicators=indicators + rng.normal(0, _FACT_NOISE, indicators.shape),
    )


def _surround(table: pd.DataFrame) -> np.ndarray:
    """The same cells of every frame, so that the hole left by the organism tells nothing.

    The border stands in where crops are too tight to leave a cell free.
    """
    is_shown = table.notna().mean() >= _MIN_FREE_SHARE
    shown = table.loc[:, is_shown].filter(_CELLS if is_shown[_CELLS].any() else _BORDER)
    varying = shown.loc[:, shown.std() > _ROUNDING]
    return _filled(varying.to_numpy(float, copy=True), table[_BORDER].to_numpy())


def _filled(values: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """With each NaN taken from the most similar row that has a value there.

    Rows that have no column in common are compared by their borders, and come last.
    """
    is_hidden = np.isnan(values)
    if is_hidden.any():
        distances = nan_euclidean_distances(values)
        by_border = np.nan_to_num(nan_euclidean_distances(borders), nan=np.inf)
        distances = np.where(np.isnan(distances), np.nanmax(distances) + by_border, distances)
        patterns, pattern_of_column = np.unique(is_hidden.T, axis=0, return_inverse=True)
        for number, lacks in enumerate(patterns):
            donors = np.flatnonzero(~lacks)[distances[lacks][:, ~lacks].argmin(axis=1)]
            columns = pattern_of_column == number
            values[np.ix_(lacks, columns)] = values[np.ix_(donors, columns)]
    return values


def _frames(table: pd.DataFrame, groups: pd.Series, has_background: bool) -> np.ndarray:
    """A code for each image's size, or -1 for a crop, whose size is its organism's.

    A camera's frame recurs exactly. Crops fit tightly, or each have a size a little unlike others.
    """
    sizes, codes = np.unique(np.log(table[_SIDES].to_numpy()), axis=0, return_inverse=True)
    similar = (np.abs(sizes[:, None] - sizes).max(axis=2) < _SIMILAR_SIZE).sum(axis=1)
    is_own = groups.groupby(codes).transform("nunique").to_numpy() == 1
    is_crop = (similar[codes] > 1) | is_own
    if has_background:
        is_crop |= table["is tight"].groupby(codes).transform("mean").to_numpy() > 0.5
    return np.where(is_crop | (is_crop.mean() > 0.5), -1, codes)


def _shared_values(codes: pd.Series, groups: pd.Series) -> pd.Index:
    """The commonest of those that several specimens have."""
    specimens = groups.groupby(codes).nunique()
    return specimens[specimens > 1].nlargest(_MAX_VALUES).index


def _descriptions(study: Study, ids: pd.Index) -> pd.DataFrame:
    """The `_COLUMNS` of these images, from the cache where it has them."""
    cache, keys = FeatureCache(study.home), _keys(study, ids)
    is_missing = cache.missing(_CACHE_KEY, keys)
    known = None if is_missing.all() else cache.read(_CACHE_KEY, keys[~is_missing])
    values = np.empty((len(ids), len(_COLUMNS)))
    if known is None:
        is_missing[:] = True
    else:
        values[~is_missing] = known
    if is_missing.any():
        values[is_missing] = _describe(study, ids[is_missing])
        is_new = is_missing & ~keys.duplicated()
        cache.add(_CACHE_KEY, keys[is_new], values[is_new])
    return pd.DataFrame(values, ids, _COLUMNS)


def _keys(study: Study, ids: pd.Index) -> pd.Index:
    names = photograph_keys(study.dataset)[ids] + study.dataset.images["original"][ids]
    if study.prepared:
        outlines = study.prepared.photographs.loc[ids]
        names += outlines["outline_content"] + outlines["specimen"]
    return pd.Index(names.map(fingerprint))


def _describe(study: Study, ids: pd.Index) -> np.ndarray:
    dataset, prepared = study.dataset, study.prepared

    def describe(item: tuple[int, str, Shot]) -> np.ndarray:
        image_id, name, shot = item
        found = describe_surround(shot, prepared.mask(image_id) if prepared else None)
        original = dataset.folder / ORIGINALS / name if name else None
        facts, sides = read_facts(original, shot.pixels.shape)
        flags = [found.has_outline, found.stands_out, found.is_tight]
        codes = [zlib.crc32(ascii(facts[fact]).encode()) for fact in FACTS]
        return np.concatenate([found.cells.ravel(), found.border, flags, sides, codes])

    items = zip(ids, dataset.images["original"][ids], stored_shots(dataset, ids), strict=True)
    return np.stack(list(parallel_imap(describe, items, _MAX_THREADS)))
