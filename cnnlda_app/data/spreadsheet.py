"""Tables for users to download."""

import pandas as pd

# What a spreadsheet would run as a formula, unless it is a plain number.
_FORMULA = r"(?s)\s*[=+\-@].*|[\t\r].*"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|-"


def as_csv(table: pd.DataFrame) -> bytes:
    """UTF-8, with an apostrophe before any text that a spreadsheet would take for a formula."""
    columns = (
        cells.fillna("").pipe(defuse) if cells.dtype.kind == "O" else cells
        for _, cells in table.items()
    )
    safe = pd.concat(columns, axis=1) if len(table.columns) else table
    safe.columns = defuse(pd.Series(table.columns, dtype=str))
    return safe.to_csv(index=False, lineterminator="\n").encode()


def defuse(texts: pd.Series) -> pd.Series:
    """Texts as `as_csv` writes them."""
    texts = texts.astype(str)
    return texts.mask(texts.str.fullmatch(_FORMULA) & ~texts.str.fullmatch(_NUMBER), "'" + texts)
