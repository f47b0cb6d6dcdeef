"""The fields that the forms of a run and of a sweep share, and the job that they start."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from dash import Input, Output, callback, clientside_callback, ctx, html, no_update
from dash.development.base_component import Component

from cnnlda_app.catalogue import BUILTIN_DATASETS, METHODS, find_network
from cnnlda_app.data.labels import tidy, with_class
from cnnlda_app.errors import UserError
from cnnlda_app.figures.style import in_natural_order
from cnnlda_app.jobs.records import Job
from cnnlda_app.spec import RunSpec
from cnnlda_app.store.datasets import list_datasets, open_dataset
from cnnlda_app.store.runs import RunRecord
from cnnlda_app.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import Choices, options

WIDE_MENU: Any = {"width": 340, "position": "right-start", "shadow": "md"}
_BASIC_OPTIONS = {"dataset", "network", "layer", "method", "class_columns", "only", "without"}
_COLUMN_OPTIONS = ("class_columns", "only", "without", "each", "split_column")
_MOST_SUBSET_VALUES = 300


def form(spec: RunSpec, own: Sequence[Component], button: Component) -> Component:
    """A form filled in with a spec, around a page's own fields and its button."""
    subset = [html.Summary("Classes and subset"), dmc.Stack(_subset(spec), gap="xs")]
    advanced = [html.Summary("Advanced"), dmc.Stack(_advanced(spec), gap="xs")]
    return html.Aside(
        [
            select("dataset", "Dataset", _dataset_names(), spec.dataset),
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


def values_of(states: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """By option, from a callback's record of all fields."""
    return {field["id"]["option"]: field.get("value") for field in states}


def read_spec(values: dict[str, Any]) -> RunSpec:
    """The spec in a form's values, where an empty one means the default."""
    if not values["dataset"]:
        raise UserError("Choose a dataset.")
    return RunSpec.checked(**{name: value for name, value in values.items() if value != ""})


def submit(
    spec: RunSpec,
    *,
    networks: Sequence[str],
    layers: Sequence[str] | None,
    each: str | None = None,
    methods: Sequence[str] = (),
    seeds: Sequence[int] = (),
) -> Job:
    """Queue runs of the named layers: of the best for an empty list, and of all for None."""
    parts = [spec.subject, *(find_network(name).title for name in networks)]
    if layers != []:
        parts.append(
            "every layer"
            if layers is None
            else layers[0]
            if len(layers) == 1
            else count(len(layers), "layer")
        )
    title = ", ".join([*parts, *[f"each {each}"] * bool(each)])
    arguments = {
        "spec": spec.model_dump(mode="json"),
        "networks": networks,
        "layers": layers,
        "each": each,
        "methods": methods,
        "seeds": seeds,
    }
    page = "compare" if each or methods or layers is None else "explore"
    return services.start("run", arguments, title=title, page=page)


def is_of_numbers(name: str) -> bool:
    """Whether a dataset has columns of numbers in place of images."""
    if name in BUILTIN_DATASETS:
        return not BUILTIN_DATASETS[name].image_shapes
    return any(
        r.labelling.measure_columns for r in list_datasets(services.home()) if r.name == name
    )


def present_names() -> dict[str, str]:
    """By id, what each dataset is called now."""
    return {record.id: record.name for record in list_datasets(services.home())}


def present_spec(run: RunRecord) -> RunSpec:
    """A run's spec, under its dataset's present name."""
    return run.spec.model_copy(
        update={"dataset": present_names().get(run.dataset_id, run.spec.dataset)}
    )


def subset_choices(facts: pd.DataFrame) -> list[str]:
    """Every "COLUMN=VALUE" of the columns that have few values."""
    few = {name: cells for name, cells in facts.items() if cells.nunique() <= _MOST_SUBSET_VALUES}
    return [
        f"{name}={value}"
        for name, cells in few.items()
        for value in in_natural_order(tidy(cells.drop_duplicates()).unique())
        if value
    ]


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
        select(
            "svm",
            "Linear SVM",
            {"true": "Score it too", "false": "No"},
            None if spec.svm is None else str(spec.svm).lower(),
            placeholder="For all but LDA",
            clearable=True,
        ),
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
        select(
            "mirror",
            "Mirror images",
            {"true": "Average with them", "false": "Never"},
            None if spec.mirror is None else str(spec.mirror).lower(),
            placeholder="Try on the best layer",
            clearable=True,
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


def _number(name: str, label: str, value: float | None, **look: Any) -> Component:
    return dmc.NumberInput(
        id=option(name), label=label, value="" if value is None else value, **look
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
    subsets = subset_choices(with_class(dataset.metadata, dataset.classes))
    splits = [each[: -len("=test")] for each in subsets if each.lower().endswith("=test")]
    return list(dataset.metadata), subsets, splits, dataset.record.labelling.official_split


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
    columns, subsets, splits, official = _columns_of(name)
    usual = "Its official split" if official else "At random, by specimen"
    return [*map(options, (columns, subsets, subsets, columns, splits)), *values, usual]
