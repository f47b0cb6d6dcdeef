"""The map panel, and the search and the filter that go with it."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, callback, no_update
from dash.development.base_component import Component

from cnnlda_app.data.store.prepared import MEASURES
from cnnlda_app.errors import UserError
from cnnlda_app.figures.embedding_map import SHOWN, MapView, embedding_map
from cnnlda_app.figures.style import Figure, message, plain
from cnnlda_app.runs.store import Run, load_run
from cnnlda_app.web import services
from cnnlda_app.web.address import PageView, control, options
from cnnlda_app.web.focus.sheet import FOCUS, pickable, pickable_graph, ringed_ids
from cnnlda_app.web.focus.subject import focus_on
from cnnlda_app.web.offers import subset_choices
from cnnlda_app.web.photos import photo_address
from cnnlda_app.web.widgets import panel

_BY_CLASS, _FLAT = "class", "none"
_COLUMN = "column:"


def map_panel(view: PageView, runs: Sequence[Run]) -> Component:
    """The map, with menus for its axes, its images and its colours."""
    axes = {str(n): f"Axis {n}" for n in range(1, max(2, *(r.scores.axes for r in runs)) + 1)}
    colours = {_BY_CLASS: "By class"} | {_COLUMN + name: f"By {name}" for name in runs[0].metadata}
    menus = [
        view.select("x", "Horizontal axis", axes, "1", w=84),
        view.select("y", "Vertical axis", axes, "2", w=84),
        view.select("z", "Third axis", {_FLAT: "Flat"} | axes, w=84),
        view.select("colour", "Colour", colours, flex=1, miw=100, comboboxProps={"width": 260}),
    ]
    return panel(
        "Map",
        "Hover to see a point, or click for its specimen. When flat, lasso for a gallery.",
        dmc.Group(menus, gap=6, mt=6),
        pickable_graph("map", "calc(var(--figure-height) - 36px)"),
        controls=[
            view.select(
                "images",
                "Images shown",
                SHOWN,
                "held-out" if runs[0].record.test_images < 20 else "test",
                w=156,
            ),
            view.switch("marks", {"points": "Points", "photos": "Photos"}),
        ],
    )


def finders(view: PageView, run: Run) -> Component:
    """Searches that open what a click would, and the filter of the map and the galleries."""
    choices = [each for each in subset_choices(run) if each.partition("=")[0] not in MEASURES]
    only = [condition for condition in view.items("only") if condition in choices]
    look: dict[str, Any] = {"size": "xs"}
    return dmc.Group(
        [
            dmc.TextInput(
                id="find",
                placeholder="Find a specimen",
                value="",
                debounce=True,
                w=130,
                **look,
                **{"aria-label": "Find a specimen"},
            ),
            dmc.MultiSelect(
                id="find-pair",
                data=options(run.record.classes),
                value=[],
                placeholder="Compare two classes",
                searchable=True,
                limit=200,
                w=170,
                comboboxProps={"width": 260},
                **look,
                **{"aria-label": "Compare two classes"},
            ),
            dmc.MultiSelect(
                id=control("only"),
                data=options(choices),
                value=only,
                placeholder="Filter by any column",
                searchable=True,
                limit=200,
                w=200,
                **look,
                **{"aria-label": "Filter"},
            ),
        ],
        gap=6,
        align="start",
    )


@callback(
    Output(pickable("map"), "figure"),
    [
        Input(control(name), "value")
        for name in ("run", "images", "colour", "marks", "only", "x", "y", "z")
    ],
    Input(FOCUS, "data"),
)
def _draw(run_id: str, shown: str, colour: str, marks: str, only: list[str], *rest: Any) -> Figure:
    *axes, focus = rest
    run = load_run(services.home(), run_id)
    view = MapView(
        axes=tuple(int(number) for number in axes if number != _FLAT),
        shown=shown,
        colour=None if colour == _BY_CLASS else colour.removeprefix(_COLUMN),
        only=tuple(only),
        photos=photo_address(run.record.dataset_id) if marks == "photos" else None,
        ringed=ringed_ids(focus, run),
    )
    try:
        return embedding_map(run, view)
    except UserError as error:
        return message(plain(str(error), 80))


@callback(Output(FOCUS, "data"), Input("find", "value"), prevent_initial_call=True)
def _find(text: str) -> Any:
    return focus_on("search", text.strip()) if text.strip() else no_update


@callback(
    Output(FOCUS, "data", allow_duplicate=True),
    Output("find-pair", "value"),
    Input("find-pair", "value"),
    prevent_initial_call=True,
)
def _find_pair(names: list[str]) -> Any:
    return (focus_on("classes", *map(plain, names[:2])), []) if names[1:] else no_update
