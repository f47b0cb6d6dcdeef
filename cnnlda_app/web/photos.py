"""Images for pages: as stored, or exactly as a run's network saw them."""

import flask
import numpy as np
from dash import get_relative_path

from cnnlda_app.data.images import WORKING_SIDE, encode
from cnnlda_app.data.store.datasets import load_dataset
from cnnlda_app.errors import UserError
from cnnlda_app.runs.inputs import unframed_inputs
from cnnlda_app.runs.store import load_run
from cnnlda_app.web import services

routes = flask.Blueprint("photos", __name__)
THUMBNAIL_SIDE = 192


def photo_address(dataset_id: str, image_id: int | str = "") -> str:
    """Where a thumbnail is served."""
    return f"{get_relative_path('/photo')}/{dataset_id}/{image_id}"


def input_address(run_id: str, image_id: int) -> str:
    """Where a network's input is served."""
    return get_relative_path(f"/input/{run_id}/{image_id}")


@routes.get("/photo/<dataset_id>/<int:image_id>")
def _photo(dataset_id: str, image_id: int) -> flask.Response:
    side = WORKING_SIDE if "large" in flask.request.args else THUMBNAIL_SIDE
    return picture(encode(_pixels(dataset_id, image_id), side))


@routes.get("/input/<run_id>/<int:image_id>")
def _input(run_id: str, image_id: int) -> flask.Response:
    run = load_run(services.home(), run_id)
    if image_id not in run.points.index:
        raise UserError("There is no such image.")
    dataset = load_dataset(services.home(), run.record.dataset_id)
    framed = run.record.framed(next(unframed_inputs(run.record, dataset, [image_id])))
    return picture(encode(framed, max(framed.shape)))


@routes.app_errorhandler(UserError)
def _not_found(error: UserError) -> flask.Response:
    return flask.Response(str(error), 404, mimetype="text/plain")


def _pixels(dataset_id: str, image_id: int) -> np.ndarray:
    dataset = load_dataset(services.home(), dataset_id)
    if image_id not in dataset.all_images.index:
        raise UserError("There is no such image.")
    return next(dataset.pixels([image_id]))


def picture(png: bytes) -> flask.Response:
    """A PNG that never changes."""
    return flask.Response(
        png, mimetype="image/png", headers={"Cache-Control": "private, max-age=86400"}
    )
