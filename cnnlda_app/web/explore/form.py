"""The form that describes a run and starts it."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, clientside_callback, ctx, html, no_update
from dash.development.base_component import Component

from cnnlda_app.catalogue import BUILTIN_DATASETS, METHODS, NETWORKS, TIMM_PREFIX, find_network
from cnnlda_app.data.labels import tidy
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import Architecture, short_name
from cnnlda_app.figures.style import in_natural_order
from cnnlda_app.jobs.queue import JobQueue
from cnnlda_app.jobs.records import Job
from cnnlda_app.pipeline.inputs import default_layer
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.datasets import list_datasets, open_dataset
from cnnlda_app.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import GO_TO, Choices, link, options
from cnnlda_app.web.widgets import problem

_BASIC_OPTIONS = {"dataset", "network", "layer", "method", "class_columns", "only", "without"}
_WIDE_MENU: Any = {"width": 340, "position": "right-start", "shadow": "md"}
_COLUMN_OPTIONS = ("class_columns", "only", "without", "split_column")
_MOST_SUBSET_VALUES = 300
_INPUT_OPTIONS = ("dataset", "network", "timm_name", "preset", "input_size")


def run_form(spec: RunSpec, layers: Sequence[str]) -> Component:
    """The form, filled in with a spec and its layers."""
    is_timm = spec.network.startswith(TIMM_PREFIX)
    networks = {name: network.title for name, network in NETWORKS.items()}
    return html.Aside(
        [
            _select("dataset", "Dataset", _dataset_names(), spec.dataset),
            _select(
                "network",
                "Network",
                networks | {TIMM_PREFIX: "Any timm model…"},
                TIMM_PREFIX if is_timm else spec.network,
            ),
            _text(
                "timm_name",
                "timm model",
                spec.network.removeprefix(TIMM_PREFIX) * is_timm,
                "resnet50.a1_in1k",
                display="none",
            ),
            dmc.MultiSelect(
                id="layers",
                label="Layers",
                description="Choose several to compare them.",
                data=options({name: short_name(name) for name in layers}),
                value=list(layers),
                placeholder="Listing layers…",
                renderOption={"function": "layerOption"},
                searchable=True,
                maxDropdownHeight=380,
                comboboxProps=_WIDE_MENU,
            ),
            _select(
                "method", "Method", {n: method.title for n, method in METHODS.items()}, spec.method
            ),
            html.Details(
                [html.Summary("Classes and subset"), dmc.Stack(_subset(spec), gap="xs")],
                open=bool(spec.class_columns or spec.only or spec.without),
            ),
            html.Details(
                [html.Summary("Advanced"), dmc.Stack(_advanced(spec), gap="xs")],
                open=bool(spec.model_dump(exclude_defaults=True).keys() - _BASIC_OPTIONS),
            ),
            html.Div(
                [html.Div(id="form-problem"), dmc.Button("Run", id="run", fullWidth=True)],
                className="form-end",
            ),
        ],
        className="form",
    )


def submit_run(queue: JobQueue, spec: RunSpec, layers: Sequence[str]) -> Job:
    """Queue the runs of some layers, or of the default one."""
    title = f"{spec.subject}, {find_network(spec.network).title}"
    if layers:
        title += f", {layers[0] if len(layers) == 1 else count(len(layers), 'layer')}"
    arguments = {"spec": spec.model_dump(mode="json"), "layers": list(layers)}
    return queue.submit("cnnlda_app.pipeline.tasks:run", arguments, title=title, page="explore")


def _subset(spec: RunSpec) -> list[Component]:
    fields = [
        ("class_columns", "Class columns", spec.class_columns, "The dataset's own"),
        ("only", "Only images with", spec.only, "Any value"),
        ("without", "Without images with", spec.without, "No value"),
    ]
    look: dict[str, Any] = {"searchable": True, "limit": 200, "comboboxProps": _WIDE_MENU}
    return [
        dmc.MultiSelect(
            id=_option(name),
            label=label,
            data=options(chosen),
            value=list(chosen),
            placeholder=usual,
            **look,
        )
        for name, label, chosen, usual in fields
    ]


def _advanced(spec: RunSpec) -> list[Component]:
    size = "{}x{}".format(*spec.input_size) if spec.input_size else ""
    split = spec.split_column
    return [
        _select(
            "preset",
            "Recipe",
            {"default": "Cross-validated (default)", "paper": "As in the paper"},
            spec.preset,
        ),
        _select(
            "split_column",
            "Split by column",
            [split] if split else [],
            split,
            placeholder="At random, by specimen",
            clearable=True,
        ),
        _number(
            "test_fraction",
            "Share of specimens to hold out",
            spec.test_fraction,
            placeholder="0.25",
            min=0.01,
            max=0.99,
            step=0.05,
        ),
        _number("seed", "Seed", spec.seed, min=0, allowDecimal=False),
        _text(
            "pooling", "Pooling", spec.pooling.removeprefix("auto"), "auto, flatten, global or 4x8"
        ),
        _number(
            "shrinkage",
            "Shrinkage",
            spec.shrinkage,
            min=0.001,
            max=0.999,
            step=0.05,
            placeholder="By cross-validation",
        ),
        _text("input_size", "Input size", size, "auto, or such as 64x128"),
        _select(
            "fit",
            "Other shapes",
            {"pad": "Pad to the input size", "stretch": "Stretch to the input size"},
            spec.fit,
        ),
        _select(
            "shifts",
            "Augmentation",
            {"false": "None", "true": "The paper's nine shifts"},
            str(spec.shifts).lower(),
        ),
        _select(
            "precision",
            "Precision",
            {
                "auto": "Fastest here",
                "float32": "float32",
                "bfloat16": "bfloat16",
                "float16": "float16",
            },
            spec.precision,
        ),
        _text("weights", "Weights file on the server", spec.weights or "", "The published weights"),
    ]


def _option(name: str) -> dict[str, str]:
    return {"option": name}


def _select(name: str, label: str, choices: Choices, value: str | None, **look: Any) -> Component:
    return dmc.Select(
        id=_option(name),
        label=label,
        data=options(choices),
        value=value,
        allowDeselect=False,
        **look,
    )


def _text(name: str, label: str, value: str, placeholder: str, **look: Any) -> Component:
    return dmc.TextInput(
        id=_option(name), label=label, value=value, placeholder=placeholder, debounce=True, **look
    )


def _number(name: str, label: str, value: float | None, **look: Any) -> Component:
    return dmc.NumberInput(
        id=_option(name), label=label, value="" if value is None else value, **look
    )


def _dataset_names() -> list[str]:
    stored = [record.name for record in reversed(list_datasets(services.home()))]
    return list(dict.fromkeys([*stored, *BUILTIN_DATASETS]))


def _columns_of(name: str) -> tuple[list[str], list[str], list[str], str | None]:
    """A dataset's columns, its subsets, its split columns and its official split."""
    if name not in {record.name for record in list_datasets(services.home())}:
        builtin = BUILTIN_DATASETS.get(name)
        return (
            [],
            [],
            list(builtin.split_columns) if builtin else [],
            builtin.official_split if builtin else None,
        )
    dataset = open_dataset(services.home(), name)
    table = dataset.metadata.assign(
        **{} if "class" in dataset.metadata else {"class": dataset.classes}
    )
    few = {
        column: tidy(cells).unique()
        for column, cells in table.items()
        if cells.nunique() <= _MOST_SUBSET_VALUES
    }
    subsets = [
        f"{column}={value}"
        for column, values in few.items()
        for value in in_natural_order(values)
        if value
    ]
    splits = [column for column, values in few.items() if "test" in map(str.lower, values)]
    return list(dataset.metadata), subsets, splits, dataset.record.labelling.official_split


