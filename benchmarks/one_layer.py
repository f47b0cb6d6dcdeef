"""One layer, from image files to scores: `python -m benchmarks.one_layer [LAYER]...`."""

import sys
from collections.abc import Callable
from typing import Any

import cnnlda_app.pipeline.runs
from benchmarks import plain
from benchmarks.measure import measure


def ours(layer: str) -> Callable[[], Any]:
    """With defaults, so with cross-validation of pooling, shrinkage and axes."""

    def work() -> dict[str, Any]:
        scores = cnnlda_app.run(
            "heliconius", layer=layer, split_column="split", progress=False
        ).scores
        confusion = scores.confusion["comimic"].model_dump()
        return {"accuracy": scores.accuracy, **confusion, "sd": scores.within_class_sd}

    return work


def plain_recipe(layer: str) -> Callable[[], Any]:
    """The same layer and split."""

    def work() -> dict[str, float]:
        files, table = plain.butterflies()
        return plain.score(plain.extract(plain.decode(files), "densenet121.tv_in1k", layer), table)

    return work


if __name__ == "__main__":
    for name in sys.argv[1:] or ["features.denseblock2", "features.transition2"]:
        fast, slow = measure(ours, name), measure(plain_recipe, name)
        print(f"{name}: {slow.seconds / fast.seconds:.1f}x")
        print(f"  cnnlda {fast} {fast.result}\n  plain  {slow} {slow.result}")
