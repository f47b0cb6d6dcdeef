"""A photograph to prepare: its pixels at working size, and the way back to its file."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np

from cnnlda_app.data.decoding.headers import read_header
from cnnlda_app.data.images import WORKING_SIDE, scan_image
from cnnlda_app.data.preparation.board import Board, find_board
from cnnlda_app.data.preparation.parts import Piece, pieces_of
from cnnlda_app.data.preparation.regions import rim
from cnnlda_app.data.rendering import Rendering

_MIN_ZOOM = 1.2  # for less, the file is not read again


@dataclass(frozen=True, eq=False)
class Shot:
    """`pixels` are (height, width, 1 or 3). The user's `mask`, if any, runs from 0 to 255."""

    pixels: np.ndarray
    mask: np.ndarray | None = None
    open_original: Callable[[], IO[bytes]] | None = None
    rendering: Rendering = Rendering()  # noqa: RUF009  (it is frozen)

    @cached_property
    def colours(self) -> np.ndarray:
        """The pixels, with three channels."""
        return in_colour(self.pixels)

    @cached_property
    def board(self) -> Board | None:
        """The one that lies along its frame, if that is smooth."""
        return find_board(self.colours, rim(self.pixels.shape, 2))

    @cached_property
    def pieces(self) -> list[Piece]:
        """What lies on that board, the largest first."""
        return pieces_of(self.board.is_covered) if self.board else []

    @cached_property
    def max_zoom(self) -> float:
        """How many of the file's pixels lie along one of the working size."""
        if self.open_original is None or max(self.pixels.shape[:2]) < WORKING_SIDE:
            return 1
        with self.open_original() as file:
            header = read_header(file, WORKING_SIDE, is_format_1=self.rendering.is_format_1)
        return max(1, header.longest_side / WORKING_SIDE)

    def enlarged(self, zoom: float) -> np.ndarray:
        """The colours at `zoom` times the working size or more, as far as the file allows."""
        if self.open_original is None or min(zoom, self.max_zoom) < _MIN_ZOOM:
            return self.colours
        halvings = max(0, math.floor(math.log2(self.max_zoom / zoom)))  # which need no resampling
        side = math.ceil(self.max_zoom * WORKING_SIDE / 2**halvings)
        with self.open_original() as file:
            scan = scan_image(file, self.rendering, side=side)
        return in_colour(scan.pixels(self.rendering.backdrop))


def in_colour(pixels: np.ndarray) -> np.ndarray:
    """(height, width, 3), from grey or from colour."""
    return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2))
