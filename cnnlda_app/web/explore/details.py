"""The tabs under the map and the heatmap. Only the open one is computed."""

from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, ctx, html, no_update
from dash.development.base_component import Component

from cnnlda_app.store.runs import Run, load_run
from cnnlda_app.web import services
from cnnlda_app.web.address import View, control, state
from cnnlda_app.web.matrices import matrix_panels
from cnnlda_app.web.photos import input_address
from cnnlda_app.web.widgets import panel

_TABS = {"distances": "Distances by relation", "input": "What the network sees"}
_SHOWN_INPUTS = 48


def detail_tabs(view: View) -> Component:
    """The row of tabs, and room for the open one."""
    tabs = dmc.TabsList([dmc.TabsTab(label, value=value) for value, label in _TABS.items()])
    return html.Div(
        [
            dmc.Tabs(tabs, id=control("tab"), value=view.choice("tab", _TABS), mb="sm"),
            html.Div(id="detail"),
        ]
    )


def _inputs(run: Run) -> Component:
    framing = run.record.framing
    examples = run.points.groupby("class").head(max(1, _SHOWN_INPUTS // len(run.record.classes)))
    fitted = "padded with their own border colour" if framing.fit == "pad" else "stretched"
    tiles = [
        html.Figure([html.Img(src=input_address(run.id, image_id), alt=""), html.Figcaption(name)])
        for image_id, name in examples["class"].sort_values().head(_SHOWN_INPUTS).items()
    ]
    return panel(
        "What the network sees",
        f"Images are scaled and {fitted} to {framing.size[0]} × {framing.size[1]} pixels. "
        "Nothing is cropped.",
        html.Div(tiles, className="gallery"),
    )


@callback(
    Output("detail", "children"),
    Input(control("tab"), "value"),
    Input(control("run"), "value"),
    State(state("runs"), "data"),
)
def _open_tab(tab: str, run_id: str, run_ids: str) -> Any:
    home = services.home()
    if tab == "input":
        return _inputs(load_run(home, run_id))
    if list(ctx.triggered_prop_ids.values()) == [control("run")]:
        return no_update
    return matrix_panels([load_run(home, each) for each in run_ids.split(",")])
