"""The command line. Commands import what they need when called, so that help is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from cnnlda_app.cli.commands import app
from cnnlda_app.errors import explain


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A problem that the user can mend ends it with one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # else imports are slowed by many collections
    atexit.register(gc.freeze)  # and the exit by a last one
    try:
        app(arguments, prog_name="cnnlda")
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"Error: {message}")
