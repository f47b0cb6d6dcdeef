"""Changes to a stored dataset, and their undoing. Runs keep the labels that they had."""

import os
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from cnnlda_app.data.changes import Changes, compare
from cnnlda_app.data.intake.rules import Rules, relabel
from cnnlda_app.data.labelled import LabelledImages
from cnnlda_app.data.store.datasets import (
    DatasetRecord,
    Edit,
    StoredDataset,
    check_name,
    editing_lock,
    load_dataset,
    open_revision,
    publish_dataset,
    write_revision,
)
from cnnlda_app.errors import UserError
from cnnlda_app.util.files import (
    UNFINISHED,
    read_record,
    remove_folder,
    scratch_folder,
    write_record,
)
from cnnlda_app.util.home import Home

MAX_UNDOS = 200


def check_editable(dataset: StoredDataset) -> StoredDataset:
    """Refuse a built-in dataset."""
    if dataset.is_builtin:
        raise UserError(f"{dataset.record.name} is built in and cannot be changed. Edit a copy.")
    return dataset


def edit(
    home: Home, dataset_id: str, change: Callable[[LabelledImages], LabelledImages]
) -> Changes:
    """Apply a change to the dataset as it now is."""
    with editing_lock(home):
        dataset = check_editable(load_dataset(home, dataset_id))
        after = change(dataset.labelled).with_relations_renamed(dataset.labelled)
        changes = compare(dataset.labelled, after)
        if changes.summary:
            store_edit(dataset, after, changes.summary)
    return changes


def store_edit(
    dataset: StoredDataset, after: LabelledImages, description: str, **fields: object
) -> None:
    """Store a dataset's next state, with other `fields` of its record. Hold the editing lock."""
    record, past = dataset.record, f"history/{secrets.token_hex(8)}.json"
    write_record(dataset.folder / past, record.model_copy(update={"history": ()}))
    history = (*record.history, Edit(description=description, record=past, table=record.table))
    fields |= {"labelling": after.labelling, "history": history[-MAX_UNDOS:]}
    _replace(dataset, record.model_copy(update=fields), after)


def undo(home: Home, dataset_id: str, expected: str | None = None) -> str:
    """Take back the last edit, and describe it. `expected` is its `record`, as the user saw it."""
    with editing_lock(home):
        dataset = check_editable(load_dataset(home, dataset_id))
        if not dataset.record.history:
            raise UserError(f"{dataset.record.name} has no edit to undo.")
        *history, last = dataset.record.history
        if expected not in (None, last.record):
            raise UserError(f"Nothing was undone: the last edit is now “{last.description}”.")
        record = read_record(dataset.folder / last.record, DatasetRecord)
        if record.name != dataset.record.name:
            check_name(home, record.name)
        earlier = open_revision(dataset.folder, record).labelled
        _replace(dataset, record.model_copy(update={"history": tuple(history)}), earlier)
    return last.description


def rename(home: Home, dataset_id: str, name: str) -> None:
    """Give a dataset another name."""
    with editing_lock(home):
        dataset = check_editable(load_dataset(home, dataset_id))
        check_name(home, name)
        store_edit(dataset, dataset.labelled, f"renamed from {dataset.record.name}", name=name)


def copy(home: Home, dataset_id: str, name: str) -> StoredDataset:
    """A dataset of its own, with no history, whose image files are shared where the disk allows."""

    def share(source: str, target: str) -> None:
        try:
            os.link(source, target)
        except OSError:
            shutil.copyfile(source, target)

    dataset = load_dataset(home, dataset_id)
    record = DatasetRecord(
        name=name,
        labelling=dataset.record.labelling,
        reports=dataset.record.reports,
        quarter_turns=dataset.record.quarter_turns,
    )
    past = shutil.ignore_patterns("history", "images-*.parquet", "kept", f"{UNFINISHED}*")
    with scratch_folder(home.root / "datasets") as folder:
        shutil.copytree(
            dataset.folder, folder, ignore=past, copy_function=share, dirs_exist_ok=True
        )
        return publish_dataset(home, folder, record, dataset.images, dataset.metadata)


def delete(home: Home, dataset_id: str) -> None:
    """Remove a dataset and its images, whole or damaged. Its runs stay, without photographs."""
    with editing_lock(home):
        remove_folder(home.entry("datasets", dataset_id))


def set_excluded(home: Home, dataset_id: str, ids: Sequence[int], excluded: bool) -> Changes:
    """Leave images out of later runs, or take them back in."""
    flags = pd.Series(excluded, list(ids), bool)
    return edit(home, dataset_id, lambda images: _having(images, ids).with_excluded(flags))


def set_values(
    home: Home, dataset_id: str, ids: Sequence[int], values: Mapping[str, str]
) -> Changes:
    """Set columns for some images. "class" stands for the class columns, unless it is a column."""
    return edit(home, dataset_id, lambda images: _having(images, ids).with_values(ids, values))


def set_class(home: Home, dataset_id: str, ids: Sequence[int], name: str) -> Changes:
    """Put images in a class, whichever columns make it."""
    names = pd.Series(name.strip(), list(ids), str)
    return edit(home, dataset_id, lambda images: _having(images, ids).with_classes(names))


def set_rules(home: Home, dataset_id: str, rules: Rules) -> Changes:
    """Choose the class and specimen columns, the spellings or the relations anew."""
    return edit(home, dataset_id, lambda images: relabel(images, rules))


def _having(labelled: LabelledImages, ids: Sequence[int]) -> LabelledImages:
    if not pd.Index(ids).isin(labelled.images.index).all():
        raise UserError("Some of these images are no longer in the dataset. Nothing was changed.")
    return labelled


def _replace(dataset: StoredDataset, record: DatasetRecord, after: LabelledImages) -> None:
    """Store a state, and delete the past ones that can no longer be returned to."""
    withdrawn = dataset.all_images.drop(after.images.index, errors="ignore")
    images = pd.concat([after.images, withdrawn]) if len(withdrawn) else after.images
    kept = {name for each in record.history for name in (each.record, each.table)}
    kept.add(dataset.record.table)  # which a reader may still want
    folder = dataset.folder
    past = [*folder.glob("images-*.parquet"), *folder.glob("history/*.json")]
    write_revision(folder, record, images, after.metadata)
    for path in past:
        if path.relative_to(folder).as_posix() not in kept:
            path.unlink()
