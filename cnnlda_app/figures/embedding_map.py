"""The map: images as points, or as photographs, on two or three axes of the embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import SDS
from cnnlda_app.data.labels import meets, tidy
from cnnlda_app.data.store.prepared import MEASURES
from cnnlda_app.figures import style
from cnnlda_app.runs.store import Run

SHOWN = {
    "test": "Test images",
    "held-out": "All, each held out",
    "train": "Training, as fitted",
    "unlabelled": "Test and unlabelled",
}
MAX_POINTS = 20_000
_MAX_LABELS, _MAX_IN_LEGEND, _MAX_TRACES, _PHOTOS_ACROSS = 60, 10, 60, 13
# A label's rough size, as a share of the map's extent.
_CHARACTER_WIDTH, _LINE_HEIGHT = 0.016, 0.05


@dataclass(frozen=True, kw_only=True)
class MapView:
    """What a map shows.

    Attributes:
        colour: A column of the metadata, or None for the class.
        only: "COLUMN=VALUE" conditions.
        photos: The start of the thumbnails' addresses, to draw them in place of points.
        ringed: Ids of images to point out.
        label_size: How much room names take: 1 on a full-size map, more on a small one, or 0.
        turn: (axes, 2) directions to show in place of numbered axes.
    """

    axes: tuple[int, ...] = (1, 2)
    shown: str = "test"
    colour: str | None = None
    only: tuple[str, ...] = ()
    photos: str | None = None
    ringed: tuple[int, ...] = ()
    turn: np.ndarray | None = None
    label_size: float = 1


def embedding_map(run: Run, view: MapView | None = None) -> style.Figure:
    """Each point carries its image's id, class and file. All axes have one scale."""
    if not run.scores.axes:
        return style.message(style.NO_AXES)
    view = view or MapView()
    everything = _placed(run, view)
    placed = everything.loc[shown_ids(run, view)]
    if placed.empty:
        return style.message("No image is left to show. Change the filter.")
    total = len(placed)
    placed = placed.sample(MAX_POINTS, random_state=0) if total > MAX_POINTS else placed
    is_3d = "z" in placed

    values = everything["value"] if view.colour else pd.Series(run.record.palette)
    traces, is_named = _coloured(placed, values.rename(view.colour))
    ringed = everything[everything.index.isin(view.ringed)]
    if 0 < len(ringed) < 20:  # a few may be pointed out even if they are not among those shown
        ring = {"symbol": "circle-open", "color": "#e03131", "line": {"width": 2}}
        traces.append(_trace(ringed, {"size": 7 if is_3d else 13, **ring}) | {"showlegend": False})
    elif len(ringed):
        for trace in traces:
            ids = [row[0] for row in trace["customdata"]]
            trace["selectedpoints"] = np.flatnonzero(np.isin(ids, view.ringed)).tolist()

    unit = run.record.unit
    names = [f"Axis {min(number, run.scores.axes)}" for number in view.axes]
    titles = [f"{name} ({unit})" if view.turn is None else unit for name in names]
    has_legend = "name" in traces[0] and 1 < placed["value"].nunique() <= _MAX_IN_LEGEND
    layout: dict[str, Any] = {
        "showlegend": has_legend,
        "uirevision": repr((run.id, view.axes)),
        "dragmode": "lasso",
    }
    if is_3d:
        scene = {
            f"{letter}axis": style.axis(name, showbackground=False, color=style.MUTED)
            for letter, name in zip("xyz", names, strict=True)
        }
        return style.figure(
            traces, **layout | {"dragmode": "orbit"}, scene=scene | {"aspectmode": "data"}
        )
    notes = (
        _labels(placed, view.label_size)
        if view.label_size and is_named and not (has_legend or view.photos)
        else []
    )
    if total > len(placed):
        notes.append(
            {
                "text": f"A random {len(placed):,} of {total:,} images",
                "x": 0,
                "y": 1,
                "xref": "paper",
                "yref": "paper",
                "showarrow": False,
            }
        )
    return style.figure(
        traces,
        **layout,
        xaxis=style.axis(titles[0]),
        yaxis={"visible": False}
        if run.scores.axes == 1
        else style.axis(titles[1], scaleanchor="x"),
        annotations=notes,
        images=_photos(placed, view.photos) if view.photos else [],
    )


def with_new_points(
    figure: style.Figure, names: Sequence[str], coordinates: np.ndarray
) -> style.Figure:
    """A map of the first two axes, with stars for images that are not in the run."""
    if not (figure["data"] and len(names)):
        return figure
    stars = {
        "type": style.scatter_type(len(names) + sum(len(trace["x"]) for trace in figure["data"])),
        "mode": "markers",
        "name": "new",
        "x": style.rounded(coordinates[:, 0]),
        "y": style.rounded(
            coordinates[:, 1] if coordinates.shape[1] > 1 else np.zeros(len(coordinates))
        ),
        "text": [style.plain(name) for name in names],
        "marker": {
            "symbol": "star",
            "size": 14,
            "color": "#ffd43b",
            "line": {"color": "#212529", "width": 1},
        },
        "hovertemplate": "%{text}<extra></extra>",
    }
    return figure | {"data": [*figure["data"], stars]}


def shown_ids(run: Run, view: MapView) -> pd.Index:
    """The images that pass a view's choice and its filter."""
    split = run.points["split"]
    if view.shown == "held-out":
        is_shown = run.points["is_held_out"] & (split != "unlabelled")
    else:
        is_shown = split.isin([view.shown, "test"] if view.shown == "unlabelled" else [view.shown])
    return run.points.index[is_shown & meets(run.facts, view.only).all(axis=1)]