def _read_spec(values: dict[str, Any]) -> RunSpec:
    if not values["dataset"]:
        raise UserError("Choose a dataset.")
    given = {name: None if value == "" else value for name, value in values.items()}
    timm_name = (given.pop("timm_name") or "").strip().removeprefix(TIMM_PREFIX)
    if given["network"] == TIMM_PREFIX:
        if not timm_name:
            raise UserError("Name a timm model, such as resnet50.a1_in1k.")
        given["network"] += timm_name
    return RunSpec.checked(**given)


def _architecture(spec: RunSpec) -> Architecture:
    task = "cnnlda_app.pipeline.inputs:describe_input"
    return services.jobs().ask(task, home=services.home(), spec=spec)[1]


@callback(Output(_option("timm_name"), "display"), Input(_option("network"), "value"))
def _offer_timm_name(network: str) -> str:
    return "block" if network == TIMM_PREFIX else "none"


# An input size belongs to its dataset, and a weights file to its network.
for _dependent, _owner in (("input_size", "dataset"), ("weights", "network")):
    clientside_callback(
        "() => ''",
        Output(_option(_dependent), "value"),
        Input(_option(_owner), "value"),
        prevent_initial_call=True,
    )


@callback(
    [Output(_option(name), "data") for name in _COLUMN_OPTIONS],
    [Output(_option(name), "value") for name in _COLUMN_OPTIONS],
    Output(_option("split_column"), "placeholder"),
    Input(_option("dataset"), "value"),
)
def _offer_columns(name: str) -> list[Any]:
    values: list[Any] = (
        [[], [], [], None] if ctx.triggered_id else [no_update] * len(_COLUMN_OPTIONS)
    )
    columns, subsets, splits, official = _columns_of(name)
    usual = "Its official split" if official else "At random, by specimen"
    return [*map(options, (columns, subsets, subsets, splits)), *values, usual]


@callback(
    Output("layers", "data"),
    Output("layers", "value"),
    Output("layers", "placeholder"),
    Output("layers", "error"),
    *(Input(_option(name), "value") for name in _INPUT_OPTIONS),
    State("layers", "value"),
)
def _offer_layers(*values: Any) -> tuple[Any, Any, str, str | None]:
    try:
        spec = _read_spec(dict(zip(_INPUT_OPTIONS, values, strict=False)))
        architecture = _architecture(spec)
    except UserError as error:
        return no_update, no_update, "", str(error)
    offered = [layer for layer in architecture.layers if layer.is_block or layer.name in values[-1]]
    menu = [
        {"value": layer.name, "label": short_name(layer.name), "shape": layer.shape}
        for layer in offered
    ]
    kept = [layer.name for layer in offered if layer.name in values[-1]]
    return menu, kept, short_name(default_layer(spec, architecture).name), None


@callback(
    Output(GO_TO, "data", allow_duplicate=True),
    Output("form-problem", "children"),
    Input("run", "n_clicks"),
    State({"option": ALL}, "value"),
    State("layers", "value"),
    prevent_initial_call=True,
)
def _run(clicks: int | None, values: list[Any], layers: list[str]) -> Any:
    if not clicks:
        return no_update
    names = [field["id"]["option"] for field in ctx.states_list[0]]
    try:
        spec = _read_spec(dict(zip(names, values, strict=True)))
    except UserError as error:
        return no_update, problem(error)
    return link("explore", job=submit_run(services.jobs(), spec, layers).id), None
