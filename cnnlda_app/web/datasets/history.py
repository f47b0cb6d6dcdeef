"""The line that names a dataset's last edit, and the button that undoes it."""

import time
from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, clientside_callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from cnnlda_app.data.store import edits
from cnnlda_app.data.store.datasets import load_dataset
from cnnlda_app.errors import UserError
from cnnlda_app.web import services
from cnnlda_app.web.address import state

EDITED = "dataset-edited"  # set it to `edited()` after any edit
UNDONE = "dataset-undone"  # changes when what the page shows is out of date


def edited() -> float:
    """A new value for the `EDITED` store."""
    return time.time()


def undo_bar() -> Component:
    """The last edit with its Undo button, hidden while there is none."""
    content = [
        html.Span(id="last-edit", className="hint", role="status"),
        dmc.Button("Undo", id="undo", variant="default", size="compact-xs"),
    ]
    stores = [dcc.Store(id=name) for name in (EDITED, UNDONE, "edit-to-undo")]
    return html.Div([dmc.Group(content, id="undo-bar", gap="xs", display="none"), *stores])


def second_undo_bar() -> Component:
    """The same again, for a dialog that covers the first."""
    content = [
        dmc.Button("Undo", id="undo-again", variant="default", size="xs", flex="none"),
        html.Span(id="last-edit-again", className="hint"),
    ]
    return dmc.Group(content, gap="xs", wrap="nowrap")


clientside_callback(
    "(text, isDisabled) => [text, isDisabled]",
    Output("last-edit-again", "children"),
    Output("undo-again", "disabled"),
    Input("last-edit", "children"),
    Input("undo", "disabled"),
)
clientside_callback(
    "clicks => { if (clicks) document.getElementById('undo').click(); }",
    Input("undo-again", "n_clicks"),
    prevent_initial_call=True,
)


@callback(
    Output("last-edit", "children"),
    Output("undo", "disabled"),
    Output("undo-bar", "display"),
    Output("edit-to-undo", "data"),
    Output(UNDONE, "data"),
    Input("undo", "n_clicks"),
    Input(EDITED, "data"),
    State("edit-to-undo", "data"),
    State(state("dataset"), "data"),
)
def _undo_and_show(clicks: int | None, _edit: Any, seen: str | None, dataset_id: str) -> Any:
    sentences = []
    is_undoing = ctx.triggered_id == "undo" and bool(clicks and seen)
    try:
        if is_undoing:
            sentences.append(f"Undone: {edits.undo(services.home(), dataset_id, seen)}.")
    except UserError as error:
        sentences.append(str(error))
    history = load_dataset(services.home(), dataset_id).record.history
    if history:
        sentences.append(f"Last edit: {history[-1].description}.")
    return (
        " ".join(sentences),
        not history,
        "flex" if sentences else "none",
        history[-1].record if history else None,
        edited() if is_undoing else no_update,
    )
