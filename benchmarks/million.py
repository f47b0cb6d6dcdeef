"""LDA beyond memory: `python -m benchmarks.million`.

The rows are MNIST's images under shifts, mapped on demand to 2,048 random rectified features. The
time includes making them, twice over, and choosing the shrinkage by cross-validation.
"""

from collections.abc import Callable

import numpy as np

import benchmarks  # noqa: F401  (sets the mirror)
from benchmarks.measure import measure
from cnnlda_app import ShrinkageLDA
from cnnlda_app.rows import LazyRows
from cnnlda_app.store.datasets import open_dataset
from cnnlda_app.store.home import Home


def fitting(count: int) -> Callable[[], float | None]:
    """Returns the out-of-fold accuracy. The copies of an image share its fold."""
    mnist = open_dataset(Home.open(), "mnist-20")
    pixels = np.stack(list(mnist.pixels(mnist.images.index[:60_000])))[..., 0]
    weights = np.random.default_rng(0).standard_normal((196, 2048), np.float32) / 255

    def load(positions: np.ndarray) -> np.ndarray:
        copies, images = np.divmod(positions, len(pixels))
        shifted = pixels[images]
        for copy in np.unique(copies):
            shifted[copies == copy] = np.roll(
                shifted[copies == copy], (copy // 4, copy % 4), (1, 2)
            )
        features = shifted[:, ::2, ::2].reshape(-1, 196).astype(np.float32) @ weights
        return np.maximum(features, 0, out=features)

    images = np.arange(count) % len(pixels)
    labels = mnist.metadata["digit"].astype(int).to_numpy()[images]
    return lambda: (
        ShrinkageLDA().fit(LazyRows((count, 2048), load), labels, images).chosen_.accuracy
    )


if __name__ == "__main__":
    for images in (100_000, 300_000, 1_000_000):
        measured = measure(fitting, images)
        print(f"{images:>9,} images {measured} accuracy {measured.result:.3f}", flush=True)
