"""Import datasets, and edit them afterwards."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from cnnlda_app.data.intake.groups import groups_in
from cnnlda_app.data.intake.mapping import NONE, Choices
from cnnlda_app.data.intake.matching import Matcher
from cnnlda_app.data.intake.report import ImportReport
from cnnlda_app.data.intake.sheets import read_sheets
from cnnlda_app.data.intake.sources import TABLE_SUFFIXES, file_entry
from cnnlda_app.data.intake.survey import survey
from cnnlda_app.data.labels import class_names
from cnnlda_app.data.relations import Relation
from cnnlda_app.errors import UserError, unknown_name
from cnnlda_app.pipeline.importing import import_images, propose, read_reports
from cnnlda_app.progress import Progress
from cnnlda_app.store import edits
from cnnlda_app.store.datasets import Dataset as StoredDataset
from cnnlda_app.store.datasets import list_datasets, load_dataset, open_dataset
from cnnlda_app.store.home import Home
from cnnlda_app.terminal import progress_bars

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
    matches: Mapping[str, int] | None = None,
    add: bool = False,
    progress: Progress | bool = True,
) -> ImportReport:
    """Import folders, zips or files, or `add` them to a dataset. What is not named is proposed."""
    home = Home.open()
    paths = [
        Path(each).expanduser()
        for each in ([source] if isinstance(source, str | PathLike) else source)
    ]
    with progress_bars(progress) as report:
        into = open_dataset(home, name) if add else None
        report("Listing the files")
        found = survey(
            [(path.resolve().name, path) for path in paths],
            Path(labels).expanduser() if labels and labels != NONE else None,
            into,
        )
        choices = Choices.checked(
            table=NONE if labels == NONE else None,
            file_column=file_column,
            class_columns=[class_columns] if isinstance(class_columns, str) else class_columns,
            specimen_column=specimen_column,
            measure_columns=measure_columns,
            matches=matches,
        )
        if relations is not None:
            mapping = propose(found, choices, into)
            classes = {
                *class_names(mapping.metadata, mapping.labelling.class_columns),
                *(into.classes if into else ()),
            }
            given = _relations(relations, classes, into.record.labelling.relations if into else ())
            choices = choices.model_copy(update={"relations": given})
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

    def set_values(self, files: str | Sequence[str], values: Mapping[str, str]) -> None:
        """Correct the labels of some images: {"Subspecies": "emma"}."""
        edits.set_values(self._home, self._id, self._ids(files), values)

    def exclude(self, files: str | Sequence[str], excluded: bool = True) -> None:
        """Leave images out of later runs, or take them back in."""
        edits.set_excluded(self._home, self._id, self._ids(files), excluded)

    def relate(self, relations: Relations) -> None:
        """Replace the relations. A pair has the first that fits."""
        stored = self._stored
        given = {"relations": _relations(relations, set(stored.classes))}
        edits.set_labelling(self._home, self._id, stored.record.labelling.model_copy(update=given))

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

    def _ids(self, files: str | Sequence[str]) -> list[int]:
        known = self._stored.images["file"]
        asked = pd.DataFrame({"file": [files] if isinstance(files, str) else list(files)})
        matching = Matcher(known.tolist()).match(asked.drop_duplicates(), ["file"])
        for line in asked.drop_duplicates().index.difference(list(matching.lines)):
            raise unknown_name("image", asked["file"][line], known)
        for position, claims in matching.claims.items():
            if claims[0].is_doubtful:
                raise UserError(
                    f"“{asked['file'][claims[0].line]}” fits several images, such as "
                    f"{known.iloc[position]}."
                )
        return known.index[list(matching.claims)].tolist()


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
