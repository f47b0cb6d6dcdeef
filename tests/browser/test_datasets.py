"""From files on a biologist's disk to a run, and edits afterwards."""

import pytest
from playwright.sync_api import expect

import cnnlda_app
from tests.browser.conftest import choose, pick, press, screenshot
from tests.data.test_import import MOTHS
from tests.support import SHARED, imported, needs_shared, write_images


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
    screenshot(page, "import")
    finish_import(page, "butterflies")

    page.get_by_role("link", name="Analyse").click()
    choose(page, "Network", "Raw pixels")
    page.get_by_text("Advanced").click()
    choose(page, "Preparation", "Leave the images alone")
    page.get_by_label("Pooling").fill("8x16")
    press(page, "Run")
    expect(page.locator("#cards .card")).to_have_count(5, timeout=180_000)
    expected = cnnlda_app.run("heliconius", network="pixels", prepare="none", pooling="8x16").scores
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
    expect(page.locator("#edit-outcome")).to_contain_text("Saved: 2 images excluded")
    changed = dataset.images.query("excluded")
    assert changed[["file", "class"]].to_numpy().tolist() == [
        ["red/100_D.png", "blue"],
        ["red/100_V.png", "red"],
    ]

    page.get_by_role("tab", name="Columns and relations").click()
    press(page, "Add a relation")
    page.get_by_label("Relation name").fill("same_view")
    choose(page, "Holds between", "Same name part 2")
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
    page.go_back()
    expect(page.get_by_text("Drop a folder, a zip or images here")).to_be_visible()


def cell(page, column, row=0):
    return page.locator(f".ag-row[row-index='{row}'] .ag-cell[col-id='{column}']")


def test_a_folder_is_imported_corrected_added_to_undone_and_run(page, home, tmp_path):
    page.goto("/datasets")
    pick(page, write_images(tmp_path / "field", MOTHS), "Choose a folder")
    expect(page.locator(".grouped")).to_contain_text("100: 100_D.png, 100_V.png")
    finish_import(page, "field")
    dataset = cnnlda_app.Dataset("field")

    page.get_by_role("tab", name="Images and labels").click()
    page.get_by_label("Search").fill("100_")
    expect(page.locator("#edit-outcome")).to_have_text("2 images.")
    expect(page.locator(".ag-cell[col-id='class']")).to_have_text(["red", "red"])
    cell(page, "class").dblclick()
    page.keyboard.press("Control+A")
    page.keyboard.type("rose\n")
    expect(cell(page, "metadata:folder")).to_have_text("rose")
    page.locator(".ag-header-select-all:visible input").click()
    press(page, "Set for ticked")
    expect(page.get_by_role("dialog")).to_contain_text("2 images will lose “class”")
    page.keyboard.press("Escape")
    assert dataset.images["class"].ne("").all()
    page.get_by_label("New value").fill("rose")
    press(page, "Set for ticked")
    expect(cell(page, "class", 1)).to_have_text("rose")
    expect(page.locator(".ag-row-selected")).to_have_count(0)
    press(page, "Exclude")
    expect(page.locator("#edit-outcome")).to_have_text("Tick some rows first.")
    corrected = dataset.images

    (tmp_path / "sites.csv").write_text("file,Site\n100_D.png,Tena\n100_V.png,Tena\n200,Puyo")
    page.get_by_role("link", name="Add images").click()
    pick(page, tmp_path / "sites.csv")
    expect(page.locator(".changes li")).to_have_text(
        ["1 new column (“Site”)", "4 cells of “Site” filled"]
    )
    specimen_menu = page.locator("#import-specimen_column")
    expect(specimen_menu).to_have_value("None in this addition")
    press(page, "Import")
    expect(page.locator("#last-edit")).to_contain_text("Last edit: 1 new column (“Site”)")
    assert dataset.images.equals(corrected)

    page.get_by_role("link", name="Add images").click()
    pick(page, sorted(write_images(tmp_path / "loose", ["p.png", "q.png"], 3).iterdir()))
    expect(page.locator(".changes li")).to_have_text(["2 images added"])
    press(page, "Import")
    expect(page.locator("#dataset-title")).to_contain_text("66 images")
    press(page, "Undo")
    expect(page.locator("#last-edit")).to_contain_text("Undone: 2 images added.")
    expect(page.locator("#dataset-title")).to_contain_text("64 images")
    assert dataset.images.equals(corrected) and "Site" in dataset.metadata

    dataset.exclude("101")  # by someone else, so it is not hers to undo
    press(page, "Undo")
    expect(page.locator("#last-edit")).to_contain_text("Nothing was undone")

    page.get_by_role("link", name="Analyse").click()
    choose(page, "Network", "Raw pixels")
    press(page, "Run")
    expect(page.locator("#cards .card").first).to_be_visible()
    points = cnnlda_app.run("field", network="pixels").points
    assert points["class"].value_counts().to_dict() == {
        "rose": 18,
        "blue": 16,
        "green": 16,
        "red": 12,
    }


