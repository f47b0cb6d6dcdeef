"""The page's frame: the form, and the job or the runs that the address names."""

from dataclasses import dataclass
from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, clientside_callback, html, no_update
from dash.development.base_component import Component

from cnnlda_app.catalogue import BUILTIN_DATASETS
from cnnlda_app.errors import UserError
from cnnlda_app.figures.labels import run_labels
from cnnlda_app.jobs.records import Job, list_jobs, read_job
from cnnlda_app.runs.ranking import best_run
from cnnlda_app.runs.store import Run, has_run, load_run
from cnnlda_app.spec import RunSpec
from cnnlda_app.tasks.runs import MakeRuns
from cnnlda_app.web import services
from cnnlda_app.web.address import CURRENT, PageView, control, remember, state
from cnnlda_app.web.explore.cards import score_cards
from cnnlda_app.web.explore.details import detail_tabs
from cnnlda_app.web.explore.form import run_form
from cnnlda_app.web.explore.heatmap import heatmap_panel
from cnnlda_app.web.explore.map import finders, map_panel
from cnnlda_app.web.focus import evidence  # noqa: F401  (registers its callback)
from cnnlda_app.web.focus.sheet import FOCUS_RUN, focus_sheet
from cnnlda_app.web.job_panel import ENDED, job_panel
from cnnlda_app.web.offers import dataset_names, present_spec
from cnnlda_app.web.outcomes import failure_alerts, made_run_ids
from cnnlda_app.web.visitors import is_mine, runs_mine_first
from cnnlda_app.web.widgets import notice

_ADVICE = "Choose a dataset and a network, then press Run."


@dataclass(frozen=True)
class _Subject:
    job: Job | None
    runs: list[Run]


def explore_page(view: PageView) -> Component:
    """The form starts from whatever the page shows."""
    spec, layers = RunSpec(dataset=view.text("dataset") or "heliconius"), []
    try:
        subject = _subject(view)
        results = _results(view, subject)
    except UserError as error:
        subject, results = _Subject(None, []), [notice(str(error), _ADVICE)]
    if subject.job and (task := MakeRuns.of(subject.job)):
        spec, layers = present_spec(task), list(task.layers or ())
    elif subject.runs:
        spec = present_spec(subject.runs[0].record)
        layers = [run.record.spec.layer for run in subject.runs if run.record.spec.layer]
    if spec.dataset not in (names := dataset_names()):  # it has been deleted
        spec, layers = RunSpec(dataset=names[0]), []
    return html.Div(
        [run_form(spec, layers), html.Div(results, id="results")], className="with-form"
    )


def _subject(view: PageView) -> _Subject:
    """What the address names, or else this browser's latest job or run."""
    home, job, run_ids = services.home(), None, view.ids("runs") or view.ids("run")
    if view.text("job"):
        job = read_job(home, view.text("job"))
        if not _makes_runs(job):
            raise UserError("That job did not make a run.")
    elif not run_ids and not view.text("dataset"):
        jobs = list_jobs(home)
        job = next((each for each in reversed(jobs) if is_mine(each) and _makes_runs(each)), None)
        newest = runs_mine_first(jobs)[:1]
        made = made_run_ids(job) if job else []
        if job and not job.is_active and not all(has_run(home, each) for each in made):
            job = None
        is_newer = newest and job and newest[0].created.timestamp() > job.created
        if newest and (not job or (is_newer and not job.is_active and newest[0].id not in made)):
            job, run_ids = None, [newest[0].id]
    if job:
        run_ids = [] if job.is_active else made_run_ids(job)
    return _Subject(job, [load_run(home, run_id) for run_id in run_ids])


def _makes_runs(job: Job) -> bool:
    return job.page == "explore" and job.task == MakeRuns.kind


def _results(view: PageView, subject: _Subject) -> list[Any]:
    job, runs = subject.job, subject.runs
    if not job and not runs:
        return [notice("Ready to run", _ADVICE)]
    content = [
        remember("dataset", None),
        remember("job", job.id if job and job.state != "done" else None),
        remember("runs", ",".join(run.id for run in runs) or None),
        job_panel(job) if job else None,
        *(failure_alerts(job) if job and runs else ()),
    ]
    if runs:
        labels = dict(
            zip((run.id for run in runs), run_labels([run.record for run in runs]), strict=True)
        )
        best = load_run(services.home(), best_run([run.record for run in runs]).id)
        chooser = view.select(
            "run",
            "Layer shown",
            labels,
            best.id,
            w=240,
            description="Layer shown",
            size="sm",
            display="block" if len(runs) > 1 else "none",
        )
        content += [
            html.Div([html.Div(id="run-heading"), chooser], className="run-heading"),
            score_cards(view, runs[0], finders(view, best)),
            html.Div(
                [map_panel(view, runs), heatmap_panel(view)],
                className="side-by-side",
                style={"--classes": len(best.record.classes)},
            ),
            detail_tabs(view),
            focus_sheet(view, best),
        ]
    return content


@callback(
    Output("results", "children"),
    Input(ENDED, "data"),
    State(state("job"), "data"),
    State(CURRENT, "data"),
    prevent_initial_call=True,
)
def _show_outcome(ended: str | None, awaited: str | None, search: str) -> Any:
    if not ended or ended != awaited:
        return no_update
    view = PageView(f"{search}&job={ended}")
    return _results(view, _subject(view))


@callback(Output("run-heading", "children"), Input(control("run"), "value"))
def _show_heading(run_id: str) -> list[Component | None]:
    record = load_run(services.home(), run_id).record
    builtin = BUILTIN_DATASETS.get(record.dataset_id)
    reason = record.reason if record.reason and not record.spec.layer else ""
    return [
        html.H1(record.title),
        html.P(builtin.description, className="hint") if builtin else None,
        html.P(
            f"{record.treatment} {record.recipe} {reason}",
            className="hint",
        ),
        *(dmc.Text(note, className="note") for note in record.notes),
    ]


clientside_callback("run => run", Output(FOCUS_RUN, "data"), Input(control("run"), "value"))
