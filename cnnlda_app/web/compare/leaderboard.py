"""Every run of a dataset in a table, and a score against depth."""

from collections.abc import Sequence
from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, ctx, html, no_update, set_props
from dash.development.base_component import Component

from cnnlda_app.features.layers import short_name
from cnnlda_app.figures.depth import score_by_depth
from cnnlda_app.figures.labels import differing_options
from cnnlda_app.figures.style import Figure
from cnnlda_app.jobs.records import read_job, read_results
from cnnlda_app.runs.ranking import RANKINGS, contenders, mean_scores, standings
from cnnlda_app.runs.records import RunRecord
from cnnlda_app.runs.scores import SCORES
from cnnlda_app.runs.store import list_runs
from cnnlda_app.util.text import figure
from cnnlda_app.web import fields, offers, services
from cnnlda_app.web.address import PageView, control, link, remember, state
from cnnlda_app.web.downloads import download_address, download_link
from cnnlda_app.web.job_panel import ENDED, RESULT_COUNT
from cnnlda_app.web.widgets import data_grid, graph, panel

_FIRST_CHOSEN = 3
# By their names in the grid and in the address.
_SCORES = {
    "loss": SCORES["cross_validated_log_loss"],
    "cv": SCORES["cross_validated_accuracy"],
    "accuracy": SCORES["accuracy"],
    "centroids": SCORES["confusion_centroids"],
    "images": SCORES["confusion_images"],
    "shift": SCORES["centroid_shift"],
    "corrected": SCORES["corrected_centroid_shift"],
}


def leaderboard(view: PageView, usual_ranking: str) -> Component:
    """Ticking rows chooses the runs to compare."""
    number = {
        "type": "numericColumn",
        "valueFormatter": {"function": "score(params.value)"},
        "minWidth": 62,
        "filter": "agNumberColumnFilter",
        "suppressHeaderFilterButton": True,
    }
    columns: list[dict[str, Any]] = [
        {"field": "rank", "headerName": "#", "minWidth": 36, "maxWidth": 44, "filter": False},
        {"field": "network", "minWidth": 104, "flex": 1.4, "tooltipField": "network"},
        {"field": "layer", "cellRenderer": "Link", "minWidth": 140, "flex": 1.7},
        {"field": "options", "minWidth": 80, "flex": 1.7, "tooltipField": "options"},
        *(
            {
                "field": name,
                "headerName": score.heading,
                "headerTooltip": score.explanation,
                **number,
            }
            for name, score in _SCORES.items()
        ),
    ]
    settings = {
        "rowSelection": {"mode": "multiRow", "headerCheckbox": False},
        "headerHeight": 46,
        "localeText": {"noRowsToShow": "No runs of this dataset yet. Press Sweep."},
    }
    rankings = {name: ranking.title for name, ranking in RANKINGS.items()}
    scores = {name: score.heading for name, score in _SCORES.items()}
    table = panel(
        "Leaderboard",
        "Tick runs to compare them below, or follow a layer's link to explore it.",
        html.Div(
            data_grid(
                "leaderboard", columns, 310, getRowId="params.data.id", dashGridOptions=settings
            ),
            style={"marginTop": 8},
        ),
        controls=[
            dmc.Text("Rank by", size="xs", c="dimmed"),
            view.switch("rank", rankings, usual_ranking),
            download_link(id="leaderboard-download"),
        ],
    )
    depth = panel(
        "Score against depth",
        "For the rows above, as filtered.",
        graph("depth", 240),
        controls=view.select("score", "Score", scores, "cv", w=180),
    )
    stores = [remember("runs", view.text("runs") or None)]
    below = html.Div([depth, html.Section(id="best", className="panel")], className="side-by-side")
    return html.Div([table, below, *stores], className="stacked")


def _rows(runs: Sequence[RunRecord]) -> list[dict[str, Any]]:
    return [
        {
            "id": run.id,
            "rank": sum(other.contest == run.contest for other in runs[:rank]),
            "network": run.making.network_title,
            "layer": short_name(run.layer.name) + (", mirrored" if run.setting.mirrored else ""),
            "link": link("explore", runs=run.id),
            "options": ", ".join([*options, run.setting.pooling])
            + ("" if run.spec.layer else ", automatic"),
            **{name: score.value(run) for name, score in _SCORES.items()},
        }
        for rank, (run, options) in enumerate(zip(runs, differing_options(runs), strict=True), 1)
    ]


