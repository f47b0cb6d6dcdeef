"""Time a piece of work in a process of its own, with an empty home and imports left out."""

import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

Setup = Callable[..., Callable[[], Any]]


@dataclass(frozen=True)
class Measured:
    """Peak memory is the whole process's, imports and set-up included."""

    seconds: float
    gigabytes: float
    result: Any

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.gigabytes:5.2f} GB"


def measure(setup: Setup, *arguments: Any) -> Measured:
    """Call `setup(*arguments)`, untimed, and time the function that it returns."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_here, setup, arguments).result()


def _measure_here(setup: Setup, arguments: tuple[Any, ...]) -> Measured:
    with tempfile.TemporaryDirectory() as home:
        os.environ["CNNLDA_HOME"] = home
        work = setup(*arguments)
        began = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - began
    return Measured(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result)
