"""The commands that import and edit datasets."""

import json
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, confirm

import cnnlda_app
from cnnlda_app.cli.options import AsJson, DatasetName
from cnnlda_app.cli.printing import print_json, print_report, print_table
from cnnlda_app.errors import UserError
from cnnlda_app.util.text import count

if TYPE_CHECKING:
    from cnnlda_app.data.changes import Changes

app = Typer(help="List and edit datasets.", no_args_is_help=True)

_RELATION = "NAME=COLUMN, or NAME=FILE of class pairs or groups. A pair has the first that fits."
_POINT = "X,Y run from 0 to 1, from the left and from the top of the photograph."
_DOUBTS_LISTED = 10
Files = Annotated[list[str], Argument(help="Names of images in the dataset.")]
Texts = list[str] | None
ClassColumns = Annotated[Texts, Option(help="Repeat it to join several columns.")]
SpecimenColumn = Annotated[str | None, Option(help="Or 'none' for one specimen to an image.")]
SpecimenWithin = Annotated[
    Texts, Option(help="A column in each value of which specimen ids start anew, or 'none'.")
]
Pattern = Annotated[
    str | None, Option(help="Cuts file names into columns, such as '{specimen}{view}_resized'.")
]
Spellings = Annotated[Texts, Option(help="WRITTEN=MEANT takes one label for another.")]
KeptSpellings = Annotated[Texts, Option(help="A label that is to be merged with no other.")]
NearCopies = Annotated[
    bool | None, Option(help="Keep near copies on one side of a split, as is the default.")
]


