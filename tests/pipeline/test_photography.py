"""The verdict on a run's photography, in designs whose truth is known."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageDraw

import cnnlda_app
from cnnlda_app.exporting.writeup import citations, methods_paragraph, rerun_command
from cnnlda_app.features.cache import FeatureCache
from cnnlda_app.figures.embedding_map import MapView, embedding_map
from cnnlda_app.figures.heatmap import centroid_heatmap
from cnnlda_app.figures.labels import run_labels
from cnnlda_app.pipeline import recognition, traces
from cnnlda_app.runs.ranking import contenders
from tests.support import forget_runs

BOARDS = [(235, 235, 235), (120, 170, 220), (150, 165, 215), (225, 225, 195), (150, 220, 150)]
BROWN = (90, 50, 20)
COLOURS = [BROWN, (150, 20, 20), (20, 20, 110), (130, 30, 30), (30, 30, 30)]


def photograph(rng, colour, board, *, length=40, frame=(96, 72), noise=2):
    picture = Image.new("RGB", frame, tuple(round(v + rng.normal(0, noise)) for v in board))
    x, y = np.array(frame) / 2 + rng.normal(0, noise, 2)
    fill = tuple(round(value + rng.normal(0, 5)) for value in colour)
    box = (x - length / 2, y - 12, x + length / 2, y + 12)
    ImageDraw.Draw(picture).ellipse(box, fill)
    pixels = np.asarray(picture) + rng.normal(0, noise, (*frame[::-1], 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@pytest.fixture
def collection(tmp_path):
    """Imports what `take(rng, class number)` draws."""

    def make(take, sizes=(8,) * 5, exif=lambda label: Image.Exif()):
        rng = np.random.default_rng(0)
        for label, size in enumerate(sizes):
            (folder := tmp_path / "photos" / f"class {label}").mkdir(parents=True)
            for number in range(size):
                take(rng, label).save(folder / f"{label}{number:03}.png", exif=exif(label))
        cnnlda_app.import_dataset(folder.parent, "mine", near_copies=False, progress=False)

    return make


def run(dataset="mine", **options):
    options = {"network": "pixels", "input_size": (16, 16), "prepare": "none"} | options
    return cnnlda_app.run(dataset, progress=False, **options)


def test_one_population_on_its_own_stages_is_at_risk_until_it_is_cut_out(collection, tmp_path):
    collection(lambda rng, n: photograph(rng, BROWN, BOARDS[n]))
    whole, prepared = run(), run(prepare="auto")
    found = whole.record.summary()["photography"]
    assert found["risk"] == "high" and "cut out" in found["sentence"]
    assert found["accuracy"] > 0.8 and found["chance"] == 0.2
    assert found["distance_correlation"] > 0.8

    cut = cnnlda_app.photography(prepared)
    assert cut.accuracy > 0.8
    assert cut.risk != "high"

    assert run_labels([whole.record, prepared.record]) == [
        "pixels, whole images",
        "pixels, cut out",
    ]
    assert contenders([whole.record, prepared.record]) == [whole.record]
    assert "plain background" in methods_paragraph(prepared, "plain")
    assert not any("GrabCut" in each for each in citations(prepared.record))
    for made in (whole, prepared):
        words = shlex.split(rerun_command(made.record, "mine"))
        assert words[words.index("--prepare") + 1] == made.record.spec.prepare


def test_only_pairs_that_differ_no_more_in_looks_are_marked(collection):
    """The first two classes are one population. The last three share a board."""
    colours, boards = [BROWN, *COLOURS[:3], COLOURS[4]], [BOARDS[1], *[BOARDS[0]] * 4]
    collection(lambda rng, n: photograph(rng, colours[n], boards[n]))
    made = run(prepare="auto")
    pairs = cnnlda_app.class_pairs(made)
    marked = pairs[pairs["photography_marked"]]
    assert set(marked["class_a"]) == {"class 0"} and "class 1" in set(marked["class_b"])
    assert made.record.photography.marked_pairs == len(marked)
    assert made.record.photography.risk == "possible"
    assert len(centroid_heatmap(made)["data"][-1]["x"]) == len(marked)

    by_area = embedding_map(made, MapView(colour="area_px"))
    assert "colorscale" in by_area["data"][-1]["marker"]


def test_light_that_stays_in_the_organisms_is_a_high_risk(collection):
    def take(rng, n):
        light = np.array([1, 0.6 + 0.1 * n, 1])
        return photograph(rng, (120, 150, 20) * light, (110, 200, 230) * light)

    collection(take)
    found = run(prepare="auto").record.photography
    assert found.distance_correlation > 0.8
    assert found.risk == "high" and "one sitting" in found.sentence


@pytest.mark.parametrize("prepare", ["none", "auto"])
def test_cut_outs_and_their_tight_crops_tell_nothing(collection, prepare):
    def take(rng, n):
        length = 64 + 12 * n
        return photograph(
            rng, COLOURS[n], (255,) * 3, length=length, frame=(length + 6, 30), noise=0
        )

    collection(take, sizes=(12, 4, 4))
    found = run(prepare=prepare).record.photography
    assert found.accuracy == found.chance == 0.6
    assert found.distance_correlation is None
    assert found.risk == "low"


def test_the_hole_does_not_tell_the_size_on_a_shaded_board(collection):
    def take(rng, n):
        pixels = np.asarray(photograph(rng, BROWN, BOARDS[1], length=25 + 25 * n))
        shade = 1 - 0.2 * np.linspace(-1, 1, 96)[:, None] ** 2
        return Image.fromarray((pixels * shade).astype(np.uint8))

    collection(take, sizes=(20,) * 3)
    made = run()
    assert made.scores.accuracy > 0.9
    assert made.record.photography.accuracy < 0.6
    assert made.record.photography.risk == "low"


def test_a_camera_for_each_of_two_classes_is_named(collection):
    def exif(label):
        tags = Image.Exif()
        tags[ExifTags.Base.Model] = f"camera {label}"
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FNumber] = 0
        return tags

    collection(lambda rng, n: photograph(rng, COLOURS[n], BOARDS[0]), (12, 12), exif)
    found = run().record.photography
    assert found.telling_facts == ("camera",) and found.facts_accuracy == 1
    assert found.distance_correlation is None
    assert found.risk == "possible" and "camera" in found.sentence


def test_classes_of_two_specimens_can_be_at_risk(collection):
    collection(lambda rng, n: photograph(rng, COLOURS[n], BOARDS[n]), sizes=(2,) * 5)
    found = run(preset="paper").record.photography
    assert found.background_p_value < 0.05
    assert found.risk == "high"


def test_shuffled_labels_seldom_raise_an_alarm(collection):
    collection(lambda rng, n: photograph(rng, COLOURS[n], BOARDS[n]), sizes=(6,) * 4)
    verdicts = [run(shuffle=True, seed=seed).record.photography for seed in range(6)]
    assert sum(each.risk != "low" for each in verdicts) <= 1


def test_close_ups_have_no_background(collection):
    def take(rng, n):
        return Image.fromarray(rng.normal(COLOURS[n], 40, (72, 72, 3)).clip(0, 255).astype("u1"))

    collection(take, sizes=(6,) * 3)
    found = run().record.photography
    assert found.accuracy == found.chance
    assert found.risk == "low" and "no background" in found.sentence


def test_a_table_of_numbers_has_no_photography():
    assert cnnlda_app.run("three-rings", progress=False).record.summary()["photography"] is None


def test_a_sample_is_measured_once_whatever_is_cached(collection, home, monkeypatch):
    collection(lambda rng, n: photograph(rng, COLOURS[n], BOARDS[n]), sizes=(16,) * 3)
    described, describe = [], traces.describe_surround
    monkeypatch.setattr(traces, "describe_surround", lambda *a: described.append(1) or describe(*a))
    monkeypatch.setattr(recognition, "MAX_IMAGES", 24)
    first = run().record.photography
    assert first.images == len(described) == 24 and first.accuracy > 0.8

    for clears_cache in (False, True):
        run(prepare="auto")
        described.clear()
        forget_runs(home)
        recognition._measurements.clear()
        FeatureCache(home).trim(to_nothing=clears_cache)
        assert run().record.photography == first
        assert run(method="kpca").record.photography.accuracy == first.accuracy
        assert len(described) == (24 if clears_cache else 0)


def test_of_too_many_classes_the_largest_are_measured(collection, monkeypatch):
    collection(lambda rng, n: photograph(rng, BROWN, BOARDS[n]), sizes=(3, 8, 8, 8))
    monkeypatch.setattr(recognition, "MAX_CLASSES", 3)
    pairs = cnnlda_app.class_pairs(run())
    is_left_out = pairs["class_a"] == "class 0"
    assert pairs["photography_distance"].isna().equals(is_left_out)
    assert pairs["photography_marked"].equals(~is_left_out)


def test_the_export_has_the_verdict(collection, tmp_path):
    collection(lambda rng, n: photograph(rng, BROWN, BOARDS[n]), sizes=(6,) * 3)
    made, folder = run(), tmp_path / "export"
    cnnlda_app.export(made, folder)
    found = made.record.photography
    assert found.sentence in (folder / "report.html").read_text()
    assert json.loads((folder / "scores.json").read_text())["photography"]["risk"] == "high"
    assert pd.read_csv(folder / "photography.csv")["value"][0] == pytest.approx(found.accuracy)
    assert "photography_marked" in pd.read_csv(folder / "class_pairs.csv")
