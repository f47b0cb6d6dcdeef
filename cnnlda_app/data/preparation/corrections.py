"""What a user has said of a photograph's outline. It names places, so it outlasts any numbering."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from cnnlda_app.data.preparation.parts import Outline
from cnnlda_app.data.preparation.poses import Pose
from cnnlda_app.util.records import Record

Share = Annotated[float, Field(ge=0, le=1)]
Point = tuple[Share, Share]  # from the left and from the top, as shares of the photograph
Traits = tuple[float, ...]


class Correction(Record):
    """Changes to what was found.

    Attributes:
        keep, drop: A point on each part that is, or is not, the organism.
        unwanted: The traits of parts that are not the organism, here or in any other photograph.
        pose: In place of the one that was found.
        is_whole: Whether to leave the photograph as it is.
    """

    keep: tuple[Point, ...] = ()
    drop: tuple[Point, ...] = ()
    unwanted: tuple[Traits, ...] = ()
    pose: Pose | None = None
    is_whole: bool = False

    def kept(self, outline: Outline, unwanted: Sequence[Traits]) -> tuple[int, ...]:
        """The numbers of the organism's parts. `unwanted` are those of the whole dataset."""
        kept = set(outline.finding.kept_without(unwanted))
        kept -= {part_at(outline, point) for point in self.drop}
        kept |= {part_at(outline, point) for point in self.keep}
        return () if self.is_whole else tuple(sorted(kept - {0}))


def part_at(outline: Outline, point: Point) -> int:
    """The number of the part at a point, or 0."""
    height, width = outline.numbers.shape
    row, column = min(int(point[1] * height), height - 1), min(int(point[0] * width), width - 1)
    return int(outline.numbers[row, column])
