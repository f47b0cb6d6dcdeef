"""From files on a biologist's disk to a run, and edits afterwards."""

import shutil

import pytest
from playwright.sync_api import expect

import cnnlda_app
from tests.browser.conftest import choose, pick, press, screenshot
from tests.support import SHARED, imported, needs_shared, write_images
from tests.test_import import MOTHS


def finish_import(page, name):
    page.get_by_label("Name", exact=True).fill(name)
    press(page, "Import")
    expect(page.get_by_role("heading", name="Last import")).to_be_visible(timeout=90_000)


@needs_shared
def test_the_uploaded_butterflies_score_as_the_built_in_ones(page, home):
    page.goto("/datasets")
    pick(page, [*(SHARED / "downloads").glob("*.zip"), *(SHARED / "heliconius").glob("*.csv")])
    expect(page.locator("#import-summary h1")).to_have_text(
        "2,468 images of 1,234 specimens in 38 classes"
    )
    page.reload()
    expect(page.get_by_label("Relation name").first).to_have_value("comimic")
    expect(page.locator(".class-tile")).to_have_count(38)
    page.get_by_label("Name", exact=True).fill("butterflies")
    page.wait_for_timeout(1000)
    screenshot(page, "import")
    finish_import(page, "butterflies")

    page.get_by_role("link", name="Analyse").click()
    choose(page, "Layers", "transition1")
    press(page, "Run")
    expect(page.locator("#cards .card")).to_have_count(5, timeout=180_000)
    expected = cnnlda_app.run("heliconius", layer="features.transition1").scores
    comimic = expected.confusion["comimic"]
    shown = [float(score) for score in page.locator("#cards .score b").all_inner_texts()[:3]]
    assert shown == pytest.approx([expected.accuracy, comimic.centroids, comimic.images], abs=0.001)


def test_a_folder_is_mapped_asked_about_and_related(page, home, tmp_path):
    folder = write_images(tmp_path / "trip", [*MOTHS, "red/x.png"])
    rows = [f"{file},{file[:2]},{'warm' if file[0] == 'r' else 'cold'}" for file in MOTHS]
    (folder / "t.csv").write_text("\n".join(["photo,kind,ring", *rows, "x,re,warm", "x,bl,cold"]))
    page.goto("/datasets")
    pick(page, folder, "Choose a folder")
    expect(page.locator("#import-summary h1")).to_contain_text("4 classes")
    page.locator(".mantine-Pill-remove").click()
    expect(page.locator("#import")).to_be_disabled()
    choose(page, "Class columns", "kind")
    expect(page.locator("#import-summary h1")).to_contain_text("1 unlabelled")
    choose(page, "trip/red/x.png", "Line 67")
    expect(page.locator("#import-summary h1")).not_to_contain_text("unlabelled")

    press(page, "Add a relation")
    page.get_by_label("Relation name").fill("alike")
    page.get_by_label("Groups").fill("re, roo")
    expect(page.locator("#import-summary")).to_contain_text("Did you mean “ro”?")
    page.get_by_label("Groups").fill("")
    expect(page.locator("#import-summary")).to_contain_text("two or more classes")
    choose(page, "Classes that go together", "re", "ro")
    press(page, "Add group")
    expect(page.get_by_label("Groups")).to_have_value("re,ro\n")
    expect(page.locator("#import")).to_be_enabled()
    finish_import(page, "trip")

    dataset = cnnlda_app.Dataset("trip")
    assert dataset.images.set_index("file")["class"]["trip/red/x.png"] == "bl"
    assert dataset.reports[0].relations == ("alike",)
    with page.expect_download() as download:
        press(page, "Download the report")
    assert "line 66: x" in download.value.path().read_text()
    assert not list(home.root.glob("uploads/*"))


def test_an_upload_can_be_cancelled_and_retried(page, tmp_path):
    archive = shutil.make_archive(tmp_path / "m", "zip", write_images(tmp_path / "m", MOTHS))
    page.goto("/datasets")
    held = []
    page.route("**/upload/*", lambda route: held.append(route))
    pick(page, archive)
    press(page, "Cancel")
    expect(page.locator(".upload-status")).to_contain_text("0 of 1 files arrived")

    page.route("**/upload/*", lambda route: route.abort())
    pick(page, archive)
    expect(page.locator(".upload-status")).to_contain_text("did not arrive")
    page.unroute("**/upload/*")
    press(page, "Retry")
    expect(page.locator("#import-summary h1")).to_contain_text("64 images")
    press(page, "Discard")
    expect(page.locator("#dataset-cards")).to_be_visible()


def test_a_dataset_is_corrected_extended_renamed_and_deleted(page, home, tmp_path):
    imported(write_images(tmp_path / "in", MOTHS), "editable")
    dataset = cnnlda_app.Dataset("editable")
    page.goto("/datasets")
    page.get_by_role("link", name="editable").click()
    page.get_by_role("tab", name="Images and labels").click()
    page.get_by_label("Search").fill("100_")
    expect(page.locator("#edit-outcome")).to_have_text("2 images.")
    expect(page.locator(".ag-cell[col-id='class']")).to_have_text(["red", "red"])
    page.locator(".ag-cell[col-id='metadata:folder']").first.dblclick()
    page.keyboard.press("Control+A")
    page.keyboard.type("blue\n")
    expect(page.locator(".ag-cell[col-id='class']").first).to_have_text("blue")
    page.locator(".ag-header-select-all:visible input").click()
    press(page, "Exclude")
    expect(page.locator("#edit-outcome")).to_contain_text("Saved 2 changes")
    changed = dataset.images.query("excluded")
    assert changed[["file", "class"]].to_numpy().tolist() == [
        ["red/100_D.png", "blue"],
        ["red/100_V.png", "red"],
    ]

    page.get_by_role("tab", name="Columns and relations").click()
    press(page, "Add a relation")
    page.get_by_label("Relation name").fill("same_view")
    choose(page, "Holds between", "Same name part 2")
    page.wait_for_timeout(500)
    press(page, "Save")
    expect(page.locator("#labelling-outcome")).to_contain_text("Saved")

    page.get_by_role("link", name="Add images").click()
    pick(page, write_images(tmp_path / "green", ["900_D.png"], 5), "Choose a folder")
    expect(page.get_by_label("Relation name")).to_have_value("same_view")
    press(page, "Import")
    expect(page.get_by_text("65 images of 33 specimens in 4 classes")).to_be_visible()

    press(page, "Rename")
    page.get_by_label("New name").fill("renamed")
    press(page, "Save")
    page.get_by_role("heading", name="renamed").wait_for()
    page.get_by_role("link", name="Analyse").click()
    choose(page, "Network", "Raw pixels")
    page.get_by_text("Classes and subset").click()
    choose(page, "Only images with", "name part 2=D")
    press(page, "Run")
    expect(page.get_by_role("heading", name="renamed (name part 2=D)")).to_be_visible()

    page.goto("/datasets")
    page.get_by_role("link", name="renamed").click()
    press(page, "Delete")
    assert "renamed" in cnnlda_app.datasets()
    press(page, "Delete for good")
    expect(page.locator("#dataset-cards")).not_to_contain_text("renamed")


def test_a_folder_on_the_server_is_offered_and_left_untouched(page, share):
    folder = write_images(share / "survey", MOTHS)
    page.goto("/datasets")
    choose(page, "Or take a folder on the server", "survey")
    expect(page.locator("#import-summary h1")).to_contain_text("64 images")
    finish_import(page, "survey")
    assert len(list(folder.rglob("*.png"))) == 64
