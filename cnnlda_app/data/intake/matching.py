"""Match a table's rows to image files, and never guess between equals."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from urllib.parse import unquote, urlsplit

import pandas as pd

from cnnlda_app.data.images import SUFFIXES
from cnnlda_app.data.labels import spelling_key

_EXTENSION = re.compile(
    rf"(?i)(\s*\.({'|'.join(suffix[1:] for suffix in SUFFIXES)}|cr[23]|nef|arw|dng|psd))*\s*$"
)
_SEPARATOR = re.compile(r"[ _.\-(]+")


@dataclass(frozen=True)
class _Name:
    written: str
    stem: str
    folders: tuple[str, ...]  # innermost first

    @classmethod
    def parse(cls, path: str) -> "_Name":
        if re.match("(?i)(https?|file)://[^[\\]]*$", path):
            path = unquote(urlsplit(path).path)
        *folders, written = path.replace("\\", "/").split("/")
        return cls(written, stem_of(written), tuple(map(spelling_key, reversed(folders))))


@dataclass(frozen=True)
class Claim:
    """A row's claim to an image. It is doubtful if the row fits other images just as well."""

    line: int
    strength: tuple[int, ...]
    is_doubtful: bool


@dataclass
class Matching:
    """By the position of each image that has any, the strongest claims to it."""

    claims: dict[int, list[Claim]] = field(default_factory=dict)

    @property
    def lines(self) -> set[int]:
        """The rows that found an image."""
        return {claim.line for claims in self.claims.values() for claim in claims}


def stem_of(file_name: str) -> str:
    """A name without its image extensions."""
    return _EXTENSION.sub("", file_name, count=1)


class Matcher:
    """Finds the images that a cell names: by their name, or else by its start (a specimen's id)."""

    def __init__(self, files: Sequence[str]) -> None:
        self._names = [_Name.parse(file) for file in files]
        self._folders = {folder for name in self._names for folder in name.folders}
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_start: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self._names):
            self._by_stem[_stem_key(name.stem)].append(position)
            for gap in _SEPARATOR.finditer(name.stem):
                self._by_start[_stem_key(name.stem[: gap.start()])].append(position)

    def names_an_image(self, cell: str) -> bool:
        """Whether the cell is plainly the name of an image file."""
        name = _Name.parse(cell)
        return _stem_key(name.stem) in self._by_stem and name.stem != name.written

    def fit(self, column: pd.Series) -> tuple[int, int]:
        """How many distinct values name an image whole, and how many name one either way."""
        keys = {_stem_key(name.stem) for cell in column.unique() for name in _names_in(cell)}
        whole = keys & self._by_stem.keys()
        return len(whole), len(whole | (keys & self._by_start.keys()))

    def match(self, cells: pd.DataFrame, file_column: str) -> Matching:
        """Each row claims the images that fit it best, and each image keeps its best claims."""
        matching = Matching()
        for line, cell in cells[file_column].items():
            for name in _names_in(cell):
                key = _stem_key(name.stem)
                is_whole = key in self._by_stem
                candidates = (self._by_stem if is_whole else self._by_start).get(key, [])
                row = set(map(spelling_key, cells.loc[line])) if len(candidates) > 1 else set()
                strengths = {
                    position: (
                        is_whole,
                        len(key),
                        *self._likeness(name, self._names[position], row),
                    )
                    for position in candidates
                    if not self._is_elsewhere(name, self._names[position])
                }
                best = max(strengths.values(), default=())
                winners = [
                    p for p, strength in strengths.items() if strength == best or not is_whole
                ]
                for position in winners:
                    claim = Claim(line, strengths[position], is_whole and len(winners) > 1)
                    rivals = matching.claims.setdefault(position, [])
                    if not rivals or claim.strength > rivals[0].strength:
                        rivals[:] = [claim]
                    elif claim.strength == rivals[0].strength:
                        rivals.append(claim)
        return matching

    def _is_elsewhere(self, asked: _Name, found: _Name) -> bool:
        """Whether the cell puts the file in another of the folders that were given."""
        wanted = takewhile(self._folders.__contains__, asked.folders)
        return any(a != b for a, b in zip(wanted, found.folders, strict=False))

    @staticmethod
    def _likeness(asked: _Name, found: _Name, row: set[str]) -> tuple[int, ...]:
        pairs = zip(asked.folders, found.folders, strict=False)
        return (
            sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)),
            len(row.intersection(found.folders)),
            spelling_key(asked.stem) == spelling_key(found.stem),
            spelling_key(asked.written) == spelling_key(found.written),
            asked.stem == found.stem,
        )


def _names_in(cell: str) -> list[_Name]:
    """Darwin Core lists several media in one cell."""
    parts = re.split(r"\||;(?=\s*https?://)|(?<=\.[a-zA-Z]{3});", cell)
    return [name for part in parts if (name := _Name.parse(part.strip())).stem]


def _stem_key(stem: str) -> str:
    """Spreadsheets turn 007 into 7, and pandas into 7.0."""
    key = spelling_key(stem.replace("_", " "))
    number = re.fullmatch(r"0*(\d+)(\.0)?", key)
    return number[1] if number else key
