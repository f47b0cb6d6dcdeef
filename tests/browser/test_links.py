"""Every link between views, on a small dataset."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import cnnlda_app
from tests.browser.conftest import choose, click_at, pick, place_in, plotted, press
from tests.support import HUES, moth, moth_collection, store


@pytest.fixture
def runs(home):
    if "linked" not in cnnlda_app.datasets():
        collection = moth_collection()
        collection.metadata.loc[[2, 3], "kind"] = "blue"
        collection.metadata.loc[[4, 5], "kind"] = ""
        store(home, collection, "linked")
    return cnnlda_app.run_layers("linked", ["features.pool0", "features.transition1"])


@pytest.fixture
def run(page, runs):
    page.goto(f"/explore?runs={runs[0].id},{runs[1].id}&run={runs[0].id}")
    plotted(page, ".map-graph")
    return runs[0]


def shown_ids(page, within="#focus-content"):
    """Of the thumbnails, each of which must sit under its own file's name."""
    tiles = page.locator(f"{within} button.tile").evaluate_all(
        "all => all.map(t => [t.querySelector('img').src, t.title])"
    )
    files = cnnlda_app.Dataset("linked").images["file"]
    ids = [int(address.rpartition("/")[2]) for address, _ in tiles]
    assert files[ids].tolist() == [title for _, title in tiles]
    return ids


def lasso_everything(page, graph):
    traces = plotted(page, graph)
    x, y = (np.concatenate([trace[axis] for trace in traces]) for axis in "xy")
    (left, top), (right, bottom) = (
        place_in(page, graph, x.min(), y.max()),
        place_in(page, graph, x.max(), y.min()),
    )
    page.mouse.move(left - 6, top - 6)
    page.mouse.down()
    for corner in ((right + 6, top - 6), (right + 6, bottom + 6), (left - 6, bottom + 6)):
        page.mouse.move(*corner, steps=4)
    page.mouse.up()


def test_a_point_opens_its_specimen_and_the_address_restores_it(page, run):
    image_id = run.points.query("split == 'test' and `class` == 'green'").index[0]
    click_at(page, ".map-graph", *run.coordinates.loc[image_id][:2])
    expect(page.locator("#focus-title")).to_contain_text("green, specimen")
    page.reload()
    expect(page.locator("#focus-title")).to_contain_text("green, specimen")
    other_view, *neighbours = shown_ids(page)
    photo = page.locator(".portrait").first
    assert photo.get_attribute("src").endswith(f"/{other_view ^ 1}?large")
    assert set(run.points["class"][neighbours]) == {"green"}

    page.locator("#focus-content .tile").nth(1).click()
    expect(page.locator("#focus-title")).to_contain_text(run.points["specimen"][neighbours[0]])
    press(page, "Where is the evidence?")
    expect(page.get_by_role("heading", name="Why green, and not")).to_be_visible(timeout=60_000)
    page.keyboard.press("Escape")
    expect(page.locator("#focus")).to_be_hidden()


