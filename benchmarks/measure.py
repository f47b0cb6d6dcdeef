"""Time a piece of work in a process of its own, with an empty home and imports left out."""

import gc
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

Setup = Callable[..., Callable[[], Any]]


@dataclass(frozen=True)
class Measured:
    """Peak memory counts the set-up and its data, but not the imports."""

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
        gc.freeze()  # else a collection would go through all that was imported
        imported = psutil.Process().memory_info().rss
        work = setup(*arguments)
        began = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - began
    # ru_maxrss would start from the peak of the parent.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return Measured(seconds, (peak - imported) / 1e9, result)
