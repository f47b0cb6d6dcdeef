"""The job that prepares a dataset: the button that starts it, its progress, and its download."""

import time
from typing import Any

import dash_mantine_components as dmc
from dash import (
    ClientsideFunction,
    Input,
    Output,
    State,
    callback,
    clientside_callback,
    ctx,
    dcc,
    html,
    no_update,
)
from dash.development.base_component import Component

from cnnlda_app.data.store.datasets import StoredDataset, load_dataset
from cnnlda_app.data.store.outlines import open_outlines
from cnnlda_app.jobs.records import Job, read_job
from cnnlda_app.tasks.preparation import Prepare
from cnnlda_app.util.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import control, state
from cnnlda_app.web.datasets.history import UNDONE
from cnnlda_app.web.datasets.outlines.pictures import complete_preparation, export_address
from cnnlda_app.web.job_panel import ENDED, job_panel

PREPARED = "outlines-prepared"  # changes when other images may have outlines than before


def job_area() -> Component:
    """What is still to be prepared, with the button or the progress."""
    stores = [PREPARED, "outline-job", "outline-download-job", "outline-file"]
    return html.Div(
        [
            html.Div(id="outline-state"),
            dmc.Button("Cut out the organisms", id="outline-prepare", display="none", mt="xs"),
            *(dcc.Store(id=name) for name in stores),
        ]
    )


def download_button() -> Component:
    """It prepares whatever is lacking, and then downloads."""
    return dmc.Button("↓ Images and masks", id="outline-download", size="xs", variant="default")


def _active_job(dataset_id: str) -> Job | None:
    jobs = services.jobs().active()
    return next(
        (j for j in jobs if (task := Prepare.of(j)) and task.dataset_id == dataset_id), None
    )


def _start(dataset: StoredDataset) -> Job:
    record = dataset.record
    return _active_job(record.id) or services.start(
        Prepare(dataset_id=record.id),
        title=f"Preparing {record.name}",
        page="datasets",
        view={"dataset": record.id, "section": "outlines"},
    )


def _state(dataset: StoredDataset) -> tuple[str, bool]:
    """A sentence on the images that have no outline, and whether a job would give them one."""
    outlines = open_outlines(dataset)
    if outlines is None:
        return "Nothing is cut out yet. A run does that too, but here you can look first.", True
    habits = outlines.guide.habits
    if habits.canvas is None:
        return (
            f"These images stay whole, since {habits.why_whole}. Runs use them as they are.",
            False,
        )
    if lacking := len(dataset.images) - len(outlines.found):
        return f"Still to be cut out: {count(lacking, 'image')}.", True
    if habits.why_whole:
        return f"The images without a mask of yours stay whole, since {habits.why_whole}.", False
    return "", False


@callback(
    Output("outline-sheet", "hidden"),
    Output("outline-state", "children"),
    Output("outline-prepare", "display"),
    Output("outline-job", "data"),
    Output(PREPARED, "data"),
    Input(control("section"), "value"),
    Input("outline-prepare", "n_clicks"),
    Input("outline-download-job", "data"),
    Input(ENDED, "data"),
    Input(UNDONE, "data"),
    State("outline-job", "data"),
    State(state("dataset"), "data"),
)
def _follow(section: str, clicks: int | None, for_download: str | None, *rest: Any) -> Any:
    *_, followed, dataset_id = rest
    if section != "outlines":
        return True, None, "none", no_update, no_update
    dataset = load_dataset(services.home(), dataset_id)
    if ctx.triggered_id == "outline-prepare" and clicks:
        followed = _start(dataset).id
    elif ctx.triggered_id == "outline-download-job":
        followed = for_download
    job = _active_job(dataset_id) or (read_job(services.home(), followed) if followed else None)
    if job and job.is_active:
        return False, job_panel(job), "none", job.id, time.time()
    sentence, can_start = _state(dataset)
    content = [job and job_panel(job), html.P(sentence, className="finding") if sentence else None]
    return False, content, "block" if can_start else "none", None, time.time()


@callback(
    Output("outline-file", "data"),
    Output("outline-download-job", "data"),
    Input("outline-download", "n_clicks"),
    State(state("dataset"), "data"),
    running=[(Output("outline-download", "loading"), True, False)],
    prevent_initial_call=True,
)
def _download(clicks: int | None, dataset_id: str) -> Any:
    if not clicks:
        return no_update
    dataset = load_dataset(services.home(), dataset_id)
    if complete_preparation(dataset):
        return {"address": export_address(dataset_id), "at": time.time()}, None
    return no_update, _start(dataset).id


@callback(
    Output("outline-file", "data", allow_duplicate=True),
    Input(PREPARED, "data"),
    State("outline-download-job", "data"),
    State("outline-file", "data"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _download_when_done(_prepared: Any, awaited: str | None, last: Any, dataset_id: str) -> Any:
    if not awaited or read_job(services.home(), awaited).state != "done":
        return no_update
    file = {"address": export_address(dataset_id), "at": awaited}
    return no_update if file == last else file


clientside_callback(
    ClientsideFunction("cnnlda", "download"),
    Input("outline-file", "data"),
    prevent_initial_call=True,
)
