"""The form that describes a run and starts it."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, no_update
from dash.development.base_component import Component

from cnnlda_app.catalogue import COLUMNS, METHODS, NETWORKS, TIMM_PREFIX
from cnnlda_app.data.store.prepared import MEASURES
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import short_name
from cnnlda_app.spec import OPTIONS, RunSpec, default_of
from cnnlda_app.tasks.runs import DescribeNetwork
from cnnlda_app.web import fields, offers, services, starting
from cnnlda_app.web.address import GO_TO, link, options
from cnnlda_app.web.fields import option
from cnnlda_app.web.widgets import problem

_INPUT_OPTIONS = ("dataset", "network", "timm_name", "preset", "input_size")


def run_form(spec: RunSpec, layers: Sequence[str]) -> Component:
    """The form, filled in with a spec and its layers."""
    is_timm = spec.network.startswith(TIMM_PREFIX)
    networks = {name: each.title for name, each in NETWORKS.items()} | {
        TIMM_PREFIX: "Any timm model…"
    }
    timm_name = spec.network.removeprefix(TIMM_PREFIX) if is_timm else ""
    own = [
        fields.select(
            "network", OPTIONS["network"].title, networks, TIMM_PREFIX if is_timm else spec.network
        ),
        fields.text(
            "timm_name",
            "timm model",
            timm_name,
            "resnet50.a1_in1k",
            display="block" if is_timm else "none",
        ),
        dmc.MultiSelect(
            id="layers",
            label="Layers",
            description="Choose several to compare them.",
            data=options({name: short_name(name) for name in layers}),
            value=list(layers),
            placeholder="Find the best for me",
            renderOption={"function": "layerOption"},
            nothingFoundMessage="Listing the layers…",
            searchable=True,
            maxDropdownHeight=380,
            comboboxProps=fields.WIDE_MENU,
        ),
    ]
    return fields.form(spec, own, dmc.Button("Run", id="run", fullWidth=True))


def _read_spec(values: dict[str, Any]) -> RunSpec:
    timm_name = (values.pop("timm_name") or "").strip().removeprefix(TIMM_PREFIX)
    if values["network"] == TIMM_PREFIX:
        if not timm_name:
            raise UserError("Name a timm model, such as resnet50.a1_in1k.")
        values["network"] += timm_name
    return starting.read_spec(values)


@callback(
    Output(option("timm_name"), "display"),
    Output(option("weights"), "value"),
    Input(option("network"), "value"),
    prevent_initial_call=True,
)
def _change_network(network: str) -> tuple[str, str]:
    return "block" if network == TIMM_PREFIX else "none", ""


@callback(
    Output("layers", "data"),
    Output("layers", "value"),
    Output("layers", "error"),
    *(Input(option(name), "value") for name in _INPUT_OPTIONS),
    State("layers", "value"),
)
def _offer_layers(*values: Any) -> tuple[Any, Any, str | None]:
    try:
        spec = _read_spec(dict(zip(_INPUT_OPTIONS, values, strict=False)))
        architecture = services.ask(DescribeNetwork(spec=spec))
    except UserError as error:
        return no_update, no_update, str(error)
    offered = [layer for layer in architecture.layers if layer.is_block or layer.name in values[-1]]
    menu = [
        {"value": each.name, "label": short_name(each.name), "shape": each.shape}
        for each in offered
    ]
    return menu, [layer.name for layer in offered if layer.name in values[-1]], None


def _nuisances(dataset: str, chosen: Sequence[str]) -> list[str]:
    measures = [] if offers.is_of_numbers(dataset) else MEASURES
    return list(dict.fromkeys([*offers.columns_of(dataset)[0], *measures, *chosen]))


@callback(
    Output(option("adjust"), "data"),
    Output(option("adjust"), "value"),
    Input(option("dataset"), "value"),
    State(option("adjust"), "value"),
)
def _offer_nuisances(dataset: str, chosen: list[str]) -> tuple[Any, list[str]]:
    kept = [] if ctx.triggered_id else chosen
    return options(_nuisances(dataset, kept)), kept


@callback(
    Output(GO_TO, "data", allow_duplicate=True),
    Output("form-problem", "children"),
    Input("run", "n_clicks"),
    State(option(ALL), "value"),
    State("layers", "value"),
    prevent_initial_call=True,
)
def _run(clicks: int | None, _values: list[Any], layers: list[str]) -> Any:
    if not clicks:
        return no_update
    values = starting.values_of(ctx.states_list[0])
    each = values.pop("each")
    try:
        job = starting.submit(_read_spec(values), layers=layers, each=each)
    except UserError as error:
        return no_update, problem(error)
    return link(job.page, job=job.id), None


@callback(
    Output(option("network"), "value"),
    Input(option("method"), "value"),
    Input(option("dataset"), "value"),
    State(option("network"), "value"),
)
def _suit_network(method: str, dataset: str, network: str) -> Any:
    usual = METHODS[method].usual_network if method in METHODS else None
    if offers.is_of_numbers(dataset):
        suited = COLUMNS
    elif usual and ctx.triggered_id == option("method"):
        suited = usual
    else:
        suited = default_of("network") if network == COLUMNS else network
    return no_update if suited == network else suited
