"""Features that may not fit in memory, and the sums that can be taken a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnnlda_app.arrays import Array, on_device

_BLOCK_VALUES = 1 << 25


@dataclass(frozen=True)
class LazyRows:
    """An (n, p) float32 array whose rows `load` reads, by position, only when they are indexed."""

    shape: tuple[int, int]
    load: Callable[[np.ndarray], np.ndarray]
    dtype = np.dtype(np.float32)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.load(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)


Rows = np.ndarray | LazyRows


def mapped(rows: Rows, function: Callable[[np.ndarray], np.ndarray], width: int) -> Rows:
    """The rows after a function that gives each `width` values. Lazy ones stay lazy."""
    if isinstance(rows, LazyRows):
        return LazyRows((len(rows), width), lambda positions: function(rows[positions]))
    return function(rows)


def blocks(rows: Rows) -> Iterator[tuple[slice, np.ndarray]]:
    """Each block's place, and its values."""
    step = max(1, _BLOCK_VALUES // max(rows.shape[1], 1))
    for start in range(0, len(rows), step):
        yield slice(start, start + step), rows[start : start + step]


def column_means(rows: Rows) -> np.ndarray:
    """(p,) in double precision."""
    return np.sum([block.sum(axis=0, dtype=float) for _, block in blocks(rows)], axis=0) / len(rows)


def centred_blocks(rows: Rows, mean: np.ndarray, device: str) -> Iterator[tuple[slice, Array]]:
    """As `blocks`, less the mean, on a device."""
    for place, block in blocks(rows):
        yield place, on_device(block, device) - on_device(mean.astype(block.dtype), device)
