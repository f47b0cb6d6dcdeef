"""What is learnt once from a sample of a dataset, and then prepares any photograph alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cnnlda_app.data.preparation.casts import cast_of, witnesses
from cnnlda_app.data.preparation.corrections import Correction, Traits
from cnnlda_app.data.preparation.cutting import Canvas, cut_out, fit_canvas, place, zoom_for
from cnnlda_app.data.preparation.detail import Detail, look_closer
from cnnlda_app.data.preparation.finding import whole, with_network, without_network
from cnnlda_app.data.preparation.frames import unframed
from cnnlda_app.data.preparation.parts import Outline, Route, Tint
from cnnlda_app.data.preparation.poses import Body, Pose, Template, learn_template
from cnnlda_app.data.preparation.sampling import Map, survey
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.data.preparation.spotting import Eye, learn_spotter
from cnnlda_app.data.rendering import Rendering, hiding_backdrops
from cnnlda_app.util.records import Record

_ARRAYS = ("spotter", "examples", "witnesses")


class Habits(Record):
    """The part of a guide that is not arrays.

    Attributes:
        why_whole: Why no outlines are sought, if none are.
        trusts_plain: Whether a board that looks plain is believed without the network.
        canvas: None if the sample had no outline at all.
        usual_misfit: The median misfit of an organism to the template.
        quarter_turns, unwanted: From the user: a turn for all, and parts to drop everywhere.
    """

    why_whole: str = ""
    trusts_plain: bool = True
    canvas: Canvas | None = None
    is_handed: bool = False
    upright_share: float = 0
    usual_misfit: float = 1
    quarter_turns: int = 0
    unwanted: tuple[Traits, ...] = ()


class Specimen(Record):
    """How one photograph was prepared. Sizes are in the pixels of its file.

    Attributes:
        kept: The numbers of its outline's parts that are the organism. With none it is whole.
        poses: More than one if they could not be told apart.
        cast: The tint that was taken out.
    """

    route: Route
    certainty: float
    doubt: str = ""
    kept: tuple[int, ...] = ()
    poses: tuple[Pose, ...] = ()
    area: float | None = None
    length: float | None = None
    cast: Tint = (0, 0)


@dataclass(frozen=True, eq=False)
class Guide:
    """`spotter` is empty if the sample needed no network. `examples` are the template's."""

    habits: Habits
    spotter: np.ndarray
    examples: np.ndarray
    witnesses: np.ndarray

    def outline(self, shot: Shot, eye: Eye) -> Outline:
        """Find the organism. The `eye` is used only if the background is not plain."""
        habits = self.habits
        shot = shot if habits.why_whole else unframed(shot)
        found = without_network(shot, trusts_plain=habits.trusts_plain and not habits.why_whole)
        if found or habits.why_whole:
            return found or whole(shot, habits.why_whole)
        if not self.spotter.size and (found := self._square_but_usual(shot)):
            return found
        patches = eye.look(shot.colours)
        spotter = (
            self.spotter if self.spotter.size else learn_spotter([patches], [None], eye.props())
        )
        return with_network(shot, patches, spotter)

    def prepare(
        self, shot: Shot, outline: Outline, correction: Correction | None = None
    ) -> tuple[list[np.ndarray], Specimen]:
        """An image for each of its poses, and the facts of it."""
        correction = correction or Correction()
        kept = correction.kept(outline, self.habits.unwanted)
        images, specimen = self._prepare(shot, outline, kept, correction.pose)
        if correction != Correction():
            specimen = specimen.model_copy(update={"certainty": 1, "doubt": ""})
        turns = self.habits.quarter_turns
        return [np.ascontiguousarray(np.rot90(each, turns)) for each in images], specimen

    def _prepare(
        self, shot: Shot, outline: Outline, kept: tuple[int, ...], pose: Pose | None
    ) -> tuple[list[np.ndarray], Specimen]:
        canvas, finding, mask = self.habits.canvas, outline.finding, outline.mask(kept)
        template = self.template
        assert canvas is not None and template is not None
        if not mask.any():
            specimen = Specimen(route="whole", certainty=0, doubt=finding.doubt)
            return [canvas.holding_whole(shot.pixels)], specimen
        detail = look_closer(shot, outline, kept, zoom_for(Body(shot.colours, mask), canvas))
        body, file_pixels = Body(detail.colours, detail.mask), shot.max_zoom / detail.zoom
        poses, misfit = template.poses(body.signature)
        poses = [pose] if pose else poses
        cast = cast_of(finding, self.witnesses)
        cutout = cut_out(detail, body, cast, canvas)
        images = [place(cutout, each, canvas)[..., : shot.pixels.shape[2]] for each in poses]
        likeness = min(1, (self.habits.usual_misfit + 0.03) / (misfit + 0.03)) ** 0.5
        doubts = {
            finding.doubt: finding.certainty,
            "its shape is unusual": likeness,
            "it could lie several ways": 0.8 if len(poses) > 1 else 1,
        }
        gravest = min(doubts, key=doubts.__getitem__)
        return images, Specimen(
            route=finding.route,
            certainty=round(float(np.prod(list(doubts.values()))), 3),
            doubt=gravest if doubts[gravest] <= 0.8 else "",
            kept=kept,
            poses=tuple(poses),
            area=round(np.count_nonzero(detail.mask) * file_pixels**2),
            length=round(body.length * file_pixels, 1),
            cast=cast,
        )

    def _square_but_usual(self, shot: Shot) -> Outline | None:
        """A plain outline with a square corner, if it has the others' shape all the same."""
        found = without_network(shot, may_be_square=True)
        if not (found and self.template):
            return None
        _, misfit = self.template.poses(Body(shot.colours, found.organism).signature)
        return found if misfit <= 2 * self.habits.usual_misfit + 0.03 else None

    def arrays(self) -> dict[str, np.ndarray]:
        """All of it, to be stored."""
        habits = np.array(self.habits.model_dump_json())
        return {"habits": habits, **{name: getattr(self, name) for name in _ARRAYS}}

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """From its `arrays`."""
        habits = Habits.model_validate_json(str(arrays["habits"]))
        return cls(habits, *(arrays[name] for name in _ARRAYS))

    @cached_property
    def template(self) -> Template | None:
        """How its organisms lie, if it has seen any."""
        if not self.examples.size:
            return None
        return Template(self.examples, self.habits.is_handed, self.habits.upright_share)


