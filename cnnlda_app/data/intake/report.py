"""The import report: what came in, what did not, and what deserves a second look."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cnnlda_app.data.intake.mapping import Mapping
from cnnlda_app.data.intake.sources import Skipped
from cnnlda_app.data.intake.survey import Survey
from cnnlda_app.data.labels import (
    UNLABELLED,
    UNREADABLE,
    class_names,
    specimen_names,
    spelling_key,
    tidy,
)
from cnnlda_app.data.spreadsheet import as_csv
from cnnlda_app.spec import Record
from cnnlda_app.text import count, some_of

TINY_SPECIMENS = 3  # a class with fewer cannot be both cross-validated and tested


class UnmatchedRow(Record):
    """A row that gave no image its labels."""

    line: int
    file: str
    reason: str


class Ambiguity(Record):
    """An image that was left unlabelled, and the lines that could mean it."""

    file: str
    lines: tuple[int, ...]


class Finding(Record):
    """One line of a report."""

    kind: str
    item: str
    detail: str


class ImportReport(Record):
    """The counts are of the images of this import."""

    images: int
    classes: int
    specimens: int
    unlabelled: int
    class_columns: tuple[str, ...]
    specimen_column: str | None
    relations: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    unmatched_rows: tuple[UnmatchedRow, ...]
    images_without_rows: tuple[str, ...]
    ambiguous: tuple[Ambiguity, ...]
    duplicates: tuple[tuple[str, ...], ...]
    conflicting_duplicates: tuple[dict[str, str], ...]
    tiny_classes: dict[str, int]
    merged_labels: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]

    @property
    def headline(self) -> str:
        """The counts, for people."""
        counts = f"{count(self.images, 'image')} of {count(self.specimens, 'specimen')}"
        unlabelled = f"; {self.unlabelled:,} unlabelled" * bool(self.unlabelled)
        return f"{counts} in {count(self.classes, 'class', 'classes')}{unlabelled}"

    def findings(self) -> list[Finding]:
        """Everything but the counts and the notes, as rows."""
        rows = [
            *(("Skipped files", each.file, each.reason) for each in self.skipped),
            *(
                ("Rows without images", f"line {r.line}: {r.file}", r.reason)
                for r in self.unmatched_rows
            ),
            *(("Images without rows", file, "kept") for file in self.images_without_rows),
            *(
                (
                    "Ambiguous matches",
                    a.file,
                    f"could be line {' or '.join(map(str, a.lines))}; given no row",
                )
                for a in self.ambiguous
            ),
            *(
                ("Duplicates with conflicting labels", ", ".join(group), ", ".join(group.values()))
                for group in self.conflicting_duplicates
            ),
            *(
                ("Duplicates", ", ".join(files), "kept, on one side of every split")
                for files in self.duplicates
            ),
            *(
                ("Tiny classes", name, count(n, "specimen"))
                for name, n in self.tiny_classes.items()
            ),
            *(
                ("Merged spellings", name, "also written " + ", ".join(f"“{f}”" for f in forms))
                for name, forms in self.merged_labels.items()
            ),
        ]
        return [Finding(kind=kind, item=item, detail=detail) for kind, item, detail in rows]

    def as_csv(self) -> bytes:
        """The whole report, to download."""
        summary = [("Summary", "", text) for text in (self.headline, *self.notes)]
        rows = summary + [(each.kind, each.item, each.detail) for each in self.findings()]
        return as_csv(pd.DataFrame(rows, columns=["kind", "item", "detail"]))


def write_report(
    survey: Survey,
    mapping: Mapping,
    contents: pd.Series | None = None,
    failed: Sequence[Skipped] = (),
    known: pd.Series | None = None,
    remarks: Sequence[str] = (),
) -> ImportReport:
    """`contents` are those of the decoded images, by position. A preview has none yet.

    `known` are the classes of the dataset to which they are added.
    """
    all_files = pd.Series([entry.name for entry in survey.listing.images], dtype=str)
    kept = all_files.index if contents is None else contents.index
    files, metadata, labelling = all_files[kept], mapping.metadata.loc[kept], mapping.labelling
    classes = class_names(metadata, labelling.class_columns)
    specimens = specimen_names(metadata, labelling.specimen_column, files)
    sizes = specimens.groupby(classes).nunique().drop(UNLABELLED, errors="ignore")
    repeated = (
        pd.Series(dtype=str) if contents is None else contents[contents.duplicated(keep=False)]
    )
    copies = list(repeated.groupby(repeated, sort=False).groups.values())
    undecided = {p: lines for p, lines in mapping.ambiguous.items() if p not in mapping.lines}
    has_row = files.index.isin([*mapping.lines, *undecided])
    parts = (
        set()
        if known is None
        else {
            key
            for name in known.unique()
            for key in map(spelling_key, (name, name.rpartition(" ")[2]))
        }
    )
    new = [name for name in sizes.index if parts and spelling_key(name) not in parts]
    return ImportReport(
        images=len(files),
        classes=len(sizes),
        specimens=specimens.nunique(),
        unlabelled=(classes == UNLABELLED).sum(),
        class_columns=labelling.class_columns,
        specimen_column=labelling.specimen_column,
        relations=tuple(relation.name for relation in labelling.relations),
        skipped=(*failed, *survey.listing.skipped, *mapping.unused_tables),
        unmatched_rows=tuple(_unmatched_rows(mapping)),
        images_without_rows=tuple(files[~has_row]) if mapping.table else (),
        ambiguous=tuple(
            Ambiguity(file=all_files[p], lines=tuple(lines)) for p, lines in undecided.items()
        ),
        duplicates=tuple(tuple(files[group]) for group in copies),
        conflicting_duplicates=tuple(
            dict(zip(files[group], classes[group], strict=True))
            for group in copies
            if len(set(classes[group]) - {UNLABELLED}) > 1
        ),
        tiny_classes=sizes[sizes < TINY_SPECIMENS].to_dict(),
        merged_labels=_merged_labels(metadata[list(labelling.class_columns)]),
        notes=(
            *_notes(mapping, metadata, classes, specimens),
            *[f"New classes: {some_of(new, 20)}."] * bool(new),
            *remarks,
        ),
    )


def _unmatched_rows(mapping: Mapping) -> Iterator[UnmatchedRow]:
    if mapping.table is None or mapping.file_column is None:
        return
    used = set(mapping.lines.values())
    doubtful = {line for lines in mapping.ambiguous.values() for line in lines}
    for line, file in mapping.table.cells[mapping.file_column].items():
        if line in used:
            continue
        if line in doubtful:
            reason = "its match is ambiguous"
        elif line in mapping.matched_lines:
            reason = "repeats an earlier row"
        else:
            reason = "no such image" if file else "names no image"
        yield UnmatchedRow(line=line, file=file, reason=reason)


def _merged_labels(labels: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    merged = {}
    for _, written in labels.items():
        taken = tidy(written)
        for name, forms in written[written != taken].groupby(taken):
            merged[str(name)] = tuple(forms.unique())
    return merged


def _notes(
    mapping: Mapping, metadata: pd.DataFrame, classes: pd.Series, specimens: pd.Series
) -> Iterator[str]:
    labelling, table = mapping.labelling, mapping.table
    if labelling.class_columns:
        yield f"The class is {' with '.join(f'“{name}”' for name in labelling.class_columns)}."
    if labelling.specimen_column:
        yield f"Images with the same “{labelling.specimen_column}” are one specimen."
    else:
        yield (
            "Each image is taken as its own specimen. If several show the same one, name a "
            "specimen column, or the scores will be too good."
        )
    if measures := labelling.measure_columns:
        yield f"There are no images. Each row is placed by: {some_of(measures, 30)}."
    if labelling.relations:
        sources = (
            f"{r.name} ({count(len(r.groups), 'group') if r.groups else f'same {r.column}'})"
            for r in labelling.relations
        )
        yield f"Relations, in order: {', '.join(sources)}."
    labelled = classes[classes != UNLABELLED]
    if len(mixed := labelled.groupby(specimens).nunique().loc[lambda kinds: kinds > 1]):
        yield f"Specimens in more than one class: {some_of(list(mixed.index))}."
    parts = metadata.loc[labelled.index, list(labelling.class_columns)]
    if len(partial := labelled[parts.eq("").any(axis=1)].unique()):
        yield f"With a class column empty, and so classes of their own: {some_of(list(partial))}."
    if table:
        yield from table.notes
        for name, cells in table.cells.items():
            if lines := [str(line) for line in cells.index[cells == UNREADABLE]]:
                outcome = ", so its image has no class" * (name in labelling.class_columns)
                yield f"Invalid bytes stand in place of “{name}” on line {some_of(lines)}{outcome}."
    if len(labelled) < len(classes):
        yield "Unlabelled images are kept. Runs place them, but do not train on them."
