"""The Identify page: drop new photographs and see where they fall."""

from typing import Any

import dash_mantine_components as dmc
import numpy as np
from dash import Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from cnnlda_app.data.spreadsheet import as_csv
from cnnlda_app.data.store.uploads import Upload
from cnnlda_app.errors import UserError
from cnnlda_app.figures.embedding_map import embedding_map, with_new_points
from cnnlda_app.jobs.records import Job, list_jobs, read_job, read_results
from cnnlda_app.runs.identifications import Identification, as_table
from cnnlda_app.runs.ranking import best_run
from cnnlda_app.runs.records import RunRecord
from cnnlda_app.runs.store import Run, load_run
from cnnlda_app.tasks.images import Identify
from cnnlda_app.util.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import CURRENT, GO_TO, PageView, control, link, remember, state
from cnnlda_app.web.datasets.previews import thumbnail_addresses
from cnnlda_app.web.focus.sheet import focus_sheet, pickable_graph
from cnnlda_app.web.focus.tiles import tile
from cnnlda_app.web.job_panel import ENDED, job_panel
from cnnlda_app.web.photos import photo_address
from cnnlda_app.web.uploads import RECEIVED, UPLOAD_ID, drop_zone, upload_notes
from cnnlda_app.web.visitors import runs_mine_first
from cnnlda_app.web.widgets import notice, panel, problem

_MAX_CARDS, _MAX_RUNS = 100, 300
_READING = (
    "Probabilities are calibrated on held-out images, and assume that the image belongs to one of "
    "the classes. A flag says when it does not look like any."
)


def identify_page(view: PageView) -> Component:
    """A run to place images in, the drop zone, and the answers of the last drop."""
    records = runs_mine_first(list_jobs(services.home()))
    if not records:
        return notice(
            "There is no run to identify with yet", dcc.Link("Make one first", link("explore"))
        )
    if view.text("run") and view.text("run") not in {run.id for run in records}:
        return notice("That run is not stored here", dcc.Link("Choose another", link("identify")))
    best = _usual_run(records)
    offered = [run for n, run in enumerate(records) if n < _MAX_RUNS or run.id == view.text("run")]
    runs = {
        run.id: f"{run.title} (accuracy {run.scores.accuracy:.2f}, {run.id[:4]})" for run in offered
    }
    top = [
        view.select("run", "Run", runs, best.id, size="sm", w=620, searchable=True),
        dmc.Button(
            "Identify its unlabelled images",
            id="identify-unlabelled",
            variant="default",
            display="none",
        ),
        dmc.Button(
            "Identify the uploaded files",
            id="identify-uploaded",
            display="block" if view.text("upload") else "none",
        ),
    ]
    return html.Div(
        [
            dmc.Group([dmc.Text("Place images in", fw=600, size="sm"), *top], gap="xs"),
            drop_zone(
                view,
                "Drop photographs, a folder or a zip here",
                "Photograph them as the run's own images were. Nothing is fitted again.",
                page="identify",
            ),
            dcc.Store(id="identify-run"),
            remember("job", view.text("job") or None),
            html.Div(id="identifications", className="stacked"),
        ],
        className="stacked wide",
    )


def _usual_run(runs: list[RunRecord]) -> RunRecord:
    """The best of the first one's dataset, preferring true labels and then the most classes."""
    latest = [run for run in runs if run.dataset_id == runs[0].dataset_id]
    latest = [run for run in latest if not run.spec.shuffle] or latest
    classes = max(len(run.classes) for run in latest)
    return best_run([run for run in latest if len(run.classes) == classes])


def _answers(job: Job) -> list[Identification]:
    return [Identification.model_validate(each) for each in read_results(services.home(), job.id)]


def _results(job: Job, view: PageView) -> list[Any]:
    task = Identify.of(job)
    if job.state != "done" or not task:
        return [job_panel(job)]
    run, answers = load_run(services.home(), task.run_id), _answers(job)
    notes = None
    if upload_id := task.upload:
        notes = upload_notes(Upload.open(services.home(), upload_id))
        photos = list(map(thumbnail_addresses(upload_id), range(len(answers))))
    else:
        photos = [
            photo_address(run.record.dataset_id, n)
            for n in run.points.query("split == 'unlabelled'").index
        ]
    placed = [answer for answer in answers if not (answer.error or answer.unlike_any_class)]
    figure = with_new_points(
        embedding_map(run), [a.file for a in placed], np.array([a.coordinates for a in placed])
    )
    cards = [
        _card(run, answer, photo)
        for answer, photo in zip(answers[:_MAX_CARDS], photos, strict=False)
    ]
    reading = _READING
    if len(answers) > _MAX_CARDS:
        reading += f" These are the first {_MAX_CARDS}; the download has all."
    download = [
        dmc.Button("Download as CSV", id="download-identifications", variant="default", size="xs"),
        dcc.Download(id="identifications-file"),
    ]
    flagged = sum(answer.unlike_any_class for answer in answers)
    title = count(len(answers), "image")
    if flagged:
        title += f", {flagged:,} unlike any class"
    panels = [
        panel(title, reading, *cards, controls=download),
        panel(
            "Map",
            f"Stars are the unflagged images, among the test images of {run.record.title}.",
            pickable_graph("map", 520, figure, run.id),
        ),
    ]
    return [notes, html.Div(panels, className="answers-and-map"), focus_sheet(view, run)]


