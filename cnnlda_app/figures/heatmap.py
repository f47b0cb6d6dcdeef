"""The heatmap of distances between centroids (the paper's Figure 1)."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import scipy

from cnnlda_app.catalogue import SDS
from cnnlda_app.figures import style
from cnnlda_app.results.class_distances import CROSS_VALIDATED, class_distances, marked_names
from cnnlda_app.results.photography import marked_pairs
from cnnlda_app.runs.store import Run

_MAX_TICKS = 60
_MARKED_SHARE = 0.2  # a relation that holds for more pairs than this would hide the cells
_CROSS_COLOUR = "#e03131"
_NEAR_TO_FAR = [[0, "#17255a"], [0.3, "#3d64ad"], [0.62, "#a3c1e3"], [1, "#fbfaf4"]]


def centroid_heatmap(
    run: Run, *, by_cluster: bool = True, distance: str = CROSS_VALIDATED
) -> style.Figure:
    """A heatmap of class distances, dark for alike. Dots mark the rarer relations' pairs."""
    if not run.scores.axes:
        return style.message(style.NO_AXES)
    distances = class_distances(run, distance)
    names = cluster_order(distances) if by_cluster else style.in_natural_order(distances.index)
    return _heatmap(run, names, colour_range([distances]), distance=distance)


def matching_heatmaps(runs: Sequence[Run]) -> list[style.Figure]:
    """Heatmaps of the classes that all runs have, in the first run's order.

    Runs in within-class SDs share one scale.
    """
    usable = [run for run in runs if run.scores.axes]
    shared = reduce(pd.Index.intersection, (run.centroids.index for run in runs))
    if len(shared) < 2 or not usable:
        return [style.message("These runs share no distances.")] * len(runs)
    tables = [class_distances(run).loc[shared, shared] for run in usable]
    names = cluster_order(tables[0])
    in_sds = [table for run, table in zip(usable, tables, strict=True) if run.record.unit == SDS]
    scales = {
        run: colour_range(in_sds if run.record.unit == SDS else [table])
        for run, table in zip(usable, tables, strict=True)
    }
    has_names = len(names) * len(runs) <= 80
    return [
        _heatmap(run, names, scales[run], has_names)
        if run.scores.axes
        else style.message(style.NO_AXES)
        for run in runs
    ]


def _heatmap(
    run: Run,
    names: list[str],
    scale: dict[str, float],
    has_names: bool = True,
    distance: str = CROSS_VALIDATED,
) -> style.Figure:
    distances = class_distances(run, distance)
    labels = np.array([style.plain(name) for name in names])
    cells = {
        "type": "heatmap",
        "x": labels.tolist(),
        "y": labels.tolist(),
        "z": style.rounded(distances.loc[names, names]),
        **scale,
        "colorscale": _NEAR_TO_FAR,
        "colorbar": colour_bar(run.record.unit),
        "hovertemplate": "%{y}<br>%{x}<br><b>%{z:.2f}</b> apart<extra></extra>",
    }
    return style.figure(
        [cells, *_marks(run, names, labels), *_crosses(run, names, labels)],
        **class_axes(names, has_names, marked_names(run)),
        showlegend=True,
    )


def cluster_order(distances: pd.DataFrame) -> list[str]:
    """The classes as the tips of an average-linkage tree, so that alike ones are neighbours."""
    condensed = scipy.spatial.distance.squareform(distances.to_numpy(), checks=False)
    tree = scipy.cluster.hierarchy.linkage(
        condensed, "average", optimal_ordering=len(distances) <= 300
    )
    return distances.index[scipy.cluster.hierarchy.leaves_list(tree)].tolist()


def class_axes(
    names: list[str], has_names: bool = True, ticks_by_name: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Both axes of a square table of classes, whose names never pass for numbers or dates."""
    ticks: dict[str, Any] = {
        "type": "category",
        "categoryarray": [style.plain(name) for name in names],
        "tickvals": [style.plain(name) for name in names],
        "ticktext": [style.plain((ticks_by_name or {}).get(name, name), 24) for name in names],
        "tickfont": {"size": 10 if len(names) <= 24 else 8.5},
        "ticks": "",
        "showticklabels": has_names and len(names) <= _MAX_TICKS,
        "showgrid": False,
        "constrain": "domain",
    }
    span = [-0.5, len(names) - 0.5]
    is_short = max(map(len, names)) <= 2
    return {
        "xaxis": style.axis(**ticks, range=span, tickangle=0 if is_short else -90),
        "yaxis": style.axis(**ticks, range=span[::-1], scaleanchor="x"),
    }


def colour_range(tables: Sequence[pd.DataFrame]) -> dict[str, float]:
    """From the nearest pair to Tukey's upper fence, so that a few outliers use up no contrast."""
    least, low, high, most = np.percentile(
        [scipy.spatial.distance.squareform(table, checks=False) for table in tables],
        [0, 25, 75, 100],
    )
    top = min(most, high + 1.5 * (high - low))
    return {"zmin": least, "zmax": top} if top > least else {"zmin": 0, "zmax": most}


def colour_bar(title: str) -> dict[str, Any]:
    """A slim bar above a square table, which leaves the width to the cells."""
    place = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "ypad": 2}
    look = {"thickness": 7, "len": 0.6, "outlinewidth": 0, "tickfont": {"size": 9}, "nticks": 6}
    return {
        "title": {"text": title, "side": "top", "font": {"size": 10}},
        **place,
        **look,
    }


def _crosses(run: Run, names: list[str], labels: np.ndarray) -> list[dict[str, Any]]:
    """On the pairs that differ in photography as much as in looks, above the diagonal only."""
    rows, columns = np.nonzero(np.triu(marked_pairs(run).loc[names, names], 1))
    if not len(rows):
        return []
    size = float(np.clip(150 / len(names), 2, 9))
    return [
        {
            "type": style.scatter_type(len(rows)),
            "mode": "markers",
            "name": "photography",
            "x": labels[columns].tolist(),
            "y": labels[rows].tolist(),
            "marker": {"symbol": "x", "color": _CROSS_COLOUR, "size": size},
            "hoverinfo": "skip",
        }
    ]


def _marks(run: Run, names: list[str], labels: np.ndarray) -> list[dict[str, Any]]:
    relations = run.class_relations(pd.Index(names))
    positions = np.arange(len(names))
    relation = relations.between(positions[:, None], positions[None, :])
    colours = style.relation_colours(run.record.all_relations)
    marks = []
    for code, name in list(enumerate(relations.names))[1:-1]:
        rows, columns = np.nonzero(relation == code)
        if 0 < len(rows) <= max(_MARKED_SHARE * relation.size, len(names)):
            size = float(np.clip(220 / len(names), 2, 10))
            marks.append(
                {
                    "type": style.scatter_type(len(rows)),
                    "mode": "markers",
                    "name": style.plain(name),
                    "x": labels[columns].tolist(),
                    "y": labels[rows].tolist(),
                    "marker": {
                        "color": colours[name],
                        "size": size,
                        "line": {"color": "white", "width": 1},
                    },
                    "hoverinfo": "skip",
                }
            )
    return marks
