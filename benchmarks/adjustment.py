"""Are adjusted runs honest? `python -m benchmarks.adjustment [REPEATS]`.

Two twin classes are partly confounded with a nuisance, on their own and beside a third class.
Each repeat takes about a minute.
"""

import os
import sys
import tempfile
from typing import Any

import numpy as np
import pandas as pd

from tests.designs import default_run, pairs_with_truth
from tests.nuisances import confounded

DISTANCE = 6.0
DESIGNS: dict[str, dict[str, Any]] = {
    "10 features": {"width": 10},
    "10 features of body size": {"width": 10, "covariance": "body size"},
    "100 chained features": {"width": 100, "covariance": "chained"},
    "600 features": {"width": 600},
    "600 features, no effect": {"width": 600, "effect": 0},
    "600 features, 8 specimens": {"width": 600, "size": 8, "usual": 0.65},
    "600 features, 6 levels": {"width": 600, "levels": 6, "usual": 0.5},
    "600 features, a number": {"width": 600, "levels": None},
    "600 features, 2 images": {"width": 600, "images": 2},
    "600 features, 2 views": {"width": 600, "images": 2, "by_image": True},
}


def measure(design: dict[str, Any], rng: np.random.Generator) -> dict[str, float]:
    twins, _ = confounded([0, 0], rng, **design)
    table, means = confounded([0, 0, DISTANCE], rng, **design)
    alone, run = default_run(twins, adjust="batch"), default_run(table, adjust="batch")
    pairs = pairs_with_truth(run, means)
    squares = run.array("distances.squares")
    untouched, _ = confounded([0, 0, DISTANCE], rng, **design | {"effect": 0})
    clean = default_run(untouched).array("distances.squares")
    of_twins = run.points.query("split == 'test' and `class` != 'c002' and predicted != 'c002'")
    return {
        "false axis": alone.scores.axes > 0,
        "axes of 1": run.scores.axes,
        "twins d²": squares[0, 1],
        "unadjusted d²": default_run(twins).array("distances.squares")[0, 1],
        f"d of {DISTANCE:g}": np.sqrt(max(squares[2, :2].mean(), 0)),
        "d with no nuisance": np.sqrt(max(clean[2, :2].mean(), 0)),
        "covered": pairs["covers"].mean(),
        "twins accuracy": (of_twins["class"] == of_twins["predicted"]).mean(),
        "unit": run.scores.within_class_sd or np.nan,
    }


def main(repeats: int) -> None:
    rng = np.random.default_rng(0)
    for name, design in DESIGNS.items():
        means = pd.DataFrame([measure(design, rng) for _ in range(repeats)]).mean()
        print(f"{name}:", ", ".join(f"{key} {mean:.2f}" for key, mean in means.items()), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["CNNLDA_HOME"]:
        main(int(sys.argv[1]) if sys.argv[1:] else 5)
