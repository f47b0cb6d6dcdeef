"""The map: images as points on two axes of the embedding."""

from typing import Any

import numpy as np
import pandas as pd

from cnnlda_app.figures import style
from cnnlda_app.store.runs import Run

_MOST_LABELS = 60
# A label's rough size, as a share of the map's extent.
_CHARACTER_WIDTH, _LINE_HEIGHT = 0.014, 0.045


def embedding_map(
    run: Run, *, axes: tuple[int, int] = (1, 2), splits: tuple[str, ...] = ("test",)
) -> style.Figure:
    """Each point carries its image's id, class and file. Both axes have one scale."""
    if not run.scores.axes:
        return style.message(style.NO_AXES)
    points = run.points[run.points["split"].isin(splits)]
    coordinates = run.coordinates.loc[points.index].to_numpy()
    x, y = (coordinates[:, min(number, run.scores.axes) - 1] for number in axes)
    is_flat = run.scores.axes == 1
    if is_flat:
        y = np.random.default_rng(0).uniform(-1, 1, len(x))
    placed = points.assign(x=x, y=y).reset_index()

    colours = style.category_colours(run.points["class"])
    traces = [
        {
            "type": style.scatter_type(len(placed)),
            "mode": "markers",
            "name": style.plain(str(name), 40),
            "x": style.rounded(own["x"]),
            "y": style.rounded(own["y"]),
            "customdata": own[["id", "class", "file"]].to_numpy().tolist(),
            "marker": {
                "color": colours[str(name)],
                "size": _marker_size(len(placed)),
                "opacity": 0.8,
            },
            "hoverinfo": "none",
        }
        for name, own in placed.groupby("class")
    ]
    titles = [f"Axis {min(number, run.scores.axes)} (within-class SDs)" for number in axes]
    return style.figure(
        traces,
        xaxis=style.axis(titles[0]),
        yaxis={"visible": False} if is_flat else style.axis(titles[1], scaleanchor="x"),
        annotations=_labels(placed),
        showlegend=False,
    )


def _marker_size(points: int) -> int:
    return 8 if points < 300 else 6 if points < 2000 else 3


def _labels(placed: pd.DataFrame) -> list[dict[str, Any]]:
    """Class names at their medians, largest class first, leaving out any that would overlap."""
    by_class = placed.groupby("class")
    extent = max(np.ptp(placed["x"]), np.ptp(placed["y"])) or 1
    centres = by_class[["x", "y"]].median().loc[by_class.size().nlargest(_MOST_LABELS).index]
    taken: list[tuple[float, float, float]] = []
    labels = []
    for name, x, y in centres.itertuples():
        reach = min(len(name), 24) * _CHARACTER_WIDTH * extent / 2
        if all(abs(x - a) > reach + r or abs(y - b) > _LINE_HEIGHT * extent for a, b, r in taken):
            taken.append((x, y, reach))
            text = style.plain(name, 24)
            labels.append({"x": x, "y": y, "text": text, "showarrow": False, "font": {"size": 10}})
    return labels
