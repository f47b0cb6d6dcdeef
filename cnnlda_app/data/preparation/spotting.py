"""Learn, without labels, which of a network's patches show the organism."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from cnnlda_app.data.preparation.regions import resized, rim

_ATTENDED_MASS = 0.5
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

    Images with a known mask teach as it says. In the others, the patches that the class token
    attends to start as organism, and unattended ones along the frame as background. The fit then
    relabels them, which drops the rulers and cards that drew attention, since they are like the
    drawn ones.
    """
    rows = np.concatenate([each.rows for each in (*seen, *props)])
    first = [_first_labels(each, mask) for each, mask in zip(seen, masks, strict=True)]
    labels = np.concatenate([*first, *(np.full(each.attention.size, -1) for each in props)])
    sizes = [len(each) for each in first]
    is_open = np.zeros(len(rows), bool)
    is_open[: sum(sizes)] = np.repeat([mask is None for mask in masks], sizes)
    weights = _discriminant(rows, labels)
    for _ in range(_ROUNDS):
        chances = expit(rows @ weights)
        relabelled = np.select([chances > 0.8, chances < 0.2], [1, -1])
        if not (relabelled[is_open] == 1).any():
            break
        weights = _discriminant(rows, np.where(is_open, relabelled, labels))
    return weights


def spot(patches: Patches, weights: np.ndarray) -> np.ndarray:
    """(rows, columns): each patch's chance of being on the organism."""
    return expit(patches.rows @ weights).reshape(patches.attention.shape).astype(np.float32)


def _first_labels(patches: Patches, mask: np.ndarray | None) -> np.ndarray:
    """1 on the organism, -1 off it, and 0 where it is not known."""
    attention = patches.attention
    if mask is not None:
        cover = resized(mask.astype(np.float32), attention.shape)
        return np.select([cover >= 0.7 * cover.max(), cover == 0], [1, -1]).ravel()
    ordered = np.sort(attention, axis=None)[::-1]
    least = ordered[np.searchsorted(ordered.cumsum(), _ATTENDED_MASS * ordered.sum())]
    is_ignored = rim(attention.shape, 1) & (attention <= np.median(attention))
    return np.select([attention >= least, is_ignored], [1, -1]).ravel()


def _discriminant(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Ridge regression on ±1, with the two sides weighed equally, scaled to log odds of ±4."""
    rows, labels = rows[labels != 0], labels[labels != 0].astype(np.float32)
    shares = np.where(labels > 0, 0.5 / (labels > 0).sum(), 0.5 / (labels < 0).sum())
    weighted = rows * shares[:, None].astype(np.float32)
    ridge = _RIDGE * rows[:, :-1].var(axis=0).sum() * np.diag([1] * (rows.shape[1] - 1) + [0])
    return (4 * np.linalg.solve(weighted.T @ rows + ridge, weighted.T @ labels)).astype(np.float32)
