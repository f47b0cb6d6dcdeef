"""The table of a dataset's images, in which labels are corrected and images excluded."""

from typing import Any

import dash_mantine_components as dmc
import numpy as np
import pandas as pd
from dash import Input, Output, State, callback, ctx, html, no_update
from dash.development.base_component import Component

from cnnlda_app.errors import UserError
from cnnlda_app.store import edits
from cnnlda_app.store.datasets import Dataset, load_dataset
from cnnlda_app.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import options, state
from cnnlda_app.web.downloads import download_link
from cnnlda_app.web.photos import photo_address
from cnnlda_app.web.widgets import data_grid, panel, problem

_MOST_ROWS = 3000
_OWN = "metadata:"


def image_editor(dataset: Dataset, search: str) -> Component:
    """Class columns come first. Every edit is stored at once."""
    can_edit, first = not dataset.is_builtin, dataset.record.labelling.class_columns
    names = list(dict.fromkeys([*first, *dataset.metadata]))
    columns: list[dict[str, Any]] = [
        {
            "field": "photo",
            "cellRenderer": "Photo",
            "width": 104,
            "flex": 0,
            "filter": False,
            "sortable": False,
        },
        {"field": "name", "headerName": "File", "tooltipField": "file", "minWidth": 200},
        {"field": "class", "minWidth": 170},
        {"field": "excluded", "editable": can_edit, "minWidth": 110},
        *(
            {"field": _OWN + name, "headerName": name, "editable": can_edit, "minWidth": 140}
            for name in names
        ),
    ]
    tools = [
        dmc.Select(
            id="edit-column",
            data=options(names),
            value=names[0],
            size="xs",
            allowDeselect=False,
            **{"aria-label": "Column to set"},
        ),
        dmc.TextInput(
            id="edit-value",
            value="",
            placeholder="New value",
            size="xs",
            **{"aria-label": "New value"},
        ),
        *(
            dmc.Button(label, id=name, size="xs", variant="default")
            for name, label in _ACTIONS.items()
        ),
    ]
    advice = "Double-click a cell to correct it, or tick rows. Earlier runs stay as they were."
    return panel(
        "Images",
        advice if can_edit else "A built-in dataset cannot be changed. Press “Edit a copy” above.",
        dmc.Group(
            [
                dmc.TextInput(
                    id="edit-search",
                    value=search,
                    placeholder="Search",
                    size="xs",
                    debounce=300,
                    **{"aria-label": "Search"},
                ),
                html.Div(id="edit-outcome", className="hint", role="status", style={"flex": 1}),
                dmc.Group(tools, gap=6, display="flex" if can_edit else "none"),
            ],
            my="xs",
        ),
        data_grid(
            "images",
            columns,
            "max(420px, calc(100vh - 310px))",
            getRowId="params.data.id",
            dashGridOptions={
                "rowHeight": 52,
                "rowSelection": {"mode": "multiRow", "selectAll": "filtered"},
                "stopEditingWhenCellsLoseFocus": True,
            },
        ),
        controls=download_link(f"datasets/{dataset.record.id}/images.csv"),
    )


_ACTIONS = {"edit-set": "Set for ticked", "edit-exclude": "Exclude", "edit-include": "Include"}


def _rows(dataset: Dataset, search: str) -> tuple[list[dict[str, Any]], str]:
    table = dataset.images[["file", "excluded"]].assign(**{"class": dataset.classes})
    table = table.join(dataset.metadata.add_prefix(_OWN))
    if search:
        texts = table.drop(columns="excluded").items()
        table = table[
            np.any(
                [cells.str.contains(search, case=False, regex=False) for _, cells in texts], axis=0
            )
        ]
    shown = table.head(_MOST_ROWS)
    ids = pd.Series(shown.index.astype(str), shown.index)
    shown = shown.assign(
        id=ids,
        photo=photo_address(dataset.record.id) + ids,
        name=shown["file"].str.replace(".*/", "", regex=True),
    )
    part = f"The first {_MOST_ROWS:,} of " * (len(table) > _MOST_ROWS)
    return shown.to_dict("records"), f"{part}{count(len(table), 'image')}."


def _edit(dataset_id: str, action: str, ids: list[int], values: dict[str, str]) -> str:
    if not ids:
        raise UserError("Tick some rows first.")
    if action == "edit-set":
        edits.set_values(services.home(), dataset_id, ids, values)
    else:
        edits.set_excluded(services.home(), dataset_id, ids, action == "edit-exclude")
    return f" Saved {count(len(ids), 'change')}."


@callback(
    Output("images", "rowData"),
    Output("edit-outcome", "children"),
    Input("edit-search", "value"),
    Input("images", "cellValueChanged"),
    *(Input(name, "n_clicks") for name in _ACTIONS),
    State("images", "selectedRows"),
    State("edit-column", "value"),
    State("edit-value", "value"),
    State(state("dataset"), "data"),
)
def _edit_and_show(search: str, changes: list[dict[str, Any]], *rest: Any) -> Any:
    *_, ticked, column, value, dataset_id = rest
    saved = ""
    try:
        if ctx.triggered_id in _ACTIONS:
            saved = _edit(
                dataset_id,
                ctx.triggered_id,
                [int(row["id"]) for row in ticked or []],
                {column: value},
            )
        for change in changes if ctx.triggered_id == "images" else []:
            field, new = change["colId"], change.get("value")
            action = (
                "edit-set" if field != "excluded" else "edit-exclude" if new else "edit-include"
            )
            saved = _edit(
                dataset_id,
                action,
                [int(change["rowId"])],
                {field.removeprefix(_OWN): str(new or "")},
            )
    except UserError as error:
        return no_update, problem(error)
    rows, status = _rows(load_dataset(services.home(), dataset_id), search.strip())
    return rows, status + saved
