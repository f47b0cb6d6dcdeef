"""Pieces that pages share."""

from typing import Any

import dash_mantine_components as dmc
from dash import dcc, html
from dash.development.base_component import Component
from dash_ag_grid import AgGrid

from cnnlda_app.figures.style import message

_GRAPH_CONFIG: Any = {
    "displaylogo": False,
    "showSendToCloud": False,
    "modeBarButtonsToRemove": ["autoScale2d", "zoomIn2d", "zoomOut2d"],
    "toImageButtonOptions": {"format": "svg"},
}
_LEAVE = {"function": "false"}  # Tab leaves a table, and the arrow keys move within it


def panel(title: str, explanation: str, *content: Any, controls: Any = None) -> Component:
    """A titled box that says what it shows."""
    heading = html.Div([html.H2(title), dmc.Group(controls, gap=6)], className="panel-heading")
    return html.Section(
        [heading, html.P(explanation, className="hint"), *content], className="panel"
    )


def graph(graph_id: Any, height: int | str, figure: Any = None, **options: Any) -> Component:
    """A plot that fills the width that it is given."""
    return dcc.Graph(
        id=graph_id,
        figure=figure or message("Drawing…"),
        config=_GRAPH_CONFIG,
        responsive=True,
        style={"height": height},
        **options,
    )


def data_grid(
    grid_id: str, columns: list[dict[str, Any]], height: int | str, **options: Any
) -> Component:
    """A sortable, filterable table in the page's colours."""
    settings = {"theme": {"function": "gridTheme(themeQuartz)"}, "suppressFieldDotNotation": True}
    settings |= {"tabToNextCell": _LEAVE, "tabToNextHeader": _LEAVE}
    settings |= {"enableCellTextSelection": True} | options.pop("dashGridOptions", {})
    return AgGrid(
        id=grid_id,
        columnDefs=columns,
        defaultColDef={
            "filter": True,
            "wrapHeaderText": True,
            "autoHeaderHeight": True,
            "minWidth": 90,
            "flex": 1,
        },
        dashGridOptions=settings,
        style={"height": height},
        **options,
    )


def notice(title: str, advice: Any) -> Component:
    """What a page shows in place of content, with what to do next."""
    return html.Div([html.H2(title), html.P(advice)], className="panel notice")


def problem(error: Exception | str) -> Component:
    """A message about something that the user can mend."""
    return dmc.Alert(str(error), color="red", p="xs", className="problem")
