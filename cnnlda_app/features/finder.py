"""The network that finds an organism among clutter: DINOv2-small (Oquab et al. 2023)."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from cnnlda_app.catalogue import FINDER, find_network
from cnnlda_app.data.preparation.props import scenes
from cnnlda_app.data.preparation.regions import resized
from cnnlda_app.data.preparation.spotting import Patches
from cnnlda_app.errors import WeightsError
from cnnlda_app.features.devices import fastest_precision
from cnnlda_app.features.networks import Backbone, build
from cnnlda_app.features.weights import find_weights
from cnnlda_app.util.progress import Progress

_PATCH, _PATCHES = 14, 256


class Finder:
    """An `Eye`. Its weights are sought only when it first looks. Threads may share it."""

    def __init__(self, device: str, progress: Progress) -> None:
        self._device, self._progress = device, progress
        self._dtype = getattr(torch, fastest_precision(device))
        self._lock = threading.RLock()
        self._backbone: Backbone | None = None
        self._props: list[Patches] = []
        self._embeddings: dict[int, torch.Tensor] = {}

    @torch.inference_mode()
    def look(self, colours: np.ndarray) -> Patches:
        """The patches of a photograph, which is scaled to have about 256."""
        backbone = self._loaded()
        height, width = colours.shape[:2]
        rows = int(np.clip(round(math.sqrt(_PATCHES * height / width)), 4, _PATCHES // 4))
        columns = _PATCHES // rows
        scaled = resized(colours, (rows * _PATCH, columns * _PATCH)) / np.float32(255)
        inputs = torch.from_numpy((scaled - backbone.mean) / backbone.sd).permute(2, 0, 1)
        inputs = inputs[None].to(self._device, self._dtype)
        tokens, attention = _tokens(backbone.model, inputs, self._positions(rows, columns))
        return Patches(
            tokens.reshape(rows, columns, -1).half().cpu().numpy(),
            attention.reshape(rows, columns).float().cpu().numpy(),
        )

    def props(self) -> Sequence[Patches]:
        """The patches of the drawn scenes."""
        with self._lock:
            self._props = self._props or [self.look(scene) for scene in scenes()]
        return self._props

    def _positions(self, rows: int, columns: int) -> torch.Tensor:
        """The position embeddings for a grid, which timm would resample for every image."""
        from timm.layers import resample_abs_pos_embed

        if rows not in self._embeddings:
            trained: Any = self._loaded().model.pos_embed
            self._embeddings[rows] = resample_abs_pos_embed(trained, [rows, columns])
        return self._embeddings[rows]

    def _loaded(self) -> Backbone:
        with self._lock:
            if self._backbone is None:
                self._backbone = self._load()
        return self._backbone

    def _load(self) -> Backbone:
        network = find_network(FINDER)
        try:
            weights = find_weights(network, None, self._progress)
        except WeightsError as error:
            raise WeightsError(
                "A photograph is not of one organism on a plain background, and the network "
                f"that finds the organism in it could not be downloaded ({FINDER}, 88 MB, from "
                "huggingface.co). Check the connection, or give masks. To analyse the whole "
                "photographs, backgrounds included, choose --prepare none."
            ) from error
        assert weights is not None
        backbone = build(network, weights.path)
        backbone.model.to(self._device, self._dtype)
        return backbone


def _tokens(
    model: Any, inputs: torch.Tensor, positions: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The last block's patch tokens, and its class token's attention to each, over all heads."""
    tokens = torch.cat([model.cls_token, model.patch_embed(inputs).flatten(1, 2)], dim=1)
    tokens, last = model.blocks[:-1](tokens + positions), model.blocks[-1]
    projected = last.attn.qkv(last.norm1(tokens[0])).unflatten(1, (3, last.attn.num_heads, -1))
    query, keys = projected[0, 0], projected[1:, 1]
    attention = (last.attn.scale * (keys * query).sum(dim=2)).float().softmax(dim=0).mean(dim=1)
    return model.norm(last(tokens))[0, 1:], attention
