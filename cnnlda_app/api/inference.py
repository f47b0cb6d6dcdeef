"""Intervals, tests, trees and export."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cnnlda_app.api.datasets import Place
from cnnlda_app.api.runs import load_run, make_runs
from cnnlda_app.results import class_distances as distances
from cnnlda_app.results import summary
from cnnlda_app.results.class_distances import CROSS_VALIDATED
from cnnlda_app.results.summary import Statistics
from cnnlda_app.runs.photography import Photography
from cnnlda_app.runs.store import Run
from cnnlda_app.stats.trees import as_newick
from cnnlda_app.tasks.export import ExportToFolder
from cnnlda_app.tasks.runs import MakeRuns
from cnnlda_app.tasks.statistics import CheckConfounder, CompareDistances, JudgeControl, Summarise
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress


def statistics(
    run: Run | str,
    *,
    matrix: Place | pd.DataFrame | None = None,
    confounders: Sequence[str] = (),
    repeats: int = 0,
    control: bool = False,
    progress: Progress | bool = True,
) -> Statistics:
    """Intervals and tests, with any of: a Mantel test against a matrix of distances by class,
    checks of columns, runs on so many splits in all, and a control with shuffled labels."""
    stored, home = load_run(run), Home.open()
    asked = [CheckConfounder(run_id=stored.id, column=name).answer(home) for name in confounders]
    if matrix is not None:
        table = matrix if isinstance(matrix, pd.DataFrame) else Path(matrix)
        asked.append(CompareDistances(run_id=stored.id, matrix=table).answer(home))
    if control and not stored.record.spec.shuffle:  # a control's own summary has its verdict
        (shuffled,) = make_runs(MakeRuns.control(stored.record), progress)
        asked.append(JudgeControl(run_id=shuffled.id).answer(home))
    if repeats > 0:
        make_runs(MakeRuns.repeats(stored.record, repeats), progress)
    found = Summarise(run_id=stored.id).answer(home)
    return found.model_copy(update={"findings": (*found.findings, *asked)})


def class_distances(run: Run | str, kind: str = CROSS_VALIDATED) -> pd.DataFrame:
    """The square table: "cross-validated", "plain" or "pairwise"."""
    return distances.class_distances(load_run(run), kind).copy()


def class_pairs(run: Run | str) -> pd.DataFrame:
    """A row for each pair of classes: its relation, its distances and their interval."""
    return distances.class_pairs(load_run(run)).copy()


def photography(run: Run | str) -> Photography | None:
    """What its photography alone tells of the class. None for a table, or for an older run."""
    return load_run(run).record.photography


def tree(run: Run | str, algorithm: str = "nj", distance: str = CROSS_VALIDATED) -> str:
    """The "nj" or "upgma" tree, as Newick."""
    return as_newick(summary.class_tree(load_run(run), algorithm, distance))


def export(
    run: Run | str, to: Place, *, distance: str = CROSS_VALIDATED, tree: str = "nj"
) -> list[Path]:
    """Write tables, a tree, figures and a report into a folder, replacing files of their names."""
    folder = Path(to).expanduser()
    request = ExportToFolder(
        run_id=load_run(run).id, distance=distance, algorithm=tree, folder=folder
    )
    return request.answer(Home.open())
