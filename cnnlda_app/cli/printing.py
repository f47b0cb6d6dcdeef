"""Results on standard output, for people or as JSON."""

import json
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cnnlda_app.util.text import figure

if TYPE_CHECKING:
    from cnnlda_app.api.runs import Sweep
    from cnnlda_app.data.intake.report import ImportReport
    from cnnlda_app.runs.identifications import Identification
    from cnnlda_app.runs.records import RunRecord

_MAX_FINDINGS = 5
# The scores that a run prints, each with what follows its title.
_RUN_SCORES = {
    "accuracy": "",
    "balanced_accuracy": "",
    "svm_accuracy": "",
    "within_class_sd": ", held out",
    "centroid_shift": "",
    "corrected_centroid_shift": "",
}


def print_json(value: Any) -> None:
    """Strict JSON, which has no NaN."""
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Columns of plain text, in which users' brackets are not markup."""
    table = Table(box=None, pad_edge=False, show_header=any(headers))
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_run(record: "RunRecord") -> None:
    """What was run, its scores and its notes."""
    from cnnlda_app.runs.scores import SCORES

    scores = record.scores
    print(f"Run {record.id}: {record.title}")
    print(f"{record.treatment} {record.recipe}".strip())
    print(f"{record.reason}\n" if record.reason else "")
    rows = [
        (SCORES[name].title + suffix, figure(SCORES[name].value(record)))
        for name, suffix in _RUN_SCORES.items()
        if name != "svm_accuracy" or scores.svm_accuracy is not None
    ]
    print_table(("", ""), rows)
    print()
    print_table(
        ("Confusion with other", "Centroids", "Images"),
        [(name, figure(c.centroids), figure(c.images)) for name, c in scores.confusion.items()],
    )
    if record.photography:
        print(f"\nPhotography. {record.photography.sentence}\n{record.photography.figures}")
    print("".join(f"\nNote: {note}" for note in record.notes))


def print_report(report: "ImportReport") -> None:
    """The counts, the notes, and the first few findings of each kind."""
    print("\n".join([report.headline + ".", *report.notes]))
    for kind, findings in groupby(report.findings(), lambda finding: finding.kind):
        listed = list(findings)
        print(f"\n{kind} ({len(listed):,})")
        print(
            "\n".join(f"  {finding.item}: {finding.detail}" for finding in listed[:_MAX_FINDINGS])
        )
        if len(listed) > _MAX_FINDINGS:
            print("  … `cnnlda dataset report` lists them all.")


def print_sweep(sweep: "Sweep") -> None:
    """The leaderboard, with the mean of its best five."""
    from cnnlda_app.figures.labels import run_labels

    records, mean = [run.record for run in sweep.runs], sweep.mean_of_best_5
    rows = [
        (
            run.id,
            label,
            figure(sweep.ranking.value(run)),
            *map(figure, run.headline_scores().values()),
        )
        for run, label in zip(records, run_labels(records), strict=True)
    ]
    rows.append(("", "mean of best 5", "", *map(figure, mean.values())))
    print_table(("Run", "", sweep.ranking.title, *mean), rows)
    print(f"\n{sweep.ranking.explanation}")
    if photography := records[0].photography:
        print(f"Photography, for the first run. {photography.sentence}\n{photography.figures}")
    for failure in sweep.passed_over:
        print(failure.sentence)


def print_identifications(answers: Sequence["Identification"]) -> None:
    """A line for each image."""
    rows = [
        (
            answer.file,
            answer.class_name or "",
            figure(
                None if answer.unlike_any_class else next(iter(answer.probabilities.values()), None)
            ),
            answer.error
            or ("unlike any class" if answer.unlike_any_class else answer.warning or ""),
        )
        for answer in answers
    ]
    print_table(("File", "Class", "Probability", ""), rows)