def _best(runs: Sequence[RunRecord], ranking: str) -> list[Any]:
    if not runs:
        return []
    alike = contenders(runs)
    rows = {
        "Best": mean_scores(alike[:1]),
        f"Mean of best {len(alike[:5])}": mean_scores(alike[:5]),
    }
    data = {
        "head": ["", *rows["Best"]],
        "body": [[name, *map(figure, row.values())] for name, row in rows.items()],
    }
    mixed = (
        "Some runs have other images, classes, splits or relations than the best one, or another "
        "preparation or estimator. Their scores answer another question, so they are ranked apart, "
        "further down."
    )
    return [
        html.H2(f"Best: {runs[0].title}"),
        html.P(RANKINGS[ranking].explanation, className="hint"),
        dmc.Table(data=data, my="sm", fz="xs"),
        dmc.Text(mixed, className="note") if len({run.contest for run in runs}) > 1 else None,
    ]


def _first_choice(runs: list[RunRecord], job_id: str | None) -> list[str]:
    """The best few, of the job's runs if there is one; and the best of each subset before them."""
    if job_id:
        job = read_job(services.home(), job_id)
        if job.is_active:
            return []
        if job.state == "done":
            made = read_results(services.home(), job_id)
            runs = [run for run in runs if run.id in made]
        else:
            job_id = None
    leaders = list({(run.contest, run.spec.method): run for run in reversed(runs)}.values())
    leaders.sort(key=lambda run: (run.spec.method, run.created))
    if job_id and len(leaders) > 1:
        return [run.id for run in leaders[:4]]
    return [run.id for run in contenders(runs)[:_FIRST_CHOSEN]]


@callback(
    Output("leaderboard", "rowData"),
    Output("leaderboard", "selectedRows"),
    Output("best", "children"),
    Output("leaderboard-download", "href"),
    Input(fields.option("dataset"), "value"),
    Input(control("rank"), "value"),
    Input(RESULT_COUNT, "data"),
    Input(ENDED, "data"),
    State(state("runs"), "data"),
    State(state("job"), "data"),
    State("leaderboard", "rowData"),
)
def _list(
    dataset: str,
    ranking: str,
    _count: int,
    _ended: str,
    chosen: str | None,
    job_id: str | None,
    shown: Any,
) -> Any:
    own = offers.runs_of(dataset)
    if ctx.triggered_id == RESULT_COUNT and len(own) == len(shown or ()):
        return no_update
    made = read_results(services.home(), job_id) if job_id else []
    runs = standings(own, RANKINGS[ranking], first=made)
    rows = {row["id"]: row for row in _rows(runs)}
    ids = [run_id for run_id in (chosen or "").split(",") if run_id in rows]
    if not ids and (ids := _first_choice(runs, job_id)):
        # The grid may report its selection in the order of its rows, so ours is stored first.
        set_props(state("runs"), {"data": ",".join(ids)})
    return (
        list(rows.values()),
        [rows[run_id] for run_id in ids],
        _best(runs, ranking),
        download_address(f"datasets/{runs[0].dataset_id}/runs.csv") if runs else None,
    )


@callback(
    Output(state("runs"), "data"),
    Input("leaderboard", "selectedRows"),
    State(state("runs"), "data"),
    prevent_initial_call=True,
)
def _choose(rows: list[dict[str, Any]] | None, before: str | None) -> Any:
    ids = [row["id"] for row in rows or ()]
    return (
        no_update
        if rows is None or set(ids) == set(filter(None, (before or "").split(",")))
        else ",".join(ids) or None
    )


@callback(
    Output("depth", "figure"),
    Input("leaderboard", "virtualRowData"),
    Input(control("score"), "value"),
)
def _draw_depth(rows: list[dict[str, Any]] | None, score: str) -> Figure:
    shown = {row["id"] for row in rows or ()}
    runs = [run for run in list_runs(services.home()) if run.id in shown]
    return score_by_depth(runs, _SCORES[score].heading, _SCORES[score].value)
