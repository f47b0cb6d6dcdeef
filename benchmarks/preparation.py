"""Is the organism measured, or the photograph? `python -m benchmarks.preparation [PART]...`.

Each part sets runs on whole images beside default runs. `--seed` draws other stages and specimens,
and `--organisms` chooses what is staged. The public sets are read from under CNNLDA_BENCH_DATA.
With no part named, all are run but `full-accuracy`, which is slow.
"""

import argparse
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

import cnnlda_app
from benchmarks import public
from benchmarks.preparation_cost import cost
from benchmarks.staged_sets import (
    ORGANISMS,
    Cutouts,
    dealt,
    largest_classes,
    masks_of,
    stage_classes,
)
from benchmarks.stages import JPEG_QUALITY, Stage, draw_stages
from cnnlda_app.runs.store import Run

Rows = Iterator[dict[str, Any]]

PREPARATIONS: dict[str, dict[str, str]] = {"none": {"prepare": "none"}, "default": {}}
STAGES = 4
SPLITS = 3
TRAINING_SPECIMENS, NEW_SPECIMENS = 20, 15  # of each class
SAMPLED_CLASSES, SAMPLED_SPECIMENS = 50, 8
MASKED_LEAVES = 200
GOOD_OVERLAP = 0.85
PAINTED_SIDE = 1024


def imported(folder: Path, **options: Any) -> str:
    name = f"{folder.name} photographs"  # since "heliconius" is taken
    cnnlda_app.import_dataset(folder, name, progress=False, **options)
    return name


def run(dataset: str, preparation: str, seed: int) -> Run:
    return cnnlda_app.run(dataset, seed=seed, progress=False, **PREPARATIONS[preparation])


def accuracies(dataset: str, preparation: str, seed: int) -> pd.Series:
    splits = range(seed, seed + SPLITS)
    return pd.Series([run(dataset, preparation, split).scores.accuracy for split in splits])


def photography(of: Run) -> dict[str, float]:
    """What the run itself says of its photography."""
    reported = of.record.summary().get("photography") or {}
    return {f"reported {key}": reported.get(key) for key in ("accuracy", "distance_correlation")}


def share_identified(by: Run, folder: Path) -> float:
    paths = sorted(folder.glob("*/*.jpg"))
    answers = cnnlda_app.identify(by, paths, progress=False)
    return np.mean([a.class_name == p.parent.name for a, p in zip(answers, paths, strict=True)])


def training_and_new(organisms: str, classes: int, seed: int) -> tuple[Cutouts, Cutouts]:
    cutouts = largest_classes(organisms, classes, TRAINING_SPECIMENS + NEW_SPECIMENS, seed)
    return (
        {label: specimens[:TRAINING_SPECIMENS] for label, specimens in cutouts.items()},
        {label: specimens[TRAINING_SPECIMENS:] for label, specimens in cutouts.items()},
    )


def exported_masks(dataset: str, scratch: Path) -> dict[str, Path]:
    """By file name without its suffix."""
    folder = scratch / f"{dataset} prepared"
    cnnlda_app.Dataset(dataset).export_prepared(folder, progress=False)
    return {path.stem: path for path in (folder / "masks").rglob("*.png")}


