"""Read the columns that a run adjusts for, and refuse those that cannot be told from class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cnnlda_app.compute.centroids import of_pairs
from cnnlda_app.data.labels import column, tidy
from cnnlda_app.data.number_formats import with_plain_numbers, without_missing_codes
from cnnlda_app.data.numbers import as_numbers, is_missing, is_numeric
from cnnlda_app.errors import UserError
from cnnlda_app.stats.nuisance import Design
from cnnlda_app.util.text import count, some_of

# Numbers are levels, such as magnifications or codes, if they are this few and each is this common.
_MAX_NUMBERS_AS_LEVELS, _MAX_CODES_AS_LEVELS, _SPECIMENS_PER_LEVEL = 10, 30, 3
_MAX_LEVELS = 200
_MAX_ADDED_NOISE = 0.5  # of a specimen's variance: as if the estimate rested on two specimens
_ANGLES = ("angle_deg", "angle_deg (prepared)")
_BLANK = ""


@dataclass(frozen=True)
class Nuisance:
    """By image id, the centred `values` of some columns: indicators of levels, or numbers."""

    values: pd.DataFrame
    notes: tuple[str, ...]

    def design(self, points: pd.DataFrame, views: int = 1) -> Design:
        """Of these points, with the classes in order and a row for each view of each."""
        labels = np.unique(points["class"].to_numpy(str), return_inverse=True)[1]
        design = Design(
            self.values.loc[points.index].to_numpy(), labels, points["group"].to_numpy()
        )
        return design[np.tile(np.arange(len(points)), views)]


def read_nuisance(
    metadata: pd.DataFrame, names: Sequence[str], train: pd.DataFrame
) -> Nuisance | None:
    """The named columns, if any, once the training points are known to tell them from class."""
    columns = {str(column(metadata, name).name) for name in names}
    parts = {name: _read_column(metadata, name, train) for name in sorted(columns)}
    if not parts:
        return None
    for name, part in parts.items():
        _check(part, f"“{name}”", train)
    values = pd.concat([part.values for part in parts.values()], axis=1, ignore_index=True)
    nuisance = Nuisance(values, tuple(note for part in parts.values() for note in part.notes))
    if len(parts) > 1:
        _check(nuisance, f"{' with '.join(f'“{name}”' for name in parts)}", train)
    return nuisance


def _read_column(metadata: pd.DataFrame, name: str, train: pd.DataFrame) -> Nuisance:
    cells = tidy(metadata[name])
    cells = cells.mask(_is_blank(cells), _BLANK)
    specimens = train["group"].nunique()
    if is_numeric(cells):
        plain, _ = with_plain_numbers(metadata, [name])
        numbers = as_numbers(without_missing_codes(plain[[name]], [name])[0][name])
        if not _are_levels(numbers.loc[train.index].dropna(), specimens):
            return _as_trend(numbers, train)
        written = numbers.map("{:.12g}".format)
        cells = written.where(numbers.notna(), cells.mask(as_numbers(plain[name]).notna(), _BLANK))
    levels = cells.loc[train.index].nunique()
    if levels - 1 > specimens / 2 or cells.nunique() > _MAX_LEVELS:
        raise UserError(
            f"“{name}” has {cells.nunique():,} values for {count(specimens, 'training specimen')}, "
            "so their effects cannot be told apart from the specimens' own. Group its values, "
            f"into at most {min(specimens // 2 + 1, _MAX_LEVELS):,}."
        )
    indicators = pd.get_dummies(cells, dtype=float)
    centred = indicators - indicators.loc[train.index].mean()
    return Nuisance(centred, tuple(_level_notes(cells, train)))


def _is_blank(cells: pd.Series) -> pd.Series:
    """Among names, a word such as “none” is a level like any other."""
    return is_missing(cells) if is_numeric(cells) else cells.str.strip() == _BLANK


def _are_levels(numbers: pd.Series, specimens: int) -> bool:
    most = _MAX_CODES_AS_LEVELS if (numbers % 1 == 0).all() else _MAX_NUMBERS_AS_LEVELS
    return numbers.nunique() <= max(1, min(most, specimens / _SPECIMENS_PER_LEVEL))


def _as_trend(numbers: pd.Series, train: pd.DataFrame) -> Nuisance:
    """A straight line in the number, or in an angle's cosine and sine. Blanks are a level."""
    values, shape = numbers.to_frame(), "a straight line"
    if numbers.name in _ANGLES:
        radians, shape = np.radians(numbers), "a wave"
        values = pd.DataFrame({"cosine": np.cos(radians), "sine": np.sin(radians)})
    known = values.loc[train.index]
    values = ((values - known.mean()) / (known.std().max() or 1)).fillna(0)
    notes = [f"Adjusted for “{numbers.name}”, as a number whose effect is {shape}."]
    if (is_blank := numbers.isna()).any():
        values = pd.concat([values, is_blank - is_blank.loc[train.index].mean()], axis=1)
        notes.append(_blank_note(is_blank))
    return Nuisance(values.astype(float), tuple(notes))


def _level_notes(cells: pd.Series, train: pd.DataFrame) -> Iterator[str]:
    known = set(cells.loc[train.index])
    yield f"Adjusted for “{cells.name}”, as {count(len(known), 'level')}."
    if (is_blank := cells == _BLANK).any():
        yield _blank_note(is_blank)
    if unseen := sorted(set(cells) - known):
        yield (
            f"No training image has these values of “{cells.name}”, so their images are placed "
            f"and scored with an average effect: {some_of([each or 'blank' for each in unseen])}."
        )


def _blank_note(is_blank: pd.Series) -> str:
    images = count(int(is_blank.sum()), "image")
    return f"“{is_blank.name}” is missing for {images}, which counts as a level of its own."


def _check(nuisance: Nuisance, subject: str, train: pd.DataFrame) -> None:
    design, classes = nuisance.design(train), np.unique(train["class"].to_numpy(str))
    confounded, rank = f"{subject} cannot be told apart from class", design.basis.shape[1]
    if not np.ptp(design.values, axis=0).any():
        raise UserError(f"{subject} has one value in the training images, and so no effect.")
    if not rank:
        raise UserError(
            f"{confounded}: it is constant within every class ({some_of(classes.tolist())}). Its "
            "effect can be measured only where one class has training images of several values."
        )

    parts = design.inseparable()
    is_linked = of_pairs(parts @ parts.T) < 1e-8
    if not is_linked.all():
        is_main = is_linked[is_linked.sum(axis=1).argmax()]
        raise UserError(
            f"{confounded}: no class has training images that link the values of "
            f"{some_of(classes[~is_main].tolist())} to those of "
            f"{some_of(classes[is_main].tolist())}. Add such images, or leave one side out."
        )

    if rank > (len(train) - len(classes)) / 2:
        raise UserError(
            f"{subject} has {count(rank, 'effect')} to estimate from only "
            f"{count(len(train), 'training image')} in {len(classes):,} classes, which would "
            "leave too little to measure variation by. Add specimens, or group its values."
        )

    own = of_pairs(design.covariance(design.averaging))
    added = of_pairs(design.adjusted_covariance()) - own
    excess = added / np.maximum(own, _MAX_ADDED_NOISE)
    if excess.max() > 1 + 1e-6:
        pair = np.unravel_index(excess.argmax(), excess.shape)
        raise UserError(
            f"{confounded}: it differs so much between {classes[pair[0]]} and {classes[pair[1]]}, "
            f"and so little within classes, that taking it out would make their difference "
            f"{1 + added[pair] / own[pair]:.1f} times as noisy (in variance). Add images that "
            "give a class other values, or leave one of these out."
        )
