"""An outline: the things in a photograph, numbered, and which of them are the organism."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import box_around, components, contour, thickness
from cnnlda_app.util.records import Record

Route = Literal["given", "plain", "network", "whole"]
Tint = tuple[float, float]  # log(red / green) and log(blue / green)

MAX_PARTS = 40
_MIN_PART_SHARE = 1 / 20_000  # of the photograph
_SAME_PART = np.array([30, 8, 8, 20, 8, 8, 0.7, 0.15])  # how far each trait may differ
_SQUARE_WITHIN = np.sin(np.radians(5))
_MIN_STRAIGHT, _MIN_STRAIGHT_SHARE = 18, 0.025  # in pixels, and of a perimeter


class Part(Record):
    """`traits` are its mean and SD in L, a and b, its log elongation, and how it fills its box."""

    is_kept: bool
    traits: tuple[float, ...]

    def resembles(self, traits: Sequence[float]) -> bool:
        """Whether it might be the same ruler or card, in another photograph."""
        return bool((np.abs(np.subtract(self.traits, traits)) <= _SAME_PART).all())


class Surface(Record):
    """A part of the surroundings: the board itself, or something small on it."""

    tint: Tint
    is_board: bool


class Finding(Record):
    """What was found in a photograph.

    Attributes:
        route: From the user's mask, from a plain board, with the network, or not at all.
        certainty: From 0 to 1. `doubt` says in a phrase what lowered it most.
        parts: In the order of their numbers, from 1.
        surface: The one that is nearest to grey.
        card_tint, own_tint: The tints of a colour card's greys, and of the organism.
    """

    route: Route
    certainty: float
    doubt: str = ""
    parts: tuple[Part, ...] = ()
    surface: Surface | None = None
    card_tint: Tint | None = None
    own_tint: Tint | None = None

    @property
    def kept(self) -> tuple[int, ...]:
        """The numbers of the parts that were taken for the organism."""
        return tuple(number for number, part in enumerate(self.parts, 1) if part.is_kept)

    def kept_without(self, unwanted: Sequence[Sequence[float]]) -> tuple[int, ...]:
        """Those, less any that resemble unwanted ones. If none is left, the largest other one."""
        allowed = [
            number
            for number, part in enumerate(self.parts, 1)
            if not any(map(part.resembles, unwanted))
        ]
        return tuple(number for number in self.kept if number in allowed) or tuple(allowed[:1])


@dataclass(frozen=True)
class Outline:
    """`numbers` has the part of each pixel at working size, and 0 on the background."""

    numbers: np.ndarray
    finding: Finding

    def mask(self, kept: Iterable[int]) -> np.ndarray:
        """True on these parts."""
        table = np.zeros(256, np.uint8)
        table[list(kept)] = 1
        return cv2.LUT(self.numbers, table).view(bool)

    @property
    def organism(self) -> np.ndarray:
        """The mask of the parts that were taken for the organism, before any correction."""
        return self.mask(self.finding.kept)


class Piece:
    """One connected region of a photograph, held as a `mask` of its `box`."""

    def __init__(self, mask: np.ndarray) -> None:
        self.box = box_around(mask)
        self.mask = mask[self.box].copy()
        self.area = int(np.count_nonzero(self.mask))

    @cached_property
    def thickness(self) -> float:
        """The radius of the largest disc that it holds."""
        return thickness(self.mask)

    @property
    def fill(self) -> float:
        """The share that it covers of the least rectangle round it."""
        return self._shape[1]

    def values_in(self, image: np.ndarray) -> np.ndarray:
        """What an array of the photograph's size holds at its pixels."""
        return image[self.box][self.mask]

    def is_man_made(self, shape: tuple[int, ...]) -> bool:
        """Whether it has a square corner, or fills its box, as labels and rulers do."""
        edge = contour(self.mask)
        length = cv2.arcLength(edge, True)
        corners = cv2.approxPolyDP(edge, 1.2, True)[:, 0]
        sides = np.roll(corners, -1, axis=0) - corners
        lengths = np.hypot(*sides.T)
        places = corners + np.array([self.box[1].start, self.box[0].start])
        at_frame = np.hstack([places <= 0, places >= np.array(shape[1::-1]) - 1])
        is_frame = (at_frame & np.roll(at_frame, -1, axis=0)).any(axis=1)
        is_long = (lengths >= max(_MIN_STRAIGHT, _MIN_STRAIGHT_SHARE * length)) & ~is_frame
        # Short sides are only the rounding of a corner.
        is_side = is_long | (lengths > _MIN_STRAIGHT / 3)
        directions, is_long = sides[is_side] / lengths[is_side, None], is_long[is_side]
        (x, y), (next_x, next_y) = directions.T, np.roll(directions, -1, axis=0).T
        is_square = (np.abs(x * next_x + y * next_y) < _SQUARE_WITHIN) & (x * next_y < y * next_x)
        has_corner = (is_long & np.roll(is_long, -1) & is_square).any()
        return bool(has_corner or self.fill > 0.92)

    def traits(self, colours: np.ndarray) -> tuple[float, ...]:
        """As `Part` has them."""
        lab = cv2.cvtColor(colours[self.box], cv2.COLOR_RGB2Lab)
        mean, sd = cv2.meanStdDev(lab, mask=self.mask.view(np.uint8))
        return tuple(round(float(each), 2) for each in (*mean[:, 0], *sd[:, 0], *self._shape))

    @cached_property
    def _shape(self) -> tuple[float, float]:
        short, long = np.sort(cv2.minAreaRect(contour(self.mask))[1]) + 1
        return np.log(long / short), self.area / (long * short)


def pieces_of(mask: np.ndarray) -> list[Piece]:
    """Its components, the largest first, less specks."""
    numbers, areas = components(mask)
    largest = np.argsort(-areas, kind="stable")[:MAX_PARTS]
    return [Piece(numbers == n) for n in largest if areas[n] > max(3, _MIN_PART_SHARE * mask.size)]


def joined(pieces: Iterable[Piece], shape: tuple[int, ...]) -> np.ndarray:
    """The mask of these pieces."""
    mask = np.zeros(shape[:2], bool)
    for piece in pieces:
        mask[piece.box] |= piece.mask
    return mask


def numbered(
    colours: np.ndarray, kept: Sequence[Piece], others: Sequence[Piece]
) -> tuple[np.ndarray, tuple[Part, ...]]:
    """The `numbers` and the `parts` of an outline. A later piece covers an earlier one."""
    numbers, parts = np.zeros(colours.shape[:2], np.uint8), []
    for number, piece in enumerate([*kept, *others], 1):
        numbers[piece.box][piece.mask] = number
        parts.append(Part(is_kept=number <= len(kept), traits=piece.traits(colours)))
    return numbers, tuple(parts)
