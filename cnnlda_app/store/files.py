"""Writes that either happen whole or not at all."""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

_UNFINISHED = ".unfinished-"


@contextlib.contextmanager
def atomic_file(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once closed. If durable, it outlasts a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_beside(path)
    try:
        with draft.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder that listings pass over, and that is removed unless it has been renamed."""
    scratch = _draft_beside(parent / "any")
    scratch.mkdir(parents=True)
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


def remove_folder(path: Path) -> None:
    """Make a folder vanish at once, however long its files take to delete."""
    with scratch_folder(path.parent) as scratch:
        path.rename(scratch / path.name)


def remove_leftovers(root: Path) -> None:
    """Delete what killed writers left half made, once nothing in it has changed for a day."""
    places = ("*", "datasets/*", "datasets/*/*", "cache/*", "cache/features/*")
    for path in (path for place in places for path in root.glob(f"{place}/{_UNFINISHED}*")):
        with contextlib.suppress(OSError):
            if all(time.time() - each.stat().st_mtime > 86_400 for each in (path, *path.glob("*"))):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_record(path: Path, record: BaseModel, *, durable: bool = True) -> None:
    """Store a record as JSON."""
    with atomic_file(path, durable=durable) as file:
        file.write(record.model_dump_json(indent=1).encode())


def finished(folder: Path, pattern: str) -> list[Path]:
    """The paths that match, less those still being written."""
    return sorted(
        path for path in folder.glob(pattern) if _UNFINISHED not in str(path.relative_to(folder))
    )


def fingerprint(*values: Any) -> str:
    """A short, stable name for values that JSON can hold, records included."""
    text = json.dumps(values, sort_keys=True, default=lambda record: record.model_dump())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _draft_beside(path: Path) -> Path:
    return path.with_name(_UNFINISHED + secrets.token_hex(8))
