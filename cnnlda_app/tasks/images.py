"""Requests that put images through a stored run's network: to identify them, or to explain."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cnnlda_app.data.images import as_address
from cnnlda_app.data.intake.masks import with_masks
from cnnlda_app.data.intake.sources import Entry, file_entry, list_sources
from cnnlda_app.data.intake.survey import survey
from cnnlda_app.data.store.uploads import Upload
from cnnlda_app.errors import UserError
from cnnlda_app.jobs.requests import Task
from cnnlda_app.runs.identifications import Identification
from cnnlda_app.runs.store import load_run
from cnnlda_app.util.home import Home
from cnnlda_app.util.records import Record

if TYPE_CHECKING:
    from cnnlda_app.compute.executors import Executor


class Identify(Task):
    """Place in a run the images of an upload, or at some paths, or else its unlabelled ones."""

    kind = "identify_images"
    run_id: str
    upload: str | None = None
    paths: tuple[str, ...] | None = None
    device: str = "auto"

    def perform(self, home: Home, executor: "Executor") -> Iterator[Identification]:
        """Yields an identification for each image, in order."""
        from cnnlda_app.pipeline.identify import identify, identify_stored

        run = load_run(home, self.run_id)
        unlabelled = run.points.query("split == 'unlabelled'").index
        if entries := self._entries(home):
            yield from identify(home, run, entries, executor.progress, self.device)
        elif not self.upload and self.paths is None and len(unlabelled):
            yield from identify_stored(home, run, unlabelled, executor.progress, self.device)
        else:
            raise UserError("There are no images to identify.")

    def _entries(self, home: Home) -> list[Entry]:
        if self.upload:
            return list(survey(Upload.open(home, self.upload).sources()).listing.images)
        return [entry for path in self.paths or () for entry in _images_at(path)]


class EvidencePicture(Record):
    """An image, and the same overlaid with its evidence. Both are data URLs."""

    for_class: str
    against: str
    caption: str
    image: str
    overlay: str


class FindEvidence(Task):
    """Which parts of the images tell a `pair` of classes apart, or else give one its class."""

    kind = "find_evidence"
    run_id: str
    image_id: int = 0
    pair: tuple[str, ...] | None = None

    def perform(self, home: Home, executor: "Executor") -> Iterator[EvidencePicture]:
        """Yields the pictures of one class at a time."""
        from cnnlda_app.figures.overlay import overlay
        from cnnlda_app.pipeline.evidence import class_evidence, image_evidence

        run = load_run(home, self.run_id)
        if self.pair:
            evidence = class_evidence(home, run, self.pair, executor.progress)
        else:
            evidence = image_evidence(home, run, self.image_id, executor.progress)
        for found in evidence:
            file = "Their mean" if found.image_id is None else run.points["file"][found.image_id]
            yield EvidencePicture(
                for_class=found.for_class,
                against=found.against,
                caption=file.rpartition("/")[2],
                image=as_address(found.image),
                overlay=as_address(overlay(found.image, found.weights)),
            )


def _images_at(given: str) -> list[Entry]:
    """A file, or the images in a folder or zip, named by the path as it was given."""
    path = Path(given).expanduser()
    if path.is_file() and path.suffix.lower() != ".zip":
        return [replace(file_entry(path), name=given)]
    found = with_masks(list_sources([(path.name, path)]).images)
    return [replace(entry, name=str(Path(given, entry.name))) for entry in found]