def test_a_pattern_spellings_and_typed_relations_hold_from_preview_to_store(page, home, tmp_path):
    names = {"ann": "Aus bus", "bo": "Aus bus L.", "cy": "Cus dus", "di": "Eus fus"}
    folder = write_images(
        tmp_path / "in", [f"{name}-{shot}.png" for name in names for shot in "xy"]
    )
    rows = [f"{name}-{shot},{names[name]},Perú" for name in names for shot in "xy"]
    (folder / "t.csv").write_bytes("\n".join(["file,species,place", *rows]).encode("cp1252"))
    page.goto("/datasets")
    pick(page, folder, "Choose a folder")
    heading = page.locator("#import-summary h1")
    expect(heading).to_have_text("8 images of 8 specimens in 3 classes")
    choose(page, "Encoding of the table", "Cyrillic (Windows")
    expect(page.locator("#import-summary")).to_contain_text("Perъ")
    choose(page, "Encoding of the table", "Western (Windows")
    expect(page.locator("#import-summary")).to_contain_text("Perú")

    press(page, "Add a relation")
    page.get_by_label("Relation name").fill("alike")
    choose(page, "Holds between", "Same place")
    page.get_by_label("Pattern of file names").fill("{specimen}-{shot}")
    expect(page.locator(".pattern-examples")).to_contain_text("8 of 8 names fit")
    expect(heading).to_have_text("8 images of 4 specimens in 3 classes")
    page.get_by_label("Read “Aus bus L.” as “Aus bus”").uncheck()
    expect(heading).to_have_text("8 images of 4 specimens in 4 classes")
    choose(page, "Class columns", "shot")
    expect(heading).to_contain_text("8 classes")
    expect(page.get_by_label("Relation name").first).to_have_value("alike")
    finish_import(page, "patterned")

    page.get_by_role("tab", name="Columns and relations").click()
    page.get_by_label("Read “Aus bus L.” as “Aus bus”").check()
    choose(page, "Specimen column", "None")
    expect(page.locator("#relabelled h1")).to_have_text("8 images of 8 specimens in 6 classes")
    press(page, "Add a relation")
    expect(page.get_by_label("Relation name")).to_have_count(3)
    page.get_by_label("Relation name").last.fill("picked")
    page.locator("input[aria-label='Classes that go together']").last.click()
    for name in ("Cus dus x", "Eus fus x"):
        page.get_by_role("option", name=name).click()
    page.keyboard.press("Escape")
    press(page, "Save")
    expect(page.locator("#dataset-title")).to_contain_text("8 images of 8 specimens in 6 classes")
    relations = cnnlda_app.Dataset("patterned")._stored.record.labelling.relations
    assert relations[-1].groups == (("Cus dus x", "Eus fus x"),)
