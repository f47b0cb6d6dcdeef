"""Near copies missed, and different specimens merged: `python -m benchmarks.copies [SET ...]`.

The sets of photographs other than the butterflies are read from under CNNLDA_BENCH_DATA. The
method was developed on the first half of the butterflies, swallowtails and forewings by name, on
150 of the first half of the leaves, on 90 butterflies of the largest subspecies and on 3,000 of
MNIST's digits. So copies are made of the second halves only, and `UNSEEN_KINDS` were first tried
once the thresholds were fixed. After a first measurement, the search for candidates was changed
for copies cropped all round, for blurred padding and for specks of dust.
"""

import functools
import io
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageChops, ImageEnhance, ImageFilter, ImageOps

from benchmarks.public import FOLDERS, public_folder
from cnnlda_app.data.builtin import make_builtin
from cnnlda_app.data.copies import find_copies
from cnnlda_app.data.images import WORKING_SIDE, as_picture
from cnnlda_app.util.progress import silent

Change = Callable[[Image.Image], Image.Image]


def resaved(quality: int, kind: str = "JPEG") -> Change:
    def change(picture: Image.Image) -> Image.Image:
        file = io.BytesIO()
        picture.save(file, kind, quality=quality)
        return Image.open(file).convert("RGB")

    return change


def resized(factor: float, method: Image.Resampling = Image.Resampling.LANCZOS) -> Change:
    return lambda p: p.resize((round(p.width * factor), round(p.height * factor)), method)


def cropped(left: float, top: float, right: float, bottom: float) -> Change:
    """Takes these shares off the sides. A negative share adds black."""
    return lambda p: p.crop(
        (left * p.width, top * p.height, (1 - right) * p.width, (1 - bottom) * p.height)
    )


def toned(curve: Callable[[np.ndarray], np.ndarray]) -> Change:
    return lambda p: Image.fromarray((255 * curve(np.asarray(p) / 255).clip(0, 1)).astype(np.uint8))


def mixed(*changes: Change) -> Change:
    return lambda picture: functools.reduce(lambda p, change: change(p), changes, picture)


