"""What a run asks of whatever gives it features."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from cnnlda_app.catalogue import Network
from cnnlda_app.compute.rows import LazyRows
from cnnlda_app.data.framing import Framing
from cnnlda_app.features.layers import Architecture, Layer
from cnnlda_app.features.pooling import Grid, PoolingRule
from cnnlda_app.features.weights import Weights
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress


@dataclass(frozen=True)
class View:
    """A variant of an image: its mirror image, or itself moved down and right by a few pixels."""

    is_mirrored: bool = False
    shift: tuple[int, int] = (0, 0)


PLAIN = View()


@dataclass(frozen=True)
class Candidate:
    """Features that a run might use.

    Attributes:
        grids: The poolings of the layer to choose among. A source gives the first and finest, from
            which the others are averaged.
        is_mirrored: Whether each image is averaged with its mirror image.
    """

    layer: Layer
    grids: tuple[Grid, ...]
    is_mirrored: bool = False

    @property
    def width(self) -> int:
        """The number of features that a source gives."""
        return self.layer.channels * math.prod(self.grids[0])


@dataclass(frozen=True)
class Origin:
    """Everything but the images that decides a source's features. A table has no `framing`."""

    network: Network
    framing: Framing | None
    weights: Weights | None
    device: str
    precision: str


class Images(Protocol):
    """Stored images: a dataset's own, or its prepared ones."""

    @property
    def images(self) -> pd.DataFrame:
        """By id, at least the `content` of each."""

    def pixels(self, ids: Iterable[int], /) -> Iterator[np.ndarray]:
        """Those with these ids, in order."""


class FeatureSource(Protocol):
    """The features of a dataset's images, and of new ones."""

    origin: Origin

    def candidate(self, layer: Layer, rule: PoolingRule, training_rows: int) -> Candidate:
        """A layer with its poolings, or a UserError if the rule allows none."""

    def prepare(
        self, ids: pd.Index, candidates: Sequence[Candidate], view: View, progress: Progress
    ) -> None:
        """Compute in one pass the features that `rows` will be asked for."""

    def rows(self, ids: pd.Index, candidate: Candidate, view: View = PLAIN) -> LazyRows:
        """(images, width) for the dataset's images."""

    def rows_of(
        self, images: Sequence[np.ndarray], candidate: Candidate, view: View = PLAIN
    ) -> np.ndarray:
        """(images, width) for decoded images."""


class SourceKind(Protocol):
    """A class of sources, such as the catalogue names for each network."""

    def __call__(
        self, home: Home, origin: Origin, dataset: Images | None, training_ids: pd.Index
    ) -> FeatureSource:
        """Make a source. Without a dataset, it serves only new images."""

    def architecture(
        self, home: Home, network: Network, shape: tuple[int, int, int]
    ) -> Architecture:
        """Its layers, for inputs of this height, width and number of channels."""
