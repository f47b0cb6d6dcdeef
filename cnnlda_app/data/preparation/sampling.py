"""Decide from a sample whether a dataset's organisms have outlines, and how to find them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cnnlda_app.data.preparation.finding import with_network, without_network
from cnnlda_app.data.preparation.parts import Outline, Piece
from cnnlda_app.data.preparation.regions import shrunk
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.data.preparation.spotting import (
    Eye,
    Patches,
    learn_spotter,
    likeness_to_surroundings,
    spot,
)

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

MIN_SIDE = 64  # of the longer side; a smaller image is too coarse to cut
_MIN_OUTLINED_SHARE = 0.6
_MAX_USUAL_LIKENESS = 0.58
_MOSTLY_PLAIN, _OFTEN_PLAIN = 0.9, 0.4  # shares of the sample
_MIN_AGREEMENT = 0.85
_TEACHERS = 16  # images of known outline, from which the spotter learns
_NO_OUTLINE = "they show no outline, as in close-ups and textures"


class Survey(NamedTuple):
    """The first three are as in a guide. `outlines` count only if there is no `why_whole`."""

    why_whole: str = ""
    trusts_plain: bool = True
    spotter: np.ndarray = np.zeros(0, np.float32)
    outlines: Sequence[Outline] = ()


def survey(shots: Sequence[Shot], eye: Eye, map_: Map) -> Survey:
    """Outline the sample, with the network only if some of it needs that."""
    if np.median([max(shot.pixels.shape[:2]) for shot in shots]) < MIN_SIDE:
        return Survey("they are too small to cut out")
    outlines = list(map_(without_network, shots))
    strokes = [
        o and o.finding.route == "plain" and _is_stroke(s, o)
        for s, o in zip(shots, outlines, strict=True)
    ]
    if strokes.count(True) > len(shots) / 2:
        return Survey("they are strokes, as in digits and line drawings")
    found = Survey(outlines=outlines)
    if not all(outlines):
        found = _with_network(shots, outlines, eye, map_)
    outlined = sum(bool(each.finding.kept) for each in found.outlines)
    return found if outlined >= _MIN_OUTLINED_SHARE * len(shots) else Survey(_NO_OUTLINE)


def _with_network(
    shots: Sequence[Shot], outlines: list[Outline | None], eye: Eye, map_: Map
) -> Survey:
    """Plain outlines are trusted if they are common, and the network agrees with them."""
    easy = {n: outline for n, outline in enumerate(outlines) if outline}
    hard = [n for n in range(len(shots)) if n not in easy]
    plain = [n for n in easy if easy[n].finding.route == "plain"]
    is_mostly_plain = len(easy) >= _MOSTLY_PLAIN * len(shots)
    looked = hard + list(easy)[:_TEACHERS]
    seen = dict(zip(looked, map_(eye.look, [shots[n].colours for n in looked]), strict=True))
    known = {n: easy[n].organism for n in easy if is_mostly_plain or n not in plain}
    known = {n: mask for n, mask in known.items() if mask.any()}
    spotter = learn_spotter(list(seen.values()), [known.get(n) for n in seen], eye.props())
    if len(easy) < _MIN_OUTLINED_SHARE * len(shots) and _are_close_ups(seen.values(), spotter):
        return Survey(_NO_OUTLINE)

    def outline(n: int) -> Outline:
        return with_network(shots[n], seen.get(n) or eye.look(shots[n].colours), spotter)

    # Attention takes in a halo, so the spotter learns again from the outlines that it led to.
    unknown = [n for n in seen if n not in known]
    teachers = unknown[:: max(1, len(unknown) // (2 * _TEACHERS))]
    found = dict(zip(teachers, map_(outline, teachers), strict=True))
    known |= {n: each.organism for n, each in found.items() if each.finding.kept}
    if teachers := [n for n in seen if n in known]:
        spotter = learn_spotter(
            [seen[n] for n in teachers], [known[n] for n in teachers], eye.props()
        )

    checked = [] if is_mostly_plain else [n for n in plain if n in seen]
    agreed = sum(map(_agree, [easy[n] for n in checked], map_(outline, checked)))
    is_often_plain = len(easy) >= _OFTEN_PLAIN * len(shots)
    trusts_plain = is_often_plain and agreed >= _MIN_AGREEMENT * len(checked)
    redone = hard if trusts_plain else hard + plain
    found = easy | dict(zip(redone, map_(outline, redone), strict=True))
    return Survey("", trusts_plain, spotter, [found[n] for n in range(len(shots))])


def _are_close_ups(seen: Iterable[Patches], spotter: np.ndarray) -> bool:
    """Whether what draws the network's attention is much like the rest, as a spot on a leaf is."""
    likenesses = [likeness_to_surroundings(each, spot(each, spotter)) for each in seen]
    return bool(np.median(likenesses) > _MAX_USUAL_LIKENESS)


def _agree(one: Outline, other: Outline) -> bool:
    masks = one.organism, other.organism
    return bool((masks[0] & masks[1]).sum() > _MIN_AGREEMENT * (masks[0] | masks[1]).sum())


def _is_stroke(shot: Shot, outline: Outline) -> bool:
    """Whether it is of one ink, and about equally thin throughout."""
    mask = outline.numbers == 1  # without the holes of a 6 or an 8
    piece, core = Piece(mask), shrunk(mask, 2)
    half_width = piece.area / (mask & ~shrunk(mask, 1)).sum()
    is_thin = piece.thickness < min(0.16 * max(piece.mask.shape), 1.6 * half_width + 1)
    ink = shot.pixels[core if core.any() else mask]
    is_pure = np.mean((ink < 48) | (ink > 207)) > 0.6 and np.ptp(ink, axis=1).mean() < 3
    return bool(
        is_thin
        and (
            is_pure
            or (core.any() and np.quantile(np.abs(ink - np.median(ink, axis=0)), 0.97) <= 10)
        )
    )