KINDS: dict[str, Change] = {
    "JPEG 90": resaved(90),
    "JPEG 50": resaved(50),
    "twice the size": resized(2),
    "half the size": resized(0.5),
    "rolled 1 pixel": lambda p: ImageChops.offset(p, 1, 0),
    "rolled 4 pixels": lambda p: ImageChops.offset(p, 4, -3),
    "shifted 4%": cropped(0.04, -0.04, -0.04, 0.04),
    "cropped 5% all round": cropped(0.05, 0.05, 0.05, 0.05),
    "cropped 8% at two sides": cropped(0.08, 0.08, 0, 0),
    "padded": lambda p: ImageOps.expand(p, p.height // 10, "white"),
    "flipped": ImageOps.mirror,
    "turned": lambda p: p.rotate(90, expand=True),
    "white balance": toned(lambda v: v * [1.12, 1, 0.85]),
    "gamma 0.7": toned(lambda v: v**0.7),
    "brightness 1.25": toned(lambda v: v * 1.25),
    "contrast 1.3": lambda p: ImageEnhance.Contrast(p).enhance(1.3),
    "grey": ImageOps.grayscale,
    "flipped, 0.75 the size, JPEG 75": mixed(ImageOps.mirror, resized(0.75), resaved(75)),
    "cropped, gamma 1.3, JPEG 75": mixed(
        cropped(0.03, 0, 0.01, 0.04), toned(lambda v: v**1.3), resaved(75)
    ),
}
UNSEEN_KINDS: dict[str, Change] = {
    "WebP 60": resaved(60, "WEBP"),
    "256 colours": lambda p: p.quantize().convert("RGB"),
    "0.6 the size, nearest pixel": resized(0.6, Image.Resampling.NEAREST),
    "made square": lambda p: p.resize((224, 224)),
    "sharpened": lambda p: p.filter(ImageFilter.SHARPEN),
    "saturation 1.4": lambda p: ImageEnhance.Color(p).enhance(1.4),
    "levels stretched": lambda p: ImageOps.autocontrast(p, cutoff=1),
    "shifted 2%, upside down, darker": mixed(
        cropped(-0.02, 0.02, 0.02, -0.02), ImageOps.flip, toned(lambda v: 0.8 * v)
    ),
    "padded black, 1.5 the size, JPEG 80": mixed(
        cropped(-0.05, -0.1, -0.05, -0.1), resized(1.5), resaved(80)
    ),
    "tilted 3 degrees (not sought)": lambda p: p.rotate(3, Image.Resampling.BICUBIC),
}
BUILT_IN = {"butterflies": "heliconius", "mnist": "mnist-20", "digits": "digits-20"}
SPECIMEN_LETTERS = {"butterflies": 8, "swallowtails": 7}  # the start of a file's name
COPIES_A_KIND = 100


def stored(picture: Image.Image) -> np.ndarray:
    picture.thumbnail((WORKING_SIDE, WORKING_SIDE))
    return np.atleast_3d(picture)


def copy_of(pixels: np.ndarray, change: Change) -> np.ndarray:
    return stored(change(as_picture(pixels).convert("RGB")))


def groups_of(images: list[np.ndarray]) -> np.ndarray:
    return find_copies(len(images), lambda positions: (images[p] for p in positions))


def load(name: str) -> dict[str, np.ndarray]:
    if name in BUILT_IN:
        collection = make_builtin(BUILT_IN[name], silent)
        names = [Path(file).name for file in collection.files]
        return dict(sorted(zip(names, map(np.atleast_3d, collection.pixels), strict=True)))
    images = {}
    for path in sorted(public_folder(name).rglob("*")):
        if path.suffix.lower() in (".png", ".jpg"):
            with Image.open(path) as picture:
                picture.draft("RGB", (WORKING_SIDE, WORKING_SIDE))
                images[f"{path.name} in {path.parent.name}"] = stored(picture.convert("RGB"))
    return images


def report_merges(name: str, images: dict[str, np.ndarray]) -> None:
    """The set as published, whole."""
    began = time.process_time()
    groups = groups_of(list(images.values()))
    each = (time.process_time() - began) / len(images)
    letters = SPECIMEN_LETTERS.get(name)
    merged = [
        (one, other)
        for _, files in pd.Series(list(images)).groupby(groups)
        for one, other in itertools.combinations(files, 2)
        if one[:letters] != other[:letters]
    ]
    print(f"{name}: {len(images):,} images, {1000 * each:.2f} ms of CPU each")
    print(f"  {len(merged)} merged pairs of different specimens, by name", *merged, sep="\n  ")


def missed(images: list[np.ndarray]) -> pd.Series:
    """By kind, the share of copies that are not put with their original, among all the images."""
    rng, unseen = np.random.default_rng(0), np.arange(len(images) // 2, len(images))
    changes = KINDS | UNSEEN_KINDS
    kinds, lost = np.repeat(list(changes), min(COPIES_A_KIND, len(unseen))), []
    for start in range(0, len(kinds), len(unseen)):  # no image has two copies to help each other
        chosen = kinds[start : start + len(unseen)]
        originals = rng.permutation(unseen)[: len(chosen)]
        copies = [copy_of(images[p], changes[k]) for p, k in zip(originals, chosen, strict=True)]
        groups = groups_of(images + copies)
        lost.extend(groups[len(images) :] != groups[originals])
    return pd.Series(lost).groupby(kinds, sort=False).mean()


if __name__ == "__main__":
    table = {}
    for name in sys.argv[1:] or [*BUILT_IN, *FOLDERS]:
        images = load(name)
        report_merges(name, images)
        if name not in ("mnist", "digits"):  # which have too little texture for any to be found
            table[name] = missed(list(images.values()))
    print("Share of copies missed", pd.DataFrame(table).round(2).to_string(), sep="\n")
