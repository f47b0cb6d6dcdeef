"""Everything that a manuscript needs of a run, as files."""

import base64
import json
from collections.abc import Iterator
from importlib.resources import files

import jinja2
import numpy as np

from cnnlda_app.data.images import as_address
from cnnlda_app.data.spreadsheet import as_csv
from cnnlda_app.data.store.datasets import list_datasets, load_dataset
from cnnlda_app.exporting import tables, writeup
from cnnlda_app.figures.embedding_map import embedding_map
from cnnlda_app.figures.heatmap import centroid_heatmap
from cnnlda_app.figures.mistakes import classification_matrix
from cnnlda_app.figures.scatter_matrix import scatter_matrix
from cnnlda_app.figures.static import render
from cnnlda_app.figures.style import Figure
from cnnlda_app.figures.tree import phenogram
from cnnlda_app.results.class_distances import (
    DISTANCES,
    class_distances,
    marked_names,
    meaning_of_mark,
)
from cnnlda_app.results.photography import marked_pairs
from cnnlda_app.results.summary import class_tree, summarise
from cnnlda_app.runs.inputs import unframed_inputs
from cnnlda_app.runs.photography import MARKED, MARKING
from cnnlda_app.runs.store import Run
from cnnlda_app.stats.trees import ALGORITHMS, as_newick
from cnnlda_app.util.home import Home
from cnnlda_app.util.text import figure

_MAX_TIP_PHOTOS = 200


def export_files(
    home: Home, run: Run, *, distance: str, algorithm: str
) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each. A run with no axes has no map and no tree."""
    yield "centroid_distances.csv", as_csv(tables.square(class_distances(run, distance)))
    yield from ((f"{name}.csv", as_csv(make(run))) for name, make in tables.TABLES.items())
    statistics = summarise(home, run)
    yield (
        "scores.json",
        json.dumps(run.record.summary() | statistics.model_dump(), indent=2).encode(),
    )
    if run.scores.axes:
        yield "tree.nwk", as_newick(class_tree(run, algorithm, distance)).encode()

    pictures = []
    for name, caption, drawn, inches in _figures(home, run, distance, algorithm):
        png = render(drawn, "png", inches)
        pictures.append((caption, base64.b64encode(png).decode()))
        yield f"{name}.png", png
        yield f"{name}.svg", render(drawn, "svg", inches)

    names = {record.id: record.name for record in list_datasets(home)}
    template = jinja2.Template(
        files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True
    )
    report = template.render(
        run=run.record,
        statistics=statistics,
        scores=tables.scores(run).dropna(subset="value").replace(np.nan, None).to_dict("records"),
        pictures=pictures,
        methods=writeup.methods_paragraph(run, distance),
        command=writeup.rerun_command(
            run.record, names.get(run.record.dataset_id, run.record.spec.dataset)
        ),
        citations=writeup.citations(run.record),
        marking=MARKING,
        figure=figure,
    )
    yield "report.html", report.encode()


def tree_figure(home: Home, run: Run, algorithm: str, distance: str) -> Figure:
    """Each tip shows the image nearest its class's centroid, while the dataset is stored."""
    photos = {}
    is_stored = run.record.dataset_id in {record.id for record in list_datasets(home)}
    if is_stored and len(run.record.classes) <= _MAX_TIP_PHOTOS:
        classes = run.points.query("split == 'train'")["class"]
        offsets = run.coordinates.loc[classes.index] - run.centroids.loc[classes].to_numpy()
        typical = (offsets**2).sum(axis=1).groupby(classes).idxmin()
        pixels = unframed_inputs(run.record, load_dataset(home, run.record.dataset_id), typical)
        photos = {
            name: as_address(image, 96) for name, image in zip(typical.index, pixels, strict=True)
        }
    return phenogram(
        class_tree(run, algorithm, distance), marked_names(run), photos, run.record.unit
    )


def _figures(
    home: Home, run: Run, distance: str, algorithm: str
) -> Iterator[tuple[str, str, Figure, tuple[float, float]]]:
    if run.scores.axes:
        kind = f"Distance: {DISTANCES[distance].lower()}. {meaning_of_mark(run)}"
        crosses = f" Crosses mark pairs that {MARKED}." if marked_pairs(run).any(axis=None) else ""
        tall = min(0.2 * len(run.record.classes) + 1, 60)
        yield "map", "Test images on the first two axes.", embedding_map(run), (6, 6)
        yield (
            "heatmap",
            f"Darker is more alike. {kind}{crosses}",
            centroid_heatmap(run, distance=distance),
            (6, 6),
        )
        tree = tree_figure(home, run, algorithm, distance)
        yield (
            "tree",
            f"{ALGORITHMS[algorithm]}, with support of 50% or more. {kind}",
            tree,
            (6.5, tall),
        )
        yield (
            "centroid_histograms",
            "Plain distances between centroids.",
            scatter_matrix([run], [""], "centroids"),
            (6, 2.5),
        )
        yield (
            "image_histograms",
            "Distances between test images.",
            scatter_matrix([run], [""], "images"),
            (6, 2.5),
        )
    yield (
        "classification",
        "Held-out images, by label and prediction.",
        classification_matrix(run),
        (6, 6),
    )
