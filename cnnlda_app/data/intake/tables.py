"""Find the table in a sheet: its header below any titles, and its rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import pandas as pd

from cnnlda_app.data.intake.sheets import Sheet
from cnnlda_app.errors import UserError

_HEADER_WITHIN_ROWS = 50
_DARWIN_CORE_MEDIA = ("multimedia", "images", "image", "media")
_DARWIN_CORE_KEYS = ("gbifID", "coreid", "id", "occurrenceID")


@dataclass(frozen=True, eq=False)
class Table:
    """Text cells, indexed by their line in the file."""

    name: str
    files: tuple[str, ...]
    cells: pd.DataFrame
    notes: tuple[str, ...]


def find_table(sheet: Sheet, names_an_image: Callable[[str], bool]) -> Table:
    """The header is the first row that is nearly full. If that names an image, there is none."""
    if not sheet.rows:
        raise UserError(f"{sheet.name} is empty.")
    top = [
        0 if row[0].startswith("# ") else sum(map(bool, row))
        for _, row in sheet.rows[:_HEADER_WITHIN_ROWS]
    ]
    start = next(index for index, filled in enumerate(top) if filled >= 0.7 * max(top))
    header, rows = sheet.rows[start][1], sheet.rows[start + 1 :]
    if any(map(names_an_image, header)):
        header, rows = [""] * max(len(row) for _, row in sheet.rows), sheet.rows[start:]
    has_one_more = all(len(row) == len(header) + 1 for _, row in rows)
    if has_one_more and any(row[-1] for _, row in rows):
        header = ["", *header]  # R leaves out the heading of its row names

    for line, row in rows:
        if any(row[len(header) :]):
            raise UserError(
                f"{sheet.name}, line {line}, has {len(row)} cells but the header has "
                f"{len(header)}. Put quotation marks around any cell that holds the separator."
            )
    kept = {line: (row + [""] * len(header))[: len(header)] for line, row in rows if row != header}
    cells = pd.DataFrame(list(kept.values()), list(kept), _distinct(header), dtype=str)
    is_used = [
        bool(title) or cells[name].ne("").any() for title, name in zip(header, cells, strict=True)
    ]
    return Table(sheet.name, (sheet.file,), cells.loc[:, is_used], sheet.notes)


def darwin_core(tables: Sequence[Table]) -> list[Table]:
    """Each media table of a Darwin Core archive, joined to its occurrences."""

    def named(*stems: str) -> list[Table]:
        return [table for table in tables if PurePosixPath(table.name).stem.lower() in stems]

    joined = []
    for core in named("occurrence", "occurrences"):
        for media in named(*_DARWIN_CORE_MEDIA):
            left, right = (
                next((k for k in _DARWIN_CORE_KEYS if k in t.cells), None) for t in (media, core)
            )
            if left and right:
                records = core.cells.drop_duplicates(right).set_index(right)
                cells = media.cells.merge(
                    records, "left", left_on=left, right_index=True, suffixes=(" (media)", "")
                ).fillna("")
                name = f"{media.name} with {core.name}"
                joined.append(
                    Table(name, media.files + core.files, cells, media.notes + core.notes)
                )
    return joined


def _distinct(header: Sequence[str]) -> list[str]:
    names: list[str] = []
    uses: Counter[str] = Counter()
    for position, title in enumerate(header, 1):
        name = " ".join(title.lstrip("#").split()) or f"column {position}"
        while uses[name]:
            uses[name] += 1
            name = f"{name} ({uses[name]})"
        uses[name] += 1
        names.append(name)
    return names