def import_(
    source: Annotated[list[Path], Argument(help="Folders, zips, images, or a table.")],
    name: Annotated[str, Option(help="What to call the dataset.")],
    labels: Annotated[
        str | None, Option(help="A table of labels, or 'none'. Else one is looked for in SOURCE.")
    ] = None,
    class_column: ClassColumns = None,
    specimen_column: SpecimenColumn = None,
    specimen_within: SpecimenWithin = None,
    pattern: Pattern = None,
    file_column: Annotated[str | None, Option(help="The column that names the images.")] = None,
    measure_column: Annotated[
        Texts, Option(help="For a table with no images: its numbers.")
    ] = None,
    relation: Annotated[Texts, Option(help=_RELATION)] = None,
    match: Annotated[Texts, Option(help="FILE=LINE settles an ambiguous match.")] = None,
    spelling: Spellings = None,
    keep_spelling: KeptSpellings = None,
    near_copies: NearCopies = None,
    unlisted_by_folder: Annotated[
        bool, Option("--unlisted-by-folder", help="Images that the table lacks take their folder.")
    ] = False,
    encoding: Annotated[str | None, Option(help="Of text tables, such as cp1252.")] = None,
    zip_encoding: Annotated[str | None, Option(help="Of the file names in a zip.")] = None,
    add: Annotated[bool, Option("--add", help="Add to the dataset of that name.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would be done, and store nothing.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before replacing values.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import labelled images. Columns that you do not name are proposed, and reported."""
    run_import = partial(
        cnnlda_app.import_dataset,
        source,
        name,
        labels=labels,
        file_column=file_column,
        class_columns=class_column,
        specimen_column=specimen_column,
        specimen_within=specimen_within,
        pattern=pattern,
        relations=_assignments(relation, "NAME=COLUMN or NAME=FILE") if relation else None,
        matches=_assignments(match or [], "FILE=LINE"),
        spellings=_spellings(spelling, keep_spelling),
        near_copies=near_copies,
        unlisted_by_folder=unlisted_by_folder,
        encoding=encoding,
        zip_encoding=zip_encoding,
        measure_columns=measure_column,
        add=add,
    )
    if add and sys.stdin.isatty() and sys.stdout.isatty() and not (dry_run or yes or as_json):
        planned = run_import(dry_run=True)
        if planned.changes and planned.changes.replaced:
            print_report(planned)
            confirm(f"\nReplace {count(planned.changes.replaced, 'stored value')}?", abort=True)
    report = run_import(dry_run=dry_run)
    if as_json:
        print_json({"name": name, **report.model_dump(mode="json")})
        return
    print_report(report)
    if dry_run:
        print("\nNothing was stored.")
    elif add:
        print(f"\n`cnnlda dataset undo {shlex.quote(name)}` takes this back.")


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """Name the stored datasets."""
    if as_json:
        print_json(cnnlda_app.datasets())
    else:
        print("\n".join(cnnlda_app.datasets()))


@app.command()
def report(dataset: DatasetName) -> None:
    """Print the whole report of the last import, as CSV."""
    if not (reports := cnnlda_app.Dataset(dataset).reports):
        raise UserError(f"{dataset} was not imported, so it has no report.")
    sys.stdout.write(reports[-1].as_csv().decode())


@app.command()
def label(
    dataset: DatasetName,
    files: Files,
    values: Annotated[list[str], Option("--set", help="COLUMN=VALUE")],
) -> None:
    """Correct the labels of some images."""
    _print_changes(
        cnnlda_app.Dataset(dataset).set_values(files, _assignments(values, "COLUMN=VALUE"))
    )


@app.command()
def exclude(
    dataset: DatasetName,
    files: Files,
    undo: Annotated[bool, Option("--undo", help="Take them back in.")] = False,
) -> None:
    """Leave images out of later runs."""
    _print_changes(cnnlda_app.Dataset(dataset).exclude(files, not undo))


@app.command()
def relate(dataset: DatasetName, relations: Annotated[list[str], Argument(help=_RELATION)]) -> None:
    """Replace the relations."""
    _print_changes(
        cnnlda_app.Dataset(dataset).relate(_assignments(relations, "NAME=COLUMN or NAME=FILE"))
    )


@app.command()
def columns(
    dataset: DatasetName,
    class_column: ClassColumns = None,
    specimen_column: SpecimenColumn = None,
    specimen_within: SpecimenWithin = None,
    pattern: Pattern = None,
    spelling: Spellings = None,
    keep_spelling: KeptSpellings = None,
    near_copies: NearCopies = None,
) -> None:
    """Choose anew what makes a class or a specimen."""
    edited = cnnlda_app.Dataset(dataset)
    changes = edited.set_columns(
        class_columns=class_column,
        specimen_column=specimen_column,
        specimen_within=specimen_within,
        pattern=pattern,
        spellings=_spellings(spelling, keep_spelling),
        near_copies=near_copies,
    )
    _print_changes(changes)
    print(f"It has {edited.counts}.")


@app.command()
def prepare(
    dataset: DatasetName,
    to: Annotated[Path | None, Option(help="A folder for the images, masks and measures.")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace files in that folder.")] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    as_json: AsJson = False,
) -> None:
    """Cut out the organisms, as a run does, and list the least certain."""
    from cnnlda_app.data.preparation.wording import describe_routes

    prepared = cnnlda_app.Dataset(dataset)
    table = prepared.prepare(device=device)
    if to:
        prepared.export_prepared(to, replace=replace, device=device)
    if as_json:
        print_json(json.loads(table.to_json(orient="records")))
        return
    print(describe_routes(table["route"]))
    doubtful = table[table["doubt"] != ""].nsmallest(_DOUBTS_LISTED, "certainty")
    if len(doubtful):
        print()
        print_table(("Least certain", "Doubt"), doubtful[["file", "doubt"]].to_numpy())
    if to:
        print(f"\nThe images, masks and measures are in {to}.")


@app.command()
def correct(
    dataset: DatasetName,
    files: Files,
    keep: Annotated[Texts, Option(help=f"A part that is the organism. {_POINT}")] = None,
    drop: Annotated[Texts, Option(help="A part that is not, as X,Y.")] = None,
    drop_everywhere: Annotated[
        Texts, Option(help="A ruler or card, as X,Y, to drop in every image that has its like.")
    ] = None,
    flip: Annotated[bool, Option("--flip", help="Mirror it from left to right.")] = False,
    turn: Annotated[float, Option(help="Degrees anticlockwise, after any flip.")] = 0,
    whole: Annotated[bool | None, Option(help="Leave the photograph as it is.")] = None,
    reset: Annotated[bool, Option("--reset", help="Go back to what was found.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before dropping everywhere.")] = False,
) -> None:
    """Correct how some prepared images are cut out and turned."""
    apply = partial(
        cnnlda_app.Dataset(dataset).correct_outline,
        files,
        keep=_points(keep),
        drop=_points(drop),
        drop_everywhere=_points(drop_everywhere),
        flip=flip,
        turn=turn,
        whole=whole,
        reset=reset,
    )
    if drop_everywhere and not yes and (planned := apply(dry_run=True)):
        confirm(f"{planned}. Go on?", abort=True)
    _print_saved(apply())


@app.command()
def turn(
    dataset: DatasetName, degrees: Annotated[int, Argument(help="90, 180 or 270, anticlockwise.")]
) -> None:
    """Turn every prepared image."""
    _print_saved(cnnlda_app.Dataset(dataset).turn_all(degrees))


@app.command()
def history(dataset: DatasetName) -> None:
    """List the edits that can be undone, the latest first."""
    print("\n".join(reversed(cnnlda_app.Dataset(dataset).history)) or "There is no edit to undo.")


@app.command()
def undo(dataset: DatasetName) -> None:
    """Take back the last edit or addition. Repeat it to go further back."""
    print(f"Undone: {cnnlda_app.Dataset(dataset).undo()}.")


@app.command()
def rename(dataset: DatasetName, name: str) -> None:
    """Give a dataset another name."""
    cnnlda_app.Dataset(dataset).rename(name)


@app.command()
def copy(dataset: DatasetName, name: str) -> None:
    """Copy a dataset. This is how to edit a built-in one."""
    cnnlda_app.Dataset(dataset).copy(name)


@app.command()
def delete(
    dataset: DatasetName, yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False
) -> None:
    """Remove a dataset and its images. Its runs stay, without photographs."""
    doomed = cnnlda_app.Dataset(dataset)
    if yes or confirm(f"Delete {dataset} and its {len(doomed.images):,} images?", abort=True):
        doomed.delete()


def _print_changes(changes: "Changes") -> None:
    _print_saved(changes.summary)


def _print_saved(description: str) -> None:
    print(f"Saved: {description}." if description else "Nothing changed.")


def _points(texts: Texts) -> list[tuple[float, float]]:
    try:
        return [(float(x), float(y)) for x, y in (text.split(",") for text in texts or ())]
    except ValueError:
        raise UserError(f"Name each part by a point on it, such as 0.5,0.9. {_POINT}") from None


def _spellings(merged: Texts, kept: Texts) -> dict[str, str]:
    return _assignments(merged or [], "WRITTEN=MEANT") | {text: text for text in kept or ()}


def _assignments(texts: list[str], form: str) -> dict[str, str]:
    if malformed := [text for text in texts if "=" not in text]:
        raise UserError(f"Expected {form}, not “{malformed[0]}”.")
    return dict(text.split("=", 1) for text in texts)
