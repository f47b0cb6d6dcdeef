"""What preparing images costs, beside a pass of the default network."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import cnnlda_app
from benchmarks.measure import measure
from benchmarks.scenery import PLAIN_BOARDS
from benchmarks.staged_sets import dealt, stage_classes
from benchmarks.stages import draw_stages
from cnnlda_app.catalogue import find_network
from cnnlda_app.features.extraction import Extractor
from cnnlda_app.features.networks import build
from cnnlda_app.features.weights import find_weights
from cnnlda_app.runs.store import Run
from cnnlda_app.util.progress import silent

NETWORK = "densenet121"
STAGES = 4
FEW, MANY = 64, 128  # images; the guide is learnt from 64


def cpu_seconds() -> float:
    """Of this process and of those that it has waited for."""
    return sum(os.times()[:4])


def preparing(home: str, dataset: str) -> Callable[[], float]:
    os.environ["CNNLDA_HOME"] = home

    def work() -> float:
        began = cpu_seconds()
        cnnlda_app.Dataset(dataset).prepare(progress=False)
        return cpu_seconds() - began

    return work


def pass_seconds(run: Run) -> float:
    """CPU time of one image through the whole network, warm, at the run's size and precision."""
    record, network = run.record, find_network(NETWORK)
    last = cnnlda_app.layers(record.spec.dataset, network=NETWORK)[-1]
    backbone = build(network, find_weights(network, None, silent).path)
    extract = Extractor(
        backbone, {last: (1, 1)}, record.framing, device="cpu", precision=record.precision
    )
    images = np.random.default_rng(0).integers(256, size=(FEW, *record.framing.size, 3), dtype="u1")
    extract(images)
    began = time.process_time()
    extract(images)
    return (time.process_time() - began) / len(images)


def cost(scratch: Path, seed: int, organisms: Sequence[str]) -> Iterator[dict[str, Any]]:
    """CPU time to prepare an image. Target: at most 3 passes, and under 0.5 on plain boards.

    Each set is prepared at two sizes, each in a new process. The time of an image is the slope
    between them, and the start is what is left: imports and the loading of weights.
    """
    stages = draw_stages(40, seed)
    kinds = {
        "plain": [replace(s, props=(), table=None) for s in stages if s.board in PLAIN_BOARDS],
        "cluttered": [s for s in stages if len(s.props) > 1 and s.board not in PLAIN_BOARDS],
    }
    for number, (kind, chosen) in enumerate(kinds.items()):
        measured = []
        for images in (FEW, MANY):
            name, cutouts = f"{kind} {images}", dealt(organisms[0], STAGES, images // STAGES, seed)
            folder = stage_classes(scratch / name, cutouts, chosen, (seed, number, images))
            cnnlda_app.import_dataset(folder, name, progress=False)
            measured.append(measure(preparing, os.environ["CNNLDA_HOME"], name))
        few, many = measured
        each = (many.result - few.result) / (MANY - FEW)
        run = cnnlda_app.run(f"{kind} {FEW}", network=NETWORK, device="cpu", progress=False)
        one_pass = pass_seconds(run)
        yield {
            "boards": kind,
            "start, s": few.result - FEW * each,
            "ms an image": 1000 * each,
            "input": "{}x{}".format(*run.record.framing.size),
            "ms a pass": 1000 * one_pass,
            "passes": each / one_pass,
            f"peak GB at {FEW}": few.gigabytes,
            f"at {MANY}": many.gigabytes,
        }
