"""The form that changes a stored dataset's class columns, specimen column and relations."""

from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, html
from dash.development.base_component import Component

from cnnlda_app.data.collection import Labelling
from cnnlda_app.errors import UserError
from cnnlda_app.store import edits
from cnnlda_app.store.datasets import Dataset
from cnnlda_app.web import services
from cnnlda_app.web.address import options, state
from cnnlda_app.web.datasets import relations
from cnnlda_app.web.widgets import problem


def labelling_form(dataset: Dataset) -> Component:
    """Filled in with the dataset's own."""
    labelling, columns = dataset.record.labelling, list(dataset.metadata)
    fields = [
        dmc.MultiSelect(
            id="class-columns",
            label="Class columns",
            data=options(columns),
            value=list(labelling.class_columns),
        ),
        dmc.Select(
            id="specimen-column",
            label="Specimen column",
            data=options(columns),
            value=labelling.specimen_column,
            placeholder="None: each image is its own specimen",
            clearable=True,
        ),
        relations.relations_editor(
            relations.offer(labelling.relations, columns, set(dataset.classes))
        ),
        html.Div(id="labelling-outcome"),
        dmc.Button(
            "Save" if not dataset.is_builtin else "To change this, edit a copy",
            id="save-labelling",
            disabled=dataset.is_builtin,
        ),
    ]
    return dmc.Stack(fields, gap="sm", maw=640, className="panel")


@callback(
    Output("labelling-outcome", "children"),
    Input("save-labelling", "n_clicks"),
    State(state("dataset"), "data"),
    State("class-columns", "value"),
    State("specimen-column", "value"),
    *(State(field, "value") for field in relations.FIELDS),
    prevent_initial_call=True,
)
def _save(
    _clicks: int, dataset_id: str, classes: list[str], specimen: str | None, *fields: Any
) -> Component:
    try:
        labelling = Labelling(
            class_columns=tuple(classes),
            specimen_column=specimen,
            relations=relations.read_relations(*fields),
        )
        edits.set_labelling(services.home(), dataset_id, labelling)
    except UserError as error:
        return problem(error)
    return dmc.Alert("Saved. Earlier runs keep what they were made with.", color="green", p="xs")
