"""Learn, without labels, which of a network's patches show the organism."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from cnnlda_app.data.preparation.regions import resized, rim

_ATTENDED_MASS = 0.5
_PROP_COSINE = 0.42
_RIDGE = 0.03  # of the mean variance of a token's values
_ROUNDS = 2


@dataclass(frozen=True)
class Patches:
    """(rows, columns, width) tokens, and the (rows, columns) attention of the class token."""

    tokens: np.ndarray
    attention: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """A row for each patch, which ends in a one for the intercept."""
        tokens = self.tokens.reshape(-1, self.tokens.shape[2]).astype(np.float32)
        return np.column_stack([tokens, np.ones(len(tokens), np.float32)])


class Eye(Protocol):
    """A network that describes the patches of an image."""

    def look(self, colours: np.ndarray) -> Patches:
        """The patches of a photograph."""

    def props(self) -> Sequence[Patches]:
        """Those of the drawn scenes, which hold no organism."""


def learn_spotter(
    seen: Sequence[Patches], masks: Sequence[np.ndarray | None], props: Sequence[Patches]
) -> np.ndarray:
    """Weights that give the log odds of a patch being on the organism.

    Images with a known mask teach as it says. In the others, background is whatever resembles a
    drawn prop, and the unattended patches along the frame. Of the rest, those that the class token
    attends to start as organism. The fit then relabels all but that background.
    """
    rows = np.concatenate([each.rows for each in seen])
    drawn = np.concatenate([each.rows for each in props])
    first = [_first_labels(each, mask, drawn) for each, mask in zip(seen, masks, strict=True)]
    labels = np.concatenate(first)
    is_open = np.repeat([mask is None for mask in masks], list(map(len, first))) & (labels >= 0)
    weights = _discriminant(rows[labels > 0], rows[labels < 0], drawn)
    for _ in range(_ROUNDS):
        chances = np.concatenate([spot(each, weights).ravel() for each in seen])
        relabelled = np.where(is_open, np.select([chances > 0.8, chances < 0.2], [1, -1]), labels)
        if (relabelled > 0).any():
            weights = _discriminant(rows[relabelled > 0], rows[relabelled < 0], drawn)
    return weights


def spot(patches: Patches, weights: np.ndarray) -> np.ndarray:
    """(rows, columns): each patch's chance of being on the organism.

    A board that was never seen may score high all over, so even odds lie half way between the
    frame's patches and the surest ones, if that is higher.
    """
    odds = (patches.rows @ weights).reshape(patches.attention.shape)
    low, high = np.quantile(odds[rim(odds.shape, 1)], 0.3), np.sort(odds, axis=None)[-2]
    middle = max(0, (low + high) / 2) if high > 0 else 0
    return expit((odds - middle) * 8 / np.clip(high - low, 3, 8)).astype(np.float32)


def likeness_to_surroundings(patches: Patches, chances: np.ndarray) -> float:
    """The cosine between the mean tokens of what is marked and what is not."""
    tokens = patches.tokens.astype(np.float32)
    sides = [tokens[chances > 0.7].sum(axis=0), tokens[chances < 0.3].sum(axis=0)]
    norms = np.linalg.norm(sides, axis=1).prod()
    return float(sides[0] @ sides[1] / norms) if norms else 1


def _first_labels(patches: Patches, mask: np.ndarray | None, drawn: np.ndarray) -> np.ndarray:
    """1 on the organism, -1 off it, and 0 where it is not known."""
    shape, attention = patches.attention.shape, patches.attention.ravel()
    if mask is not None:
        cover = resized(mask.astype(np.float32), shape).ravel()
        return np.select([cover >= 0.7 * cover.max(), cover == 0], [1, -1])
    cosines = (_unit(patches.rows) @ _unit(drawn).T).max(axis=1)
    is_prop = cosines > max(_PROP_COSINE, np.quantile(cosines[_attended(attention)], 0.15))
    is_ignored = rim(shape, 1).ravel() & (attention <= np.median(attention))
    return np.select([is_prop | is_ignored, _attended(attention * ~is_prop)], [-1, 1])


def _attended(attention: np.ndarray) -> np.ndarray:
    """The fewest patches that take a set share of the attention."""
    ordered = np.sort(attention)[::-1]
    return attention >= ordered[np.searchsorted(ordered.cumsum(), _ATTENDED_MASS * ordered.sum())]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _discriminant(organism: np.ndarray, background: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Ridge regression to log odds of ±4. The organism weighs as much as the other two together."""
    groups = [(organism, 0.5, 4), (background, 0.25, -4), (drawn, 0.25, -4)]
    groups = [each for each in groups if len(each[0])]
    products = sum(share / len(rows) * (rows.T @ rows) for rows, share, _ in groups)
    targets = sum(share * odds * rows.mean(axis=0) for rows, share, odds in groups)
    ridge = _RIDGE * drawn[:, :-1].var(axis=0).sum() * np.diag([1] * (drawn.shape[1] - 1) + [0])
    return np.linalg.solve(products + ridge, targets).astype(np.float32)
