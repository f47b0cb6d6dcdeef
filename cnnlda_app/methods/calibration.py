"""Turn class scores into probabilities that hold for unseen images."""

import numpy as np
from scipy.optimize import minimize_scalar


def calibrate(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The factor on held-out log scores (n, K) that minimises their log loss, and that loss.

    As in Platt's scaling, a little of each label goes to the other classes, which keeps the
    factor finite when there is no mistake.
    """
    scores = scores - scores.max(axis=1, keepdims=True)
    doubt = 1 / (len(labels) + 2)
    target = (1 - doubt) * scores[np.arange(len(labels)), labels].mean() + doubt * scores.mean()
    scale = max(-scores.mean(), 1e-12)
    single = (scores / scale).astype(np.float32)

    def loss(log_factor: float) -> float:
        factor = float(np.exp(log_factor))
        sums = np.exp(np.maximum(factor * single, -60)).sum(axis=1)
        return float(np.log(sums).mean(dtype=float) - factor * target / scale)

    best = minimize_scalar(loss, bounds=(-6, 8), options={"xatol": 0.01})
    return float(np.exp(best.x) / scale), float(best.fun)
