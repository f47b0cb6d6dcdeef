"""Import datasets, and edit them afterwards."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from cnnlda_app.api.execution import open_executor
from cnnlda_app.api.terminal import progress_bars
from cnnlda_app.data.changes import Changes
from cnnlda_app.data.importing import import_images, preview, propose, read_reports
from cnnlda_app.data.intake.encodings import Encodings
from cnnlda_app.data.intake.groups import groups_in
from cnnlda_app.data.intake.mapping import Choices
from cnnlda_app.data.intake.matching import Matcher
from cnnlda_app.data.intake.report import ImportReport
from cnnlda_app.data.intake.reporting import write_report
from cnnlda_app.data.intake.rules import NONE, Rules
from cnnlda_app.data.intake.sheets import read_sheets
from cnnlda_app.data.intake.sources import TABLE_SUFFIXES, file_entry
from cnnlda_app.data.intake.survey import survey
from cnnlda_app.data.preparation.corrections import Point
from cnnlda_app.data.relations import Relation
from cnnlda_app.data.store import corrections, edits
from cnnlda_app.data.store.datasets import StoredDataset, list_datasets, load_dataset, open_dataset
from cnnlda_app.data.store.preparing import Preparation, find_preparation
from cnnlda_app.errors import UserError, unknown_name
from cnnlda_app.exporting.prepared import PreparedExport, measures_table
from cnnlda_app.tasks.preparation import Prepare
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress

Place = str | PathLike[str]
# By name: a column, a file of class pairs or groups, or the groups themselves.
Relations = Mapping[str, Place | Sequence[Sequence[str]]]


def import_dataset(
    source: Place | Sequence[Place],
    name: str,
    *,
    labels: Place | None = None,
    file_column: str | None = None,
    class_columns: str | Sequence[str] | None = None,
    specimen_column: str | None = None,
    measure_columns: Sequence[str] | None = None,
    relations: Relations | None = None,
    matches: Mapping[str, int | str] | None = None,
    specimen_within: str | Sequence[str] | None = None,
    pattern: str | None = None,
    spellings: Mapping[str, str] | None = None,
    near_copies: bool | None = None,
    unlisted_by_folder: bool = False,
    encoding: str | None = None,
    zip_encoding: str | None = None,
    add: bool = False,
    dry_run: bool = False,
    progress: Progress | bool = True,
) -> ImportReport:
    """Import folders, zips or files, or `add` them to a dataset. What is not named is proposed.

    A `dry_run` stores nothing and reads no pixels, and reports what would be done.
    """
    home = Home.open()
    paths = [
        Path(each).expanduser()
        for each in ([source] if isinstance(source, str | PathLike) else source)
    ]
    choices = Choices.checked(
        encodings=Encodings(tables=encoding, zip_names=zip_encoding),
        table=NONE if labels == NONE else None,
        file_column=file_column,
        class_columns=_names(class_columns),
        specimen_column=specimen_column,
        specimen_within=_names(specimen_within, NONE),
        name_pattern=pattern,
        spellings=spellings,
        near_copies=near_copies,
        measure_columns=measure_columns,
        matches=matches,
        unlisted_by_folder=unlisted_by_folder,
    )
    with progress_bars(progress) as report:
        into = open_dataset(home, name) if add else None
        report("Listing the files")
        found = survey(
            [(path.resolve().name, path) for path in paths],
            Path(labels).expanduser() if labels and labels != NONE else None,
            into,
            choices.encodings,
        )
        if relations is not None:
            classes = set(preview(propose(found, choices, into), choices, into).after.classes)
            given = _relations(relations, classes, into.record.labelling.relations if into else ())
            choices = choices.model_copy(update={"relations": given})
        if dry_run:
            return write_report(preview(propose(found, choices, into), choices, into))
        return import_images(home, found, choices, into or name, report).report


def datasets() -> list[str]:
    """The names of the stored datasets."""
    return [record.name for record in list_datasets(Home.open())]


class Dataset:
    """A dataset, by name. Edits are stored at once, and leave earlier runs as they were."""

    def __init__(self, name: str) -> None:
        self._home = Home.open()
        self._id = open_dataset(self._home, name).record.id

    @property
    def images(self) -> pd.DataFrame:
        """By image id: `file`, `class`, `specimen` and `excluded`."""
        stored = self._stored
        labels = {"class": stored.classes, "specimen": stored.specimens}
        return stored.images.assign(**labels)[["file", *labels, "excluded"]]

    @property
    def metadata(self) -> pd.DataFrame:
        """By image id: the table's columns, and those made from folders and file names."""
        return self._stored.metadata.copy()

    @property
    def reports(self) -> list[ImportReport]:
        """One for each import, oldest first."""
        return read_reports(self._stored)

    @property
    def counts(self) -> str:
        """Its images, specimens and classes, in words."""
        return self._stored.labelled.counts

    @property
    def history(self) -> list[str]:
        """What each edit that can be undone did, oldest first."""
        return [edit.description for edit in self._stored.record.history]

    def set_values(self, files: str | Sequence[str], values: Mapping[str, str]) -> Changes:
        """Correct the labels of some images: {"Subspecies": "emma"}, or {"class": "erato emma"}."""
        return edits.set_values(self._home, self._id, self._ids(files), values)

    def exclude(self, files: str | Sequence[str], excluded: bool = True) -> Changes:
        """Leave images out of later runs, or take them back in."""
        return edits.set_excluded(self._home, self._id, self._ids(files), excluded)

    def relate(self, relations: Relations) -> Changes:
        """Replace the relations. A pair has the first that fits."""
        given = _relations(relations, set(self._stored.classes))
        return edits.set_rules(self._home, self._id, Rules(relations=given))

    def set_columns(
        self,
        *,
        class_columns: str | Sequence[str] | None = None,
        specimen_column: str | None = None,
        specimen_within: str | Sequence[str] | None = None,
        pattern: str | None = None,
        spellings: Mapping[str, str] | None = None,
        near_copies: bool | None = None,
    ) -> Changes:
        """Choose anew what makes a class or a specimen. The options are those of an import."""
        rules = Rules.checked(
            class_columns=_names(class_columns),
            specimen_column=specimen_column,
            specimen_within=_names(specimen_within, NONE),
            name_pattern=pattern,
            spellings=spellings,
            near_copies=near_copies,
        )
        return edits.set_rules(self._home, self._id, rules)

    def prepare(self, *, device: str = "auto", progress: Progress | bool = True) -> pd.DataFrame:
        """Cut out the organisms, as a run does. By image id: the route, doubt and measures."""
        return measures_table(*self._prepare(device, progress))

    def export_prepared(
        self,
        folder: Place,
        *,
        replace: bool = False,
        device: str = "auto",
        progress: Progress | bool = True,
    ) -> list[Path]:
        """Write the prepared images, their masks and their measures, preparing them if need be."""
        export = PreparedExport(*self._prepare(device, progress))
        with progress_bars(progress) as report:
            return export.write(Path(folder).expanduser(), report, replace=replace)

    def correct_outline(
        self,
        files: str | Sequence[str],
        *,
        keep: Sequence[Point] = (),
        drop: Sequence[Point] = (),
        drop_everywhere: Sequence[Point] = (),
        flip: bool = False,
        turn: float = 0,
        whole: bool | None = None,
        reset: bool = False,
        dry_run: bool = False,
    ) -> str:
        """Correct how some prepared images are cut out and turned, and say what that changes.

        A part is named by a point on it: x from the left and y from the top of the photograph, each
        from 0 to 1. `turn` is in degrees anticlockwise, and follows any `flip`.
        """
        asked = corrections.OutlineEdit.checked(
            keep=keep,
            drop=drop,
            drop_everywhere=drop_everywhere,
            flip=flip,
            turn=turn,
            whole=whole,
            reset=reset,
        )
        if dry_run:
            return corrections.plan(self._stored, self._ids(files), asked).description
        return corrections.correct(self._home, self._id, self._ids(files), asked)

    def turn_all(self, degrees: int) -> str:
        """Turn every prepared image anticlockwise, by a multiple of 90 degrees."""
        return corrections.turn_all(self._home, self._id, degrees)

    def allow_dropped_parts(self) -> str:
        """Take back every `drop_everywhere`, and leave the other corrections."""
        return corrections.allow_dropped_parts(self._home, self._id)

    def undo(self) -> str:
        """Take back the last edit or addition, and say what it was."""
        return edits.undo(self._home, self._id)

    def rename(self, name: str) -> None:
        """Give the dataset another name."""
        edits.rename(self._home, self._id, name)

    def copy(self, name: str) -> "Dataset":
        """A copy under a new name. This is how to edit a built-in dataset."""
        return Dataset(edits.copy(self._home, self._id, name).record.name)

    def delete(self) -> None:
        """Remove the dataset and its images. Its runs stay, without photographs."""
        edits.delete(self._home, self._id)

    @property
    def _stored(self) -> StoredDataset:
        return load_dataset(self._home, self._id)

    def _prepare(self, device: str, progress: Progress | bool) -> tuple[StoredDataset, Preparation]:
        with open_executor(progress) as executor:
            list(Prepare(dataset_id=self._id, device=device).perform(self._home, executor))
        stored = self._stored
        if (preparation := find_preparation(stored)) is None:
            raise UserError(f"{stored.record.name} was changed meanwhile. Prepare it again.")
        return stored, preparation

    def _ids(self, files: str | Sequence[str]) -> list[int]:
        """Of the images with these names, or else of the specimens with these ids."""
        stored, ids = self._stored, []
        known = stored.images["file"]
        matcher = Matcher(known.tolist())
        for name in dict.fromkeys(_names(files) or ()):
            if positions := matcher.named(name):
                ids += known.index[positions].tolist()
            elif (is_of_it := stored.specimens == name).any():
                ids += known.index[is_of_it].tolist()
            else:
                raise unknown_name("image", name, known)
        return list(dict.fromkeys(ids))


def _names(given: str | Sequence[str] | None, empty: str | None = None) -> list[str] | None:
    """One name is a list of one, and the name `empty` stands for an empty list."""
    if given is None:
        return None
    return [name for name in ([given] if isinstance(given, str) else given) if name != empty]


def _relations(
    given: Relations, classes: set[str], earlier: Iterable[Relation] = ()
) -> tuple[Relation, ...]:
    relations = {relation.name: relation for relation in earlier}
    for name, source in given.items():
        if not isinstance(source, str | PathLike):
            relations[name] = Relation.checked(name=name, groups=source)
        elif (path := Path(source).expanduser()).is_file():
            groups = max((groups_in(s, classes) for s in read_sheets(file_entry(path))), key=len)
            if not groups:
                raise UserError(f"{path.name} names none of the classes, such as “{max(classes)}”.")
            relations[name] = Relation(name=name, groups=groups)
        elif path.suffix.lower() in TABLE_SUFFIXES:
            raise UserError(f"There is no file at {path}.")
        else:
            relations[name] = Relation(name=name, column=str(source))
    return tuple(relations.values())
