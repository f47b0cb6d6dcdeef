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
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from cnnlda_app.errors import UserError

UNFINISHED = ".unfinished-"
Stored = TypeVar("Stored", bound=BaseModel)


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
    doomed = _draft_beside(path)
    with contextlib.suppress(FileNotFoundError):
        path.rename(doomed)
    shutil.rmtree(doomed, ignore_errors=True)


def remove_leftovers(root: Path, seconds: float) -> None:
    """Delete what killed writers left half made, once nothing in it has changed for so long."""
    places = ("*", "datasets/*", "cache/*", "cache/features/*")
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
    values = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):
            values += json.loads(line)
    return values


def read_record(path: Path, kind: type[Stored]) -> Stored:
    """What `write_record` stored."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(
            f"{path} is damaged. Restore it from a backup, or move {path.parent} away."
        ) from None


def write_record(path: Path, record: BaseModel, *, durable: bool = True) -> None:
    """Store a record as JSON."""
    with atomic_file(path, durable=durable) as file:
        file.write(record.model_dump_json(indent=1).encode())


def finished(folder: Path, pattern: str) -> list[Path]:
    """The paths that match, less those still being written."""
    return sorted(
        path for path in folder.glob(pattern) if UNFINISHED not in str(path.relative_to(folder))
    )


def fingerprint(*values: Any) -> str:
    """A short, stable name for values that JSON can hold, records included."""
    text = json.dumps(values, sort_keys=True, default=lambda record: record.model_dump())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _draft_beside(path: Path) -> Path:
    return path.with_name(UNFINISHED + secrets.token_hex(8))