def turn_onto(run: Run, reference: Run) -> np.ndarray | None:
    """(axes, 2) the two directions along which a run's centroids best match the other's map."""
    shared = run.centroids.index.intersection(reference.centroids.index)
    is_comparable = (
        run.record.unit == reference.record.unit == SDS
        or run.record.spec.method == reference.record.spec.method
    )
    if not is_comparable or len(shared) < 3 or min(run.scores.axes, reference.scores.axes) < 2:
        return None
    own = run.centroids.loc[shared].to_numpy()
    target = reference.centroids.loc[shared].to_numpy()[:, :2]
    sizes = reference.points["class"].value_counts()[shared].to_numpy()[:, None]
    left, _, right = np.linalg.svd(
        (own - own.mean(axis=0)).T @ (sizes * (target - target.mean(axis=0))), full_matrices=False
    )
    return np.eye(run.scores.axes)[:, :2] if run is reference else left @ right


def _placed(run: Run, view: MapView) -> pd.DataFrame:
    coordinates = run.array("coordinates" if view.shown == "train" else "held_out")
    if view.turn is not None:
        columns = list((coordinates @ view.turn).T)
    elif run.scores.axes == 1:
        columns = [coordinates[:, 0], np.random.default_rng(0).uniform(-1, 1, len(coordinates))]
    else:
        columns = [coordinates[:, min(number, run.scores.axes) - 1] for number in view.axes]
    value = tidy(run.metadata[view.colour]) if view.colour in run.metadata else run.points["class"]
    return run.points[["class", "file"]].assign(
        value=value, **dict(zip("xyz", columns, strict=False))
    )


def _trace(points: pd.DataFrame, marker: dict[str, Any], among: int = 0) -> dict[str, Any]:
    names = [file.rpartition("/")[2] for file in points["file"].tolist()]
    return {
        "type": "scatter3d" if "z" in points else style.scatter_type(among),
        "mode": "markers",
        **{letter: style.rounded(points[letter]) for letter in "xyz" if letter in points},
        "customdata": list(
            zip(points.index.tolist(), points["class"].tolist(), names, strict=True)
        ),
        "marker": marker,
        "hoverinfo": "none",
    }


def _coloured(placed: pd.DataFrame, all_values: pd.Series) -> tuple[list[dict[str, Any]], bool]:
    """The traces, and whether their colours stand for names, not numbers."""
    size = 8 if len(placed) < 300 else 6 if len(placed) < 2000 else 3
    marker: dict[str, Any] = {"size": size / 2 if "z" in placed else size, "opacity": 0.8}
    distinct = pd.Series(all_values.unique()).loc[lambda values: values != ""]
    numbers = pd.to_numeric(distinct, errors="coerce")
    is_continuous = len(distinct) > 30 or all_values.name in MEASURES
    if is_continuous and numbers.notna().all() and not placed["value"].equals(placed["class"]):
        values = pd.to_numeric(placed["value"], errors="coerce")
        scale = {
            "color": values.dropna().tolist(),
            "colorscale": "Viridis",
            "colorbar": {"thickness": 8, "outlinewidth": 0},
        }
        blank = _trace(
            placed[values.isna()], marker | {"color": style.MUTED, "opacity": 0.3}, len(placed)
        )
        return [blank, _trace(placed[values.notna()], marker | scale, len(placed))], False
    colours = style.category_colours(distinct) | {"": style.MUTED}
    if len(colours) > _MAX_TRACES:
        return [
            _trace(placed, marker | {"color": placed["value"].map(colours).tolist()}, len(placed))
        ], True
    return [
        _trace(own, marker | {"color": colours[str(name)]}, len(placed))
        | {"name": style.plain(str(name), 30) or "none"}
        for name, own in placed.groupby("value")
    ], True


def _extent(placed: pd.DataFrame) -> float:
    return float(max(np.ptp(placed["x"]), np.ptp(placed["y"]))) or 1


def _photos(placed: pd.DataFrame, address: str) -> list[dict[str, Any]]:
    """Thumbnails at their own places, leaving out any that would overlap."""
    width = _extent(placed) / _PHOTOS_ACROSS
    height, taken, photos = 0.62 * width, np.empty((0, 2)), []
    for image_id, x, y in (
        placed[["x", "y"]].sample(min(len(placed), 3000), random_state=0).itertuples()
    ):
        if not (np.abs(taken - (x, y)) < (width, height)).all(axis=1).any():
            taken = np.vstack([taken, (x, y)])
            place = {
                "x": x,
                "y": y,
                "xref": "x",
                "yref": "y",
                "xanchor": "center",
                "yanchor": "middle",
            }
            photos.append(
                {"source": f"{address}{image_id}", "sizex": width, "sizey": height, **place}
            )
    return photos


def _labels(placed: pd.DataFrame, size: float) -> list[dict[str, Any]]:
    """Names at their medians, the largest group first, leaving out any that would overlap."""
    groups, extent = placed[placed["value"] != ""].groupby("value"), size * _extent(placed)
    centres = groups[["x", "y"]].median().loc[groups.size().nlargest(_MAX_LABELS).index]
    taken: list[tuple[float, float, float]] = []
    labels = []
    for name, x, y in centres.itertuples():
        reach = min(len(name), 24) * _CHARACTER_WIDTH * extent / 2
        if all(abs(x - a) > reach + r or abs(y - b) > _LINE_HEIGHT * extent for a, b, r in taken):
            taken.append((x, y, reach))
            text = style.plain(name, 24)
            labels.append({"x": x, "y": y, "text": text, "showarrow": False, "font": {"size": 10}})
    return labels
