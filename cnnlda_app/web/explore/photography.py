"""The card that says whether photography puts the result at risk."""

import dash_mantine_components as dmc
from dash import Input, Output, callback, html
from dash.development.base_component import Component

from cnnlda_app.runs.photography import MARKED, MARKING, Photography
from cnnlda_app.runs.store import Run, load_run
from cnnlda_app.util.text import count, figure
from cnnlda_app.web import services
from cnnlda_app.web.address import control
from cnnlda_app.web.downloads import download_link

_NAMED_PAIRS = 2


def photography_place() -> Component:
    """Room for the card. A table of numbers leaves it empty."""
    return html.Div(id="photography")


def _card(run: Run) -> Component | None:
    if run.record.framing is None:
        return None
    if (found := run.record.photography) is None:
        advice = "Photography was not measured when this run was made. Run it again to see."
        return html.P(advice, className="hint")
    aside = f"chance {figure(found.chance)}"
    if found.distance_correlation is not None:
        aside += f", distances correlate {found.distance_correlation:.2f}"
    number = html.Div([html.B(figure(found.accuracy)), html.Span(aside)], className="score")
    meaning = html.P("Accuracy with the organism taken out. Near chance is best.", className="hint")
    verdict = [html.P(found.sentence, className="verdict"), _marked(found)]
    return html.Div(
        [
            html.Div([html.H2("Photography"), number, meaning]),
            html.Div([*verdict, html.Details([html.Summary("Details"), _details(run, found)])]),
        ],
        id="photography-card",
        className=f"panel photography {found.risk}",
    )


def _marked(found: Photography) -> Component | None:
    if not found.pairs:
        return None
    named = "; ".join(f"{pair.class_a} and {pair.class_b}" for pair in found.pairs[:_NAMED_PAIRS])
    rest = found.marked_pairs - _NAMED_PAIRS
    more = f"; and {rest:,} more" if rest > 0 else ""
    return html.P(f"Pairs that {MARKED} (× on the heatmap): {named}{more}.", className="hint")


def _details(run: Run, found: Photography) -> Component:
    scores = [[name, *map(figure, values)] for name, *values in found.scores]
    pairs = [[p.class_a, p.class_b, figure(p.looks), figure(p.photography)] for p in found.pairs]
    method = (
        f"Measured on {count(found.images, 'image')} with the run's own split, from the colour and "
        "texture round the organism, and from each file's camera, date, exposure, size and "
        "colour mode. The organism's outline and a crop's proportions are left out."
    )
    content = [
        html.P(method, className="hint"),
        dmc.Table(data={"head": ["Score", "Value", "Chance", "p"], "body": scores}, fz="xs"),
    ]
    if pairs:
        head = ["Marked pair", "", "SDs in looks", "SDs in photography"]
        table = dmc.Table(data={"head": head, "body": pairs}, fz="xs")
        content += [html.P(MARKING, className="hint"), table]
    links = [
        download_link(f"{run.id}/photography.csv", "Scores"),
        download_link(f"{run.id}/class_pairs.csv", "All pairs"),
    ]
    return dmc.Stack([*content, dmc.Group(links, gap=6)], gap="xs")


@callback(Output("photography", "children"), Input(control("run"), "value"))
def _show_card(run_id: str) -> Component | None:
    return _card(load_run(services.home(), run_id))
