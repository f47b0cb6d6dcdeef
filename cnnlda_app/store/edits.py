"""Changes to a stored dataset. Pixels are never changed, and runs keep the labels that they had."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cnnlda_app.data.collection import Labelling
from cnnlda_app.data.intake.groups import check_relations
from cnnlda_app.data.labels import UNLABELLED, class_names, find_name, spelling_key
from cnnlda_app.errors import UserError
from cnnlda_app.store.datasets import (
    Dataset,
    DatasetRecord,
    check_name,
    editing_lock,
    load_dataset,
    publish_dataset,
    write_revision,
)
from cnnlda_app.store.files import remove_folder, scratch_folder
from cnnlda_app.store.home import Home


@dataclass
class Revision:
    """The parts of a dataset that an edit may replace."""

    before: Dataset
    record: DatasetRecord
    images: pd.DataFrame
    metadata: pd.DataFrame

    def relabel(self, **changes: object) -> None:
        """Replace parts of the labelling."""
        labelling = self.record.labelling.model_copy(update=changes)
        self.record = self.record.model_copy(update={"labelling": labelling})


@contextlib.contextmanager
def revising(home: Home, dataset_id: str) -> Iterator[Revision]:
    """The present state of a dataset, to change. It is stored if no error is raised."""
    with editing_lock(home):
        dataset = load_dataset(home, dataset_id)
        check_editable(dataset)
        revision = Revision(dataset, dataset.record, dataset.images.copy(), dataset.metadata.copy())
        yield revision
        write_revision(dataset.folder, revision.record, revision.images, revision.metadata)
        for table in dataset.folder.glob("images-*.parquet"):  # a reader may still want the last
            if table.name not in (
                dataset.record.table,
                load_dataset(home, dataset_id).record.table,
            ):
                table.unlink()


def check_editable(dataset: Dataset) -> None:
    """Refuse a built-in dataset."""
    if dataset.is_builtin:
        raise UserError(f"{dataset.record.name} is built in and cannot be changed. Edit a copy.")


def rename(home: Home, dataset_id: str, name: str) -> None:
    """Give a dataset another name."""
    with revising(home, dataset_id) as revision:
        check_name(home, name)
        revision.record = revision.record.model_copy(update={"name": name})


def copy(home: Home, dataset_id: str, name: str) -> Dataset:
    """A dataset of its own, whose image files are shared where the disk allows."""

    def share(source: str, target: str) -> None:
        try:
            os.link(source, target)
        except OSError:
            shutil.copyfile(source, target)

    dataset = load_dataset(home, dataset_id)
    record = DatasetRecord(
        name=name, labelling=dataset.record.labelling, reports=dataset.record.reports
    )
    with scratch_folder(home.root / "datasets") as folder:
        shutil.copytree(dataset.folder, folder, copy_function=share, dirs_exist_ok=True)
        return publish_dataset(home, folder, record, dataset.images, dataset.metadata)


def delete(home: Home, dataset_id: str) -> None:
    """Remove a dataset and its images. Its runs stay, without photographs."""
    with editing_lock(home):
        remove_folder(load_dataset(home, dataset_id).folder)


def set_excluded(home: Home, dataset_id: str, ids: Sequence[int], excluded: bool) -> None:
    """Leave images out of later runs, or take them back in."""
    with revising(home, dataset_id) as revision:
        revision.images.loc[list(ids), "excluded"] = excluded


def set_values(home: Home, dataset_id: str, ids: Sequence[int], values: Mapping[str, str]) -> None:
    """Set columns for some images. A class that is renamed whole keeps its relations."""
    with revising(home, dataset_id) as revision:
        for name, value in values.items():
            revision.metadata.loc[list(ids), find_name("column", name, revision.metadata)] = (
                value.strip()
            )
        labelling = revision.record.labelling
        after = class_names(revision.metadata, labelling.class_columns)
        present = set(map(spelling_key, after.unique()))
        moved = after.groupby(revision.before.classes).unique()
        renamed = {
            old: new[0]
            for old, new in moved.items()
            if spelling_key(old) not in present and len(new) == 1 and new[0] != UNLABELLED
        }
        relations = (
            relation.model_copy(
                update={
                    "groups": tuple(
                        tuple(renamed.get(name, name) for name in group)
                        for group in relation.groups
                    )
                }
            )
            for relation in labelling.relations
        )
        revision.relabel(relations=tuple(relations))


def set_labelling(home: Home, dataset_id: str, labelling: Labelling) -> None:
    """Choose the class and specimen columns and the relations anew."""
    with revising(home, dataset_id) as revision:
        metadata, specimen = revision.metadata, labelling.specimen_column
        if not labelling.class_columns:
            raise UserError("Choose at least one class column.")
        classes = set(class_names(metadata, labelling.class_columns))
        revision.relabel(
            class_columns=tuple(find_name("column", n, metadata) for n in labelling.class_columns),
            specimen_column=specimen and find_name("column", specimen, metadata),
            relations=check_relations(labelling.relations, classes, metadata.columns),
        )


def move_in(scratch: Path, revision: Revision) -> None:
    """Move into a dataset's folder the new pixels, originals and reports that it refers to."""
    images = revision.images
    needed = {
        *revision.record.reports,
        *("originals/" + images["original"]),
        *("pixels/" + images["pack"] + ".npy"),
    }
    for path in scratch.glob("*/*"):
        if (name := path.relative_to(scratch).as_posix()) in needed:
            (revision.before.folder / name).parent.mkdir(exist_ok=True)
            path.replace(revision.before.folder / name)