def test_thumbnails_are_still_right_after_filtering(page, run):
    choose(page, "Filter", "view=ventral")
    choose(page, "Colour", "By split")
    expect(page.locator(".map-graph .point")).to_have_count(run.record.test_images // 2)
    expected = run.points.index[
        (run.points["split"] == "test") & (run.metadata["view"] == "ventral")
    ]
    lasso_everything(page, ".map-graph")
    expect(page.locator("#focus-title")).to_contain_text(f"{len(expected)} images")
    assert sorted(shown_ids(page)) == expected.tolist()

    page.get_by_text("Photos", exact=True).click()
    expect(page).to_have_url(re.compile("marks=photos"))
    page.reload()
    expect(page.locator(".map-graph .imagelayer image").first).to_be_attached()
    for photo in page.locator(".map-graph .js-plotly-plot").evaluate("plot => plot.layout.images"):
        image_id = int(photo["source"].rpartition("/")[2])
        assert image_id in expected
        assert photo["x"] == pytest.approx(run.coordinates["axis_1"][image_id], abs=1e-3)


def test_search_and_a_third_axis(page, run):
    page.get_by_label("Find a specimen").fill("2-11")
    page.keyboard.press("Enter")
    expect(page.locator("#focus-title")).to_have_text("green, specimen 2-11")
    choose(page, "Third axis", "Axis 1")
    expect(page.locator(".map-graph .gl-container canvas").first).to_be_attached()
    assert plotted(page, ".map-graph")[0]["type"] == "scatter3d"


def test_cells_points_and_bins_open_what_is_behind_them(page, run):
    plotted(page, ".heatmap-graph")
    click_at(page, ".heatmap-graph", "rose", "red")
    expect(page.locator("#focus-title")).to_have_text(re.compile("red and rose, .* apart: comimic"))
    assert set(run.points["class"][shown_ids(page)]) == {"red", "rose"}

    for graph, title in (
        (".centroids-graph", "red and rose|rose and red"),
        (".images-graph", "Two images"),
    ):
        pairs = next(
            t for t in plotted(page, graph) if t["mode"] == "markers" and t["name"] == "comimic"
        )
        press(page, "Close")
        expect(page.locator("#focus")).to_be_hidden()
        click_at(page, graph, pairs["x"][0], pairs["y"][0], "x3y3")
        expect(page.locator("#focus-title")).to_contain_text(re.compile(title))

    bins = max(
        (t for t in plotted(page, ".images-graph") if t["xaxis"] == "x"), key=lambda t: max(t["y"])
    )
    tallest = int(np.argmax(bins["y"]))
    click_at(page, ".images-graph", bins["x"][tallest], bins["y"][tallest])
    expect(page.locator("#focus-title")).to_contain_text(f"{bins['name']} pairs of images")
    first, second = run.coordinates.loc[shown_ids(page)[:2]].to_numpy()
    assert (
        bins["customdata"][tallest][0]
        <= np.linalg.norm(first - second)
        <= bins["customdata"][tallest][1]
    )


def test_mistakes_lead_to_their_images_and_to_the_label_editor(page, run):
    page.get_by_role("tab", name="What was chosen").click()
    expect(page.locator("#detail")).to_contain_text("✓ features.pool0")
    page.get_by_role("tab", name="Mistakes").click()
    plotted(page, ".mistakes-graph")
    click_at(page, ".mistakes-graph", run.points["predicted"][2], "blue")
    expect(page.locator("#focus-title")).to_contain_text("labelled blue and put in")
    assert 2 in shown_ids(page)
    suspect = run.points["file"][shown_ids(page, "#suspects")[0]]
    page.locator("#suspects").get_by_role("link", name="Correct").first.click()
    expect(page.locator(".ag-cell[col-id='name']")).to_have_text([suspect])


def test_a_sweep_fills_the_leaderboard_and_runs_share_a_selection(page, runs):
    page.goto("/compare?dataset=linked")
    press(page, "Sweep")
    page.wait_for_url("**job=*")
    expect(page.locator(".run-column")).to_have_count(3, timeout=90_000)
    assert len(plotted(page, "#depth")) == 2
    orders = page.locator(".heatmap-graph .js-plotly-plot").evaluate_all(
        "all => all.map(p => String([p.data[0].x, p.data[0].zmax]))"
    )
    assert len(set(orders)) == 1

    page.locator(".ag-row[row-index='3'] input").click()
    expect(page.locator(".run-column")).to_have_count(4)
    page.reload()
    expect(page.locator(".run-column")).to_have_count(4)
    lasso_everything(page, ".turned-graph")
    expect(page.locator("#focus-title")).to_contain_text(f"{runs[0].record.test_images} images")
    last = page.locator(".turned-graph .js-plotly-plot").last.element_handle()
    page.wait_for_function("plot => plot.data[0].selectedpoints?.length", arg=last)

    page.get_by_text("Corrected shift").first.click()
    expect(page.locator("#best")).to_contain_text("optimistic")
    page.locator(".ag-row[row-index='0'] a").click()
    expect(page.locator("#cards .card")).to_have_count(5)


def test_views_run_apart_are_compared_on_what_they_share(page, runs):
    page.goto("/explore?dataset=linked")
    choose(page, "Network", "Raw pixels")
    page.get_by_text("Classes and subset").click()
    choose(page, "Run apart and compare, by", "view")
    press(page, "Run")
    expect(page.locator("#comparison .note")).to_contain_text(
        "4 classes and 0 test images", timeout=60_000
    )
    expect(page.locator(".images-graph")).to_contain_text("share no pair")


def test_identify(page, runs, tmp_path):
    rng = np.random.default_rng(9)
    Image.fromarray(moth(HUES["green"], rng)).save(tmp_path / "a.png")
    Image.fromarray(rng.integers(256, size=(40, 48, 3), dtype=np.uint8)).save(tmp_path / "b.png")
    page.goto(f"/identify?run={runs[0].id}")
    pick(page, [tmp_path / "a.png", tmp_path / "b.png"])
    expect(page.locator(".answer .chance").first).to_contain_text("green", timeout=60_000)
    assert ["Unlike" in text for text in page.locator(".answer").all_text_contents()] == [
        False,
        True,
    ]
    assert plotted(page, ".map-graph")[-1]["text"] == ["a.png"]
    with page.expect_download() as download:
        press(page, "Download as CSV")
    assert pd.read_csv(download.value.path()).set_index("file")["class"]["a.png"] == "green"
    page.locator(".nearest .tile").first.click()
    expect(page.locator("#focus-title")).to_contain_text("green, specimen")
    press(page, "Identify its unlabelled images")
    expect(page.locator(".answer").first).to_contain_text("0-2_dorsal.png", timeout=60_000)


def test_statistics_tree_and_downloads(page, run):
    def downloaded(link):
        with page.expect_download(timeout=60_000) as download:
            link.click()
        return download.value.path()

    page.get_by_role("tab", name="Statistics").click()
    expect(page.locator("#detail")).to_contain_text("Are comimic pairs closer")
    choose(page, "Is a column confounded with class?", "kind")
    expect(page.locator("#confounding")).to_contain_text("is confounded with class")
    page.get_by_label("Mantel test against").fill(cnnlda_app.class_distances(run).to_csv(sep="\t"))
    expect(page.locator("#mantel")).to_contain_text("r = 1.00")
    page.get_by_role("tab", name="Tree").click()
    expect(page.locator("#tree .imagelayer image")).to_have_count(4)
    page.get_by_role("tab", name="Export").click()
    assert "report.html" in zipfile.ZipFile(downloaded(page.locator("#export"))).namelist()

    page.get_by_label("Find a specimen").fill("2-11")
    page.keyboard.press("Enter")
    table = pd.read_csv(downloaded(page.locator("#focus-download")))
    assert table[["specimen", "id"]].to_numpy().tolist() == [["2-11", "2-11"]] * 2
    press(page, "Close")
    page.get_by_role("tab", name="Statistics").click()
    press(page, "Repeat on 5 splits")
    expect(page.locator("#repeats")).to_contain_text("Accuracy5", timeout=60_000)
    press(page, "Run a control with shuffled labels")
    expect(page.locator("#detail")).to_contain_text(
        "With labels shuffled by specimen", timeout=60_000
    )


def test_the_keyboard_reaches_what_a_click_does(page, run):
    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#find-pair")
    for name in ("red", "rose"):
        page.keyboard.type(name)
        expect(page.get_by_role("option")).to_have_count(1)
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    expect(page.locator("#focus-title")).to_contain_text("red and rose")
    tab_to("#focus button.tile")
    page.keyboard.press("Enter")
    expect(page.locator("#focus-title")).to_contain_text("specimen")
    page.keyboard.press("Escape")
    expect(page.locator("#focus")).to_be_hidden()

    page.goto(f"/compare?runs={run.id}")
    page.wait_for_selector("#leaderboard a")
    tab_to(".ag-header-cell")
    page.keyboard.press("Tab")  # leaves the table at once
    assert not page.evaluate("!!document.activeElement.closest('#leaderboard')")
    tab_to(".ag-header-cell")
    for key in ("ArrowDown", *["ArrowRight"] * 3, "Enter"):
        page.keyboard.press(key, delay=50)
    page.wait_for_url("**/explore?runs=*")