def _card(run: Run, answer: Identification, photo: str) -> Component:
    name = html.Span(answer.file.rpartition("/")[2], title=answer.file)
    picture = html.Div([html.Img(src=photo, alt=""), name], className="tile")
    if answer.error:
        return html.Div([picture, problem(answer.error)], className="answer")
    chances: list[Component] = [
        html.Div(
            [
                html.Span(name, title=name),
                html.Progress(value=str(chance), max="1"),
                html.B(f"{chance:.0%}" if chance < 0.995 else ">99%"),
            ],
            className="chance",
        )
        for name, chance in list(answer.probabilities.items())[:3]
    ]
    if answer.unlike_any_class:  # its probabilities would only mislead
        least = html.P(
            f"Least unlike {answer.class_name}. Is it framed and lit alike?", className="hint"
        )
        chances = [dmc.Badge("Unlike any class", color="orange", size="sm"), least]
    if answer.warning:
        chances.append(html.P(f"It was {answer.warning}.", className="hint"))
    nearest = [tile(run, each.id, f"distance {each.distance:.1f}") for each in answer.nearest[:3]]
    return html.Div(
        [picture, html.Div(chances), html.Div(nearest, className="nearest")],
        className="answer",
    )


@callback(
    Output("identify-run", "data"),
    Output("identify-unlabelled", "display"),
    Input(control("run"), "value"),
)
def _offer_unlabelled(run_id: str) -> tuple[str, str]:
    return run_id, (
        "block"
        if load_run(services.home(), run_id).points["split"].eq("unlabelled").any()
        else "none"
    )


@callback(
    Output(GO_TO, "data", allow_duplicate=True),
    Input(RECEIVED, "data"),
    Input("identify-uploaded", "n_clicks", allow_optional=True),
    Input("identify-unlabelled", "n_clicks", allow_optional=True),
    Input("identify-run", "data", allow_optional=True),
    State(UPLOAD_ID, "data"),
    State(state("job"), "data", allow_optional=True),
    prevent_initial_call=True,
)
def _identify(
    received: int | None,
    resumes: int | None,
    clicks: int | None,
    run_id: str,
    upload_id: str,
    shown: str | None,
) -> Any:
    if not run_id:  # the Datasets page has a drop zone too
        return no_update
    upload = None
    if (received or resumes) and ctx.triggered_id in (RECEIVED, "identify-uploaded"):
        if not Upload.open(services.home(), upload_id).version:
            return no_update
        upload = upload_id
    elif not clicks:  # another run was chosen: place the same images in it
        try:
            earlier = Identify.of(read_job(services.home(), shown or ""))
        except UserError:  # none is shown, or it is no longer on record
            return no_update
        if not earlier or earlier.run_id == run_id:
            return no_update
        if not earlier.upload:
            return link("identify", run=run_id)
        upload = earlier.upload
    task = Identify(run_id=run_id, upload=upload)
    job = services.start(task, title="Identifying images", page="identify")
    return link("identify", run=run_id, job=job.id)


@callback(
    Output("identifications", "children"),
    Input(state("job"), "data"),
    Input(ENDED, "data"),
    State(CURRENT, "data"),
)
def _show(job_id: str | None, ended: str | None, search: str | None) -> Any:
    if not job_id or (ctx.triggered_id == ENDED and ended != job_id):
        return no_update
    try:
        return _results(read_job(services.home(), job_id), PageView(search))
    except UserError as error:
        return problem(error)


@callback(
    Output("identifications-file", "data"),
    Input("download-identifications", "n_clicks"),
    State(state("job"), "data"),
    prevent_initial_call=True,
)
def _download(_clicks: int, job_id: str) -> Any:
    return dcc.send_bytes(
        as_csv(as_table(_answers(read_job(services.home(), job_id)))), "identifications.csv"
    )
