"""Give each image its row and its labels, by the user's choices or else by our proposals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

import pandas as pd

from cnnlda_app.data.collection import Labelling
from cnnlda_app.data.intake.groups import groups_in
from cnnlda_app.data.intake.matching import Claim, Matching
from cnnlda_app.data.intake.proposal import propose_classes, propose_measures, propose_specimen
from cnnlda_app.data.intake.sources import Skipped
from cnnlda_app.data.intake.survey import Survey
from cnnlda_app.data.intake.tables import Table
from cnnlda_app.data.labels import class_names, find_name, spelling_key
from cnnlda_app.data.relations import Relation
from cnnlda_app.errors import UserError
from cnnlda_app.spec import Record

NONE = "none"
_MOST_GROUPS = 10_000


class Choices(Record):
    """None asks for a proposal, and "none" declines a table or a specimen column.

    Attributes:
        matches: For images that several rows could mean, the line of the right one; 0 for none.
    """

    table: str | None = None
    file_column: str | None = None
    class_columns: tuple[str, ...] | None = None
    specimen_column: str | None = None
    measure_columns: tuple[str, ...] | None = None
    relations: tuple[Relation, ...] | None = None
    matches: dict[str, int] = {}  # noqa: RUF012


@dataclass(frozen=True)
class Mapping:
    """`metadata` has a row for each image of the survey, in its order.

    Attributes:
        lines: By the position of an image, the line of its row.
        ambiguous: By the position of an image, the lines that could mean it.
        unused_tables: Table files that gave neither labels nor a relation.
        broken_table: The fault of a table that was probably meant to give the labels.
    """

    table: Table | None
    file_column: str | None
    metadata: pd.DataFrame
    labelling: Labelling
    lines: dict[int, int]
    ambiguous: dict[int, list[int]]
    matched_lines: set[int]
    unused_tables: list[Skipped]
    broken_table: str | None


def map_labels(survey: Survey, choices: Choices) -> Mapping:
    """The labels that an import would store. Its relations are not yet checked."""
    table, file_column, matching = _match(survey, choices.table, choices.file_column)
    cells = table.cells if table else pd.DataFrame()
    columns = list(cells.columns)

    def metadata_for(lines: dict[int, int]) -> pd.DataFrame:
        rows = cells.reindex([lines.get(position, -1) for position in survey.from_names.index])
        rows = rows.set_axis(survey.from_names.index).fillna("")
        taken = set(map(spelling_key, columns))
        own = survey.from_names.rename(
            columns=lambda n: f"{n} (path)" if spelling_key(n) in taken else n
        )
        return rows.join(own)

    lines = {position: claims[0].line for position, claims in matching.claims.items()}
    metadata = metadata_for(lines)
    if choices.class_columns is None:
        class_columns = propose_classes(metadata, columns)
    else:
        class_columns = tuple(find_name("column", name, metadata) for name in choices.class_columns)
    classes = class_names(metadata, class_columns)
    specimen_column = (
        choices.specimen_column or propose_specimen(metadata, columns, classes) or NONE
    )
    is_declined = specimen_column == NONE and NONE not in metadata
    specimen = None if is_declined else find_name("column", specimen_column, metadata)

    decisive = [name for name in (*class_columns, specimen) if name in columns]
    ambiguous = _ambiguous(matching, cells[decisive or columns])
    for position, candidates in ambiguous.items():
        chosen = choices.matches.get(survey.listing.images[position].name, 0)
        lines[position] = chosen if chosen in candidates else 0
    lines = {position: line for position, line in lines.items() if line}
    metadata = metadata_for(lines) if ambiguous else metadata

    from_files = dict(_relation_files(survey, table, set(classes)))
    relations = choices.relations
    if relations is None:
        upper = (
            Relation(name=f"same_{_as_name(name)}", column=name) for name in class_columns[-2::-1]
        )
        relations = (*from_files.values(), *upper)
    used = set(from_files) if any(relation.groups for relation in relations) else set()
    unused = [
        Skipped(file=entry.name, reason=survey.faults.get(entry.name, "not used for labels"))
        for entry in survey.listing.tables
        if entry.name not in used
        and not (table and {entry.name, PurePosixPath(entry.name).name} & set(table.files))
    ]
    broken = (fault for file, fault in survey.faults.items() if not file.lower().endswith(".txt"))
    measures: tuple[str, ...] = ()
    if survey.is_of_numbers:
        named = choices.measure_columns or propose_measures(metadata, (*class_columns, specimen))
        measures = tuple(find_name("column", name, metadata) for name in named)
    labelling = Labelling(
        measure_columns=measures,
        class_columns=class_columns,
        specimen_column=specimen,
        relations=relations,
    )
    return Mapping(
        table,
        file_column,
        metadata,
        labelling,
        lines,
        ambiguous,
        matching.lines,
        unused,
        None if table or choices.table else next(broken, None),
    )


@lru_cache(maxsize=4)
def _match(
    survey: Survey, table_name: str | None, file_column: str | None
) -> tuple[Table | None, str | None, Matching]:
    if survey.is_of_numbers:
        (table,) = survey.tables.values()
        claims = {n: [Claim(line, (), False)] for n, line in enumerate(table.cells.index)}
        return table, None, Matching(claims)
    if table_name == NONE or not survey.tables:
        return None, None, Matching()
    table = survey.tables[
        find_name("table", table_name or next(iter(survey.tables)), survey.tables)
    ]
    fits = survey.file_columns[table.name]
    column = find_name("column", file_column or next(iter(fits)), table.cells)
    columns = [column]
    for other in (name for name, fit in fits.items() if fit[1] and name != column):
        # A row may name its dorsal photograph in one column and its ventral one in another.
        apart = [
            survey.matcher.fit(table.cells[names].stack())[1]
            for names in (columns, [*columns, other])
        ]
        if apart[0] and apart[1] == apart[0] + fits[other][1]:
            columns.append(other)
    matching = survey.matcher.match(table.cells, columns)
    if not matching.claims:
        raise UserError(
            f"The column “{column}” names none of the images: it has "
            f"“{table.cells[column].iloc[0]}”, and an image is {survey.listing.images[0].name}."
        )
    return table, column, matching


def _ambiguous(matching: Matching, labels: pd.DataFrame) -> dict[int, list[int]]:
    """Images whose row could mean another image too, or whose rows disagree."""
    return {
        position: [claim.line for claim in claims]
        for position, claims in matching.claims.items()
        if any(claim.is_doubtful for claim in claims)
        or (
            len(claims) > 1
            and len({tuple(map(spelling_key, labels.loc[c.line])) for c in claims}) > 1
        )
    }


def _relation_files(
    survey: Survey, table: Table | None, classes: set[str]
) -> Iterator[tuple[str, Relation]]:
    """The sheets that list groups, mostly of known classes, each named after itself."""
    known = set(map(spelling_key, classes))
    for sheet in survey.sheets:
        is_labels = table and sheet.name in (table.name, *table.files)
        if is_labels or len(sheet.rows) > _MOST_GROUPS or _lists_images(survey, sheet.name):
            continue
        try:
            groups = tuple(group for group in groups_in(sheet, classes) if len(group) > 1)
        except UserError:
            continue
        is_known = [spelling_key(name) in known for group in groups for name in group]
        if sum(is_known) > 0.6 * len(is_known):
            title = sheet.name.removeprefix(f"{sheet.file}, sheet ")
            name = _as_name(PurePosixPath(title).stem if title == sheet.file else title)
            yield sheet.file, Relation(name=re.sub("(?<![sieu])s$", "", name), groups=groups)


def _lists_images(survey: Survey, name: str) -> bool:
    """Rather than the classes with which their names begin."""
    return any(whole for _, whole in survey.file_columns.get(name, {}).values())


def _as_name(title: str) -> str:
    return "_".join(title.lower().split())
