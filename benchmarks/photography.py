"""Is a run's verdict on its photography right? `python -m benchmarks.photography [PART]...`.

Each part stages designs whose truth is known. The public sets are read from under
CNNLDA_BENCH_DATA.
"""

import argparse
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cnnlda_app
from benchmarks.preparation import Rows, imported
from benchmarks.staged_sets import ORGANISMS, Cutouts, dealt, largest_classes, stage_classes
from benchmarks.stages import Stage, draw_stages, photograph

CLASSES, SPECIMENS = 5, 12
UNRELATED_SETS, SHUFFLES = 12, 40


def verdict(dataset: str, **options: Any) -> dict[str, Any]:
    run = cnnlda_app.run(dataset, progress=False, **options)
    fields = {"accuracy", "chance", "distance_correlation", "marked_pairs", "risk"}
    found = cnnlda_app.photography(run)
    assert found is not None
    return {"run's accuracy": run.scores.accuracy, **found.model_dump(include=fields)}


def stage_at_random(folder: Path, cutouts: Cutouts, stages: list[Stage], seed: int) -> Path:
    rng = np.random.default_rng(seed)
    for label, specimens in cutouts.items():
        for number, cutout in enumerate(specimens):
            taken = photograph(cutout, stages[rng.integers(len(stages))], rng)
            taken.save(folder / label / f"{label} {number}.jpg")
    return folder


def designs(scratch: Path, seed: int, organisms: str) -> Rows:
    """Each design, on whole images and by default."""
    stages, real = draw_stages(CLASSES, seed), largest_classes(organisms, CLASSES, SPECIMENS, seed)
    staged: dict[str, tuple[Cutouts, Any]] = {
        "one stage": (real, itertools.repeat(stages[0])),
        "one population, own stages": (dealt(organisms, CLASSES, SPECIMENS, seed), stages),
        "own stages": (real, stages),
        "two classes, own stages": (real, stages[:2]),
        "two specimens, own stages": ({label: each[:2] for label, each in real.items()}, stages),
    }
    for name, (cutouts, used) in staged.items():
        dataset = imported(stage_classes(scratch / name, cutouts, used, seed))
        for prepare in ("none", "auto"):
            yield {"design": name, "prepare": prepare, **verdict(dataset, prepare=prepare)}


def false_alarms(scratch: Path, seed: int, organisms: str) -> Rows:
    """How often each risk is given where photography is unrelated to class."""

    def unrelated(stage_count: int) -> Iterator[dict[str, Any]]:
        for number in range(seed, seed + UNRELATED_SETS):
            cutouts = largest_classes(organisms, 4, 8, number)
            stages = draw_stages(stage_count, number)
            folder = stage_at_random(scratch / f"{stage_count} {number}", cutouts, stages, number)
            yield verdict(imported(folder), network="pixels", prepare="none")

    def shuffled() -> Iterator[dict[str, Any]]:
        cutouts = largest_classes(organisms, CLASSES, SPECIMENS, seed)
        own = imported(stage_classes(scratch / "own", cutouts, draw_stages(CLASSES, seed), seed))
        for number in range(SHUFFLES):
            yield verdict(own, network="pixels", prepare="none", shuffle=True, seed=number)

    trials = {"one stage": unrelated(1), "three at random": unrelated(3), "shuffled": shuffled()}
    for name, verdicts in trials.items():
        table = pd.DataFrame(verdicts)
        counts = {risk: (table["risk"] == risk).sum() for risk in ("low", "possible", "high")}
        yield {"design": name, **table[["accuracy", "chance"]].mean(), **counts}


PARTS: dict[str, Callable[[Path, int, str], Rows]] = {
    "designs": designs,
    "false-alarms": false_alarms,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--organisms", choices=ORGANISMS, default="drawn")
    asked = parser.parse_args()
    for part in asked.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CNNLDA_HOME"] = str(Path(scratch, "home"))
            rows = pd.DataFrame(PARTS[part](Path(scratch), asked.seed, asked.organisms))
            print(PARTS[part].__doc__, rows.round(2).to_string(index=False), sep="\n", flush=True)


if __name__ == "__main__":
    main()
