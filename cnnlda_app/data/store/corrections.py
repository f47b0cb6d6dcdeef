"""Corrections of outlines, as edits of a dataset that can be undone."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import FiniteFloat

from cnnlda_app.data.preparation.corrections import Correction, Point, Traits, part_near
from cnnlda_app.data.preparation.parts import Outline
from cnnlda_app.data.preparation.poses import Pose
from cnnlda_app.data.store.datasets import StoredDataset, editing_lock, load_dataset
from cnnlda_app.data.store.edits import check_editable, store_edit
from cnnlda_app.data.store.outlines import Kept, Outlines, require_outlines
from cnnlda_app.errors import UserError
from cnnlda_app.util.home import Home
from cnnlda_app.util.records import Record
from cnnlda_app.util.text import count, some_of


class OutlineEdit(Record):
    """What a user asks of an image, in the order in which it is done. Points name parts.

    Attributes:
        reset: Forget its corrections, but for those that hold for the whole dataset.
        toggle: Parts to drop if they are kept, and else to keep.
        pose: One to settle on, before the dataset's quarter turns.
        flip, turn: Of the image as it is shown. The turn is in degrees anticlockwise.
    """

    reset: bool = False
    whole: bool | None = None
    keep: tuple[Point, ...] = ()
    drop: tuple[Point, ...] = ()
    toggle: tuple[Point, ...] = ()
    drop_everywhere: tuple[Point, ...] = ()
    pose: Pose | None = None
    flip: bool = False
    turn: FiniteFloat = 0


@dataclass(frozen=True)
class Plan:
    """The new `corrections` by image id, and what dropping a part everywhere has `reached`."""

    corrections: dict[int, Correction]
    reached: dict[int, tuple[Kept, Kept]]
    description: str


def plan(dataset: StoredDataset, ids: Sequence[int], asked: OutlineEdit) -> Plan:
    """What an edit would do. Its description is empty if that is nothing."""
    outlines = require_outlines(check_editable(dataset))
    drafts = [_Draft(outlines, image_id).apply(asked) for image_id in ids]
    drafts = [
        each for each in drafts if each.correction != outlines.dataset.correction(each.image_id)
    ]
    phrases = list(dict.fromkeys(phrase for each in drafts for phrase in each.phrases))
    reached = {}
    if unwanted := [traits for each in drafts for traits in each.new_unwanted]:
        reached = outlines.changed_by(unwanted)
        dropped = count(len(unwanted), "part")
        phrases.append(
            f"{dropped} dropped everywhere, which changes {count(len(reached), 'image')}"
        )
    files = some_of([each.file for each in drafts], 3)
    description = f"{files}: {', '.join(phrases) or 'corrected'}" if drafts else ""
    return Plan({each.image_id: each.correction for each in drafts}, reached, description)


def correct(home: Home, dataset_id: str, ids: Sequence[int], asked: OutlineEdit) -> str:
    """Apply an edit to these images as they now are, and describe it."""
    with editing_lock(home):
        dataset = load_dataset(home, dataset_id)
        planned = plan(dataset, ids, asked)
        if planned.corrections:
            after = dataset.labelled.with_corrections(planned.corrections)
            store_edit(dataset, after, planned.description)
    return planned.description


def turn_all(home: Home, dataset_id: str, degrees: int) -> str:
    """Turn every prepared image anticlockwise, and describe that."""
    if degrees % 90:
        raise UserError(f"All the images turn by a multiple of 90 degrees, not by {degrees}.")
    if not degrees % 360:
        return ""
    description = f"all prepared images {_turned(degrees)}"
    with editing_lock(home):
        dataset = check_editable(load_dataset(home, dataset_id))
        require_outlines(dataset)
        turns = int(dataset.record.quarter_turns + degrees // 90) % 4
        store_edit(dataset, dataset.labelled, description, quarter_turns=turns)
    return description


def allow_dropped_parts(home: Home, dataset_id: str) -> str:
    """Forget the parts that were dropped everywhere, and describe that."""
    with editing_lock(home):
        dataset = check_editable(load_dataset(home, dataset_id))
        if not dataset.unwanted_parts:
            return ""
        cleared = {
            image_id: each.model_copy(update={"unwanted": ()})
            for image_id, each in dataset.corrections.items()
        }
        description = f"{count(len(dataset.unwanted_parts), 'part')} no longer dropped everywhere"
        store_edit(dataset, dataset.labelled.with_corrections(cleared), description)
    return description


class _Draft:
    """One image's next `correction`, with `phrases` for the steps that changed it."""

    def __init__(self, outlines: Outlines, image_id: int) -> None:
        self._outlines, self.image_id = outlines, image_id
        self._outline: Outline = outlines.outline(image_id)
        self.file: str = outlines.dataset.images["file"][image_id].rpartition("/")[2]
        self.correction = outlines.dataset.correction(image_id)
        self.phrases: list[str] = []
        self.new_unwanted: list[Traits] = []

    def apply(self, asked: OutlineEdit) -> "_Draft":
        if asked.reset:
            self._become(Correction(unwanted=self.correction.unwanted), "reset")
        if asked.whole is not None:
            self._set("left whole" if asked.whole else "cut out again", is_whole=asked.whole)
        for point in asked.keep:
            self._keep(self._part(point))
        for point in asked.drop:
            self._drop(self._part(point))
        for number in map(self._part, asked.toggle):
            (self._drop if number in self._kept else self._keep)(number)
        for point in asked.drop_everywhere:
            self._drop_everywhere(self._part(point))
        if asked.pose:
            self._set("one way up chosen", pose=asked.pose)
        if asked.flip:
            # A mirror reverses the dataset's own turn, which follows the pose.
            own_turn = 90 * self._outlines.dataset.record.quarter_turns
            self._set("flipped", pose=self._pose().flipped().turned(-2 * own_turn))
        if asked.turn % 360:
            self._set(_turned(asked.turn), pose=self._pose().turned(asked.turn))
        return self

    @property
    def _unwanted(self) -> tuple[Traits, ...]:
        return (*self._outlines.dataset.unwanted_parts, *self.new_unwanted)

    @property
    def _kept(self) -> Kept:
        return self.correction.kept(self._outline, self._unwanted)

    def _part(self, point: Point) -> int:
        if not (number := part_near(self._outline, point)):
            raise UserError(f"Nothing is outlined at that point of {self.file}.")
        return number

    def _pose(self) -> Pose:
        if not self._kept:
            raise UserError(f"{self.file} is left whole, so it cannot be turned or flipped.")
        return (
            self.correction.pose or self._outlines.cut(self.image_id, self.correction)[1].poses[0]
        )

    def _keep(self, number: int) -> None:
        self._set("cut out again", is_whole=False)
        kept = self.correction.with_part(self._outline, self._unwanted, number, is_kept=True)
        self._become(kept, "a part kept")

    def _drop(self, number: int) -> None:
        if self._kept == (number,):
            raise UserError(
                f"That is all that is kept of {self.file}. Keep another part first, "
                "or leave the image whole."
            )
        dropped = self.correction.with_part(self._outline, self._unwanted, number, is_kept=False)
        self._become(dropped, "a part dropped")

    def _drop_everywhere(self, number: int) -> None:
        self._become(self.correction.without_points_on(self._outline, number), "a part reset")
        traits = self._outline.finding.parts[number - 1].traits
        if traits not in self._unwanted:
            self.new_unwanted.append(traits)
            unwanted = (*self.correction.unwanted, traits)
            self.correction = self.correction.model_copy(update={"unwanted": unwanted})

    def _set(self, phrase: str, **fields: object) -> None:
        self._become(self.correction.model_copy(update=fields), phrase)

    def _become(self, correction: Correction, phrase: str) -> None:
        if correction != self.correction:
            self.correction = correction
            self.phrases.append(phrase)


def _turned(degrees: float) -> str:
    angle = Pose().turned(degrees).angle
    if abs(angle) == 180:
        return "turned by 180°"
    return f"turned {abs(angle):g}° {'anticlockwise' if angle > 0 else 'clockwise'}"
