"""Folders of staged photographs, of real organisms and of drawn ones."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import public
from benchmarks.moths import draw_moth
from benchmarks.stages import Stage, photograph

Cutouts = Mapping[str, Sequence[Image.Image]]  # by class


def _drawn_moths() -> pd.DataFrame:
    numbers = np.arange(1200)
    table = pd.DataFrame({"number": numbers, "species": numbers % 6})
    return table.assign(label="moth " + table["species"].astype(str))


# For each set: its table with a row for each specimen, and the cut-out of a row.
ORGANISMS: dict[str, tuple[Callable[[], pd.DataFrame], Callable[[Any], Image.Image]]] = {
    "heliconius": (
        lambda: public.butterflies().query("view == 'D'"),
        lambda row: public.butterfly_cutout(row.pixels),
    ),
    "leaves": (public.masked_leaves, lambda row: public.leaf_cutout(row.path, row.mask_path)),
    "swallowtails": (
        lambda: public.swallowtails().query("view == 'D'").assign(label=lambda t: t["genus"]),
        lambda row: public.swallowtail_cutout(row.path),
    ),
    "drawn": (
        _drawn_moths,
        lambda row: draw_moth(row.species, np.random.default_rng(row.number), row.species % 3 == 2),
    ),
}


def largest_classes(organisms: str, classes: int, each: int, seed: int) -> Cutouts:
    """Random specimens of up to so many classes, of those that have enough."""
    load, cut = ORGANISMS[organisms]
    table = load()
    counts = table["label"].value_counts()
    chosen = table[table["label"].isin(counts[counts >= each].index[:classes])]
    return {
        str(label): [cut(row) for row in rows.sample(each, random_state=seed).itertuples()]
        for label, rows in chosen.groupby("label")
    }


def dealt(organisms: str, hands: int, each: int, seed: int) -> Cutouts:
    """One population, dealt at random into classes that do not differ."""
    (population,) = largest_classes(organisms, 1, hands * each, seed).values()
    return {f"group {hand}": population[hand::hands] for hand in range(hands)}


def masks_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name} masks")


def stage_classes(
    folder: Path,
    cutouts: Cutouts,
    stages: Iterable[Stage],
    seed: int | Sequence[int],
    angles: Iterable[float] = (),
) -> Path:
    """Write a folder for each class, each on the next stage, and the masks to `masks_of(folder)`.

    The files are numbered throughout. `angles` replace the stages' tilts.
    """
    rng, remaining_angles, number = np.random.default_rng(seed), iter(angles), 0
    for (label, specimens), stage in zip(cutouts.items(), stages, strict=False):
        for cutout in specimens:
            taken = photograph(cutout, stage, rng, next(remaining_angles, None))
            taken.save(folder / label / f"{number:04d}.jpg", masks_of(folder) / f"{number:04d}.png")
            number += 1
    return folder
