"""A photograph under its outline, and the routes that serve prepared images."""

import base64
from collections.abc import Collection
from typing import Any

import cv2
import flask
import numpy as np
import pandas as pd
from dash import get_relative_path, html
from dash.development.base_component import Component

from cnnlda_app.data.images import WORKING_SIDE, as_address, encode
from cnnlda_app.data.preparation.parts import Outline
from cnnlda_app.data.preparation.regions import box_around
from cnnlda_app.data.store.datasets import StoredDataset, load_dataset
from cnnlda_app.data.store.outlines import Kept, Outlines, require_outlines
from cnnlda_app.data.store.preparing import Preparation, find_preparation
from cnnlda_app.errors import UserError
from cnnlda_app.exporting.prepared import PreparedExport
from cnnlda_app.web import services
from cnnlda_app.web.photos import photo_address, picture

routes = flask.Blueprint("outlines", __name__)

_MAX_REDONE = 40  # images that are cut out anew while a download waits
_PART_SIDE = 96
_SPECK_SHARE = 0.001  # of the photograph
# The lines differ in dash as well as in hue, and each has a casing that shows on any board.
_KEPT = ('stroke="#fff"', 'stroke="#0062d6"')
_DROPPED = ('stroke="#000" stroke-dasharray="5 4"', 'stroke="#ffa800" stroke-dasharray="5 4"')


def outlined_photograph(
    outlines: Outlines, image_id: int, kept: Kept, *, is_large: bool = False
) -> Component:
    """The photograph, with a solid line round the organism and dashes round the other parts."""
    photo = photo_address(outlines.dataset.record.id, image_id) + ("?large" if is_large else "")
    outline = outlines.outline(image_id)
    shown = range(1, len(outline.finding.parts) + 1) if is_large else notable_parts(outline, kept)
    lines = _drawing(outline, kept, set(shown) - set(kept), 2 if is_large else 1)
    fixed: dict[str, Any] = {"alt": "", "draggable": "false"}
    return html.Span([html.Img(src=src, **fixed) for src in (photo, lines)], className="outlined")


def notable_parts(outline: Outline, kept: Kept) -> list[int]:
    """The numbers of its parts, the largest first, less specks that were never kept."""
    areas = pd.Series(np.bincount(outline.numbers.ravel())).drop(0)
    matters = areas.index.isin([*kept, *outline.finding.kept])
    least = np.where(matters, 0, _SPECK_SHARE * outline.numbers.size)
    return areas[areas > least].sort_values(ascending=False, kind="stable").index.tolist()


def prepared_address(outlines: Outlines, image_id: int) -> str:
    """Where a prepared image is served. The address changes when the image does."""
    path = f"/prepared/{outlines.dataset.record.id}/{image_id}/{outlines.version(image_id)}"
    return get_relative_path(path)


def part_address(pixels: np.ndarray, outline: Outline, number: int) -> str:
    """A small picture of one part, with its surroundings faded."""
    mask = outline.mask([number])
    box = box_around(mask, 3)
    return as_address(
        np.where(mask[box][..., None], pixels[box], pixels[box] // 4 + 128), _PART_SIDE
    )


def export_address(dataset_id: str) -> str:
    """Where the zip of images, masks and measures is served."""
    return get_relative_path(f"/download/datasets/{dataset_id}/prepared.zip")


def complete_preparation(dataset: StoredDataset) -> Preparation | None:
    """That of all its images, or None if that takes a job."""
    found = find_preparation(dataset, _MAX_REDONE)
    if found and found.prepared and len(found.prepared.photographs) < len(dataset.images):
        return None
    return found


@routes.get("/prepared/<dataset_id>/<int:image_id>/<version>")
def _prepared(dataset_id: str, image_id: int, version: str) -> flask.Response:
    outlines = require_outlines(load_dataset(services.home(), dataset_id))
    response = picture(encode(outlines.picture(image_id), WORKING_SIDE))
    if version != outlines.version(image_id):  # an undo may bring that version back
        response.headers["Cache-Control"] = "no-store"
    return response


@routes.get("/download/datasets/<dataset_id>/prepared.zip")
def _export(dataset_id: str) -> flask.Response:
    dataset = load_dataset(services.home(), dataset_id)
    if (preparation := complete_preparation(dataset)) is None:
        raise UserError("Some images are not prepared. Download them from the Outlines tab.")
    return flask.Response(
        PreparedExport(dataset, preparation).zipped(),
        mimetype="application/zip",
        headers={"Content-Disposition": "attachment; filename=prepared.zip"},
    )


def _drawing(outline: Outline, kept: Kept, others: Collection[int], width: float) -> str:
    """An SVG in the photograph's proportions, as a data URL."""
    paths = []
    for numbers, (casing, line) in ((others, _DROPPED), (kept, _KEPT)):
        shape = f'd="{_path(outline.mask(numbers))}" vector-effect="non-scaling-stroke"'
        paths.append(f'<path {shape} {casing} stroke-width="{2 * width}"/>')
        paths.append(f'<path {shape} {line} stroke-width="{width}"/>')
    rows, columns = outline.numbers.shape
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-0.5 -0.5 {columns} {rows}" '
        f'width="{columns}" height="{rows}" fill="none" stroke-linejoin="round">'
        f"{''.join(paths)}</svg>"
    )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _path(mask: np.ndarray) -> str:
    edges, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    polygons = (cv2.approxPolyDP(edge, 0.8, True).ravel().tolist() for edge in edges)
    return "".join(f"M{' '.join(map(str, polygon))}Z" for polygon in polygons)
