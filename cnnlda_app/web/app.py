"""Put the Dash app together."""

import logging
from pathlib import Path

import flask
from dash import Dash, DiskcacheManager, _dash_renderer, set_props

import cnnlda_app
from cnnlda_app.errors import explain
from cnnlda_app.jobs.queue import JobQueue
from cnnlda_app.web import downloads, photos, services, uploads, visitors
from cnnlda_app.web.access import Gate
from cnnlda_app.web.datasets import previews
from cnnlda_app.web.datasets.outlines import pictures
from cnnlda_app.web.shell import NOTICES, shell
from cnnlda_app.web.site import Site

_PACKAGE = Path(cnnlda_app.__file__).parent
# A wheel holds the assets inside the package, and a checkout beside it.
_ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"


def create_app(queue: JobQueue, watchers: DiskcacheManager, site: Site, gate: Gate) -> Dash:
    """The dashboard. Callbacks register themselves on import, so a process holds only one."""
    _dash_renderer._set_react_version("19.2.4")  # as Mantine requires
    server = flask.Flask(__name__, static_folder=None)
    server.request_class = uploads.UploadRequest
    gate.guard(server)
    visitors.recognise(server, site)
    services.provide(server, queue)
    server.register_blueprint(downloads.routes)
    server.register_blueprint(photos.routes)
    server.register_blueprint(uploads.routes)
    server.register_blueprint(previews.routes)
    server.register_blueprint(pictures.routes)
    app = Dash(
        __name__,
        server=server,  # type: ignore[arg-type]
        title="cnnlda",
        update_title="",
        requests_pathname_prefix=site.prefix,
        routes_pathname_prefix="/",
        assets_folder=str(_ASSETS),
        background_callback_manager=watchers,
        suppress_callback_exceptions=True,
        on_error=_show_error,
        enable_mcp=False,
    )
    app.index_string = app.index_string.replace(
        "{%favicon%}", f'<link rel="icon" href="{app.get_asset_url("logo.svg")}">'
    ).replace("<html>", '<html lang="en">')
    app.layout = shell()
    return app


def _show_error(error: Exception) -> None:
    """Show a failed callback's error, so that the page is not silently stale."""
    if (message := explain(error)) is None:
        logging.getLogger(__name__).error("A callback failed", exc_info=error)
        message = f"Unexpected {type(error).__name__}. The server's log has details."
    notice = {
        "action": "show",
        "id": "error",
        "color": "red",
        "message": message,
        "autoClose": 10_000,
    }
    set_props(NOTICES, {"sendNotifications": [notice]})
