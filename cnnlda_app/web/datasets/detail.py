"""One dataset: its classes, images, labelling and reports, and what can be done to it."""

from functools import partial
from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, ctx, dcc, html, no_update
from dash.development.base_component import Component

from cnnlda_app.catalogue import AS_GIVEN, BUILTIN_DATASETS, COLUMNS
from cnnlda_app.data.importing import read_reports
from cnnlda_app.data.store import edits
from cnnlda_app.data.store.copies import copy_groups
from cnnlda_app.data.store.datasets import StoredDataset, load_dataset
from cnnlda_app.errors import UserError
from cnnlda_app.spec import RunSpec
from cnnlda_app.util.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import GO_TO, PageView, control, link, remember, state
from cnnlda_app.web.datasets.classes import class_tiles
from cnnlda_app.web.datasets.editor import image_editor
from cnnlda_app.web.datasets.groups import copies_view
from cnnlda_app.web.datasets.history import EDITED, UNDONE, undo_bar
from cnnlda_app.web.datasets.labelling import labelling_form
from cnnlda_app.web.datasets.outlines.sheet import outline_sheet
from cnnlda_app.web.datasets.report import report_view
from cnnlda_app.web.photos import photo_address
from cnnlda_app.web.starting import submit
from cnnlda_app.web.widgets import panel, problem

_SECTIONS = {
    "overview": "Overview",
    "outlines": "Outlines",
    "images": "Images and labels",
    "labelling": "Columns and relations",
}


def dataset_detail(view: PageView, dataset: StoredDataset) -> list[Any]:
    """The heading with its actions, and the tabs."""
    record, naming = dataset.record, "Edit a copy" if dataset.is_builtin else "Rename"
    button = partial(dmc.Button, variant="default")
    add = dcc.Link(button("Add images", tabIndex=-1), link("datasets", into=record.id))
    actions = [
        dcc.Link(dmc.Button("Analyse", tabIndex=-1), link("explore", dataset=record.name)),
        None if dataset.is_builtin or record.labelling.measure_columns else add,
        button("Compare kernel projections", id="project")
        if record.labelling.measure_columns
        else None,
        button(naming, id="open-naming"),
        button("Delete", id="open-deletion"),
    ]
    title = html.Div([html.Div(_title(dataset), id="dataset-title"), undo_bar()])
    sections = dict(_SECTIONS)
    if record.labelling.measure_columns:
        del sections["outlines"]
    tabs = dmc.TabsList([dmc.TabsTab(label, value=value) for value, label in sections.items()])
    proposed = f"{record.name} copy" if dataset.is_builtin else record.name
    name = dmc.TextInput(id="new-name", label="New name", value=proposed)
    warning = f"This deletes {record.name} and its images from cnnlda. It cannot be undone. "
    return [
        remember("job", None),
        remember("dataset", record.id),
        dcc.Store(id="image-search", data=view.text("find")),
        html.Div([title, dmc.Group(actions, gap="xs", align="start")], className="run-heading"),
        dmc.Tabs(tabs, id=control("section"), value=view.choice("section", sections)),
        html.Div(id="dataset-section"),
        outline_sheet(view, dataset),
        dmc.Modal(
            dmc.Stack(
                [name, html.Div(id="naming-problem"), dmc.Button("Save", id="save-name")], gap="xs"
            ),
            id="naming",
            title=naming,
        ),
        dmc.Modal(
            dmc.Stack(
                [
                    dmc.Text(warning + "Its runs stay, without photographs."),
                    dmc.Button("Delete for good", id="delete", color="red"),
                ]
            ),
            id="deletion",
            title="Delete this dataset?",
        ),
    ]


def _title(dataset: StoredDataset) -> list[Component]:
    credit = f". {BUILTIN_DATASETS[dataset.record.id].credit}" if dataset.is_builtin else ""
    counts = html.P(dataset.labelled.counts + credit, className="hint")
    return [html.H1(dataset.record.name), counts]


