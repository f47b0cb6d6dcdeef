"""The class and the specimen of each image, from its metadata."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import pandas as pd

from cnnlda_app.errors import UserError, unknown_name

UNLABELLED = ""
UNREADABLE = "\ufffd"  # stands for a cell whose bytes were not text


def spelling_key(text: str) -> str:
    """The same for texts that differ only in case, spacing or Unicode form."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words))  # "1 11" is not "11 1"


def tidy(values: pd.Series) -> pd.Series:
    """Give every spelling of a value its commonest form."""
    spellings = values.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    commonest: dict[str, str] = {}
    forms = {s: commonest.setdefault(spelling_key(s), " ".join(s.split())) for s in spellings}
    return values if all(a == b for a, b in forms.items()) else values.map(forms)


def find_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The known name that is this one, but for case and spacing."""
    names = list(known)
    alike = [name] if name in names else [n for n in names if spelling_key(n) == spelling_key(name)]
    if len(alike) > 1:
        raise UserError(f"“{name}” could be the {kind} {' or '.join(f'“{n}”' for n in alike)}.")
    if not alike:
        raise unknown_name(kind, name, names)
    return alike[0]


def column(metadata: pd.DataFrame, name: str) -> pd.Series:
    """The named column, or an error that points to the nearest name."""
    return metadata[find_name("column", name, metadata.columns)]


def class_names(metadata: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """The filled class columns, joined with a space. An unreadable one leaves no class."""
    if not columns:
        return pd.Series(UNLABELLED, metadata.index, str)
    first, *rest = parts = [tidy(column(metadata, name)) for name in columns]
    names = tidy(first.str.cat(rest, sep=" ")) if rest else first
    return names.mask(pd.concat(parts, axis=1).eq(UNREADABLE).any(axis=1), UNLABELLED)


def specimen_names(metadata: pd.DataFrame, name: str | None, files: pd.Series) -> pd.Series:
    """The specimen column. An image that it does not name is a specimen of its own."""
    if name is None:
        return files
    names = tidy(column(metadata, name))
    return names.mask(names.isin(["", UNREADABLE]), files)


def with_class(metadata: pd.DataFrame, classes: pd.Series) -> pd.DataFrame:
    """The columns that a subset may name: the metadata, and "class" unless that is taken."""
    return metadata if "class" in metadata else metadata.assign(**{"class": classes})


def meets(metadata: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """For each column that "COLUMN=VALUE" conditions name, which images have one of its values."""
    met: dict[str, pd.Series] = {}
    for condition in conditions:
        if "=" not in condition:
            raise UserError(f"A subset is COLUMN=VALUE, such as View=dorsal, not “{condition}”.")
        named = (name for name in metadata.columns if condition.startswith(f"{name}="))
        name = max(named, key=len, default=condition.partition("=")[0])
        values = tidy(column(metadata, name))
        value = find_name(f"value of {values.name}", condition[len(name) + 1 :], values.unique())
        met[str(values.name)] = (values == value) | met.get(str(values.name), False)
    return pd.DataFrame(met, metadata.index, dtype=bool)
