"""What callbacks and routes need from the server that they run in."""

import flask

from cnnlda_app.jobs.queue import JobQueue
from cnnlda_app.store.home import Home

_KEY = "cnnlda"


def provide(server: flask.Flask, queue: JobQueue) -> None:
    """Make a queue, and its home, those of the server."""
    server.extensions[_KEY] = queue


def jobs() -> JobQueue:
    """The server's queue."""
    return flask.current_app.extensions[_KEY]


def home() -> Home:
    """The server's home."""
    return jobs().home
