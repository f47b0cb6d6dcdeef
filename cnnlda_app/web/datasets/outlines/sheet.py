"""The contact sheet: each photograph with its outline, beside what the network will see."""

import math
from functools import partial
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from cnnlda_app.data.preparation.wording import describe_routes
from cnnlda_app.data.store import corrections
from cnnlda_app.data.store.datasets import StoredDataset, load_dataset
from cnnlda_app.data.store.outlines import Outlines, open_outlines
from cnnlda_app.util.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import PageView, control, options, remember, state
from cnnlda_app.web.datasets.history import EDITED, UNDONE, edited
from cnnlda_app.web.datasets.outlines.editor import LEGEND, outline_editor
from cnnlda_app.web.datasets.outlines.job import PREPARED, download_button, job_area
from cnnlda_app.web.datasets.outlines.listing import (
    FILTERS,
    PAGE_SIZE,
    listed_ids,
    present_routes,
    remark,
)
from cnnlda_app.web.datasets.outlines.pictures import outlined_photograph, prepared_address
from cnnlda_app.web.widgets import panel

_TURNS = {90: "90° anticlockwise", 270: "90° clockwise", 180: "By 180°"}


def outline_sheet(view: PageView, dataset: StoredDataset) -> Component:
    """The content of the Outlines tab, which is filled once that is opened."""
    button = partial(dmc.Button, size="xs", variant="default")
    turns = [dmc.MenuItem(label, id={"turn-all": degrees}) for degrees, label in _TURNS.items()]
    page = int(view.text("page")[:9]) if view.text("page").isdecimal() else 1
    tools = [
        dmc.TextInput(
            id=control("search"),
            value=view.text("search"),
            placeholder="File or class",
            size="xs",
            debounce=300,
            **{"aria-label": "Find outlines"},
        ),
        dmc.Select(
            id=control("show"),
            data=options(FILTERS),
            value=view.text("show") if view.text("show") in FILTERS else None,
            placeholder="All images",
            clearable=True,
            size="xs",
            w=220,
            **{"aria-label": "Show"},
        ),
        html.Span(id="outline-count", className="hint", role="status", style={"flex": 1}),
        dmc.Pagination(id="outline-page", total=1, value=page, size="sm", hideWithOnePage=True),
        dmc.Menu(
            [
                dmc.MenuTarget(button("Turn all", disabled=dataset.is_builtin)),
                dmc.MenuDropdown(turns),
            ]
        ),
        download_button(),
    ]
    everywhere = [
        html.Span(id="outline-unwanted", className="hint"),
        button("Allow again", id="outline-allow", size="compact-xs"),
    ]
    advice = (
        "This dataset is built in. To correct one, press “Edit a copy” above."
        if dataset.is_builtin
        else "Click one to correct it."
    )
    order = html.Span(
        f"The least certain come first. {advice}", className="hint", style={"flex": 1}
    )
    content = [
        dmc.Group(tools, gap=6, my="xs"),
        dmc.Group([LEGEND, order, html.Div(everywhere, id="outline-everywhere")]),
        html.Div(id="outline-tiles", className="outline-tiles"),
    ]
    return html.Div(
        panel(
            "Outlines",
            "Runs measure each organism cut out, levelled and scaled, wherever it has an outline.",
            job_area(),
            html.Div(content, id="outline-list", hidden=True),
            outline_editor(view, dataset),
            remember("page", None),
            dcc.Store(id="outline-ids"),
        ),
        id="outline-sheet",
        hidden=True,
    )


def _tile(outlines: Outlines, image_id: int) -> Component:
    dataset = outlines.dataset
    file, (words, kind) = dataset.images["file"][image_id], remark(outlines, image_id)
    photograph = outlined_photograph(outlines, image_id, outlines.kept(image_id))
    result = html.Img(src=prepared_address(outlines, image_id), alt="")
    content = [
        html.Span([photograph, result], className="before-and-after"),
        html.Span([html.B(dataset.classes[image_id]), " ", file.rpartition("/")[2]]),
        html.Span(words, className=kind),
    ]
    opens: dict[str, Any] = {"data-outline": str(image_id)}
    return html.Button(content, title=file, className="tile", **opens)


def _count(outlines: Outlines, listed: int) -> str:
    if listed < len(outlines.found):
        return f"{listed:,} of {count(len(outlines.found), 'image')}."
    return describe_routes(present_routes(outlines))


@callback(
    Output("outline-ids", "data"),
    Output("outline-page", "total"),
    Output("outline-page", "value"),
    Output(state("page"), "data"),
    Input(PREPARED, "data"),
    Input(control("show"), "value"),
    Input(control("search"), "value"),
    Input("outline-page", "value"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _turn_to_page(prepared: Any, show: str | None, search: str, page: int, dataset_id: str) -> Any:
    """Edits are no input here, so that a page keeps its images while they are corrected."""
    if not prepared:
        return no_update
    outlines = open_outlines(load_dataset(services.home(), dataset_id))
    if outlines is None or outlines.found.empty:
        return [], 1, 1, None
    ids = listed_ids(outlines, show, search)
    pages = max(1, math.ceil(len(ids) / PAGE_SIZE))
    page = 1 if ctx.triggered_id in (control("show"), control("search")) else page
    page = min(max(page, 1), pages)
    shown = ids[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return shown.tolist(), pages, page, str(page) if page > 1 else None


@callback(
    Output("outline-list", "hidden"),
    Output("outline-tiles", "children"),
    Output("outline-count", "children"),
    Output("outline-everywhere", "hidden"),
    Output("outline-unwanted", "children"),
    Input("outline-ids", "data"),
    Input(EDITED, "data"),
    Input(UNDONE, "data"),
    State(control("section"), "value"),
    State(control("show"), "value"),
    State(control("search"), "value"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _show_tiles(ids: list[int] | None, *rest: Any) -> Any:
    *_, section, show, search, dataset_id = rest
    if section != "outlines" or ids is None:
        return no_update
    dataset = load_dataset(services.home(), dataset_id)
    if (outlines := open_outlines(dataset)) is None or outlines.found.empty:
        return True, None, "", True, ""
    tiles = [_tile(outlines, image_id) for image_id in ids if image_id in outlines.found.index]
    return (
        False,
        tiles or html.P("No image fits. Clear the search or the filter.", className="hint"),
        _count(outlines, len(listed_ids(outlines, show, search))),
        not dataset.unwanted_parts,
        f"{count(len(dataset.unwanted_parts), 'part')} dropped everywhere. ",
    )


@callback(
    Output(EDITED, "data", allow_duplicate=True),
    Input({"turn-all": ALL}, "n_clicks"),
    Input("outline-allow", "n_clicks"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _edit_all(turns: list[int | None], allowances: int | None, dataset_id: str) -> Any:
    if not any([*turns, allowances]):
        return no_update
    if ctx.triggered_id == "outline-allow":
        corrections.allow_dropped_parts(services.home(), dataset_id)
    else:
        corrections.turn_all(services.home(), dataset_id, ctx.triggered_id["turn-all"])
    return edited()
