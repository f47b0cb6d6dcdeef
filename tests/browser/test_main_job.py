"""From a first start to the paper's figures."""

import re

import requests
from playwright.sync_api import expect

from tests.browser.conftest import TOKEN, choose, plotted, screenshot, serving
from tests.support import needs_shared


def test_a_first_start_opens_a_browser_and_fills_the_page(page, tmp_path):
    opened = tmp_path / "opened"
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o700)
    with serving(tmp_path / "new", BROWSER=browser) as server:
        page.goto(f"{server.address}/?token={TOKEN}")
        expect(page.get_by_role("heading", name="digits-20, Raw pixels")).to_be_visible()
        ticket = opened.read_text().strip()  # other users could read it, so it works only once
        assert [requests.get(ticket).status_code for _ in range(2)] == [200, 403]
        assert "token" not in page.url

        # Class names that look like numbers must still label their own rows.
        rows = plotted(page, ".heatmap-graph")[0]["y"]
        ticks = page.locator(".heatmap-graph .ytick text")
        expect(ticks).to_have_count(20)
        heights = {tick.text_content(): tick.bounding_box()["y"] for tick in ticks.all()}
        assert sorted(heights, key=heights.get) == rows
        page.goto("about:blank")


@needs_shared
def test_three_layers_of_the_butterflies_survive_a_reload(page):
    page.goto("/explore?dataset=digits-20")
    choose(page, "Dataset", "heliconius")
    choose(page, "Network", "DenseNet-121")
    choose(page, "Layers", "transition1 128 × 8 × 16", "denseblock2", "transition2")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#job-stage")).to_contain_text("Extracting features", timeout=120_000)
    page.reload()
    expect(page.locator("#job-detail")).to_contain_text("left")
    expect(page.locator("#jobs-button")).to_have_text("1 job")

    expect(page.locator("#cards .card")).to_have_count(5, timeout=180_000)
    assert 0.8 < float(page.locator("#cards .score b").first.inner_text()) < 0.95
    assert len(plotted(page, ".heatmap-graph")[0]["z"]) == 38
    for graph, relations in ((".centroids-graph", 3), (".images-graph", 4)):
        modes = [trace["mode"] for trace in plotted(page, graph)]
        assert modes.count("lines") == modes.count("markers") == 3 * relations

    page.set_viewport_size({"width": 1440, "height": 1300})  # so that the map needs no scrolling
    page.locator(".map-graph .point").nth(300).hover(force=True)
    photo = page.locator(".photo-tip img")
    expect(photo).to_have_js_property("naturalHeight", 64)
    screenshot(page, "explore")

    choose(page, "Layer shown", "transition1")
    page.get_by_role("tab", name="What the network sees").click()
    expect(page).to_have_url(re.compile("runs=.*tab=input|tab=input.*runs="))
    page.reload()
    expect(page.get_by_role("heading", name="features.transition1")).to_be_visible()
    expect(page.locator("#detail img").first).to_have_js_property("naturalWidth", 128)


def test_mistakes_say_what_to_do(page):
    page.goto("/explore?runs=0123")
    expect(page.get_by_text("There is no run with the id")).to_be_visible()
    page.get_by_text("Advanced").click()
    page.get_by_label("Pooling").fill("coarse")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#form-problem")).to_contain_text("grid such as 4x8")
