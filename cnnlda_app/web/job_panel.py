"""The panel that follows one job, on whichever page started it."""

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, clientside_callback, dcc
from dash.development.base_component import Component

from cnnlda_app.jobs.records import Job
from cnnlda_app.web import services
from cnnlda_app.web.visitors import is_mine
from cnnlda_app.web.watcher import LIFE_SECONDS, status, watch

# These live in the shell, so that a watcher can report whichever page is open.
WATCHED, ENDED, RESULT_COUNT = "job-watched", "job-ended", "job-result-count"


def job_panel(job: Job) -> Component | None:
    """Progress while the job lasts, then why it fell short, if it did."""
    if job.state == "done":
        return None
    if job.state == "failed":
        return dmc.Alert(job.error, title=f"Failed: {job.title}", color="red", id="job-outcome")
    if job.state == "cancelled":
        advice = "What was finished is kept, so starting it again carries on from there."
        return dmc.Alert(advice, title=f"Cancelled: {job.title}", color="gray", id="job-outcome")
    stage, percent, detail, _ = status(job)
    cancel = dmc.Button(
        "Cancel" if is_mine(job) else "Cancel another's job",
        id="job-cancel",
        variant="default",
        size="xs",
    )
    return dmc.Paper(
        [
            dmc.Group(
                [dmc.Text(job.title, fw=600), cancel], justify="space-between", wrap="nowrap"
            ),
            dmc.Progress(
                id="job-bar", value=percent, animated=True, my="sm", **{"aria-label": "Progress"}
            ),
            dmc.Group(
                [
                    dmc.Text(stage, id="job-stage", size="sm"),
                    dmc.Text(detail, id="job-detail", size="sm", c="dimmed"),
                ],
                justify="space-between",
            ),
            dcc.Store(id="job-shown", data=job.id),
            dcc.Interval(id="job-rewatch", interval=LIFE_SECONDS * 1000),
        ],
        className="panel",
        id="job-panel",
    )


callback(
    Output(WATCHED, "data"),
    Input("job-shown", "data"),
    Input("job-rewatch", "n_intervals"),
    background=True,
    interval=250,
    progress=[
        Output("job-stage", "children"),
        Output("job-bar", "value"),
        Output("job-detail", "children"),
        Output(RESULT_COUNT, "data"),
    ],
)(watch)
# Dash would not call a callback again on what its own output set going, so start afresh.
clientside_callback(
    f"id => {{ setTimeout(() => dash_clientside.set_props('{ENDED}', {{data: id}})); }}",
    Input(WATCHED, "data"),
    prevent_initial_call=True,
)


@callback(
    Output("job-cancel", "loading"),
    Input("job-cancel", "n_clicks"),
    State("job-shown", "data"),
    prevent_initial_call=True,
)
def _cancel(_clicks: int, job_id: str) -> bool:
    services.jobs().cancel(job_id)
    return True