def learn_guide(
    shots: Sequence[Shot], eye: Eye, map_: Map = map, earlier: Guide | None = None
) -> tuple[Guide, Sequence[Outline]]:
    """The guide for a sample of a dataset, and the sample's outlines."""
    nothing = np.zeros(0, np.float32)
    why_whole, trusts_plain, spotter, outlines = survey(list(map_(unframed, shots)), eye, map_)
    if why_whole:
        habits = Habits(why_whole=why_whole)
        outlines = [Guide(habits, nothing, nothing, nothing).outline(shot, eye) for shot in shots]
    found = [pair for pair in zip(shots, outlines, strict=True) if pair[1].finding.kept]
    if not found:
        return Guide(Habits(why_whole=why_whole), nothing, nothing, nothing), outlines

    details = list(map_(_detail, found))
    bodies = [Body(each.colours, each.mask) for each in details]
    template = learn_template(
        [body.signature for body in bodies], earlier.template if earlier else None
    )
    poses, misfits = zip(*(template.poses(body.signature) for body in bodies), strict=True)
    hidden = [hiding_backdrops(each.colours, each.mask * np.uint8(255)) for each in details]
    backdrop = Rendering().with_backdrop(hidden).backdrop
    assert backdrop is not None
    zooms = [shot.max_zoom / each.zoom for (shot, _), each in zip(found, details, strict=True)]
    habits = Habits(
        why_whole=why_whole,
        trusts_plain=trusts_plain,
        canvas=fit_canvas(bodies, [each[0] for each in poses], zooms, backdrop),
        is_handed=template.is_handed,
        upright_share=template.upright_share,
        usual_misfit=np.median(misfits),
    )
    seen = witnesses([outline.finding for outline in outlines])
    return Guide(habits, spotter, template.examples, seen), outlines


def _detail(found: tuple[Shot, Outline]) -> Detail:
    shot, outline = found
    return look_closer(shot, outline, outline.finding.kept, zoom=1)
