"""What a user has said of a photograph's outline. It names places, so it outlasts any numbering."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from cnnlda_app.data.preparation.parts import Outline
from cnnlda_app.data.preparation.poses import Pose
from cnnlda_app.data.preparation.regions import depths_in
from cnnlda_app.util.records import Record

Share = Annotated[float, Field(ge=0, le=1)]
Point = tuple[Share, Share]  # from the left and from the top, as shares of the photograph
Traits = tuple[float, ...]

_NEAR = 0.02  # of the photograph's longer side
_MAX_GROWTH = 1.5


class Dropped(Record):
    """A `point` on a part, and the share of the photograph that the part covered."""

    point: Point
    area: Share

    def part_in(self, outline: Outline) -> int:
        """Its number, or 0 if it has joined something else in an outline that was drawn anew."""
        number = part_at(outline, self.point)
        return number if _area(outline, number) <= _MAX_GROWTH * self.area else 0


class Correction(Record):
    """Changes to what was found.

    Attributes:
        keep: A point on each part that is the organism.
        drop: The parts that are not.
        unwanted: The traits of parts that are not the organism, here or in any other photograph.
        pose: In place of the one that was found.
        is_whole: Whether to leave the photograph as it is.
    """

    keep: tuple[Point, ...] = ()
    drop: tuple[Dropped, ...] = ()
    unwanted: tuple[Traits, ...] = ()
    pose: Pose | None = None
    is_whole: bool = False

    def kept(self, outline: Outline, unwanted: Sequence[Traits]) -> tuple[int, ...]:
        """The numbers of the organism's parts. `unwanted` are those of the whole dataset."""
        if self.is_whole:
            return ()
        kept = set(outline.finding.kept_without(unwanted))
        kept -= {each.part_in(outline) for each in self.drop}
        kept |= {part_at(outline, point) for point in self.keep}
        return tuple(sorted(kept - {0}))

    def without_points_on(self, outline: Outline, number: int) -> Self:
        """With nothing said of this part."""
        keep = tuple(point for point in self.keep if part_at(outline, point) != number)
        drop = tuple(each for each in self.drop if part_at(outline, each.point) != number)
        return self.model_copy(update={"keep": keep, "drop": drop})

    def with_part(
        self, outline: Outline, unwanted: Sequence[Traits], number: int, *, is_kept: bool
    ) -> Self:
        """With a part kept or dropped. It holds a point only if the part was found otherwise."""
        cleared = self.without_points_on(outline, number)
        if is_kept == (number in outline.finding.kept_without(unwanted)):
            return cleared
        point = point_on(outline, number)
        if is_kept:
            return cleared.model_copy(update={"keep": (*cleared.keep, point)})
        dropped = Dropped(point=point, area=_area(outline, number))
        return cleared.model_copy(update={"drop": (*cleared.drop, dropped)})


def part_at(outline: Outline, point: Point) -> int:
    """The number of the part at a point, or 0."""
    return int(outline.numbers[_pixel_at(outline, point)])


def part_near(outline: Outline, point: Point) -> int:
    """The number of the part at a point or just beside it, as a leg may be, or 0."""
    pixels = np.argwhere(outline.numbers)
    distances = np.linalg.norm(pixels - _pixel_at(outline, point), axis=1)
    if not (distances <= _NEAR * max(outline.numbers.shape)).any():
        return 0
    return int(outline.numbers[tuple(pixels[distances.argmin()])])


def point_on(outline: Outline, number: int) -> Point:
    """The point that is deepest in a part, which another outline of it is likeliest to hold."""
    depths = depths_in(outline.mask([number]))
    row, column = divmod(int(depths.argmax()), depths.shape[1])
    return round((column + 0.5) / depths.shape[1], 4), round((row + 0.5) / depths.shape[0], 4)


def _pixel_at(outline: Outline, point: Point) -> tuple[int, int]:
    height, width = outline.numbers.shape
    return min(int(point[1] * height), height - 1), min(int(point[0] * width), width - 1)


def _area(outline: Outline, number: int) -> float:
    return float(np.mean(outline.numbers == number))
