"""How a run was made: what the network saw, and the settings that were compared."""

from collections.abc import Sequence

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component

from cnnlda_app.figures.search import search_plot
from cnnlda_app.runs.records import Setting
from cnnlda_app.runs.store import Run
from cnnlda_app.util.text import figure
from cnnlda_app.web.downloads import download_link
from cnnlda_app.web.photos import input_address
from cnnlda_app.web.widgets import graph, panel

_SHOWN_INPUTS = 48


def inputs_tab(run: Run) -> Component:
    """Examples of each class, exactly as they were framed."""
    framing = run.record.framing
    if framing is None:
        return panel("What the network sees", "This run is of a table of numbers, with no images.")
    examples = run.points.groupby("class").head(max(1, _SHOWN_INPUTS // len(run.record.classes)))
    fitted = "padded with their own border colour" if framing.fit == "pad" else "stretched"
    tiles = [
        html.Div(
            [html.Img(src=input_address(run.id, image_id), alt=""), html.Span(name)],
            className="tile",
        )
        for image_id, name in examples["class"].sort_values().head(_SHOWN_INPUTS).items()
    ]
    return panel(
        "What the network sees",
        f"{run.record.treatment} They are resized and {fitted} to "
        f"{framing.size[0]} × {framing.size[1]} pixels.",
        html.Div(tiles, className="gallery"),
    )


def choices_tab(run: Run) -> Component:
    """The contenders, best first, and any layers that were tried on a sample before them."""
    record = run.record
    contenders = [setting for setting in record.search if setting.log_loss is not None]
    why = record.reason or "There was nothing to choose between."
    panels = [
        panel(
            "What was chosen, and why",
            why,
            _table(contenders, record.setting),
            controls=download_link(f"{run.id}/settings_tried.csv"),
        )
    ]
    if len(record.search) > 1:
        plot = graph("search", 300, search_plot(record))
        panels.append(panel("The search", "Out-of-fold accuracy, on the chosen layer.", plot))
    if record.screening:
        first = "Layers were first tried on a sample of the training images, or with LDA."
        panels.append(panel("The first round", first, _table(record.screening, None)))
    return html.Div(panels, className="side-by-side")


def _table(settings: Sequence[Setting], chosen: Setting | None) -> Component:
    head = ["Layer", "Pooling", "Parameters", "Log loss", "Accuracy"]
    body = [
        [
            _name(each, is_chosen=each == chosen),
            each.pooling,
            each.parameters,
            figure(each.log_loss),
            f"{figure(each.accuracy)} ± {figure(each.standard_error)}",
        ]
        for each in sorted(settings, key=lambda each: each.rank)
    ]
    return dmc.Table(data={"head": head, "body": body}, fz="xs", mt="xs")


def _name(setting: Setting, *, is_chosen: bool) -> str:
    name = f"{setting.layer}, mirrored" if setting.mirrored else setting.layer
    return f"✓ {name}" if is_chosen else name
