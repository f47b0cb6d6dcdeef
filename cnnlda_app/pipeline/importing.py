"""Store surveyed images under a mapping, as a new dataset or in an existing one."""

import secrets
from dataclasses import dataclass, replace

import pandas as pd

from cnnlda_app.data.collection import Labelling
from cnnlda_app.data.intake.groups import check_relations
from cnnlda_app.data.intake.mapping import Choices, Mapping, map_labels
from cnnlda_app.data.intake.report import ImportReport, write_report
from cnnlda_app.data.intake.sources import Skipped
from cnnlda_app.data.intake.survey import Survey
from cnnlda_app.data.labels import UNLABELLED, class_names, spelling_key
from cnnlda_app.errors import UserError
from cnnlda_app.progress import Progress
from cnnlda_app.store import edits
from cnnlda_app.store.datasets import (
    Dataset,
    DatasetRecord,
    check_name,
    load_dataset,
    publish_dataset,
)
from cnnlda_app.store.files import scratch_folder, write_record
from cnnlda_app.store.home import Home
from cnnlda_app.store.originals import store_photographs


@dataclass(frozen=True)
class Imported:
    """The dataset as it now is, and the report on what was just added."""

    dataset: Dataset
    report: ImportReport


def propose(survey: Survey, choices: Choices, into: Dataset | None = None) -> Mapping:
    """The mapping for these choices. Added images follow their dataset's columns if they can."""
    mapping = map_labels(survey, choices)
    if into is None:
        return mapping
    own, columns = into.record.labelling, set(mapping.metadata)
    usual: dict[str, object] = {"relations": own.relations}
    if columns >= set(own.class_columns):
        usual["class_columns"] = own.class_columns
    if own.specimen_column in columns:
        usual["specimen_column"] = own.specimen_column
    unchosen = {name: value for name, value in usual.items() if getattr(choices, name) is None}
    return map_labels(survey, choices.model_copy(update=unchosen))


def check(survey: Survey, mapping: Mapping, into: Dataset | None = None) -> Mapping:
    """The mapping with its relations checked, or an error that says why it cannot be stored."""
    labelling = mapping.labelling
    classes, columns = (
        set(class_names(mapping.metadata, labelling.class_columns)),
        set(mapping.metadata),
    )
    if into:
        edits.check_editable(into)
        classes, columns = classes | set(into.classes), columns | set(into.metadata)
    elif not classes - {UNLABELLED}:
        raise UserError(_why_no_classes(survey, mapping))
    is_unchanged = into and labelling.relations == into.record.labelling.relations
    relations = (
        labelling.relations
        if is_unchanged
        else check_relations(labelling.relations, classes, columns)
    )
    return replace(mapping, labelling=labelling.model_copy(update={"relations": relations}))


def import_images(
    home: Home, survey: Survey, choices: Choices, target: str | Dataset, progress: Progress
) -> Imported:
    """Make a dataset of the name given, or add to the dataset given: whole, or not at all."""
    into = target if isinstance(target, Dataset) else None
    if isinstance(target, str):
        check_name(home, target)
    mapping = check(survey, propose(survey, choices, into), into)
    with scratch_folder(home.root / "datasets") as folder:
        images, failed = store_photographs(folder, survey.listing.images, progress)
        if into:
            is_known = _identities(images).isin(_identities(into.images))
            failed += [
                Skipped(file=file, reason="already in the dataset")
                for file in images["file"][is_known]
            ]
            images = images[~is_known]
        if images.empty:
            raise UserError(f"No image could be imported. {failed[0].file}: {failed[0].reason}.")
        report, report_file = (
            write_report(survey, mapping, images["content"], failed),
            f"reports/{secrets.token_hex(8)}.json",
        )
        write_record(folder / report_file, report)
        metadata = mapping.metadata.loc[images.index].reset_index(drop=True)
        images = images.reset_index(drop=True)
        progress("Storing the dataset")
        if isinstance(target, str):
            record = DatasetRecord(name=target, labelling=mapping.labelling, reports=(report_file,))
            return Imported(publish_dataset(home, folder, record, images, metadata), report)
        with edits.revising(home, target.record.id) as revision:
            _append(revision, images, metadata, mapping.labelling)
            revision.record = revision.record.model_copy(
                update={"reports": (*revision.record.reports, report_file)}
            )
            edits.move_in(folder, revision.before)
    return Imported(load_dataset(home, target.record.id), report)


def read_reports(dataset: Dataset) -> list[ImportReport]:
    """One for each import into the dataset, oldest first."""
    files = (dataset.folder / name for name in dataset.record.reports)
    return [ImportReport.model_validate_json(file.read_bytes()) for file in files]


def _identities(images: pd.DataFrame) -> pd.Series:
    return images["content"] + images["file"].str.replace(r"(?s)^.*/", "", regex=True)


def _append(
    revision: edits.Revision, images: pd.DataFrame, metadata: pd.DataFrame, given: Labelling
) -> None:
    """Add rows, with their classes and specimens moved into the dataset's own columns."""
    own, before = revision.record.labelling, revision.before
    specimens = metadata[given.specimen_column] if given.specimen_column else None
    if len(given.class_columns) == len(own.class_columns):
        metadata[list(own.class_columns)] = metadata[list(given.class_columns)].to_numpy()
    else:
        examples = before.metadata[list(own.class_columns)].groupby(before.classes).first()
        parts = {spelling_key(str(name)): list(row) for name, row in examples.iterrows()}
        blanks = [""] * (len(own.class_columns) - 1)
        names = class_names(metadata, given.class_columns)
        metadata[list(own.class_columns)] = [
            parts.get(spelling_key(n), [*blanks, n]) for n in names
        ]
    if specimens is not None:
        column = own.specimen_column or "specimen" + "_" * ("specimen" in before.metadata)
        metadata[column] = specimens
        revision.relabel(specimen_column=column)
    revision.relabel(relations=given.relations)
    revision.images = pd.concat([revision.images, images], ignore_index=True)
    revision.metadata = (
        pd.concat([revision.metadata, metadata], ignore_index=True).fillna("").astype(str)
    )


def _why_no_classes(survey: Survey, mapping: Mapping) -> str:
    if mapping.ambiguous and not mapping.lines:
        position, lines = next(iter(mapping.ambiguous.items()))
        return (
            f"Every match is ambiguous: {survey.listing.images[position].name} could be line "
            f"{' or '.join(map(str, lines))}. Put the folders in the table's file column."
        )
    if survey.faults and not mapping.table:
        return next(iter(survey.faults.values()))
    if mapping.labelling.class_columns:
        return "The class column is empty for every image."
    columns = f" Or choose a class column from: {', '.join(mapping.metadata)}." * (
        not mapping.metadata.empty
    )
    advice = "Add a table, or give a folder for each class."
    return f"Nothing says which class each image is in. {advice}{columns}"
