"""The commands that import and edit datasets."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, confirm

import cnnlda_app
from cnnlda_app.cli.options import AsJson, DatasetName
from cnnlda_app.cli.printing import print_json, print_report
from cnnlda_app.errors import UserError

app = Typer(help="List and edit datasets.", no_args_is_help=True)

_RELATION = "NAME=COLUMN, or NAME=FILE of class pairs or groups. A pair has the first that fits."
Files = Annotated[list[str], Argument(help="Names of images in the dataset.")]
Texts = list[str] | None


def import_(
    source: Annotated[list[Path], Argument(help="Folders, zips, images, or a table of numbers.")],
    name: Annotated[str, Option(help="What to call the dataset.")],
    labels: Annotated[
        str | None, Option(help="A table of labels, or 'none'. Else one is looked for in SOURCE.")
    ] = None,
    class_column: Annotated[Texts, Option(help="Repeat it to join several columns.")] = None,
    specimen_column: Annotated[
        str | None, Option(help="Or 'none' for one specimen to an image.")
    ] = None,
    file_column: Annotated[str | None, Option(help="The column that names the images.")] = None,
    measure_column: Annotated[
        Texts, Option(help="For a table with no images: its numbers.")
    ] = None,
    relation: Annotated[Texts, Option(help=_RELATION)] = None,
    match: Annotated[Texts, Option(help="FILE=LINE settles an ambiguous match.")] = None,
    add: Annotated[bool, Option("--add", help="Add to the dataset of that name.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import labelled images. Columns that you do not name are proposed, and reported."""
    report = cnnlda_app.import_dataset(
        source,
        name,
        labels=labels,
        file_column=file_column,
        class_columns=class_column,
        specimen_column=specimen_column,
        relations=_assignments(relation, "NAME=COLUMN or NAME=FILE") if relation else None,
        matches=_assignments(match or [], "FILE=LINE"),
        measure_columns=measure_column,
        add=add,
    )
    if as_json:
        print_json({"name": name, **report.model_dump(mode="json")})
    else:
        print_report(report)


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
    cnnlda_app.Dataset(dataset).set_values(files, _assignments(values, "COLUMN=VALUE"))


@app.command()
def exclude(
    dataset: DatasetName,
    files: Files,
    undo: Annotated[bool, Option("--undo", help="Take them back in.")] = False,
) -> None:
    """Leave images out of later runs."""
    cnnlda_app.Dataset(dataset).exclude(files, not undo)


@app.command()
def relate(dataset: DatasetName, relations: Annotated[list[str], Argument(help=_RELATION)]) -> None:
    """Replace the relations."""
    cnnlda_app.Dataset(dataset).relate(_assignments(relations, "NAME=COLUMN or NAME=FILE"))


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


def _assignments(texts: list[str], form: str) -> dict[str, str]:
    if malformed := [text for text in texts if "=" not in text]:
        raise UserError(f"Expected {form}, not “{malformed[0]}”.")
    return dict(text.split("=", 1) for text in texts)
