"""Read a text file or a workbook as rows of text, whatever its name says that it is."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice

import pandas as pd
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from cnnlda_app.data.intake.sources import Entry
from cnnlda_app.data.labels import UNREADABLE
from cnnlda_app.errors import UserError

MOST_BYTES = 200 * 10**6  # unpacked
MOST_CELLS = 30_000_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SEPARATORS = ",\t;|"
# What a run of invalid bytes looks like once decoded.
_GARBLED = re.compile(r"\ufffd+|([\x80-\xff])\1{2,}")

Row = tuple[int, list[str]]  # its line in the file, and its cells


@dataclass(frozen=True, eq=False)
class Sheet:
    """The rows that are not empty. `name` is the file's, with the sheet's if it has several."""

    file: str
    name: str
    rows: list[Row]
    notes: tuple[str, ...] = ()


def read_sheets(entry: Entry) -> list[Sheet]:
    """Every sheet of a CSV, TSV, xlsx, xls or ods file."""
    _check_size(entry.name, entry.size)
    try:
        with entry.open() as file:
            content = file.read()
        if content.startswith(_WORKBOOK_SIGNATURES):
            return list(_read_workbook(entry.name, content))
    except (CalamineError, zipfile.BadZipFile, EOFError) as error:
        raise UserError(f"{entry.name} is damaged, or is not a table ({error}).") from None

    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100)
    decoded = min(readings, key=lambda r: ("\0" in str(r), r.encoding != "utf_8"), default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise UserError(f"{entry.name} is not text in a known encoding. Save it as CSV UTF-8.")
    notes = []
    if decoded.encoding == "cp1252" and (
        foreign := re.search(r"[\w ]{0,20}[^\0-\x7f][\w ]{0,20}", text)
    ):
        notes.append(
            f"{entry.name} is not UTF-8, and was read as Windows-1252: line "
            f"{len(text[: foreign.end()].splitlines())} has “{foreign[0].strip()}”. If that is "
            "wrong, mend it and save the table as CSV UTF-8."
        )
    return [Sheet(entry.name, entry.name, split_text(entry.name, text), notes=tuple(notes))]


def split_text(name: str, text: str) -> list[Row]:
    """Rows, by the separator that splits the first lines most evenly."""

    def evenness(separator: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(text[:100_000], newline=None), delimiter=separator)
        widths = Counter(len(row) for row in islice(rows, 200) if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    text = re.sub(r"(?i)^\"?sep=.\"?(?=[\r\n])", "", text.lstrip("\ufeff").rstrip("\x1a"))
    separator = max(_SEPARATORS, key=evenness)
    # Darwin Core's tab-separated files never quote, so a quotation mark there is only text.
    quoted_cell = re.compile(r'(?m)(^|\t)"(?!(?:[^"]|"")*" *(\t|\r|$))')
    is_unquoted = separator == "\t" and quoted_cell.search(text)
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
    )

    def numbered() -> Iterator[Row]:
        line = 1
        try:
            for cells in reader:
                swallowed = (cell.count(separator) for cell in cells if "\n" in cell)
                if reader.line_num > line and max(swallowed, default=0) >= max(len(cells) - 1, 2):
                    raise csv.Error
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise UserError(f"{name}, line {line}: a quotation mark is never closed.") from None

    return _filled(name, numbered())


def as_grid(rows: Sequence[Sequence[str]]) -> pd.DataFrame:
    """Rows of any lengths, filled out with empty cells."""
    width = max(map(len, rows), default=0)
    return pd.DataFrame([[*row, *[""] * (width - len(row))] for row in rows], dtype=str)


def _read_workbook(name: str, content: bytes) -> Iterator[Sheet]:
    members = zipfile.ZipFile(io.BytesIO(content)).infolist() if content.startswith(b"PK") else []
    _check_size(name, sum(m.file_size for m in members if m.filename.endswith(".xml")))
    is_open_document = any(member.filename == "content.xml" for member in members)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for title in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=not is_open_document)
        _check_cells(name, sheet.total_height * sheet.total_width)
        values = sheet.to_python(skip_empty_area=False)
        # A cell that is merged down a column labels all of its rows.
        for (top, left), (bottom, right) in (
            () if is_open_document else sheet.merged_cell_ranges or ()
        ):
            for row in values[top + 1 : bottom + 1] if left == right < len(values[0]) else ():
                row[left] = values[top][left]
        rows = _filled(name, enumerate(([_as_text(cell) for cell in row] for row in values), 1))
        label = f"{name}, sheet {title}" if len(workbook.sheet_names) > 1 else name
        yield Sheet(name, label, rows)


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _filled(name: str, rows: Iterable[Row]) -> list[Row]:
    kept, cells = [], 0
    for line, row in rows:
        _check_cells(name, cells := cells + len(row))
        row = [cell.strip() if cell.isascii() else _legible(cell) for cell in row]
        if any(row):
            kept.append((line, row))
    return kept


def _legible(cell: str) -> str:
    cell = re.sub("[\u200b\u200e\u200f\ufeff]", "", unicodedata.normalize("NFC", cell)).strip()
    return UNREADABLE if _GARBLED.fullmatch(cell) else cell


def _check_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise UserError(f"{name} is past the limit of {MOST_BYTES // 10**6} MB to a table.")


def _check_cells(name: str, cells: int) -> None:
    if cells > MOST_CELLS:
        raise UserError(f"{name} is past the limit of {MOST_CELLS:,} cells to a table.")
