"""Writes that either happen whole or not at all."""

import contextlib
import errno
import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel

from cnnlda_app.util.damage import reading
from cnnlda_app.util.records import Record

UNFINISHED = ".unfinished-"
Stored = TypeVar("Stored", bound=BaseModel)


@contextlib.contextmanager
def atomic_file(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once closed. If durable, it outlasts a power cut."""
    _make_folder(path.parent, durable=durable)
    draft = _draft_beside(path)
    try:
        with draft.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
        if durable:
            sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder that listings pass over, and that is removed unless it has been renamed."""
    scratch = _draft_beside(parent / "any")
    _make_folder(parent, durable=True)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def publish(scratch: Path, path: Path) -> None:
    """Give a filled folder its name, unless another process made the same thing first."""
    try:
        scratch.rename(path)
    except OSError:
        if not path.is_dir():
            raise
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder outlast a power cut, where the system has a way to."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows opens no folder
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EBADF):  # as some shares answer
            raise
    finally:
        os.close(descriptor)


def remove_folder(path: Path) -> None:
    """Make a folder vanish at once, however long its files take to delete."""
    doomed = _draft_beside(path)
    with contextlib.suppress(FileNotFoundError):
        path.rename(doomed)
    with contextlib.suppress(OSError):  # deleting must work on a full disk
        sync_folder(path.parent)
    shutil.rmtree(doomed, ignore_errors=True)


def remove_leftovers(root: Path, seconds: float) -> None:
    """Delete what killed writers left half made, once nothing in it has changed for so long."""
    places = ("*", "datasets/*", "datasets/*/prepared/**", "cache/*", "cache/features/*")
    for path in (path for place in places for path in root.glob(f"{place}/{UNFINISHED}*")):
        with contextlib.suppress(OSError):
            if is_idle(path, seconds):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def is_idle(path: Path, seconds: float) -> bool:
    """Whether neither it nor anything directly in it has changed for so long."""
    try:
        return all(time.time() - each.stat().st_mtime > seconds for each in (path, *path.glob("*")))
    except FileNotFoundError:
        return False


def append_line(path: Path, value: Any) -> None:
    """Add a JSON value to a log. It starts its own line, even after one that was cut short."""
    with path.open("a") as file:
        file.write(f"\n{json.dumps([value])}")


def read_lines(path: Path) -> list[Any]:
    """The values that `append_line` wrote whole."""
    if not path.exists():
        return []
    values = []
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError):
            values += json.loads(line)
    return values


def read_record(path: Path, kind: type[Stored]) -> Stored:
    """What `write_record` stored."""
    with reading(path):
        return kind.model_validate_json(path.read_bytes())


def write_record(path: Path, record: BaseModel, *, durable: bool = True) -> None:
    """Store a record as JSON."""
    text = record.stored_json() if isinstance(record, Record) else record.model_dump_json(indent=1)
    with atomic_file(path, durable=durable) as file:
        file.write(text.encode())


def finished(folder: Path, pattern: str) -> list[Path]:
    """The paths that match, less those still being written."""
    return sorted(
        path for path in folder.glob(pattern) if UNFINISHED not in str(path.relative_to(folder))
    )


def fingerprint(*values: Any) -> str:
    """A short, stable name for values that JSON can hold, records included."""
    text = json.dumps(values, sort_keys=True, default=lambda record: record.model_dump())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _make_folder(folder: Path, *, durable: bool) -> None:
    new = [each for each in (folder, *folder.parents[:2]) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    if durable:
        for each in new:
            sync_folder(each.parent)


def _draft_beside(path: Path) -> Path:
    return path.with_name(UNFINISHED + secrets.token_hex(8))
