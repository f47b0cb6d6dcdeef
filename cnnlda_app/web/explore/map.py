"""The map panel, which shows a point's photograph on hover."""

from collections.abc import Sequence

from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html
from dash.development.base_component import Component

from cnnlda_app.figures.embedding_map import embedding_map
from cnnlda_app.figures.style import Figure
from cnnlda_app.store.runs import Run, load_run
from cnnlda_app.web import services
from cnnlda_app.web.address import View, control
from cnnlda_app.web.photos import photo_address
from cnnlda_app.web.widgets import graph, panel

_SPLITS = {"test": "Held out", "train": "Training", "test,train,unlabelled": "All images"}


def map_panel(view: View, runs: Sequence[Run]) -> Component:
    """The map, with menus for its axes and its images."""
    axes = {str(n): f"Axis {n}" for n in range(1, max(2, *(r.scores.axes for r in runs)) + 1)}
    return panel(
        "Map",
        "Each point is an image, coloured by class. Hover to see it.",
        html.Div(
            [
                graph("map", "var(--figure-height)", clear_on_unhover=True),
                dcc.Tooltip(id="map-photo", className="photo-tip"),
            ],
            style={"position": "relative", "zIndex": 1},
        ),
        dcc.Store(id="map-photos", data=photo_address(runs[0].record.dataset_id)),
        controls=[
            view.select("images", "Images shown", _SPLITS, w=110),
            view.select("x", "Horizontal axis", axes, "1", w=88),
            view.select("y", "Vertical axis", axes, "2", w=88),
        ],
    )


@callback(
    Output("map", "figure"),
    Input(control("run"), "value"),
    Input(control("images"), "value"),
    Input(control("x"), "value"),
    Input(control("y"), "value"),
)
def _draw(run_id: str, splits: str, x: str, y: str) -> Figure:
    run = load_run(services.home(), run_id)
    return embedding_map(run, axes=(int(x), int(y)), splits=tuple(splits.split(",")))


clientside_callback(
    ClientsideFunction("cnnlda", "showPhoto"),
    Output("map-photo", "show"),
    Output("map-photo", "bbox"),
    Output("map-photo", "children"),
    Input("map", "hoverData"),
    State("map-photos", "data"),
)
