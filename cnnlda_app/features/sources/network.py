"""Features that a torch module computes from images: a network's layers, or a descriptor."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice

import numpy as np
import pandas as pd
import torch

from cnnlda_app.catalogue import Network
from cnnlda_app.compute.parallel import parallel_imap
from cnnlda_app.compute.rows import LazyRows
from cnnlda_app.data.framing import Framing
from cnnlda_app.errors import LayerError, UserError
from cnnlda_app.features.architectures import recall_architecture, remember_architecture
from cnnlda_app.features.extraction import Extractor
from cnnlda_app.features.layers import Architecture, Layer
from cnnlda_app.features.networks import build
from cnnlda_app.features.pooling import Grid, PoolingRule, candidate_grids
from cnnlda_app.features.probe import probe
from cnnlda_app.features.source import PLAIN, Candidate, Images, Origin, View
from cnnlda_app.features.tiers import TieredCache
from cnnlda_app.util.files import fingerprint
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress, silent

_FEATURES_VERSION = 2  # raise it when the same key would give other values
_GPU_FEEDERS = 3  # threads, each with a large batch in memory


class NetworkSource:
    """Features come from the cache where it has them, and else from the network."""

    def __init__(
        self, home: Home, origin: Origin, dataset: Images | None, training_ids: pd.Index
    ) -> None:
        self.origin, self._dataset = origin, dataset
        self._cache = TieredCache(home, origin.device)
        self._extractors: dict[tuple[Layer, Grid], Extractor] = {}  # for new images

    @classmethod
    def architecture(
        cls, home: Home, network: Network, shape: tuple[int, int, int]
    ) -> Architecture:
        """The network's layers, found by passing one blank image through it, and cached."""
        size, channels = shape[:2], shape[2]
        architecture = recall_architecture(home, network, size, channels)
        if architecture is None:
            architecture = probe(network, size, channels)
            remember_architecture(home, network, size, channels, architecture)
        return architecture

    def candidate(self, layer: Layer, rule: PoolingRule, training_rows: int) -> Candidate:
        """The layer with every pooling that the rule allows."""
        return Candidate(layer, tuple(candidate_grids(rule, layer, training_rows)))

    def prepare(
        self, ids: pd.Index, candidates: Sequence[Candidate], view: View, progress: Progress
    ) -> None:
        """Compute, in one pass, whatever the cache lacks of these images and layers."""
        contents = self._contents(ids).drop_duplicates()
        lacks = {c: self._cache.missing(self._key(c, view), pd.Index(contents)) for c in candidates}
        lacking = [candidate for candidate in lacks if lacks[candidate].any()]
        if not lacking:
            return
        contents = contents[np.any(list(lacks.values()), axis=0)]
        stage = f"Extracting features: {self.origin.network.title}"
        if view.is_mirrored:
            stage += ", mirrored"
        progress(stage, 0, len(contents))

        keys = {candidate.layer: self._key(candidate, view) for candidate in lacking}
        grids = {candidate.layer: candidate.grids[0] for candidate in lacking}
        width = sum(candidate.width for candidate in lacking)
        with self._cache.filling(pd.Index(contents), width) as filling:
            for batch in self._extract(contents.index, grids, view, filling.keeps_on_device):
                filling.add({keys[layer]: values for layer, values in batch.items()})
                progress(stage, filling.done, len(contents))

    def rows(self, ids: pd.Index, candidate: Candidate, view: View = PLAIN) -> LazyRows:
        """Float32 features of stored images. Evicted or damaged ones are computed again."""
        key, contents = self._key(candidate, view), pd.Index(self._contents(ids))
        shape = (len(ids), candidate.width)
        if gather := self._cache.find_on_device(key, contents):
            return LazyRows(shape, gather, is_on_device=True)

        def load(positions: np.ndarray) -> np.ndarray:
            if (features := self._cache.read(key, contents[positions])) is None:
                self.prepare(ids[positions], [candidate], view, silent)
                features = self._cache.read(key, contents[positions])
            if features is None:
                raise UserError("Features left the cache while in use. Raise CNNLDA_CACHE_GB.")
            if not np.isfinite(features.sum()):
                raise LayerError(
                    f"{candidate.layer.name} gives values that are not finite. Check the weights, "
                    "and use the precision float32."
                )
            return features

        return LazyRows(shape, load)

    def rows_of(
        self, images: Sequence[np.ndarray], candidate: Candidate, view: View = PLAIN
    ) -> np.ndarray:
        """Float32 features of new images, which are not cached."""
        layer, grid, framing = candidate.layer, candidate.grids[0], self._framing(view)
        if (layer, grid) not in self._extractors:
            self._extractors[layer, grid] = self._extractor({layer: grid}, keep_on_device=False)
        framed = np.stack([framing.apply(image) for image in images])
        return self._extractors[layer, grid](framed)[layer].float().numpy()

    def _extract(
        self, ids: pd.Index, grids: Mapping[Layer, Grid], view: View, keep_on_device: bool
    ) -> Iterator[dict[Layer, torch.Tensor]]:
        """Batches of features. Some are framed while others are in the network."""
        assert self._dataset is not None
        extractor = self._extractor(grids, keep_on_device=keep_on_device)
        framing, images = self._framing(view), self._dataset.pixels(ids)
        batches = math.ceil(len(ids) / extractor.batch_size)
        return parallel_imap(
            lambda batch: extractor(np.stack([framing.apply(image) for image in batch])),
            iter(lambda: list(islice(images, extractor.batch_size)), []),
            batches if self.origin.device == "cpu" else _GPU_FEEDERS,
        )

    def _extractor(self, grids: Mapping[Layer, Grid], *, keep_on_device: bool) -> Extractor:
        origin, names = self.origin, [layer.name for layer in grids]
        return Extractor(
            build(origin.network, origin.weights.path if origin.weights else None, names),
            grids,
            self._framing(PLAIN),
            device=origin.device,
            precision=origin.precision,
            keep_on_device=keep_on_device,
        )

    def _contents(self, ids: pd.Index) -> pd.Series:
        assert self._dataset is not None
        return self._dataset.images["content"].loc[ids]

    def _framing(self, view: View) -> Framing:
        assert self.origin.framing is not None
        return self.origin.framing.model_copy(update=asdict(view))

    def _key(self, candidate: Candidate, view: View) -> str:
        origin = self.origin
        return fingerprint(
            _FEATURES_VERSION,
            origin.network.name,
            origin.weights and origin.weights.sha256,
            self._framing(view),
            candidate.layer.name,
            candidate.grids[0],
            origin.precision,
        )


class DescriptorSource(NetworkSource):
    """HOG, LBP or BIF. Each setting of its parameters counts as a layer."""

    def candidate(self, layer: Layer, rule: PoolingRule, training_rows: int) -> Candidate:
        """A descriptor has cells of its own, so it is pooled only on request."""
        if rule.pooling == "auto":
            rule = replace(rule, pooling="flatten")
        return super().candidate(layer, rule, training_rows)
