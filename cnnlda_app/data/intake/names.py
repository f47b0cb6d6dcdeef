"""Columns made from the folders and the names of image files."""

import re
from collections.abc import Sequence

import pandas as pd

from cnnlda_app.data.intake.matching import VIEW_FOLDER, VIEWS, stem_of
from cnnlda_app.data.intake.sheets import as_grid

FOLDER, SPECIMEN_FOLDER, SPLIT, VIEW = "folder", "specimen folder", "split", "view"
NAME_PART, NAME_WORDS, NAME_SPECIMEN = "name part", "name without number", "specimen in name"

_MOST_PARTS = 8
_DATE = r"(19|20)\d\d([01]\d[0-3]\d)?"
_GAP = r"[ _.\-()]+"
_SPLIT_FOLDER = r"(?i)train(ing)?|test(ing)?|val(id(ation)?)?"
# A view's word, or its letter, that stands alone or follows a number: x_dorsal, x_D_low, 123v.
_VIEW_IN_NAME = re.compile(
    rf"(?i)(?:[ _.\-]+|(?<=\d))({VIEWS}|[dvlr])(?![^\W_])|^({VIEWS})[ _.\-]+"
)


def name_columns(files: Sequence[str], like: pd.DataFrame) -> pd.DataFrame:
    """A row for each file. A column that is the same for all is left out, unless `like` has it.

    `like` is the metadata of the dataset to which the files are added, or an empty table.
    """
    paths = [file.split("/") for file in files]
    stems = pd.Series([stem_of(path[-1]) for path in paths], dtype=str)
    levels = as_grid([path[:-1] for path in paths])

    columns: dict[str, pd.Series] = {}
    groupings = []
    for _, level in levels.items():
        filled = level[level != ""]
        if filled.str.fullmatch(_SPLIT_FOLDER).all():
            columns[SPLIT] = level
        elif filled.str.fullmatch(VIEW_FOLDER).all():
            columns[VIEW] = level
        else:
            groupings.append(level)
    inner = len(groupings) - sum(
        bool(re.fullmatch(rf"{FOLDER}( \d+)?|{SPECIMEN_FOLDER}", name)) for name in like
    )
    groupings = [level for n, level in enumerate(groupings) if n >= inner or level.nunique() > 1]
    in_specimen_folders = len(groupings) > 1 and _are_specimens(*groupings[-2:])
    if groupings and (SPECIMEN_FOLDER in like or (in_specimen_folders and like.empty)):
        columns[SPECIMEN_FOLDER] = _told_apart(
            groupings.pop(), groupings, like.get(SPECIMEN_FOLDER)
        )
    if len(groupings) > 1 and f"{FOLDER} {len(groupings)}" in like:
        is_known = [level.isin(like[f"{FOLDER} {n}"]) for n, level in enumerate(groupings, 1)]
        if groupings[0].nunique() == 1 and not is_known[0].any() and is_known[-1].all():
            del groupings[0]  # a wrapper around known classes
    for depth, level in enumerate(groupings, 1):
        columns[f"{FOLDER} {depth}" if len(groupings) > 1 else FOLDER] = level

    viewless = stems.str.replace(_VIEW_IN_NAME, "", regex=True)
    words = [re.split(_GAP, stem) for stem in viewless]
    columns[NAME_WORDS] = pd.Series(
        [" ".join(_without_numbers(parts)) for parts in words], dtype=str
    )
    parts = stems.str.split(_GAP, n=_MOST_PARTS, regex=True, expand=True).iloc[:, :_MOST_PARTS]
    columns |= {f"{NAME_PART} {position + 1}": part for position, part in parts.items()}

    specimens = _told_apart(_specimens(viewless, words), groupings, like.get(NAME_SPECIMEN))
    if specimens.duplicated().any() or NAME_SPECIMEN in like:
        columns[NAME_SPECIMEN] = specimens
    kept = {
        name: cells
        for name, cells in columns.items()
        if cells.nunique() > 1 or name in like or name == FOLDER
    }
    return pd.DataFrame(kept, stems.index).fillna("")


def _are_specimens(outer: pd.Series, inner: pd.Series) -> bool:
    """Numbered folders, each with a few images."""
    is_numbered = inner[inner != ""].str.contains(r"\d").all()
    return bool(is_numbered and (outer + "/" + inner).value_counts().median() <= 6)


def _told_apart(
    specimens: pd.Series, levels: list[pd.Series], earlier: pd.Series | None
) -> pd.Series:
    """Numbers that start again in each folder are not one specimen."""
    earlier_depth = 0 if earlier is None else earlier.str.count("/").max()
    for depth, level in enumerate(reversed(levels)):
        if depth < earlier_depth or (level.groupby(specimens).nunique() > 1).any():
            specimens = level + "/" + specimens
    return specimens


def _without_numbers(words: list[str]) -> list[str]:
    """erato_cyrbia_12 and 1234_erato_cyrbia give erato cyrbia; sp1_12 gives sp1; erato12, erato."""
    kept = [word for word in words if word and not re.search(r"^\d|\d{3}", word)]
    if len(kept) == len(words) or not kept:  # the number is joined to the last word
        kept = [*words[:-1], words[-1].rstrip("0123456789")]
    return [word for word in kept if word and not word[0].isdigit()]


def _specimens(viewless: pd.Series, words: list[list[str]]) -> pd.Series:
    """Each name up to its first long number, if few share each; else all of it but the view."""

    def up_to_id(parts: list[str]) -> str:
        end = next(
            (
                n
                for n, part in enumerate(parts)
                if re.search(r"\d{3}", part) and not re.fullmatch(_DATE, part)
            ),
            len(parts),
        )
        return "_".join(parts[: end + 1])

    by_id = pd.Series(map(up_to_id, words), dtype=str)
    return by_id if by_id.value_counts().max() <= 12 and by_id.nunique() >= 6 else viewless
