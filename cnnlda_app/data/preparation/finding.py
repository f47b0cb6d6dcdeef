"""Outline an organism: from its user's mask, from a plain board, or with the network."""

import cv2
import numpy as np

from cnnlda_app.data.preparation.board import MIN_EDGE, Board, find_board
from cnnlda_app.data.preparation.casts import card_tint, greyest_surface, own_tint
from cnnlda_app.data.preparation.graph_cut import cut_by_colour
from cnnlda_app.data.preparation.parts import (
    Finding,
    Outline,
    Piece,
    Route,
    joined,
    numbered,
    pieces_of,
)
from cnnlda_app.data.preparation.regions import (
    grown,
    opened,
    reached,
    resized,
    shrunk,
)
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.data.preparation.spotting import Patches, likeness_to_surroundings, spot

_MIN_BOARD_SHARE = 0.6
_MAX_STRAY_SHARE = 0.03  # of the organism's area
_MIN_BODY, _MIN_BODY_SHARE = 2, 0.25  # in pixels, and of the largest piece's thickness
_MIN_OVERLAP = 0.35  # of two pieces' colour histograms
_MAX_LIMB, _MAX_JOINT = 4, 3  # half a width, and half a gap, in pixels
_MAX_GAP_SHARE = 0.15
_SURE = 0.9  # the certainty of an edge against a clean board
_MAX_LIKENESS = 0.75


def whole(shot: Shot, doubt: str) -> Outline:
    """No outline."""
    numbers = np.zeros(shot.pixels.shape[:2], np.uint8)
    return Outline(numbers, Finding(route="whole", certainty=0, doubt=doubt))


def without_network(
    shot: Shot, *, trusts_plain: bool = True, may_be_square: bool = False
) -> Outline | None:
    """The user's mask, or what lies alone on a plain board. None if it takes the network."""
    if shot.mask is not None and shot.mask.min() > 127:
        return whole(shot, "its mask covers it all")
    if shot.mask is not None and (pieces := pieces_of(shot.mask > 127)):
        return _outline(shot, "given", pieces, [], None, certainty=1)
    if not trusts_plain or (board := shot.board) is None or board.share < _MIN_BOARD_SHARE:
        return None
    if not (pieces := shot.pieces):
        return whole(shot, "it is blank") if board.steps.max() <= 1 else None
    least = max(_MIN_BODY, _MIN_BODY_SHARE * pieces[0].thickness)
    bodies = [pieces[0], *(each for each in pieces[1:] if each.thickness >= least)]
    organism = joined(bodies, shot.pixels.shape)
    limbs = _limbs(organism, [each for each in pieces if each not in bodies])
    others = [each for each in pieces if each not in bodies + limbs]
    stray = sum(each.area for each in others) / sum(each.area for each in pieces)
    is_plain = (
        stray <= _MAX_STRAY_SHARE
        and not _may_have_eaten(board, organism)
        and board.edge_of(organism) >= MIN_EDGE
        and (may_be_square or not any(each.is_man_made(organism.shape) for each in bodies))
        and all(_overlap(shot, bodies[0], each) >= _MIN_OVERLAP for each in bodies[1:])
    )
    if not is_plain:
        return None
    return _outline(shot, "plain", bodies + limbs, others, board, certainty=0.95 - 5 * stray)


def _limbs(organism: np.ndarray, pieces: list[Piece]) -> list[Piece]:
    """The thin pieces that lead on from an organism, as a leg does whose joints were lost."""
    if not (thin := [each for each in pieces if each.thickness <= _MAX_LIMB]):
        return []
    linked = reached(grown(organism | joined(thin, organism.shape), _MAX_JOINT), organism)
    return [each for each in thin if each.values_in(linked).any()]


