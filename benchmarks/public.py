"""The public sets of photographs, and clean cut-outs of their organisms.

All but the built-in butterflies are read from under CNNLDA_BENCH_DATA.
"""

import functools
import os
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

import benchmarks  # noqa: F401  (sets the mirror)
from cnnlda_app.data.builtin import make_builtin
from cnnlda_app.util.progress import silent

FOLDERS = {
    "swallowtails": "swallowtails/Analysis/data/dataset_bg",
    "forewings": "forewings/images",
    "leaves": "coffee/classification/dataset/leaf",
}
MASKED_LEAVES = "coffee/segmentation/dataset"
CUTOUT_SIDE = 512


def public_folder(name: str) -> Path:
    return Path(os.environ["CNNLDA_BENCH_DATA"]) / FOLDERS.get(name, name)


@functools.cache
def butterflies() -> pd.DataFrame:
    """A row for each image: `label`, `specimen`, `view` (D or V) and `pixels`."""
    collection = make_builtin("heliconius", silent)
    table = collection.metadata
    return pd.DataFrame(
        {
            "label": table["Species"] + " " + table["Subspecies"],
            "specimen": table["NHM specimen number"],
            "view": table["View"].str[0].str.upper(),
            "pixels": list(collection.pixels),
        }
    )


def swallowtails() -> pd.DataFrame:
    """A row for each labelled image: `label` (the species), `genus`, `specimen`, `view`, `path`."""
    folder = public_folder("swallowtails")
    images = pd.DataFrame({"path": sorted(folder.glob("*.png"))})
    codes = images["path"].map(lambda path: path.name.partition("_")[0])
    images = images.assign(specimen=codes.str[:-1], view=codes.str[-1])
    labels = pd.read_csv(folder.parent / "data_photos.csv", sep=";", encoding="latin-1")
    labels = labels.assign(specimen=labels["id"], label=labels["genus"] + " " + labels["sp"])
    return images.merge(labels[["specimen", "genus", "label"]].drop_duplicates("specimen").dropna())


def masked_leaves() -> pd.DataFrame:
    """A row for each coffee leaf with a mask by its authors: `label`, `path` and `mask_path`."""
    folder = public_folder(MASKED_LEAVES)
    paths = sorted(folder.glob("images/*/*.jpg"))
    masks = [folder / "annotations" / p.parent.name / f"{p.stem}_mask.png" for p in paths]
    stresses = pd.read_csv(folder / "dataset.csv", index_col="id")["predominant_stress"]
    labels = [f"stress {stresses[int(path.stem)]}" for path in paths]
    return pd.DataFrame({"label": labels, "path": paths, "mask_path": masks})


def forewings() -> pd.DataFrame:
    """A row for each photograph of a wild race: `label` and `path`."""
    paths = sorted(public_folder("forewings").glob("H.[em].*/*.[jJ][pP]*"))
    return pd.DataFrame({"label": [path.parent.name for path in paths], "path": paths})


def read_mask(path: Path, size: tuple[int, int] | None = None) -> np.ndarray:
    """True where the picture is not black."""
    with Image.open(path) as picture:
        bright = Image.fromarray(np.asarray(picture.convert("RGB")).max(axis=2) > 127).convert("L")
    return np.asarray(bright.resize(size or bright.size, Image.Resampling.BILINEAR)) > 127


def butterfly_cutout(pixels: np.ndarray) -> Image.Image:
    """The largest part that is darker or more coloured than the pale board, less its rim."""
    blue = np.ascontiguousarray(pixels[..., 2])
    threshold, _ = cv2.threshold(blue, 0, 255, cv2.THRESH_OTSU)
    marked = (blue <= threshold) | (np.ptp(pixels, axis=2) > 45)
    core = ndimage.binary_erosion(ndimage.binary_fill_holes(marked))
    parts, _ = ndimage.label(core, np.ones((3, 3)))
    core = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
    return _cutout(pixels, core, core)


def swallowtail_cutout(path: Path) -> Image.Image:
    """Its own transparency leaves a white rim, which takes the colours from inside."""
    with Image.open(path) as picture:
        pixels = np.asarray(picture.convert("RGBA"))
    mask = pixels[..., 3] > 0
    return _cutout(pixels[..., :3], mask, ndimage.binary_erosion(mask))


def leaf_cutout(path: Path, mask_path: Path) -> Image.Image:
    with Image.open(path) as picture:
        picture.thumbnail((CUTOUT_SIDE, CUTOUT_SIDE))
        pixels, mask = np.asarray(picture), read_mask(mask_path, picture.size)
    core = ndimage.binary_erosion(mask, iterations=2)
    return _cutout(pixels, core, core)


def _cutout(pixels: np.ndarray, mask: np.ndarray, core: np.ndarray) -> Image.Image:
    """RGBA with the smoothed outline of `mask`, and no colour from outside `core`."""
    nearest = ndimage.distance_transform_edt(~core, return_distances=False, return_indices=True)
    zoom = CUTOUT_SIDE / max(mask.shape)
    colours, coverage = (
        cv2.resize(values, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        for values in (pixels[tuple(nearest)], mask.astype(np.float32))
    )
    inside = cv2.GaussianBlur(coverage, (0, 0), zoom / 2) > 0.5
    return Image.fromarray(np.dstack([colours, 255 * inside.astype(np.uint8)]))
