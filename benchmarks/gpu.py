"""Warm sweeps on a GPU, and its scores beside the CPU's: `python -m benchmarks.gpu`."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import benchmarks  # noqa: F401  (sets the mirror)
import cnnlda_app

SWEEPS = {
    "heliconius": ["densenet121", "timm/mobilenetv2_100.ra_in1k"],
    "mnist-20": ["densenet121"],
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CNNLDA_HOME"] = scratch
        cnnlda_app.run("digits-20", device="cuda", progress=False)
        for dataset, networks in SWEEPS.items():
            cnnlda_app.Dataset(dataset)
            began = time.perf_counter()
            runs = cnnlda_app.sweep(dataset, networks, device="cuda", progress=False).runs
            print(f"{dataset}: {len(runs)} runs in {time.perf_counter() - began:.1f} s", flush=True)
        for device, precision in (("cuda", "float32"), ("cpu", "float32"), ("cpu", "bfloat16")):
            for stored in ("runs", "cache/features"):
                shutil.rmtree(Path(scratch, stored))
            options = {"layer": "features.denseblock2", "device": device, "precision": precision}
            run = cnnlda_app.run("heliconius", progress=False, **options)
            print(device, precision, run.record.headline_scores(), flush=True)