def with_network(shot: Shot, patches: Patches, spotter: np.ndarray) -> Outline:
    """Draw the edge of what the network marks."""
    chances = spot(patches, spotter)
    if likeness_to_surroundings(patches, chances) > _MAX_LIKENESS:
        return whole(shot, "nothing stands out in it")
    patch = max(2, round(shot.pixels.shape[0] / len(chances)))
    chances = resized(chances, shot.pixels.shape)
    is_marked = reached(chances > 0.5, chances > min(0.8, 0.95 * chances.max()))
    if not is_marked.any():
        return whole(shot, "no organism was found")
    around = grown(is_marked, patch) & (chances < 0.3)
    board = find_board(shot.colours, around) if around.any() else None
    if board and not _is_clean(board, around):
        board = None

    stands_out = board is not None and _stands_out(board, is_marked, patch)
    if board is None or not stands_out or _is_shadowy(board, is_marked, patch):
        is_bare = board.is_alike & ~board.is_covered if board and stands_out else None
        organism, certainty = cut_by_colour(shot.colours, chances, is_marked, patch, is_bare), 0.6
        if board and not stands_out:
            organism |= opened(board.is_covered & board.is_faint & is_marked, 2)
        others = pieces_of(board.is_covered & ~grown(is_marked, patch)) if board else []
        board = None
    else:
        organism, certainty = reached(board.is_covered, is_marked, 8), _SURE
        attached = opened(organism & (chances < 0.2), max(1, patch // 14))
        if attached.sum() > _MAX_STRAY_SHARE / 2 * (organism & is_marked).sum():
            cut = cut_by_colour(shot.colours, chances, is_marked, patch, ~board.is_covered)
            organism &= cut | ~grown(attached, patch * 3 // 2)
            certainty = 0.7
        others = pieces_of(board.is_covered & ~grown(organism, 1))
    pieces = pieces_of(organism)
    kept = [each for each in pieces if np.mean(each.values_in(chances)) > 0.5]
    kept = _one_specimen(shot, kept, chances) if kept else []
    if not kept:
        return whole(shot, "no edge was found")
    others += [each for each in pieces if each not in kept]
    if board and certainty == _SURE:
        possible = [each for each in others if each.values_in(chances).mean() > 0.1]
        kept += _limbs(joined(kept, organism.shape), possible)
        others = [each for each in others if each not in kept]
    mask = joined(kept, organism.shape)
    is_sure = shrunk(is_marked, patch * 2 // 3)
    agreement = is_marked[mask].mean() * (mask[is_sure].mean() if is_sure.any() else 1)
    doubt = "its background is uneven" if board is None else "something touches it"
    doubt = doubt if certainty < _SURE else ""
    return _outline(shot, "network", kept, others, board, certainty * agreement, doubt)


def _one_specimen(shot: Shot, pieces: list[Piece], chances: np.ndarray) -> list[Piece]:
    """The surest piece, those of like colours near by, and any other that lies close to them."""
    main = max(pieces, key=lambda each: (each.values_in(chances) ** 8).sum() * each.thickness)
    pieces = [each for each in pieces if each.area > main.area / 100]
    alike = [each for each in pieces if _overlap(shot, main, each) >= _MIN_OVERLAP]
    gathered = reached(
        grown(joined(alike, chances.shape), max(main.mask.shape) // 2),
        joined([main], chances.shape),
    )
    alike = [each for each in alike if each.values_in(gathered).any()]
    near = grown(joined(alike, chances.shape), min(15, round(main.thickness)))
    return [each for each in pieces if each.values_in(near).any()]


def _may_have_eaten(board: Board, organism: np.ndarray) -> bool:
    """Whether it has much of the colour of shadows, and much beside it was taken for one."""
    core = shrunk(organism, 2)
    is_grey = (board.is_shaded & ~board.is_alike & core).sum() > 0.15 * core.sum()
    return bool(board.is_shadow.sum() > (0.05 if is_grey else 1) * organism.sum())


def _is_clean(board: Board, around: np.ndarray) -> bool:
    specks = around & board.is_covered & ~opened(board.is_covered, 3)
    return bool(board.share >= _MIN_BOARD_SHARE and specks.sum() <= 0.03 * around.sum())


def _stands_out(board: Board, is_marked: np.ndarray, patch: int) -> bool:
    """Whether what is marked has a clear edge. With board among it, it must be as clear as legs."""
    organism, reach = board.is_covered & grown(is_marked, patch), patch // 2
    enclosed = shrunk(grown(organism, reach) & is_marked, reach)
    is_ragged = (enclosed & ~organism & ~board.is_shadow).sum() > 0.35 * enclosed.sum()
    return board.edge_of(organism) >= (3 if is_ragged else 1) * MIN_EDGE


def _is_shadowy(board: Board, is_marked: np.ndarray, patch: int) -> bool:
    """Whether part of what is marked may have been taken for a shadow."""
    organism, is_sure = board.is_covered & grown(is_marked, patch), shrunk(is_marked, patch // 2)
    is_within = (board.is_shadow & is_sure).sum() > 0.2 * (organism & is_sure).sum()
    return bool(is_within) or _may_have_eaten(board, organism)


def _overlap(shot: Shot, *pieces: Piece) -> float:
    """The share that two pieces' colours have in common."""
    counts = [
        cv2.calcHist(
            [shot.colours[each.box]], [0, 1, 2], each.mask.view(np.uint8), [4] * 3, [0, 256] * 3
        )
        / each.area
        for each in pieces
    ]
    return float(np.minimum(*counts).sum())


def _gaps(organism: np.ndarray, board: Board) -> tuple[list[Piece], list[Piece]]:
    """Enclosed patches of the board's colour: those that are board, and those that may be spots.

    On a grey board a patch is taken for a gap only if no more than a leg or an antenna closes it.
    """
    is_alike = organism & (board.is_shaded if board.is_coloured else board.is_alike)
    patches = pieces_of(grown(shrunk(is_alike & (board.steps <= 1), 1), 3) & is_alike)
    area = sum(each.area for each in patches)
    if not patches or area > _MAX_GAP_SHARE * organism.sum():
        return [], patches
    if board.is_coloured and is_alike.sum() <= 2 * area:  # the organism has no such colour itself
        return patches, []
    walls = opened(organism & ~is_alike, 2 if max(organism.shape) < 200 else 3)
    is_outside = reached(~walls, ~organism)
    gaps = [each for each in patches if each.values_in(is_outside).any()]
    return gaps, [each for each in patches if each not in gaps]


def _outline(
    shot: Shot,
    route: Route,
    kept: list[Piece],
    others: list[Piece],
    board: Board | None,
    certainty: float,
    doubt: str = "",
) -> Outline:
    colours, organism = shot.colours, joined(kept, shot.pixels.shape)
    gaps, spots = _gaps(organism, board) if board else ([], [])
    numbers, parts = numbered(colours, kept + spots, others + gaps)
    finding = Finding(
        route=route,
        certainty=round(float(certainty), 3),
        doubt=doubt,
        parts=parts,
        surface=None if route == "given" else greyest_surface(colours, organism),
        card_tint=card_tint(colours, organism) if route == "network" else None,
        own_tint=own_tint(colours, organism),
    )
    return Outline(numbers, finding)
