"""cnnlda beside the plain recipe and its peers: `python -m benchmarks.speed [PART]...`.

Each measurement has a process and an empty home of its own, and leaves out imports.
"""

import compileall
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timm
import torch
from scipy.spatial.distance import pdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import cnnlda_app.api.runs
import cnnlda_app.pipeline.sweep
from benchmarks import plain
from benchmarks.measure import measure
from benchmarks.studies import candidate_of, study_of
from cnnlda_app import ShrinkageLDA
from cnnlda_app.data.relations import PairRelations, Relation
from cnnlda_app.features.devices import fastest_precision
from cnnlda_app.features.source import PLAIN
from cnnlda_app.stats.distances import count_distances
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import silent

Work = Callable[[], Any]
NETWORKS = {
    "densenet121": "densenet121.tv_in1k",
    "timm/mobilenetv2_100.ra_in1k": "mobilenetv2_100.ra_in1k",
}
LAYER = "features.transition2"
PEER_PRECISION = getattr(torch, fastest_precision("cpu"))
# The others take the images whole, so cnnlda does too.
QUIET: dict[str, Any] = {"split_column": "split", "prepare": "none", "progress": False}


def our_layer() -> Work:
    """From image files to scores, with cross-validation."""
    return lambda: cnnlda_app.run("heliconius", layer=LAYER, **QUIET).record.headline_scores()


def plain_layers(layers: list[tuple[str, str]]) -> Work:
    """Decoding, the network and scikit-learn, once for each layer."""

    def work() -> None:
        for model, layer in layers:
            files, table = plain.butterflies()
            plain.score(plain.extract(plain.decode(files), model, layer), table)

    return work


def peer_layers(layers: list[tuple[str, str]], most_features: float) -> Work:
    """The peers' best: one decoding, one pass of each network, and a fit to each layer.

    `most_features` lets them borrow our pooling, by halving a grid until it is within that.
    """

    def tap(kept: list[torch.Tensor], _module: Any, _inputs: Any, maps: torch.Tensor) -> None:
        while maps[0].numel() > most_features:
            maps = torch.nn.functional.avg_pool2d(maps, 2)
        kept.append(maps.permute(0, 2, 3, 1).flatten(1).clone())

    def work() -> None:
        files, table = plain.butterflies()
        images = plain.decode(files)
        for name in NETWORKS.values():
            model = timm.create_model(name, pretrained=True).eval()
            model = model.to(PEER_PRECISION, memory_format=torch.channels_last)
            outputs: dict[str, list[torch.Tensor]] = {b: [] for a, b in layers if a == name}
            for layer, kept in outputs.items():
                plain.module_of(model, layer).register_forward_hook(partial(tap, kept))
            with torch.inference_mode():
                for batch in images.split(32):
                    model(batch.to(PEER_PRECISION, memory_format=torch.channels_last))
            for kept in outputs.values():
                plain.score(torch.cat(kept).float().numpy(), table)

    return work


def our_sweep() -> Work:
    """Every useful layer of both networks, and the best of each again with mirror images."""

    def work() -> list[tuple[str, str]]:
        runs = cnnlda_app.sweep("heliconius", list(NETWORKS), **QUIET).runs
        return sorted({(NETWORKS[run.record.spec.network], run.record.layer.name) for run in runs})

    return work


def our_rerun(options: dict[str, str]) -> Work:
    """Other labels, images or methods, on cached features."""
    our_layer()()
    return lambda: cnnlda_app.run("heliconius", layer=LAYER, **options, **QUIET).id


def extraction(kind: str) -> Work:
    """DenseNet to transition2 on all butterflies. Peers get decoded tensors and a warm-up."""
    if kind == "cnnlda":
        study = study_of(Home.open(), "heliconius", prepare="none")
        wanted = [candidate_of(study, LAYER)]
        return lambda: study.source.prepare(study.sample.points.index, wanted, PLAIN, silent)
    images = plain.decode(plain.butterflies()[0])
    if kind == "plain":
        return lambda: len(plain.extract(images, NETWORKS["densenet121"], LAYER))
    features = timm.create_model(NETWORKS["densenet121"], pretrained=True).features
    model = torch.nn.Sequential(*list(features.children())[:7]).eval().requires_grad_(False)
    batches = torch.cat([images, images[: -len(images) % 32]]).split(32)
    if kind == "ONNX Runtime":
        import onnxruntime

        exported = torch.onnx.export(model, (batches[0],), verbose=False).model_proto
        session = onnxruntime.InferenceSession(exported.SerializeToString())

        def forward(batch: torch.Tensor) -> Any:
            return session.run(None, {session.get_inputs()[0].name: batch.numpy()})
    else:
        model = model.to(PEER_PRECISION, memory_format=torch.channels_last)
        model = (
            torch.compile(model, options={"freezing": True}) if kind == "torch.compile" else model
        )

        @torch.no_grad()
        def forward(batch: torch.Tensor) -> Any:
            return model(batch.to(PEER_PRECISION, memory_format=torch.channels_last))

    forward(batches[0])
    return lambda: len([forward(batch) for batch in batches])


