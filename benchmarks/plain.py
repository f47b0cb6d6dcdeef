"""The plain recipe: what a careful user would write from the paper. It is our baseline."""

import io
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image, ImageOps
from scipy.spatial.distance import pdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks import SHARED


class _CutError(Exception):
    """Carries a layer's output out of the network."""


def butterflies() -> tuple[list[bytes], pd.DataFrame]:
    """The image files and their labels."""
    table = pd.read_csv(SHARED / "heliconius" / "labels.csv")
    with zipfile.ZipFile(next((SHARED / "downloads").glob("*.zip"))) as archive:
        paths = {PurePosixPath(path).stem: path for path in archive.namelist()}
        files = [archive.read(paths[Path(name).stem]) for name in table["Image filename"]]
    return files, table.assign(label=table["Species"] + " " + table["Subspecies"])


def decode(files: list[bytes], size: tuple[int, int] = (64, 128)) -> torch.Tensor:
    """Pillow at full size, padded and normalised."""
    pictures = (Image.open(io.BytesIO(file)).convert("RGB") for file in files)
    pixels = np.stack([ImageOps.pad(picture, size[::-1], color="white") for picture in pictures])
    mean, sd = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    return ((torch.from_numpy(pixels) / 255 - mean) / sd).permute(0, 3, 1, 2).contiguous()


def extract(images: torch.Tensor, model_name: str, layer: str, device: str = "cpu") -> np.ndarray:
    """Eager float32 torch, cut at the layer, flattened."""

    def cut(_module: object, _inputs: object, output: torch.Tensor) -> None:
        raise _CutError(output)

    model = timm.create_model(model_name, pretrained=True).eval().to(device)
    module_of(model, layer).register_forward_hook(cut)
    outputs = []
    with torch.inference_mode():
        for batch in images.split(64):
            try:
                model(batch.to(device))
            except _CutError as reached:
                outputs.append(reached.args[0].flatten(1).cpu())
    return torch.cat(outputs).numpy()


def module_of(model: torch.nn.Module, layer: str) -> torch.nn.Module:
    """timm's norm0 includes the ReLU that torchvision names apart."""
    return model.get_submodule(layer.replace("relu0", "norm0"))


def confusion(distances: np.ndarray, is_near: np.ndarray, is_far: np.ndarray) -> float:
    """By sorting."""
    near, far = np.sort(distances[is_near]), np.sort(distances[is_far])
    missed = 1 - np.arange(1, len(near) + 1) / len(near)
    return float((missed + np.searchsorted(far, near, "right") / len(far)).min())


def score(features: np.ndarray, table: pd.DataFrame, model: object = None) -> dict[str, float]:
    """scikit-learn's default LDA on the reference split, then `pdist` and a sort."""
    train = (table["split"] == "train").to_numpy()
    lda = (model or LinearDiscriminantAnalysis()).fit(features[train], table["label"][train])
    classes = pd.Index(lda.classes_)
    comimic = np.zeros((len(classes), len(classes)), bool)
    a, b = map(classes.get_indexer, pd.read_csv(SHARED / "heliconius" / "comimics.csv").T.values)
    comimic[a, b] = comimic[b, a] = True
    is_erato = classes.str.startswith("erato")
    other = (is_erato[:, None] != is_erato) & ~comimic

    def comimic_confusion(points: np.ndarray, codes: np.ndarray) -> float:
        first, second = (codes[index] for index in np.triu_indices(len(codes), 1))
        return confusion(pdist(points), comimic[first, second], other[first, second])

    points, codes = lda.transform(features), classes.get_indexer(table["label"])
    centroids = pd.DataFrame(points[train]).groupby(codes[train]).mean().to_numpy()
    return {
        "accuracy": lda.score(features[~train], table["label"][~train]),
        "centroids": comimic_confusion(centroids, np.arange(len(classes))),
        "images": comimic_confusion(points[~train], codes[~train]),
    }
