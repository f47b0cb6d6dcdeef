"""One outline, large. assets/outlines.js turns clicks here into `OutlineEdit`s."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dash_mantine_components as dmc
from dash import (
    ClientsideFunction,
    Input,
    Output,
    State,
    callback,
    clientside_callback,
    ctx,
    dcc,
    html,
    no_update,
)
from dash.development.base_component import Component

from cnnlda_app.data.images import as_address
from cnnlda_app.data.preparation.corrections import point_on
from cnnlda_app.data.preparation.guide import Specimen
from cnnlda_app.data.store import corrections, edits
from cnnlda_app.data.store.corrections import OutlineEdit
from cnnlda_app.data.store.datasets import StoredDataset, load_dataset
from cnnlda_app.data.store.outlines import Outlines, open_outlines, require_outlines
from cnnlda_app.errors import UserError
from cnnlda_app.util.text import count
from cnnlda_app.web import services
from cnnlda_app.web.address import PageView, control, remember, state
from cnnlda_app.web.datasets.history import EDITED, UNDONE, edited, second_undo_bar
from cnnlda_app.web.datasets.outlines.job import PREPARED
from cnnlda_app.web.datasets.outlines.listing import PAGE_SIZE, listed_ids, neighbour, remark
from cnnlda_app.web.datasets.outlines.pictures import (
    notable_parts,
    outlined_photograph,
    part_address,
)
from cnnlda_app.web.widgets import problem

LEGEND = html.Div(
    [
        html.Span("Organism", className="kept"),
        html.Span("Found, and left out", className="dropped"),
    ],
    className="outline-legend hint",
)
_SHOWN = state("outline")
_TURNS = (90, 10, 1, -1, -10, -90)
_EXCLUDE = "Exclude from runs"
_MAX_PARTS, _MAX_EXAMPLES = 12, 8


def outline_editor(view: PageView, dataset: StoredDataset) -> Component:
    """Closed until the address names an image."""
    button = partial(dmc.Button, size="xs", variant="default")
    turns = [
        _action(
            f"{'↺' if degrees > 0 else '↻'} {abs(degrees)}°",
            OutlineEdit(turn=degrees),
            title=f"Turn {abs(degrees)}° {'anticlockwise' if degrees > 0 else 'clockwise'}",
        )
        for degrees in _TURNS
    ]
    turns += [_action("180°", OutlineEdit(turn=180)), _action("Flip", OutlineEdit(flip=True))]
    result = [
        html.Div(id="outline-result", className="outline-result"),
        html.Fieldset(turns, id="outline-turns", className="outline-buttons"),
        html.Div(id="outline-actions", className="outline-buttons"),
    ]
    advice = (
        "This dataset is built in. To correct it, close this and press “Edit a copy”."
        if dataset.is_builtin
        else "Click a part of the photograph to keep or drop it."
    )
    photograph = [
        html.Div(id="outline-photograph"),
        dmc.Group([LEGEND, html.Span(advice, className="hint")], justify="space-between"),
    ]
    footer = [
        html.Div(second_undo_bar(), style={"flex": 1}),
        button(_EXCLUDE, id="outline-exclude", disabled=dataset.is_builtin),
        button("← Previous", id="outline-previous"),
        button("Next →", id="outline-next"),
    ]
    content = [
        html.Div([html.Div(photograph), html.Div(result)], className="outline-panes"),
        html.Div(id="outline-parts", className="outline-parts"),
    ]
    confirmation = [
        html.Div(id="outline-reach"),
        dmc.Button("Drop it everywhere", id="outline-confirm"),
    ]
    return html.Div(
        [
            dmc.Modal(
                [
                    html.Fieldset(content, id="outline-tools", disabled=dataset.is_builtin),
                    dmc.Group(footer, gap=6, mt="xs", wrap="nowrap"),
                    html.Div(id="outline-problem"),
                ],
                id="outline-editor",
                size=1240,
                yOffset=16,
                closeButtonProps={"aria-label": "Close"},
            ),
            dmc.Modal(
                dmc.Stack(confirmation),
                id="outline-asking",
                title="Drop this part in every image?",
                size=720,
                zIndex=250,
            ),
            remember("outline", view.text("outline") or None),
            dcc.Store(id="outline-edit"),
        ]
    )


def _action(label: Any, edit: OutlineEdit, **options: Any) -> Component:
    options["data-edit"] = edit.model_dump_json(exclude_defaults=True)
    options.setdefault("className", "plain-button small")
    return html.Button(label, **options)


@dataclass(frozen=True)
class _Subject:
    """The image that the editor shows."""

    outlines: Outlines
    image_id: int

    @classmethod
    def find(cls, dataset_id: str, shown: str | None) -> "_Subject | None":
        if not (shown and shown.isdecimal() and len(shown) < 18):
            return None
        outlines = open_outlines(load_dataset(services.home(), dataset_id))
        return (
            cls(outlines, int(shown)) if outlines and int(shown) in outlines.found.index else None
        )

    def title(self) -> Component:
        dataset, (words, kind) = self.outlines.dataset, remark(self.outlines, self.image_id)
        name = dataset.classes[self.image_id] or "Unlabelled"
        file = dataset.images["file"][self.image_id].rpartition("/")[2]
        parts = [html.B(name), html.Span(file), html.Span(words, className=kind)]
        return html.Span(parts, className="outline-title")

    def photograph(self) -> Component:
        kept = self.outlines.kept(self.image_id)
        named: dict[str, Any] = {"data-image": str(self.image_id)}
        return html.Div(
            outlined_photograph(self.outlines, self.image_id, kept, is_large=True), **named
        )

    def result(self) -> list[Component]:
        images, specimen = self.outlines.cut(self.image_id)
        pictures: list[Component] = [html.Img(src=as_address(each), alt="") for each in images]
        if len(images) > 1:
            pictures = [
                _action(picture, OutlineEdit(pose=pose), className="tile", title="Choose this one")
                for picture, pose in zip(pictures, specimen.poses, strict=True)
            ]
        return [html.Div(pictures), html.P(self._facts(specimen), className="hint")]

    def actions(self) -> list[Component]:
        correction = self.outlines.dataset.correction(self.image_id)
        has_own = bool(correction.model_dump(exclude={"unwanted"}, exclude_defaults=True))
        return [
            _action(
                "Cut it out again" if correction.is_whole else "Leave whole",
                OutlineEdit(whole=not correction.is_whole),
                disabled=not self.outlines.outline(self.image_id).finding.parts,
            ),
            _action("Reset to what was found", OutlineEdit(reset=True), disabled=not has_own),
        ]

    def parts(self) -> list[Component]:
        """The largest parts, each with its buttons. Any other can be clicked in the photograph."""
        outline, kept = self.outlines.outline(self.image_id), self.outlines.kept(self.image_id)
        pixels = next(self.outlines.dataset.pixels([self.image_id]))
        cards: list[Component] = []
        for number in notable_parts(outline, kept)[:_MAX_PARTS]:
            points, is_kept = (point_on(outline, number),), number in kept
            toggle = OutlineEdit(drop=points) if is_kept else OutlineEdit(keep=points)
            buttons = [
                _action("Drop" if is_kept else "Keep", toggle),
                _action("Not this, anywhere", OutlineEdit(drop_everywhere=points)),
            ]
            picture = html.Img(src=part_address(pixels, outline, number), alt="")
            cards.append(html.Div([picture, *buttons], className="kept" if is_kept else "dropped"))
        return cards

    def _facts(self, specimen: Specimen) -> str:
        if len(specimen.poses) > 1:
            return "It could lie in any of these ways, so runs average them. Click the right one."
        if specimen.kept:
            sizes = f"Length {specimen.length:,.0f} px, area {specimen.area:,.0f} px"
            return f"What the network sees. {sizes}."
        return "The network sees the whole photograph, background and all."


def _reach(dataset_id: str, image_id: int, asked: OutlineEdit) -> list[Component | None]:
    """How many images lose a part that is dropped everywhere, and what becomes of some."""
    dataset = load_dataset(services.home(), dataset_id)
    reached = corrections.plan(dataset, [image_id], asked).reached
    outlines = require_outlines(dataset)
    sentence = (
        f"This changes {len(reached):,} of {count(len(outlines.found), 'image')}, in which a part "
        "of like colours and shape is now kept. Later additions, and images that you identify, "
        "lose such parts too."
    )
    gravest = [each for each, (old, new) in reached.items() if old and old[0] not in new]
    warning = f"In {len(gravest):,} it is the main part. Make sure that it is not the organism."
    examples = list(dict.fromkeys([*gravest[: _MAX_EXAMPLES // 2], *reached]))[:_MAX_EXAMPLES]
    pictures = [outlined_photograph(outlines, each, reached[each][1]) for each in examples]
    return [
        dmc.Text(sentence, size="sm"),
        dmc.Alert(warning, color="yellow", p="xs", mt="xs") if gravest else None,
        html.Div(pictures, className="outline-examples"),
        dmc.Group([html.Span("As they would be:", className="hint"), LEGEND]) if pictures else None,
    ]


@callback(
    Output("outline-editor", "opened"),
    Output("outline-editor", "title"),
    Output("outline-photograph", "children"),
    Output("outline-result", "children"),
    Output("outline-actions", "children"),
    Output("outline-parts", "children"),
    Output("outline-turns", "disabled"),
    Output("outline-exclude", "children"),
    Output("outline-problem", "children"),
    Input(_SHOWN, "data"),
    Input(PREPARED, "data"),
    Input(EDITED, "data"),
    Input(UNDONE, "data"),
    State(control("section"), "value"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _show(shown: str | None, *rest: Any) -> Any:
    *_, section, dataset_id = rest
    if section != "outlines" or not (subject := _Subject.find(dataset_id, shown)):
        return False, *[no_update] * 8
    outlines, image_id = subject.outlines, subject.image_id
    return (
        True,
        subject.title(),
        subject.photograph(),
        subject.result(),
        subject.actions(),
        subject.parts(),
        not outlines.kept(image_id),
        "Take back in" if outlines.dataset.images["excluded"][image_id] else _EXCLUDE,
        None,
    )


@callback(
    Output(EDITED, "data", allow_duplicate=True),
    Output("outline-problem", "children", allow_duplicate=True),
    Output("outline-asking", "opened"),
    Output("outline-reach", "children"),
    Input("outline-edit", "data"),
    Input("outline-confirm", "n_clicks"),
    State(state("dataset"), "data"),
    running=[(Output("outline-tools", "className"), "busy", "")],
    prevent_initial_call=True,
)
def _correct(clicked: dict[str, Any] | None, _confirmations: int | None, dataset_id: str) -> Any:
    if not clicked:
        return no_update
    try:
        image_id, asked = int(clicked["image"]), OutlineEdit.checked(**clicked["edit"])
        if asked.drop_everywhere and ctx.triggered_id != "outline-confirm":
            return no_update, None, True, _reach(dataset_id, image_id, asked)
        corrections.correct(services.home(), dataset_id, [image_id], asked)
    except UserError as error:
        return no_update, problem(error), False, no_update
    return edited(), no_update, False, no_update


@callback(
    Output(EDITED, "data", allow_duplicate=True),
    Input("outline-exclude", "n_clicks"),
    State("outline-exclude", "children"),
    State(_SHOWN, "data"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _exclude(clicks: int | None, label: str, shown: str | None, dataset_id: str) -> Any:
    if not (clicks and shown):
        return no_update
    edits.set_excluded(services.home(), dataset_id, [int(shown)], label == _EXCLUDE)
    return edited()


@callback(
    Output(_SHOWN, "data"),
    Output("outline-page", "value", allow_duplicate=True),
    Input("outline-previous", "n_clicks"),
    Input("outline-next", "n_clicks"),
    State(_SHOWN, "data"),
    State("outline-page", "value"),
    State(control("show"), "value"),
    State(control("search"), "value"),
    State(state("dataset"), "data"),
    prevent_initial_call=True,
)
def _step(backs: int | None, forwards: int | None, shown: str | None, *rest: Any) -> Any:
    page, show, search, dataset_id = rest
    if not (backs or forwards) or not (subject := _Subject.find(dataset_id, shown)):
        return no_update
    ids = listed_ids(subject.outlines, show, search)
    step = 1 if ctx.triggered_id == "outline-next" else -1
    if (position := neighbour(subject.outlines, ids, subject.image_id, step)) is None:
        return None, no_update
    its_page = position // PAGE_SIZE + 1
    return str(ids[position]), no_update if its_page == page else its_page


clientside_callback(
    ClientsideFunction("cnnlda", "leaveOutline"),
    Input("outline-editor", "opened"),
    State(_SHOWN, "data"),
    prevent_initial_call=True,
)
clientside_callback(
    "isAsking => !isAsking",  # or else Escape would close both dialogs
    Output("outline-editor", "closeOnEscape"),
    Input("outline-asking", "opened"),
)
