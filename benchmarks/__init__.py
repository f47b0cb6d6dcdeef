"""Measurements of speed and quality. They read the real datasets from ../shared/data."""

import os
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
os.environ.setdefault("CNNLDA_MIRROR", str(SHARED / "downloads"))