def one_population(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """One population, a stage for each class. Target: accuracy within 0.15 of chance."""
    return _one_population(scratch, seed, organisms, draw_stages(STAGES, seed))


def even_light(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """The same stages, all in one light: no casts, vignettes or differences of exposure."""
    stages = [replace(each, cast=(1, 1, 1), vignette=0) for each in draw_stages(STAGES, seed)]
    return _one_population(scratch, seed, organisms, stages)


def _one_population(
    scratch: Path, seed: int, organisms: Sequence[str], stages: list[Stage]
) -> Rows:
    print("Stages:", *(stage.name for stage in stages))
    for name in organisms:
        cutouts = dealt(name, STAGES, 30, seed)
        dataset = imported(stage_classes(scratch / name, cutouts, stages, seed))
        for preparation in PREPARATIONS:
            fitted = run(dataset, preparation, seed)
            distances = cnnlda_app.class_distances(fitted).to_numpy()
            yield {
                "set": name,
                "prepare": preparation,
                "accuracy": accuracies(dataset, preparation, seed).mean(),
                "chance": 1 / STAGES,
                "median distance": np.median(distances[np.triu_indices(STAGES, 1)]),
                **photography(fitted),
            }


def swapped_stages(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """Real classes, identified on another class's stage. Target: within 0.05 of their own."""
    stages = draw_stages(STAGES, seed)
    print("Stages:", *(stage.name for stage in stages))
    for name in organisms:
        training, new = training_and_new(name, STAGES, seed)
        dataset = imported(stage_classes(scratch / name, training, stages, seed))
        own = stage_classes(scratch / f"{name} own", new, stages, (seed, 1))
        other = stage_classes(scratch / f"{name} other", new, stages[1:] + stages[:1], (seed, 1))
        for preparation in PREPARATIONS:
            fitted = run(dataset, preparation, seed)
            yield {
                "set": name,
                "prepare": preparation,
                "own stage": share_identified(fitted, own),
                "another's": share_identified(fitted, other),
            }


def turned(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """New specimens turned by any angle, all on one stage. Target: within 0.03 of upright."""
    stages = dict(zip(ORGANISMS, draw_stages(len(ORGANISMS), seed), strict=True))
    for name in organisms:
        training, new = training_and_new(name, 6, seed)
        stage, level = itertools.repeat(stages[name]), itertools.repeat(0)
        angles = np.random.default_rng(seed).uniform(0, 360, len(new) * NEW_SPECIMENS)
        dataset = imported(stage_classes(scratch / name, training, stage, seed, level))
        upright = stage_classes(scratch / f"{name} upright", new, stage, (seed, 1), level)
        any_angle = stage_classes(scratch / f"{name} turned", new, stage, (seed, 1), angles)
        for preparation in PREPARATIONS:
            fitted = run(dataset, preparation, seed)
            yield {
                "set": name,
                "stage": stages[name].name,
                "prepare": preparation,
                "upright": share_identified(fitted, upright),
                "turned": share_identified(fitted, any_angle),
            }


def overlaps(name: str, truths: dict[str, Path], found: dict[str, Path]) -> Rows:
    """IoU = |true ∩ found| / |true ∪ found|. An image with no mask counts as left whole."""
    scores = []
    for stem, path in truths.items():
        truth = public.read_mask(path)
        mask = public.read_mask(found[stem], truth.shape[::-1]) if stem in found else True
        scores.append((truth.mean(), (truth & mask).sum() / (truth | mask).sum()))
    for preparation, values in zip(PREPARATIONS, np.transpose(scores), strict=True):
        yield {
            "set": name,
            "prepare": preparation,
            "images": len(values),
            "median IoU": np.median(values),
            f"above {GOOD_OVERLAP}": np.mean(values > GOOD_OVERLAP),
            "lowest": values.min(),
        }


def copied(folder: Path, table: pd.DataFrame) -> Path:
    """A folder for each label, with copies of its files."""
    for row in table.itertuples():
        (folder / row.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(row.path, folder / row.label)
    return folder


def masks(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """Overlap with the true masks. Target on the published ones: median 0.95, 95% above 0.85."""
    leaves = public.masked_leaves().sample(MASKED_LEAVES, random_state=seed)
    dataset = imported(copied(scratch / "published", leaves))
    truths = {row.path.stem: row.mask_path for row in leaves.itertuples()}
    yield from overlaps("leaves as published", truths, exported_masks(dataset, scratch))

    stages = draw_stages(12, seed)
    for name in organisms:
        specimens = list(itertools.chain(*largest_classes(name, 4, 12, seed).values()))
        cutouts = {f"stage {n:02d}": specimens[n :: len(stages)] for n in range(len(stages))}
        folder = stage_classes(scratch / name, cutouts, stages, seed)
        truths = {path.stem: path for path in masks_of(folder).iterdir()}
        yield from overlaps(f"{name}, staged", truths, exported_masks(imported(folder), scratch))


def painted_out(path: Path) -> Image.Image:
    """Grey, but for the outer twelfth of each side."""
    with Image.open(path) as picture:
        picture.thumbnail((PAINTED_SIDE, PAINTED_SIDE))
        painted = ImageOps.exif_transpose(picture).convert("RGB")
    width, height = painted.size
    painted.paste("grey", (width // 12, height // 12, width - width // 12, height - height // 12))
    return painted


def forewings(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """Agreement with the distances of the painted-out photographs. Target: well under 0.84."""
    table = public.forewings()
    dataset = imported(copied(scratch / "forewings", table))
    for row in table.itertuples():
        path = scratch / "painted" / row.label / f"{row.path.stem}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        painted_out(row.path).save(path, quality=JPEG_QUALITY)
    painted = imported(scratch / "painted", near_copies=False)
    backgrounds = cnnlda_app.class_distances(run(painted, "none", seed))
    pairs = np.triu(np.ones(backgrounds.shape, bool), 1)
    yield {"set": painted, "prepare": "none", "accuracy": accuracies(painted, "none", seed).mean()}

    for preparation in PREPARATIONS:
        fitted = run(dataset, preparation, seed)
        distances = cnnlda_app.class_distances(fitted)
        between = distances.filter(like="H.e.", axis=0).filter(like="H.m.").dropna(how="all")
        nearest = pd.DataFrame({"nearest": between.idxmin(axis=1), "SDs": between.min(axis=1)})
        print(f"Prepare {preparation}:", nearest.round(1).to_string(), sep="\n")
        yield {
            "set": dataset,
            "prepare": preparation,
            "accuracy": accuracies(dataset, preparation, seed).mean(),
            "correlation": distances.stack().corr(backgrounds.where(pairs).stack()),
            **photography(fitted),
        }


def published_sets(scratch: Path) -> list[str]:
    """The butterflies and the swallowtails, with their own labels and specimens."""
    table, labels = public.swallowtails(), scratch / "labels.csv"
    table = table.assign(file=[path.name for path in table["path"]])
    table[["file", "label", "specimen"]].to_csv(labels, index=False)
    columns = {"class_columns": "label", "specimen_column": "specimen"}
    folder = copied(scratch / "swallowtails", table)
    return ["heliconius", imported(folder, labels=labels, **columns)]


def sampled(dataset: str, seed: int) -> str:
    """A copy with all but some random specimens of some random classes left out."""
    name = f"{dataset}, a sample"
    sample = cnnlda_app.Dataset(dataset).copy(name)
    images = sample.images
    specimens = images.drop_duplicates("specimen").sample(frac=1, random_state=seed)
    classes = specimens["class"].unique()[:SAMPLED_CLASSES]
    kept = specimens[specimens["class"].isin(classes)].groupby("class").head(SAMPLED_SPECIMENS)
    sample.exclude(images["file"][~images["specimen"].isin(kept["specimen"])].tolist())
    return name


def changes_in_accuracy(dataset: str, seed: int) -> Rows:
    """The SE is that of the mean over splits. They share specimens, so it is a lower bound."""
    scores = pd.DataFrame({each: accuracies(dataset, each, seed) for each in PREPARATIONS})
    scores["change"] = scores["default"] - scores["none"]
    for name, values in scores.items():
        yield {"set": dataset, "prepare": name, "accuracy": values.mean(), "SE": values.sem()}


def accuracy(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """Samples of the sets as published, split by specimen. Target: no loss beyond noise."""
    for dataset in published_sets(scratch):
        yield from changes_in_accuracy(sampled(dataset, seed), seed)


def full_accuracy(scratch: Path, seed: int, organisms: Sequence[str]) -> Rows:
    """The whole sets as published, split by specimen. Target: no loss beyond noise."""
    for dataset in published_sets(scratch):
        yield from changes_in_accuracy(dataset, seed)


PARTS: dict[str, Callable[[Path, int, Sequence[str]], Rows]] = {
    "population": one_population,
    "even-light": even_light,
    "swapped": swapped_stages,
    "turned": turned,
    "masks": masks,
    "forewings": forewings,
    "accuracy": accuracy,
    "cost": cost,
    "full-accuracy": full_accuracy,
}
QUICK_PARTS = [name for name in PARTS if name != "full-accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--organisms", nargs="+", choices=ORGANISMS, default=list(ORGANISMS)[:3])
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"no part is named {min(unknown)}: choose from {', '.join(PARTS)}")
    for part in map(PARTS.get, asked.parts or QUICK_PARTS):
        print(f"\n{part.__doc__.splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CNNLDA_HOME"] = str(Path(scratch, "home"))
            table = pd.DataFrame(part(Path(scratch), asked.seed, asked.organisms))
        print(table.round(3).to_string(index=False, na_rep=""), flush=True)


if __name__ == "__main__":
    main()