def _copies(dataset: StoredDataset) -> Component | None:
    copies = copy_groups(dataset, search=False)
    repeated = dataset.images["file"][copies.duplicated(keep=False)]
    groups = [files for _, files in repeated.groupby(copies, sort=False)]
    if not groups:
        return None
    return panel(
        f"Copies ({count(len(groups), 'group')})",
        "These seem to be one photograph each, so they stay on one side of every split.",
        *copies_view(groups, partial(photo_address, dataset.record.id)),
    )


def _overview(dataset: StoredDataset) -> list[Component | None]:
    included = ~dataset.images["excluded"]
    tiles = class_tiles(
        dataset.classes[included],
        dataset.specimens[included],
        partial(photo_address, dataset.record.id),
    )
    try:
        reports = read_reports(dataset)
    except UserError as error:
        return [problem(error), panel("Classes", "", tiles)]
    download = [
        dmc.Button("Download the report", id="download-report", variant="default", size="xs"),
        dcc.Download(id="report-file"),
    ]
    return [
        panel(
            "Last import", reports[-1].headline + ".", report_view(reports[-1]), controls=download
        )
        if reports
        else None,
        panel("Classes", "Without any images that you have excluded.", tiles),
        _copies(dataset),
    ]


@callback(
    Output("dataset-title", "children"),
    Input(EDITED, "data"),
    Input(UNDONE, "data"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _renew_title(_edit: Any, _undone: Any, dataset_id: str) -> Any:
    return _title(load_dataset(services.home(), dataset_id))


@callback(
    Output("dataset-section", "children"),
    Input(control("section"), "value"),
    Input(UNDONE, "data"),
    State(state("dataset"), "data"),
    State("image-search", "data"),
    State("edit-search", "value", allow_optional=True),
)
def _open_section(
    section: str, _undone: Any, dataset_id: str, asked: str, typed: str | None
) -> Any:
    if section == "outlines":  # which is always laid out, so that it keeps its place
        return None
    dataset = load_dataset(services.home(), dataset_id)
    if section == "images":
        content: list[Any] = [image_editor(dataset, asked if typed is None else typed)]
    else:
        content = [labelling_form(dataset)] if section == "labelling" else _overview(dataset)
    return html.Div(content, className="stacked", key=f"{section} {dataset.record.table}")


@callback(
    Output("report-file", "data"),
    Input("download-report", "n_clicks"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _download_report(_clicks: int, dataset_id: str) -> Any:
    report = read_reports(load_dataset(services.home(), dataset_id))[-1]
    return dcc.send_bytes(report.as_csv(), "import-report.csv")


@callback(
    Output("naming", "opened"),
    Output("deletion", "opened"),
    Input("open-naming", "n_clicks"),
    Input("open-deletion", "n_clicks"),
    prevent_initial_call=True,
)
def _ask(*_clicks: int) -> tuple[bool, bool]:
    return ctx.triggered_id == "open-naming", ctx.triggered_id == "open-deletion"


@callback(
    Output(GO_TO, "data", allow_duplicate=True),
    Output("naming-problem", "children"),
    Input("save-name", "n_clicks"),
    Input("delete", "n_clicks"),
    State("new-name", "value"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _act(saves: int | None, deletions: int | None, name: str, dataset_id: str) -> Any:
    home = services.home()
    try:
        if deletions:
            edits.delete(home, dataset_id)
            return link("datasets"), None
        if not saves:
            return no_update
        if dataset_id in BUILTIN_DATASETS:
            dataset_id = edits.copy(home, dataset_id, name.strip()).record.id
        else:
            edits.rename(home, dataset_id, name.strip())
    except UserError as error:
        return no_update, problem(error)
    return link("datasets", dataset=dataset_id), None


@callback(
    Output(GO_TO, "data", allow_duplicate=True),
    Input("project", "n_clicks"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _project(clicks: int | None, dataset_id: str) -> Any:
    if not clicks:
        return no_update
    spec = RunSpec(dataset=load_dataset(services.home(), dataset_id).record.name, network=COLUMNS)
    methods = ["as-is", "kfda", "kpca", "skpca"]
    job = submit(spec, networks=[COLUMNS], layers=[AS_GIVEN], methods=methods)
    return link(job.page, job=job.id)
