"""The few operations that the array API leaves out, for NumPy arrays and CUDA tensors alike.

Numerics use NumPy on the CPU, where its symmetric products take half the time of torch's.
"""

from typing import Any

import numpy as np
import scipy.linalg
from array_api_compat import array_namespace, is_torch_array

Array = Any


def on_device(values: np.ndarray, device: str) -> Array:
    """Move to a CUDA device. Other devices compute on the CPU: MPS lacks the solvers."""
    if not device.startswith("cuda"):
        return values
    import torch

    return torch.tensor(values, device=device)


def on_host(values: Array) -> np.ndarray:
    """The values as a NumPy array."""
    return np.asarray(values.cpu() if is_torch_array(values) else values)


def beside(values: np.ndarray, other: Array) -> Array:
    """Put `values` on the device of `other`, and floats in its precision too."""
    dtype = other.dtype if values.dtype.kind == "f" else None
    return array_namespace(other).asarray(values, dtype=dtype, device=other.device)


def eigh(matrix: Array) -> tuple[Array, Array]:
    """Ascending eigenvalues and their vectors, in the matrix's own precision."""
    if is_torch_array(matrix):
        values, vectors = array_namespace(matrix).linalg.eigh(matrix)
    else:
        values, vectors = scipy.linalg.eigh(matrix, driver="evd", check_finite=False)
    return values, vectors


def solve_ridge(matrix: Array, ridge: float, targets: Array) -> Array:
    """Solve (matrix + ridge · I) x = targets by Cholesky, for a positive semi-definite matrix."""
    xp = array_namespace(matrix)
    shifted = xp.asarray(matrix, copy=True)
    diagonal = xp.arange(len(matrix), device=matrix.device)
    shifted[diagonal, diagonal] += ridge
    if is_torch_array(matrix):
        return targets.cholesky_solve(xp.linalg.cholesky(shifted))
    factor = scipy.linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, targets, check_finite=False)
