"""Find the table in a sheet: its header below any titles, and its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from statistics import median

import pandas as pd

from cnnlda_app.data.intake.matching import stem_of
from cnnlda_app.data.intake.sheets import Row, Sheet
from cnnlda_app.errors import UserError
from cnnlda_app.text import some_of

_HEADER_WITHIN_ROWS, _IMAGE_WITHIN_ROWS = 50, 1000
_HEADER_WORD = re.compile(
    r"(?i)file|image|photo|name|class|label|species|specimen|taxon|\bid\b|^sex$"
)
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
    """The header is the row most like one, above the rows of images. There may be none."""
    above = sheet.rows[: _first_row_of_images(sheet.rows, names_an_image)][:_HEADER_WITHIN_ROWS]
    filled = [0 if row[0].startswith("# ") else sum(map(bool, row)) for _, row in above]
    usual = median(sum(map(bool, row)) for _, row in sheet.rows[:1000])

    def likeness(index: int) -> tuple[bool, int]:
        words = sum(bool(_HEADER_WORD.search(cell)) for cell in above[index][1])
        return filled[index] >= 0.7 * min(usual, max(filled)), words

    start = max(range(len(above)), key=likeness, default=None)
    if start is None or filled[start] < min(2, usual):
        header, rows = [""] * max(len(row) for _, row in sheet.rows), sheet.rows[len(above) :]
    else:
        header, rows = above[start][1], sheet.rows[start + 1 :]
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


def stacked(tables: Sequence[Table]) -> list[Table]:
    """One table for each set with the same columns, such as a sheet for each year."""
    alike = defaultdict(list)
    for table in tables:
        alike[frozenset(table.cells)].append(table)
    stacks = []
    for parts in (parts for parts in alike.values() if len(parts) > 1):
        pieces, starts = [], [0]
        for part in parts:
            path = PurePosixPath(part.files[0])
            title = part.name.removeprefix(f"{part.files[0]}, sheet ").removeprefix(part.files[0])
            origin = {"from table": title or path.stem, "table folder": path.parent.name}
            pieces.append(part.cells.assign(**origin).set_axis(part.cells.index + starts[-1]))
            starts.append(max(pieces[-1].index, default=starts[-1]))
        names, files = [part.name for part in parts], tuple(part.files[0] for part in parts)
        note = (
            f"{some_of(names)} have the same columns, and their lines are counted on as one table."
        )
        notes = (note, *(each for part in parts for each in part.notes))
        stacks.append(Table(some_of(names, 2), files, pd.concat(pieces), notes))
    return stacks


def _first_row_of_images(rows: Sequence[Row], names_an_image: Callable[[str], bool]) -> int:
    """The first to name an image, or an earlier one that seems to name a missing image."""
    for index, (_, row) in enumerate(rows[:_IMAGE_WITHIN_ROWS]):
        for column in (column for column, cell in enumerate(row) if names_an_image(cell)):
            while index and _shape(rows[index - 1][1][column : column + 1]) == _shape(
                [row[column]]
            ):
                index -= 1
            return index
    return len(rows)


def _shape(cells: list[str]) -> object:
    """Alike for names that differ only in their numbers, or that have the same extension."""
    cell = "".join(cells).lower()
    return cell[len(stem_of(cell)) :] or re.sub(r"\d+", "0", cell)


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
