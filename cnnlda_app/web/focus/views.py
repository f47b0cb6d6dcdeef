"""What the sheet shows for each kind of focus."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dash import dcc, html
from dash.development.base_component import Component

from cnnlda_app.data.relations import PairRelations
from cnnlda_app.figures.scatter_matrix import pair_distances
from cnnlda_app.results.class_distances import class_distances, marked_names
from cnnlda_app.runs.store import Run, load_run
from cnnlda_app.util.text import count, some_of
from cnnlda_app.web import services
from cnnlda_app.web.address import link
from cnnlda_app.web.focus.subject import Focus
from cnnlda_app.web.focus.tiles import section, tile, tiles
from cnnlda_app.web.photos import input_address, photo_address

_PAGE, _NEIGHBOURS = 24, 8


@dataclass(frozen=True)
class FocusPage:
    """A title, one page of content, and how many pages there are."""

    title: str
    content: Any
    pages: int = 1


def sheet_for(run: Run, focus: Focus, page: int) -> FocusPage:
    """One page of the sheet for a focus. `page` counts from 1."""
    views = {"image": _image, "pair": _pair, "classes": _classes, "bin": _bin}
    return views.get(focus.kind, _images)(run, focus, page)


def editor_link(run: Run, image_id: int) -> str:
    """The label editor, showing one image."""
    return link(
        "datasets",
        dataset=run.record.dataset_id,
        section="images",
        find=run.points["file"][image_id],
    )


def _paged(items: Any, page: int, size: int = _PAGE) -> tuple[Any, int]:
    return items[(page - 1) * size : page * size], math.ceil(len(items) / size)


def _apart(run: Run, distance: float) -> str:
    return f"{distance:.1f} {run.record.unit} apart" if run.scores.axes else "with no distance"


def _images(run: Run, focus: Focus, page: int) -> FocusPage:
    classes = run.points["class"][focus.ids].sort_values(kind="stable")
    ids, pages = _paged(classes.index, page)
    if focus.kind == "mistakes":
        detail = "labelled {} and put in {}".format(*focus.details)
    elif classes.empty:
        detail = "found. Search for a specimen, a file or a class, and mind the filter."
    else:
        detail = "of " + some_of(
            [f"{name or 'no class'} ({n})" for name, n in classes.value_counts().items()], 4
        )
    return FocusPage(f"{count(len(classes), 'image')} {detail}", tiles(run, ids), pages)


def _image(run: Run, focus: Focus, _page: int) -> FocusPage:
    image_id = focus.ids[0]
    point, points = run.points.loc[image_id], run.points
    how = "held out" if point["is_held_out"] else "as fitted"
    facts = {"File": point["file"].rpartition("/")[2], "Split": point["split"]}
    facts[f"Predicted, {how}"] = f"{point['predicted']} ({point['probability']:.0%})"
    facts |= {name: value for name, value in run.metadata.loc[image_id].items() if value}
    views = points.index[(points["specimen"] == point["specimen"]) & (points.index != image_id)]
    near = run.nearest_specimens(
        run.array("held_out")[points.index.get_loc(image_id)], _NEIGHBOURS + 1
    )
    near = near[near["specimen"] != point["specimen"]].head(_NEIGHBOURS)
    neighbours = [
        tile(run, other, f"distance {distance:.1f}") for other, distance in near["distance"].items()
    ]
    content = [
        _portraits(run, image_id),
        html.Dl(
            [
                part
                for name, value in facts.items()
                for part in (html.Dt(name, title=name), html.Dd(value))
            ]
        ),
        section(
            "Other views",
            tiles(run, views[:6]) if len(views) else html.P("None.", className="hint"),
        ),
        section("Nearest specimens", html.Div(neighbours, className="gallery")),
    ]
    return FocusPage(
        f"{point['class'] or 'Unlabelled'}, specimen {point['specimen']}",
        html.Div(content, className="specimen"),
    )


def _portraits(run: Run, image_id: int) -> Component:
    """The photograph, and beside it what the run made of it, if it was prepared."""

    def portrait(address: str, action: str, target: str) -> Component:
        return html.Div(
            [html.Img(src=address, alt="", className="portrait"), dcc.Link(action, target)]
        )

    dataset_id = run.record.dataset_id
    photo = photo_address(dataset_id, image_id) + "?large"
    portraits = [portrait(photo, "Correct its label", editor_link(run, image_id))]
    if run.record.prepared:
        editor = link("datasets", dataset=dataset_id, section="outlines", outline=str(image_id))
        portraits.append(portrait(input_address(run.id, image_id), "Correct its outline", editor))
    return html.Div(portraits, className="portraits")


def _relation(relations: PairRelations) -> str:
    return str(relations.names[relations.between(0, np.array([len(relations.kinds) - 1]))[0]])


def _pair(run: Run, focus: Focus, _page: int) -> FocusPage:
    distance = np.linalg.norm(np.diff(run.coordinates.loc[focus.ids], axis=0))
    relation = _relation(run.image_relations(focus.ids))
    title = f"Two images, {_apart(run, float(distance))}: {relation}"
    return FocusPage(title, tiles(run, focus.ids))


def _classes(run: Run, focus: Focus, page: int) -> FocusPage:
    names = list(dict.fromkeys(map(str, focus.details)))
    classes, sides, pages = run.points["class"][focus.ids], [], 1
    for name in names:
        own = classes.index[classes == name]
        ids, own_pages = _paged(own, page, _PAGE // len(names))
        pages = max(pages, own_pages)
        specimens = count(run.points["specimen"][own].nunique(), "specimen")
        sizes = f"{count(len(own), 'image')} of {specimens}"
        sides.append(section(f"{name}: {sizes}", tiles(run, ids)))
    if len(names) == 1:
        return FocusPage(names[0], sides, pages)
    distance = _apart(run, class_distances(run, focus.distance).loc[names[0], names[1]])
    relation = _relation(run.class_relations(pd.Index(names)))
    first, second = (marked_names(run)[name] for name in names)
    title = f"{first} and {second}, {distance}: {relation}"
    return FocusPage(title, html.Div(sides, className="side-by-side"), pages)


def _bin(_shown: Run, focus: Focus, page: int) -> FocusPage:
    details: Any = focus.details
    level, run_id, relation, low, high = details
    run = load_run(services.home(), run_id)
    pairs = pair_distances([run], level).get(relation)
    if pairs is None:
        return FocusPage(f"This run has no {relation} pairs", None)
    inside = np.flatnonzero((pairs.distances[0] >= low) & (pairs.distances[0] < high))
    shown, pages = _paged(inside, page, _PAGE // 2)
    examples = pd.Series(run.points.index, run.points["class"]).groupby(level=0).first()

    def pair(index: int) -> Component:
        ends = [
            end if level == "images" else examples[end]
            for end in (pairs.first[index], pairs.second[index])
        ]
        return html.Div(
            [tile(run, end, f"distance {pairs.distances[0, index]:.1f}") for end in ends],
            className="pair",
        )

    title = f"{relation} pairs of {level} from {low:.1f} to {_apart(run, high)}"
    return FocusPage(title, html.Div(list(map(pair, shown)), className="pairs"), pages)
