"""List the files of folders and zips. A name in them is only ever a label, never a path."""

import contextlib
import os
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from cnnlda_app.data.images import SUFFIXES
from cnnlda_app.errors import UserError
from cnnlda_app.spec import Record

MOST_FILES = 1_000_000
MOST_FILE_BYTES = 2 * 10**9
MOST_UNPACKED_BYTES = 200 * 10**9
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_RAW_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".dng", ".orf", ".raf", ".rw2")
_CLUTTER = {
    "__macosx",
    "thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    "@eadir",
    "$recycle.bin",
    "icon\r",
}
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1


class Skipped(Record):
    """A file that was left out, and why."""

    file: str
    reason: str


@dataclass(frozen=True, eq=False)
class Entry:
    """A file, named by its path within what the user gave, with forward slashes."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        """In lower case."""
        return PurePosixPath(self.name.rstrip()).suffix.lower()


@dataclass
class Listing:
    """Files sorted by what they seem to be."""

    images: list[Entry] = field(default_factory=list)
    tables: list[Entry] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def file_entry(path: Path, name: str | None = None) -> Entry:
    """A file on disk."""
    return Entry(_clean(name or path.name), path.stat().st_size, lambda: path.open("rb"))


def list_sources(sources: Iterable[tuple[str, Path]]) -> Listing:
    """List named folders, zips and files. Several folders or zips are told apart by name."""
    listing, unpacked, files = Listing(), 0, 0
    named = list(sources)
    containers = sum(_is_zip(name) or path.is_dir() for name, path in named)
    for name, path in named:
        prefix = f"{PurePosixPath(name).stem}/" * (containers > 1)
        if path.is_dir():
            entries = _walk(path, prefix, listing)
        elif not path.is_file():
            raise UserError(f"There is no file or folder at {path}.")
        elif _is_zip(name):
            entries = _unzip(path, name, prefix)
        else:
            entries = iter([file_entry(path, name)])
        for entry in entries:
            files, unpacked = files + 1, unpacked + entry.size
            if files > MOST_FILES or unpacked > MOST_UNPACKED_BYTES:
                raise UserError(
                    f"{name} is past the limit of {MOST_FILES:,} files and "
                    f"{MOST_UNPACKED_BYTES // 10**9} GB, unpacked, to one import. Add it in parts."
                )
            _sort(entry, listing)
    listing.images.sort(key=lambda entry: entry.name)
    return listing


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip") and "/" not in name


def _is_clutter(name: str) -> bool:
    is_hidden = name.startswith((".", "~$")) and name not in (".", "..")
    return is_hidden or name.lower() in _CLUTTER


def _clean(name: str) -> str:
    name = name.encode(errors="replace").decode().replace("\\", "/")
    return unicodedata.normalize("NFC", "/".join(p for p in name.split("/") if p not in ("", ".")))


def _sort(entry: Entry, listing: Listing) -> None:
    if any(map(_is_clutter, entry.name.split("/"))):
        return
    if entry.suffix in TABLE_SUFFIXES:
        listing.tables.append(entry)
    elif reason := _reason_to_skip(entry):
        listing.skipped.append(Skipped(file=entry.name, reason=reason))
    else:
        listing.images.append(entry)


def _reason_to_skip(entry: Entry) -> str | None:
    if entry.suffix == ".zip":
        return "a zip inside a folder or a zip: give it on its own"
    if entry.suffix in _RAW_SUFFIXES:
        return "a camera's raw file: export it as TIFF or JPEG"
    if entry.suffix and entry.suffix not in SUFFIXES:
        return "not an image or a table"
    if entry.size > MOST_FILE_BYTES:
        return f"past the limit of {MOST_FILE_BYTES // 10**9} GB to a file"
    return None if entry.size else "an empty file"


def _walk(root: Path, prefix: str, listing: Listing) -> Iterator[Entry]:
    def skip(path: Path, reason: str) -> None:
        listing.skipped.append(
            Skipped(file=_clean(prefix + path.relative_to(root).as_posix()), reason=reason)
        )

    seen = set()
    walk = os.walk(
        root, onerror=lambda e: skip(Path(e.filename), f"{e.strerror}"), followlinks=True
    )
    for folder, subfolders, names in walk:
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            skip(Path(folder), "a link to a folder that was already read")
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not _is_clutter(name))
        for path in (Path(folder, name) for name in sorted(names) if not _is_clutter(name)):
            if path.is_file():
                yield file_entry(path, prefix + path.relative_to(root).as_posix())
            else:
                skip(path, "a broken link, or not a plain file")


def _unzip(path: Path, zip_name: str, prefix: str) -> Iterator[Entry]:
    try:
        archive = zipfile.ZipFile(path)  # stays open for as long as its entries live
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UserError(f"{zip_name} is damaged or cut short, or is not a zip ({error}).") from None
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & _UTF8_FLAG:  # macOS writes UTF-8 without saying so
            with contextlib.suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise UserError(f"{zip_name} has a password. Unpack it, and give the folder.")
        if not name.endswith(("/", "\\")):
            yield Entry(_clean(prefix + name), member.file_size, partial(archive.open, member))
