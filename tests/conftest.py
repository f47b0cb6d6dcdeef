import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from cnnlda_app.features import devices, resident
from cnnlda_app.util.home import Home
from tests.support import CUDA, SHARED, moth_collection, store

os.environ.setdefault("NUMBA_OPT", "0")  # UMAP then compiles sooner
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Slow files that reuse nothing of other tests, and can run in a process that holds a browser.
SPARE_FILES = {
    "browser/test_jobs.py",
    "browser/test_outlines.py",
    "browser/test_shared_server.py",
    "browser/test_uploads.py",
    "test_install.py",
    "util/test_faults.py",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The browser tests share one server, in a process beside that of all the others.

    xdist hands out the largest groups first, so the spare files go to whichever is free first.
    """
    for item in items:
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        lane = "browser" if path.startswith("browser/") else "others"
        item.add_marker(pytest.mark.xdist_group(item.path.stem if path in SPARE_FILES else lane))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, and a mirror in place of the internet."""
    monkeypatch.setenv("CNNLDA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CNNLDA_MIRROR", str(SHARED / "downloads"))
    return Home.open()


@pytest.fixture
def moths(home):
    return store(home, moth_collection())


@pytest.fixture
def extracted(monkeypatch):
    """The size of each batch that reaches a network."""
    from cnnlda_app.features.extraction import Extractor

    sizes, extract = [], Extractor.__call__

    def counting(self, images):
        sizes.append(len(images))
        return extract(self, images)

    monkeypatch.setattr(Extractor, "__call__", counting)
    return sizes


@pytest.fixture
def tensors(monkeypatch):
    """A stand-in for a GPU: torch's own CPU, whose tensors NumPy may not take as they are."""

    def refuse(*_args, **_options):
        pytest.fail("NumPy was given a tensor")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    monkeypatch.setattr(devices, "_present", lambda: ["cpu", "cpu:0"])
    monkeypatch.setattr(resident, "spare_bytes", lambda device: (device == "cpu:0") << 30)
    return "cpu:0"


@pytest.fixture(params=["cpu", "tensors", CUDA])
def device(request):
    return request.getfixturevalue("tensors") if request.param == "tensors" else request.param
