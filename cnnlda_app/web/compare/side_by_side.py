"""The chosen runs: maps turned into agreement, heatmaps in one order and scale, and matrices."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import pandas as pd
from dash import ALL, Input, Output, State, callback, ctx, dcc, html
from dash.development.base_component import Component

from cnnlda_app.figures.embedding_map import MapView, embedding_map, turn_onto
from cnnlda_app.figures.heatmap import matching_heatmaps
from cnnlda_app.figures.labels import run_labels
from cnnlda_app.figures.style import Figure
from cnnlda_app.runs.records import RunRecord
from cnnlda_app.runs.store import Run, load_run
from cnnlda_app.util.text import count, figure
from cnnlda_app.web import services
from cnnlda_app.web.address import CURRENT, PageView, link, state
from cnnlda_app.web.focus.sheet import FOCUS, focus_sheet, pickable, pickable_graph, ringed_ids
from cnnlda_app.web.matrices import matrix_panels
from cnnlda_app.web.widgets import panel

_MAX_COLUMNS = 4
_MAPS = pickable("turned") | {"run": ALL}


def _side_by_side(runs: Sequence[Run]) -> Component:
    shown = runs[:_MAX_COLUMNS]
    labels, heatmaps = run_labels([run.record for run in runs]), matching_heatmaps(shown)
    height = f"calc((100vw - 340px) / {max(len(shown), 2)})"
    columns = []
    for run, label, heatmap in zip(shown, labels, heatmaps, strict=False):
        accuracy, *confusion = map(figure, run.record.headline_scores().values())
        scores = "Accuracy {}; confusion {} and {}".format(accuracy, *confusion)
        heading = [
            html.H3(dcc.Link(label, link("explore", runs=run.id))),
            html.P(scores, className="hint"),
        ]
        graphs = [
            pickable_graph("turned", height, run_id=run.id),
            pickable_graph("heatmap", height, heatmap, run.id),
        ]
        columns.append(html.Div([html.Div(heading), *graphs], className="run-column"))
    reading = (
        "Maps are turned to agree with the first, and heatmaps share its order and one scale. "
        "A lasso selects in all."
    )
    if len(runs) > len(shown):
        reading += f" These are the first {_MAX_COLUMNS}."
    grid = {"gridTemplateColumns": f"repeat({max(len(shown), 2)}, minmax(0, 1fr))"}
    return panel(
        "Side by side",
        reading,
        _what_is_shared(runs),
        _what_has_changed([run.record for run in runs]),
        html.Div(columns, className="run-columns", style=grid),
    )


def _what_is_shared(runs: Sequence[Run]) -> Component | None:
    if len({run.record.sample_id for run in runs}) == 1:
        return None
    classes = reduce(pd.Index.intersection, (run.centroids.index for run in runs))
    images = reduce(
        pd.Index.intersection, (run.points.query("split == 'test'").index for run in runs)
    )
    return html.P(
        "These runs differ in their images, classes or split. Heatmaps and matrices compare only "
        f"what all share: {count(len(classes), 'class', 'classes')} and "
        f"{count(len(images), 'test image')}.",
        className="note",
    )


def _what_has_changed(records: Sequence[RunRecord]) -> Component | None:
    if len({record.results_version for record in records}) > 1:
        note = "Some of these runs were made with an earlier estimator. Make them anew to compare."
    elif len({(r.sample_id, r.prepared) for r in records}) > len({r.sample_id for r in records}):
        note = (
            "The images were not prepared alike in these runs. Accuracy cannot choose among them, "
            "since a telltale background raises it."
        )
    elif len({record.contest for record in records}) > len({r.sample_id for r in records}):
        note = (
            "The dataset's relations or numbers differ among these runs. Each has its own scores, "
            "and the matrices take their relations from the first."
        )
    else:
        return None
    return html.P(note, className="note")


@callback(Output("comparison", "children"), Input(state("runs"), "data"), State(CURRENT, "data"))
def _show(run_ids: str | None, search: str | None) -> list[Any]:
    if not run_ids:
        return []
    runs = [load_run(services.home(), run_id) for run_id in run_ids.split(",")]
    return [_side_by_side(runs), matrix_panels(tuple(runs)), focus_sheet(PageView(search), runs[0])]


@callback(Output(_MAPS, "figure"), Input(FOCUS, "data"))
def _draw_maps(focus: str | None) -> list[Figure]:
    runs = [load_run(services.home(), output["id"]["run"]) for output in ctx.outputs_list]
    views = (
        MapView(
            turn=turn_onto(run, runs[0]),
            ringed=ringed_ids(focus, run),
            label_size=max(1, len(runs) / 2) if len(runs) < 3 or run is runs[0] else 0,
        )
        for run in runs
    )
    return list(map(embedding_map, runs, views))
