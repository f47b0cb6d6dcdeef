"""Corrections of outlines, and the export of what they give."""

import io
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import cnnlda_app
from cnnlda_app import UserError
from cnnlda_app.cli import main
from cnnlda_app.data.preparation.corrections import Correction, part_at, point_on
from cnnlda_app.data.store.datasets import open_dataset
from cnnlda_app.data.store.outlines import require_outlines
from cnnlda_app.data.store.preparing import find_preparation
from cnnlda_app.exporting.prepared import PreparedExport
from cnnlda_app.runs.inputs import unframed_inputs
from tests.staged import BARE, MOTH, STRAY, write_moths
from tests.support import imported

STRAYS = ("a0", "a1", "a2")
NETWORK = {"layer": "features.pool0", "mirror": False, "progress": False}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A home with a prepared dataset, whose first three images have a stray scrap."""
    folder = tmp_path_factory.mktemp("corrections")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CNNLDA_HOME", str(folder / "home"))
        imported(write_moths(folder / "raw", {"a": BARE, "b": BARE}, 6, STRAYS))
        cnnlda_app.Dataset("mine").prepare(progress=False)
    return folder / "home"


@pytest.fixture
def mine(made, home):
    shutil.copytree(made, home.root, dirs_exist_ok=True)
    return cnnlda_app.Dataset("mine")


def areas(dataset):
    return dataset.prepare(progress=False).set_index("file")["area_px"]


def outlines_of(home, name="mine"):
    return require_outlines(open_dataset(home, name))


def test_a_dropped_part_changes_one_image_and_can_be_undone(mine, home):
    before, order = areas(mine), outlines_of(home).found.index
    assert set(order[:3]) == {0, 1, 2}  # the least certain
    assert mine.correct_outline("a0.jpg", drop=[STRAY]) == "a0.jpg: a part dropped"
    assert mine.correct_outline("a0.jpg", drop=[STRAY]) == ""
    assert mine.history == ["a0.jpg: a part dropped"]
    lost = before - areas(mine)
    assert lost.iloc[0] > 100 and not lost.iloc[1:].any()
    assert outlines_of(home).found.index.equals(order)

    mine.correct_outline("a0.jpg", keep=[STRAY])
    assert not open_dataset(home, "mine").corrections
    mine.undo()
    assert areas(mine).equals(before - lost)
    mine.undo()
    assert areas(mine).equals(before)


def test_the_next_run_extracts_one_image_and_the_earlier_run_keeps_its_own(mine, home, extracted):
    def seen(run):
        return next(unframed_inputs(run.record, open_dataset(home, "mine"), [0])).copy()

    first = cnnlda_app.run("mine", **NETWORK)
    before = seen(first)
    mine.correct_outline("a0.jpg", drop=[STRAY], turn=5)
    extracted.clear()
    second = cnnlda_app.run("mine", **NETWORK)
    assert sum(extracted) == 1 and second.id != first.id
    assert_array_equal(seen(cnnlda_app.load_run(first.id)), before)
    assert not np.array_equal(seen(second), before)
    mine.undo()
    assert cnnlda_app.run("mine", **NETWORK).id == first.id


def test_a_part_dropped_everywhere_says_first_what_it_changes(mine):
    before = areas(mine)
    planned = mine.correct_outline("a1.jpg", drop_everywhere=[STRAY], dry_run=True)
    assert planned == "a1.jpg: 1 part dropped everywhere, which changes 3 images"
    assert not mine.history
    assert mine.correct_outline("a1.jpg", drop_everywhere=[STRAY]) == planned
    after = areas(mine)
    assert (after < before).tolist() == [True] * 3 + [False] * 9
    mine.correct_outline("a1.jpg", reset=True)  # which names one image, not the dataset
    assert areas(mine).equals(after)
    mine.correct_outline("a2.jpg", keep=[STRAY])
    assert (areas(mine) < before).sum() == 2
    mine.allow_dropped_parts()
    assert areas(mine).equals(before)


@pytest.mark.parametrize("degrees", [0, 90])
def test_turns_and_flips_are_of_the_image_as_it_is_shown(mine, home, degrees):
    def direction_of_stray():
        pose = outlines_of(home).cut(0)[1].poses[0].turned(degrees)
        return pose.matrix @ np.subtract(STRAY, MOTH)

    upright = outlines_of(home).picture(5)
    mine.turn_all(degrees)
    assert_array_equal(outlines_of(home).picture(5), np.rot90(upright, degrees // 90))
    x, y = direction_of_stray()
    mine.correct_outline("a0.jpg", flip=True)
    assert_allclose(direction_of_stray(), (-x, y), atol=1e-3)
    mine.correct_outline("a0.jpg", turn=90)
    assert_allclose(direction_of_stray(), (y, x), atol=1e-3)


def test_the_sheet_shows_what_a_run_takes_under_an_address_that_follows_it(mine, home):
    versions = [outlines_of(home).version(n) for n in range(12)]
    mine.correct_outline("a0.jpg", drop_everywhere=[STRAY])
    mine.correct_outline("b0.jpg", whole=True)
    mine.correct_outline("b1.jpg", turn=-10)
    changed = [n for n in range(12) if outlines_of(home).version(n) != versions[n]]
    assert changed == [0, 1, 2, 6, 7]
    mine.turn_all(270)
    shown = [outlines_of(home).picture(n) for n in range(12)]
    assert mine.prepare(progress=False)["route"][6] == "whole"
    taken = find_preparation(open_dataset(home, "mine")).prepared.best_poses(range(12))
    assert_array_equal(shown, list(taken))


def test_corrections_outlast_other_edits_a_copy_and_a_new_guide(mine, home, tmp_path):
    mine.correct_outline("a0.jpg", drop=[STRAY], turn=30)
    mine.turn_all(180)
    expected = mine.prepare(progress=False).loc[0]
    guide = outlines_of(home).stored.id
    mine.set_values("a0.jpg", {"class": "b"})
    imported(write_moths(tmp_path / "more", {"c": BARE, "d": BARE}, 6, seed=1), add=True)
    copy = mine.copy("twin")
    assert copy.prepare(progress=False).loc[0].equals(expected)
    assert outlines_of(home, "twin").stored.id != guide
    mine.undo()
    assert mine.prepare(progress=False).loc[0].equals(expected)


def test_a_dropped_part_that_has_joined_the_organism_does_not_take_that_with_it(mine, home):
    outline = outlines_of(home).outline(0)
    moth, stray = part_at(outline, MOTH), part_at(outline, STRAY)
    correction = Correction().with_part(outline, (), stray, is_kept=False)
    assert stray not in correction.kept(outline, ())
    joined = replace(outline, numbers=np.where(outline.numbers == stray, moth, outline.numbers))
    assert moth in correction.kept(joined, ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": [(0.02, 0.02)]}, "Nothing is outlined"),
        ({"drop": [(120, 80)]}, "less than or equal to 1"),
        ({"whole": True, "turn": 90}, "cannot be turned"),
        ({"turn": float("nan")}, "finite"),
    ],
)
def test_a_correction_that_makes_no_sense_changes_nothing(mine, options, message):
    with pytest.raises(UserError, match=message):
        mine.correct_outline("a0.jpg", **options)
    assert not mine.history


def test_the_last_part_cannot_be_dropped(mine, home):
    outline = outlines_of(home).outline(0)
    points = [point_on(outline, number) for number in outline.finding.kept]
    with pytest.raises(UserError, match="all that is kept"):
        mine.correct_outline("a0.jpg", drop=points)


def test_images_that_are_built_in_unprepared_or_whole_say_so(tmp_path):
    digits = cnnlda_app.Dataset("digits-20")
    with pytest.raises(UserError, match="Edit a copy"):
        digits.turn_all(90)
    copy = digits.copy("digits")
    with pytest.raises(UserError, match="not been prepared"):
        copy.turn_all(90)
    assert set(copy.prepare(progress=False)["route"]) == {"whole"}
    with pytest.raises(UserError, match="stay whole, since they are too small"):
        copy.export_prepared(tmp_path / "out", progress=False)


def test_the_commands_correct_and_export(mine, tmp_path, capsys):
    def command(*words):
        with pytest.raises(SystemExit) as ended:
            main(["dataset", *map(str, words)])
        return ended.value.code or capsys.readouterr().out

    assert "such as 0.5,0.9" in command("correct", "mine", "a0.jpg", "--drop", "ruler")
    assert "multiple of 90" in command("turn", "mine", 45)
    saved = command("correct", "mine", "a0.jpg", "--drop", "{},{}".format(*STRAY), "--turn", -10)
    assert saved == "Saved: a0.jpg: a part dropped, turned 10° clockwise.\n"
    rows = json.loads(command("prepare", "mine", "--to", tmp_path / "out", "--json"))
    table = pd.read_csv(tmp_path / "out" / "measures.csv")
    assert [row["area_px"] for row in rows] == table["area_px"].tolist()
    masks = [np.asarray(Image.open(tmp_path / "out" / name)) for name in table["mask"]]
    assert [np.count_nonzero(mask) for mask in masks] == table["area_px"].tolist()
    assert masks[0].shape[::-1] == BARE.frame

    (own := tmp_path / "out" / table["image"][3]).write_text("mine")
    (tmp_path / "out" / "measures.csv").unlink()
    assert "nothing was written" in command("prepare", "mine", "--to", tmp_path / "out")
    assert own.read_text() == "mine" and not (tmp_path / "out" / "measures.csv").exists()
    assert "12 images" in command("prepare", "mine", "--to", tmp_path / "out", "--replace")
    assert Image.open(own).format == "PNG"


def test_exported_names_stay_in_the_folder_and_apart(mine, home, tmp_path):
    files = ["x.jpg", "x.png", "X.tif", "x (2).jpg", "x.png/y.jpg", "../../up.jpg", "/top.jpg"]
    files += ["..\\c:d.jpg", "nul.jpg", "=1+1.jpg", "é" * 200 + "1.jpg", "é" * 200 + "2.jpg"]
    dataset = open_dataset(home, "mine")
    dataset = replace(dataset, images=dataset.images.assign(file=files))
    export, folder = PreparedExport(dataset, find_preparation(dataset)), tmp_path / "out"
    written = export.write(folder, lambda *_: None, replace=False)
    assert set(written) == {path for path in folder.resolve().rglob("*") if path.is_file()}
    assert len({str(path).casefold() for path in written}) == 25
    assert pd.read_csv(folder / "measures.csv")["file"][9] == "'=1+1.jpg"
    with zipfile.ZipFile(io.BytesIO(b"".join(export.zipped()))) as archive:
        zipped = {folder / name: archive.read(name) for name in archive.namelist()}
    assert zipped == {path: path.read_bytes() for path in written}
