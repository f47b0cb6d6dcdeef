"""The fields that the forms of a run and of a sweep share."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, callback, clientside_callback, ctx, html, no_update
from dash.development.base_component import Component

from cnnlda_app.catalogue import METHODS
from cnnlda_app.spec import RunSpec
from cnnlda_app.web.address import Choices, options
from cnnlda_app.web.offers import columns_of, dataset_names

WIDE_MENU: Any = {"width": 340, "position": "right-start", "shadow": "md"}
_BASIC_OPTIONS = {"dataset", "network", "layer", "method", "class_columns", "only", "without"}
_COLUMN_OPTIONS = ("class_columns", "only", "without", "each", "split_column")


def form(spec: RunSpec, own: Sequence[Component], button: Component) -> Component:
    """A form filled in with a spec, around a page's own fields and its button."""
    subset = [html.Summary("Classes and subset"), dmc.Stack(_subset(spec), gap="xs")]
    advanced = [html.Summary("Advanced"), dmc.Stack(_advanced(spec), gap="xs")]
    return html.Aside(
        [
            select("dataset", "Dataset", dataset_names(), spec.dataset),
            *own,
            select("method", "Method", {n: each.title for n, each in METHODS.items()}, spec.method),
            html.Details(subset, open=bool(spec.class_columns or spec.only or spec.without)),
            html.Details(
                advanced, open=bool(spec.model_dump(exclude_defaults=True).keys() - _BASIC_OPTIONS)
            ),
            html.Div([html.Div(id="form-problem"), button], className="form-end"),
        ],
        className="form",
    )


def _subset(spec: RunSpec) -> list[Component]:
    fields = [
        ("class_columns", "Class columns", spec.class_columns, "The dataset's own"),
        ("only", "Only images with", spec.only, "Any value"),
        ("without", "Without images with", spec.without, "No value"),
    ]
    look: dict[str, Any] = {"searchable": True, "limit": 200, "comboboxProps": WIDE_MENU}
    menus = [
        dmc.MultiSelect(
            id=option(name),
            label=label,
            data=options(chosen),
            value=list(chosen),
            placeholder=usual,
            **look,
        )
        for name, label, chosen, usual in fields
    ]
    apart = select(
        "each",
        "Run apart and compare, by",
        [],
        None,
        placeholder="Such as the view",
        clearable=True,
    )
    return [*menus, apart]


def _advanced(spec: RunSpec) -> list[Component]:
    size = "{}x{}".format(*spec.input_size) if spec.input_size else ""
    split = spec.split_column
    return [
        select(
            "preset",
            "Recipe",
            {"default": "Cross-validated (default)", "paper": "As in the paper"},
            spec.preset,
        ),
        select(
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
        text(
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
        _number("delta", "Kernel δ", spec.delta, min=0, placeholder="By a grid search"),
        _number(
            "dimensions",
            "Dimensions",
            spec.dimensions,
            min=1,
            allowDecimal=False,
            placeholder="The method chooses",
        ),
        _yes_or_no("svm", "Linear SVM", spec.svm, "Score it too", "No", "For all but LDA"),
        text("input_size", "Input size", size, "auto, or such as 64x128"),
        select(
            "fit",
            "Other shapes",
            {"pad": "Pad to the input size", "stretch": "Stretch to the input size"},
            spec.fit,
        ),
        select(
            "background",
            "Background",
            {"keep": "Keep it", "blank": "Blank it, if plain"},
            spec.background,
        ),
        _yes_or_no(
            "mirror",
            "Mirror images",
            spec.mirror,
            "Average with them",
            "Never",
            "Try on the best layer",
        ),
        select(
            "shifts",
            "Augmentation",
            {"false": "None", "true": "The paper's nine shifts"},
            str(spec.shifts).lower(),
        ),
        select(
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
        text("weights", "Weights file on the server", spec.weights or "", "The published weights"),
    ]


def option(name: Any) -> dict[str, Any]:
    """The id of the field of a run option."""
    return {"option": name}


def select(name: str, label: str, choices: Choices, value: str | None, **look: Any) -> Component:
    """A menu for a run option."""
    return dmc.Select(
        id=option(name),
        label=label,
        data=options(choices),
        value=value,
        allowDeselect=False,
        **look,
    )


def text(name: str, label: str, value: str, placeholder: str, **look: Any) -> Component:
    """A line of text for a run option."""
    return dmc.TextInput(
        id=option(name), label=label, value=value, placeholder=placeholder, debounce=True, **look
    )


def _yes_or_no(
    name: str, label: str, value: bool | None, yes: str, no: str, usual: str
) -> Component:
    chosen = None if value is None else str(value).lower()
    return select(
        name, label, {"true": yes, "false": no}, chosen, placeholder=usual, clearable=True
    )


def _number(name: str, label: str, value: float | None, **look: Any) -> Component:
    return dmc.NumberInput(
        id=option(name), label=label, value="" if value is None else value, **look
    )


# An input size belongs to its dataset.
clientside_callback(
    "() => ''",
    Output(option("input_size"), "value"),
    Input(option("dataset"), "value"),
    prevent_initial_call=True,
)


@callback(
    [Output(option(name), "data") for name in _COLUMN_OPTIONS],
    [Output(option(name), "value") for name in _COLUMN_OPTIONS],
    Output(option("split_column"), "placeholder"),
    Input(option("dataset"), "value"),
)
def _offer_columns(name: str) -> list[Any]:
    values: list[Any] = (
        [[], [], [], None, None] if ctx.triggered_id else [no_update] * len(_COLUMN_OPTIONS)
    )
    columns, subsets, splits, official = columns_of(name)
    usual = "Its official split" if official else "At random, by specimen"
    return [*map(options, (columns, subsets, subsets, columns, splits)), *values, usual]
