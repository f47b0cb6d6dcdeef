"""Run fits side by side. An eigendecomposition gains less from more cores than from company."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
import torch
from threadpoolctl import ThreadpoolController

from cnnlda_app.errors import CancelledError

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_BYTES = 2 << 30  # for all tasks at once
_MOST_THREADS = 8
_pools = ThreadpoolController()
_task = threading.local()


def side_by_side(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    bytes_each: int,
    report: Callable[[int], None] = lambda done: None,
) -> Iterator[Result]:
    """The results in order. While waiting, it reports how many are done, which may cancel."""
    if stop := getattr(_task, "stop", None):  # already within a task, which has its share of cores
        for item in items:
            if stop.is_set():
                raise CancelledError
            yield work(item)
        return

    cores, stop = torch.get_num_threads(), threading.Event()
    threads = max(1, min(cores, len(items), _MOST_THREADS, _MOST_BYTES // max(bytes_each, 1)))
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_task, "stop", stop))
    with _pools.limit(limits=cores // threads, user_api="blas"):
        try:
            for done, future in enumerate([pool.submit(work, item) for item in items]):
                report(done)
                while not wait([future], timeout=0.25).done:
                    report(done)
                yield future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