def lda(rows: int, solver: str) -> Work:
    """One fit of 38 classes to 8,192 features."""
    features = np.random.default_rng(0).standard_normal((rows, 8192), np.float32)
    model = LinearDiscriminantAnalysis(solver, None if solver == "svd" else 0.5)
    model = ShrinkageLDA(0.5, calibrate=False) if solver == "cnnlda" else model
    return lambda: len(model.fit(features, np.arange(rows) % 38).classes_)


def confusion(is_ours: bool) -> Work:
    """Over the 50 million pairs of 10,000 points."""
    labels = np.arange(10_000) % 20
    points = np.random.default_rng(0).normal(size=(10_000, 19)) + 3 * np.eye(19)[labels % 10]
    digits = pd.DataFrame({"digit": labels % 10}, dtype=str)

    def ours() -> float | None:
        kinship = PairRelations.of_images(
            pd.Series(labels, dtype=str), digits, [Relation(name="twin", column="digit")]
        )
        return count_distances(points, kinship).confusion("twin", "other")

    def theirs() -> float:
        first, second = (labels.astype(np.int8)[index] for index in np.triu_indices(10_000, 1))
        is_digit = first % 10 == second % 10
        return plain.confusion(pdist(points), is_digit & (first != second), ~is_digit)

    return ours if is_ours else theirs


def products(dtype: str) -> Work:
    """100 GFLOP of matrix products."""
    matrix = np.random.default_rng(0).standard_normal((3684, 3684), np.float32)
    values = matrix if dtype == "float32" else torch.tensor(matrix, dtype=torch.bfloat16)
    values @ values
    return lambda: len(values @ values)


def show(title: str, setup: Callable[..., Work], *arguments: Any) -> Any:
    """Measure, print and return."""
    measured = measure(setup, *arguments)
    note = measured.result if isinstance(measured.result, float | dict) else ""
    print(f"{title:36}{measured} {note}", flush=True)
    return measured


def _layer() -> None:
    ratios = [
        show("one layer, plain", plain_layers, [(NETWORKS["densenet121"], LAYER)]).seconds
        / show("one layer, cnnlda", our_layer).seconds
        for _ in range(5)
    ]
    print(f"median ratio {np.median(ratios):.2f}")


def _cached() -> None:
    changes = [{"class_columns": "Species"}, {"without": "Sex=female"}]
    changes += [{"method": name} for name in ("pca-lda", "kpca", "skpca", "kfda", "umap")]
    for options in changes:
        title = "cached, {} {}".format(*next(iter(options.items())))
        print(
            f"median {np.median([show(title, our_rerun, options).seconds for _ in range(3)]):.2f} s"
        )


def _sweep() -> None:
    layers = show("sweep, cnnlda", our_sweep).result
    show("sweep, peers", peer_layers, layers, math.inf)
    show("sweep, peers with our pooling", peer_layers, layers, 8192)
    show(f"sweep of {len(layers)} layers, plain", plain_layers, layers)


def _extraction() -> None:
    for kind in ("cnnlda", "plain", "eager channels-last", "torch.compile", "ONNX Runtime"):
        show(f"extraction, {kind}", extraction, kind)


def _lda(rows: int, *solvers: str) -> None:
    for solver in ("cnnlda", *solvers):
        show(f"LDA {rows:,} x 8,192, {solver}", lda, rows, solver)


def _small() -> None:
    _lda(1502, "svd")  # its other solvers work in 8,192 dimensions, and take minutes
    show("confusion, cnnlda", confusion, True)
    show("confusion, pdist and a sort", confusion, False)
    for dtype in ("float32", "bfloat16"):
        show(f"100 GFLOP, {dtype}", products, dtype)


def _start() -> None:
    from playwright.sync_api import sync_playwright

    from tests.browser.conftest import TOKEN, launch, serving

    compileall.compile_dir(Path(cnnlda_app.__file__).parent, quiet=1)  # as installing does
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "cnnlda_app", "--help"], capture_output=True, check=True)
    print(f"--help {time.perf_counter() - began:.2f} s")
    for _ in range(3):
        with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
            page = launch(playwright).new_page()
            page.wait_for_timeout(1000)  # the browser's own start is not ours
            began = time.perf_counter()
            with serving(Path(home)) as server:
                page.goto(f"{server.address}/?token={TOKEN}")
                page.wait_for_selector("#run")
                print(f"start to first page {time.perf_counter() - began:.2f} s")


PARTS: dict[str, Callable[[], None]] = {
    "small": _small,
    "start": _start,
    "layer": _layer,
    "cached": _cached,
    "sweep": _sweep,
    "extraction": _extraction,
    "large": lambda: _lda(13_518, "eigen", "svd"),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
