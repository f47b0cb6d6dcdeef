"""How quickly finished runs answer in a browser: `python -m benchmarks.views [DATASET]...`.

Each time runs from the click to the frame in which the last affected view has changed.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page

import cnnlda_app
from benchmarks.browser import dashboard
from tests.browser.conftest import choose, click_at, plotted

LAYERS = ["features.pool0", "features.transition1", "features.denseblock2"]
COLOURS = {
    "heliconius": ["By View", "By Subspecies", "By Sex"],
    "mnist-20": ["By digit", "By split", "By class"],
}
_WATCH = """selectors => {
    window.seen = {};
    document.addEventListener("mouseup", () => (window.began = performance.now()), true);
    const note = (name) => requestAnimationFrame(() => (window.seen[name] ??= performance.now()));
    for (const name of selectors) {
        const element = document.querySelector(name);
        if (element.once) element.once("plotly_afterplot", () => note(name));
        else {
            const watcher = new MutationObserver(() => (watcher.disconnect(), note(name)));
            watcher.observe(element, { childList: true, subtree: true, characterData: true });
        }
    }
    performance.clearResourceTimings();
}"""
_MAP, _HEATMAP = (f".{kind}-graph .js-plotly-plot" for kind in ("map", "heatmap"))


def timed(
    page: Page, selectors: list[str], act: Callable[..., None], *arguments: object
) -> tuple[float, float]:
    """Milliseconds, and megabytes received."""
    page.wait_for_timeout(1200)
    page.evaluate(_WATCH, selectors)
    act(page, *arguments)
    page.wait_for_function(f"Object.keys(seen).length == {len(selectors)}", polling=500)
    sent = (
        "performance.getEntriesByType('resource').reduce((sum, each) => sum + each.transferSize, 0)"
    )
    return page.evaluate("Math.max(...Object.values(seen)) - began"), page.evaluate(sent) / 1e6


def measure_views(home: Path, dataset: str) -> None:
    """The first use of each view is among the three that are timed."""
    runs = cnnlda_app.run_layers(dataset, LAYERS, progress=False)
    classes = runs[0].record.classes
    with dashboard(home) as (page, _):
        page.goto(f"/explore?runs={','.join(run.id for run in runs)}&run={runs[2].id}")
        plotted(page, ".images-graph")
        results = {
            "switching layer": [
                timed(page, [_MAP, _HEATMAP, "#cards"], choose, "Layer shown", name[9:])
                for name in LAYERS
            ],
            "colouring": [timed(page, [_MAP], choose, "Colour", name) for name in COLOURS[dataset]],
            "opening a cell": [
                timed(page, ["#focus-content"], click_at, ".heatmap-graph", classes[n], classes[7])
                for n in (1, 3, 5)
            ],
        }
    for action, found in results.items():
        times, sizes = zip(*found, strict=True)
        print(
            f"{dataset}, {action}: median {statistics.median(times):.0f} ms, "
            f"worst {max(times):.0f} ms, at most {max(sizes):.2f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.setdefault("CNNLDA_HOME", scratch))
        for name in sys.argv[1:] or COLOURS:
            measure_views(folder, name)
