"""Files that have been uploaded but not yet imported, each under a name of our own."""

import os
import re
import shutil
import threading
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from cnnlda_app.data.intake.sources import TABLE_SUFFIXES
from cnnlda_app.errors import UserError
from cnnlda_app.store.files import append_line, finished, is_idle, read_lines, remove_folder
from cnnlda_app.store.home import Home

_MANIFEST, _KEY = "manifest.jsonl", "[0-9a-f-]{8,40}"
_appending = threading.Lock()


@dataclass(frozen=True)
class Upload:
    """A folder of received files, and a manifest of those that are whole."""

    folder: Path

    @classmethod
    def open(cls, home: Home, upload_id: str) -> Self:
        """The upload with this id, which may still be empty."""
        return cls(home.entry("uploads", upload_id))

    @property
    def version(self) -> int:
        """Grows with every file, from 0 for none."""
        manifest = self.folder / _MANIFEST
        return manifest.stat().st_size if manifest.exists() else 0

    def receive(self, key: str, name: str, size: int, offset: int, piece: IO[bytes]) -> None:
        """Write the next piece of a file. Sending a piece again does no harm."""
        if not re.fullmatch(_KEY, key):
            raise UserError("That is not the key of a file.")
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / key
        path.touch()
        if not 0 <= offset <= path.stat().st_size:
            raise UserError(f"A piece of {name} went missing. Send it again.")
        with path.open("r+b") as file:
            file.seek(offset)
            shutil.copyfileobj(piece, file)
            is_whole = file.tell() == size
        if is_whole:
            self._list(name, key, size)

    def add_server_path(self, path: Path) -> None:
        """Take a folder or zip that is already on the server. It is only ever read."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._list(path.name, str(path), 0)

    def sources(self) -> list[tuple[str, Path]]:
        """The name and place of each file. One that was sent again replaces its earlier self."""
        latest = {}
        for name, place, size in read_lines(self.folder / _MANIFEST):
            latest[name, 0 if name.lower().endswith(TABLE_SUFFIXES) else size] = (
                name,
                self.folder / place,
            )
        return list(latest.values())

    def discard(self) -> None:
        """Delete what was received."""
        remove_folder(self.folder)

    def _list(self, name: str, place: str, size: int) -> None:
        with _appending:
            append_line(self.folder / _MANIFEST, [name, place, size])


def offered_paths() -> list[Path]:
    """The folders of `CNNLDA_FOLDERS`, with the folders and zips directly inside them."""
    roots = [
        Path(root).expanduser().resolve()
        for root in os.environ.get("CNNLDA_FOLDERS", "").split(os.pathsep)
        if root
    ]
    return [
        path
        for root in roots
        for path in (root, *sorted(root.glob("[!.]*")))
        if path.is_dir() or path.suffix.lower() == ".zip"
    ]


def discard_old_uploads(home: Home, seconds: float, keep: Container[str]) -> None:
    """Delete uploads that were never imported, once nothing has arrived for so long."""
    for folder in finished(home.root / "uploads", "*"):
        is_ours = all(re.fullmatch(f"{_KEY}|{_MANIFEST}", each.name) for each in folder.glob("*"))
        if is_ours and folder.is_dir() and folder.name not in keep and is_idle(folder, seconds):
            Upload(folder).discard()
