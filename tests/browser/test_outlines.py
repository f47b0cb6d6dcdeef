"""From raw photographs, through the contact sheet, to a run."""

import re
import zipfile
from dataclasses import replace

from playwright.sync_api import expect

import cnnlda_app
from benchmarks.stages import Prop
from cnnlda_app.runs.store import list_runs
from tests.browser.conftest import COUNT_REQUESTS, choose, pick, press, screenshot, settle
from tests.browser.test_datasets import finish_import
from tests.staged import BARE, STRAY, write_moths
from tests.support import imported

LARGE = replace(BARE, frame=(640, 480), scale=0.75)
STAGES = {
    "a": LARGE,
    "b": replace(LARGE, board="blue", props=(Prop("ruler", side=0),), tilt=-25),
    "c": replace(LARGE, board="grey", shadow=0.2, tilt=170),
}


def click_photograph(page, point):
    """Click in the editor, at shares of the photograph's width and height."""
    picture = page.locator("#outline-photograph img").last
    picture.hover()
    box = picture.bounding_box()
    scale = min(box["width"] / BARE.frame[0], box["height"] / BARE.frame[1])
    x, y = ((share - 0.5) * side * scale for share, side in zip(point, BARE.frame, strict=True))
    picture.click(position={"x": box["width"] / 2 + x, "y": box["height"] / 2 + y})


def test_raw_photographs_are_cut_out_corrected_and_run(page, home, tmp_path):
    page.goto("/datasets")
    pick(page, write_moths(tmp_path / "raw", STAGES, 4, ["a0"], masked=False), "Choose a folder")
    expect(page.locator("#import-summary h1")).to_contain_text("3 classes")
    finish_import(page, "raw moths")
    page.get_by_role("tab", name="Outlines").click()
    press(page, "Cut out the organisms")
    tiles = page.locator("#outline-tiles .tile")
    expect(tiles).to_have_count(12, timeout=180_000)
    order = [tile.get_attribute("title") for tile in tiles.all()]
    table = cnnlda_app.Dataset("raw moths").prepare(progress=False).set_index("file")
    assert table["certainty"][order].is_monotonic_increasing
    stray = tiles.filter(has_text="a0.jpg")
    result = stray.locator("img").last
    found = result.get_attribute("src")
    screenshot(page, "outlines")

    stray.click()
    scrap = page.locator(".outline-parts > *").nth(1)  # the second largest part
    changed = {"kept": "dropped", "dropped": "kept"}[scrap.get_attribute("class")]
    click_photograph(page, STRAY)
    expect(page.locator("#last-edit-again")).to_have_text(f"Last edit: a0.jpg: a part {changed}.")
    expect(stray).to_contain_text("Corrected")
    assert result.get_attribute("src") != found
    page.reload()
    expect(scrap).to_have_class(changed)
    expect(stray).to_contain_text("Corrected")
    assert [tile.get_attribute("title") for tile in tiles.all()] == order
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("outline="))

    page.get_by_role("link", name="Analyse").click()
    choose(page, "Layers", "transition1")
    press(page, "Run")
    card = page.locator("#photography-card")
    expect(card).to_be_visible(timeout=180_000)
    expect(card.locator(".score")).to_contain_text("1.000chance 0.333")  # a board for each class
    (record,) = (run for run in list_runs(home) if run.spec.dataset == "raw moths")
    expect(card.locator(".verdict")).to_have_text(record.photography.sentence)
    page.goto(f'{page.url}&focus=["image",0]')
    expect(page.locator(".portrait")).to_have_count(2)
    page.get_by_role("link", name="Correct its outline").click()
    expect(page.locator(".outline-title")).to_contain_text("a0.jpgCorrected")


def test_edits_of_the_whole_dataset_ask_first_and_are_undone(page, home, tmp_path):
    imported(write_moths(tmp_path / "raw", {"a": BARE, "b": BARE}, 4, ["a0", "a1"]), "strays")
    dataset = cnnlda_app.Dataset("strays")
    dataset.prepare(progress=False)
    page.add_init_script(COUNT_REQUESTS)
    page.goto("/datasets")
    page.get_by_role("link", name="strays").click()
    page.get_by_role("tab", name="Outlines").click()
    page.get_by_role("button", name="a0.jpg").click()
    undo, last = page.locator("#undo-again"), page.locator("#last-edit-again")
    expect(undo).to_be_disabled()
    page.get_by_role("button", name="Not this, anywhere").nth(1).click()
    expect(page.locator("#outline-reach")).to_contain_text("This changes 2 of 8 images")
    assert not dataset.history
    press(page, "Drop it everywhere")
    expect(page.get_by_role("button", name="a1.jpg")).to_contain_text("Lost a part")
    click_photograph(page, (0.02, 0.02))
    expect(page.locator("#outline-problem")).to_contain_text("Nothing is outlined at that point")
    press(page, "Flip")
    expect(last).to_contain_text("flipped")
    undo.click()
    expect(last).to_contain_text("Undone: a0.jpg: flipped")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".outline-title")).not_to_contain_text("a0.jpg")
    press(page, "Close")
    settle(page)

    press(page, "Allow again")
    expect(page.get_by_role("button", name="a1.jpg")).not_to_contain_text("Lost a part")
    press(page, "Turn all")
    page.get_by_role("menuitem", name="By 180°").click()
    expect(page.locator("#last-edit")).to_contain_text("all prepared images turned by 180°")
    with page.expect_download() as download:
        press(page, "↓ Images and masks")
    assert len(zipfile.ZipFile(download.value.path()).namelist()) == 17
