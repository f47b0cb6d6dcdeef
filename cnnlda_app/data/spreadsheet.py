"""Tables for users to download."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.csv

# What a spreadsheet would run as a formula, unless it is a plain number.
_FORMULA = r"(?s)\s*[=+\-@].*|[\t\r].*"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|-"


def as_csv(table: pd.DataFrame) -> bytes:
    """UTF-8, with an apostrophe before any text that a spreadsheet would take for a formula."""
    columns = [
        pa.array(defuse(cells) if cells.dtype.kind in "Ob" else cells) for _, cells in table.items()
    ]
    names, buffer = defuse(pd.Series(table.columns, dtype=str)).tolist(), io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns, names), buffer)
    return buffer.getvalue()


def defuse(texts: pd.Series) -> pd.Series:
    """Texts as `as_csv` writes them."""
    texts = texts.astype(str)
    return texts.mask(texts.str.fullmatch(_FORMULA) & ~texts.str.fullmatch(_NUMBER), "'" + texts)
