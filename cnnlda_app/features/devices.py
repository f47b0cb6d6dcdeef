"""Where, and in which precision, a network runs."""

import re

import torch

from cnnlda_app.errors import UserError
from cnnlda_app.spec import Precision


def resolve_device(asked: str) -> str:
    """The device asked for, if it is present; for "auto", CUDA, then MPS, then the CPU."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    device = present[0] if asked == "auto" else re.sub("^cuda$", "cuda:0", asked)
    if device not in present:
        raise UserError(f"There is no device “{asked}” here. Choose from: {', '.join(present)}.")
    if device.startswith("cuda"):  # torch loads its solvers on first use, unsafely for threads
        torch.linalg.eigh(torch.eye(2, device=device))
    return device


def fastest_precision(device: str) -> Precision:
    """bfloat16 on a CPU with instructions for it. A GPU is fast enough in float32."""
    has_instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bfloat16" if device == "cpu" and has_instructions else "float32"
