"""Asks the worker where the evidence lies for what is in focus, and shows the answer."""

from itertools import groupby
from typing import Any

from dash import Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from cnnlda_app.jobs.records import read_job, read_results
from cnnlda_app.runs.store import load_run
from cnnlda_app.tasks.images import EvidencePicture, FindEvidence
from cnnlda_app.web import services
from cnnlda_app.web.focus.sheet import FOCUS, FOCUS_RUN
from cnnlda_app.web.focus.subject import read_focus
from cnnlda_app.web.focus.tiles import section
from cnnlda_app.web.job_panel import ENDED, job_panel

_READING = (
    "Each part was covered in turn. Red speaks for the class and blue for its rival. Colour on a "
    "pin, a label or the background means that the result rests on it: correct the outlines."
)


def _ask(text: str, run_id: str) -> list[Component | None]:
    focus = read_focus(text, load_run(services.home(), run_id))
    if not focus:
        return []
    if focus.kind == "image":
        task = FindEvidence(run_id=run_id, image_id=int(focus.ids[0]))
    else:
        task = FindEvidence(run_id=run_id, pair=tuple(map(str, focus.details)))
    job = services.start(
        task,
        title="Looking for the evidence",
        page="explore",
        view={"runs": run_id, "focus": text},
    )
    return [job_panel(job), dcc.Store(id="evidence-job", data=job.id)]


def _answer(job_id: str) -> list[Component | None]:
    job = read_job(services.home(), job_id)
    found = [EvidencePicture(**each) for each in read_results(services.home(), job_id)]
    sections = []
    for (name, rival), own in groupby(found, lambda each: (each.for_class, each.against)):
        figures = [
            html.Figure(
                [
                    html.Img(src=each.image, alt=""),
                    html.Img(src=each.overlay, alt=""),
                    html.Figcaption(each.caption),
                ]
            )
            for each in own
        ]
        sections.append(
            section(f"Why {name}, and not {rival}", html.Div(figures, className="evidence"))
        )
    return [job_panel(job), html.P(_READING, className="hint") if found else None, *sections]


@callback(
    Output("evidence", "children"),
    Input("why", "n_clicks"),
    Input(ENDED, "data"),
    Input(FOCUS, "data"),
    Input(FOCUS_RUN, "data"),
    State("evidence-job", "data", allow_optional=True),
    prevent_initial_call=True,
)
def _show(
    clicks: int | None, ended: str | None, text: str, run_id: str, awaited: str | None
) -> Any:
    if ctx.triggered_id == "why" and clicks:
        return _ask(text, run_id)
    if ctx.triggered_id == ENDED:
        return _answer(awaited) if awaited and ended == awaited else no_update
    return None
