"""Everything that an import was given, read once so that any mapping of it is quick to try."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cnnlda_app.data.intake.matching import Matcher
from cnnlda_app.data.intake.names import name_columns
from cnnlda_app.data.intake.sheets import Sheet, read_sheets
from cnnlda_app.data.intake.sources import Listing, file_entry, list_sources
from cnnlda_app.data.intake.tables import Table, darwin_core, find_table
from cnnlda_app.errors import UserError

_MOST_TABLES = 50


@dataclass(frozen=True, eq=False)
class Survey:
    """`tables` are those that name an image, the best fit first.

    Attributes:
        file_columns: For each of them, its columns that name images, the best fit first.
        faults: By file, why it could not be read as a table.
    """

    listing: Listing
    matcher: Matcher
    from_names: pd.DataFrame
    sheets: list[Sheet]
    tables: dict[str, Table]
    file_columns: dict[str, list[str]]
    faults: dict[str, str]


def survey(
    sources: Sequence[tuple[str, Path]], labels: Path | None = None, like: Collection[str] = ()
) -> Survey:
    """Look through named folders, zips and files. `labels` overrides any table among them.

    `like` are the columns of a dataset to which the images are to be added.
    """
    listing = list_sources(sources)
    if not listing.images:
        example = "".join(f" {s.file} is {s.reason}." for s in listing.skipped[:1])
        raise UserError(f"There are no images among these files.{example}")
    if labels and not labels.is_file():
        raise UserError(f"There is no table at {labels}.")
    files = [entry.name for entry in listing.images]
    matcher = Matcher(files)

    sheets, tables, faults = [], [], {}
    nearest_first = sorted(listing.tables, key=lambda entry: (entry.name.count("/"), -entry.size))
    for entry in [file_entry(labels)] if labels else nearest_first[:_MOST_TABLES]:
        try:
            for sheet in filter(lambda sheet: sheet.rows, read_sheets(entry)):
                sheets.append(sheet)
                tables.append(find_table(sheet, matcher.names_an_image))
        except UserError as error:
            faults[entry.name] = str(error)
    tables = darwin_core(tables) + tables

    fits = {t: {name: matcher.fit(t.cells[name])[::-1] for name in t.cells} for t in tables}
    columns = {
        table: sorted(
            (name for name in fit if fit[name][0]),
            key=lambda name: _rank(table.cells[name], fit),
            reverse=True,
        )
        for table, fit in fits.items()
    }
    fitting = sorted(
        (t for t in tables if columns[t]), key=lambda t: max(fits[t].values()), reverse=True
    )
    if labels and not fitting:
        raise UserError(
            next(iter(faults.values()), None) or _no_match(labels.name, files[0], tables)
        )
    named = {table.name: table for table in fitting}
    file_columns = {table.name: columns[table] for table in fitting}
    root = f"{sources[0][0]}/" * (len(sources) == 1 and sources[0][1].is_dir())
    from_names = name_columns([root + file for file in files], like)
    return Survey(listing, matcher, from_names, sheets, named, file_columns, faults)


def _rank(
    column: pd.Series, fits: dict[str, tuple[int, int]]
) -> tuple[bool, tuple[int, int], bool]:
    """By fit, but a column of row numbers yields to another that fits nearly as well."""
    name = str(column.name)
    is_headed = any(word in name.lower() for word in ("file", "image", "photo", "path", "media"))
    is_near_best = fits[name][0] >= 0.8 * max(fits.values())[0]
    return is_near_best and (is_headed or not column.str.isdecimal().all()), fits[name], is_headed


def _no_match(name: str, file: str, tables: list[Table]) -> str:
    if not any(len(table.cells) for table in tables):
        return f"{name} has no rows below its header."
    columns = ", ".join(tables[0].cells.columns[:12])
    return f"No column of {name} names any of the images, such as {file}. Its columns: {columns}."
