"""The scores, each with what it means and which way is better."""

import dash_mantine_components as dmc
from dash import Input, Output, callback, html
from dash.development.base_component import Component

from cnnlda_app.data.relations import OTHER, SAME_CLASS
from cnnlda_app.runs.scores import SCORES, explain_confusion
from cnnlda_app.runs.store import Run, load_run
from cnnlda_app.stats.scores import Confusion, Scores
from cnnlda_app.util.text import figure
from cnnlda_app.web import services
from cnnlda_app.web.address import PageView, control
from cnnlda_app.web.explore.photography import photography_place


def score_cards(view: PageView, run: Run, controls: Component) -> Component:
    """The cards, and menus for the two relations that confusion compares."""
    names = list(run.scores.confusion_between)
    menus = [
        dmc.Text("Confusion of", size="xs", c="dimmed"),
        view.select("near", "Nearer relation", names, names[1] if len(names) > 2 else None, w=140),
        dmc.Text("pairs with", size="xs", c="dimmed"),
        view.select("far", "Farther relation", names, OTHER, w=140),
        dmc.Text("pairs", size="xs", c="dimmed"),
    ]
    return html.Div(
        [
            html.Div(id="cards", className="cards"),
            photography_place(),
            dmc.Group(
                [dmc.Group(menus, gap=6), controls], justify="space-between", align="start", mt=8
            ),
        ]
    )


def _cards(scores: Scores, near: str, far: str) -> list[Component]:
    confusion = scores.confusion_between.get(near, {}).get(far) or Confusion(
        centroids=None, images=None
    )
    accuracies = f"balanced {figure(scores.balanced_accuracy)}"
    if scores.svm_accuracy is not None:
        accuracies += f", SVM {figure(scores.svm_accuracy)}"
    no_pairs = "no such pairs" if scores.axes else "no axes"
    no_class_pairs = "needs a relation" if near == SAME_CLASS else no_pairs
    by_direction = "too few test images" if scores.axes and scores.within_class_sd is None else ""
    if scores.least_line_sd is not None:
        by_direction = f"{scores.least_line_sd:.2f} to {scores.most_line_sd:.2f} by direction"

    def overlap(items: str) -> str:
        if near == far:
            return "Choose two different relations below."
        return explain_confusion(near, far, items)

    return [
        _card("accuracy", scores.accuracy, accuracies),
        _card(
            "confusion_centroids",
            confusion.centroids,
            no_class_pairs if confusion.centroids is None else "",
            overlap("class"),
        ),
        _card(
            "confusion_images",
            confusion.images,
            no_pairs if confusion.images is None else "",
            overlap("image"),
        ),
        _card(
            "centroid_shift",
            scores.centroid_shift,
            f"corrected {figure(scores.corrected_centroid_shift)}",
        ),
        _card("within_class_sd", scores.within_class_sd, by_direction),
    ]


def _card(name: str, value: float | None, aside: str, explanation: str | None = None) -> Component:
    title, explanation = SCORES[name].title, explanation or SCORES[name].explanation
    number = html.Div([html.B(figure(value)), html.Span(aside)], className="score")
    return html.Div(
        [html.H2(title), number, html.P(explanation, className="hint")], className="panel card"
    )


@callback(
    Output("cards", "children"),
    Input(control("run"), "value"),
    Input(control("near"), "value"),
    Input(control("far"), "value"),
)
def _show_cards(run_id: str, near: str, far: str) -> list[Component]:
    return _cards(load_run(services.home(), run_id).scores, near, far)
