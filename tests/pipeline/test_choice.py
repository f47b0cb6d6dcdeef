"""Automatic choice, sweeps, identifying, and where the evidence lies."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

import cnnlda_app
from cnnlda_app.data.framing import Framing
from cnnlda_app.errors import CancelledError, UserError
from cnnlda_app.figures.embedding_map import turn_onto
from cnnlda_app.methods.calibration import calibrate
from cnnlda_app.pipeline.evidence import class_evidence, image_evidence
from cnnlda_app.runs.store import list_runs
from cnnlda_app.util.progress import silent
from tests.cli.test_cli import cnnlda
from tests.support import HUES, moth, moth_collection, store


def test_the_automatic_run_is_the_sweeps_best_and_says_why(moths, extracted):
    sweep = cnnlda_app.sweep("moths")
    assert sum(extracted) == 2 * 96  # one pass, and one of mirror images
    ranks = [run.record.setting.rank for run in sweep.runs]
    assert ranks == sorted(ranks)
    assert len(sweep.runs) == len(cnnlda_app.layers("moths")) + 1
    chosen = cnnlda_app.run("moths").record
    assert chosen.setting == sweep.runs[0].record.setting
    assert "by cross-validation" in chosen.reason
    assert sum(extracted) == 2 * 96


def test_a_large_set_is_screened_on_a_sample_of_its_training_images():
    record = cnnlda_app.run("digits-20", mirror=False).record
    assert len(record.screening) == 10
    assert {each.layer for each in record.search} == {each.layer for each in record.screening[:3]}
    assert record.scores.confusion["same_digit"].centroids == 0


def test_a_cancelled_sweep_resumes(home, moths, extracted):
    def cancel(stage, done=0, total=0):
        if stage.startswith("Fitting") and done == 2:
            raise CancelledError

    with pytest.raises(CancelledError):
        cnnlda_app.sweep("moths", mirror=False, progress=cancel)
    kept = list_runs(home)
    assert 2 <= len(kept) < 10
    resumed = [run.record for run in cnnlda_app.sweep("moths", mirror=False).runs]
    assert all(record in resumed for record in kept)
    assert sum(extracted) == 96


def test_the_papers_sweep_skips_wide_layers_and_ranks_by_shift(moths, capsys):
    result = json.loads(cnnlda(capsys, "sweep", "moths", "--preset", "paper", "--json")[1])
    shifts = [run["corrected_centroid_shift"] for run in result["runs"]]
    assert shifts == sorted(shifts)
    assert max(run["features"] for run in result["runs"]) <= 15_000
    assert "optimistic" in result["ranking"]
    mean = np.mean([run["accuracy"] for run in result["runs"][:5]])
    assert result["mean_of_best_5"]["Accuracy"] == pytest.approx(mean)
    assert cnnlda_app.run("moths", preset="paper").record.layer.name == result["runs"][0]["layer"]


def test_each_view_runs_apart_on_the_same_test_specimens(moths, capsys):
    first, second = cnnlda_app.sweep("moths", "pixels", each="view").runs
    assert {*first.metadata["view"], *second.metadata["view"]} == {"dorsal", "ventral"}
    assert first.points["split"].tolist() == second.points["split"].tolist()
    turn = turn_onto(second, first)
    assert np.allclose(turn.T @ turn, np.eye(2))
    assert "mean of best 5" in cnnlda(capsys, "sweep", "moths", "--network", "pixels")[1]


@pytest.mark.parametrize(
    "options", [{"network": "pixels"}, {"layer": "features.pool0", "mirror": True}]
)
def test_identify_places_an_image_where_its_run_did(moths, tmp_path, capsys, options):
    run = cnnlda_app.run("moths", **options)
    ids = run.points.query("split == 'test'").index[[-1, 0]]
    images = [
        *moths.pixels(ids),
        np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8),
    ]
    files = [str(tmp_path / name) for name in ("z.png", "a.tif", "noise.png", "cut.png")]
    for image, file in zip(images, files, strict=False):
        Image.fromarray(image).save(file)
    (tmp_path / "cut.png").write_text("?")

    answers = json.loads(cnnlda(capsys, "identify", run.id, *files, "--json")[1])
    assert [answer["file"] for answer in answers] == files
    for answer, image_id in zip(answers, ids, strict=False):
        assert answer["coordinates"] == pytest.approx(
            run.coordinates.loc[image_id].tolist(), abs=0.05
        )
        assert answer["class"] == run.points["predicted"][image_id]
        assert answer["nearest"][0]["id"] == image_id
    assert [answer["unlike_any_class"] for answer in answers[:3]] == [False, False, True]
    assert (answers[3]["class"], bool(answers[3]["error"])) == (None, True)
    with pytest.raises(UserError, match="no file or folder"):
        cnnlda_app.identify(run, tmp_path / "absent.png")


def test_calibration_finds_the_factor_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores = 10 * rng.normal(size=(5000, 6))
    labels = [rng.choice(6, p=row) for row in softmax(0.2 * scores, axis=1)]
    assert calibrate(scores, np.array(labels))[0] == pytest.approx(0.2, rel=0.06)


def test_probabilities_hold_on_test_images():
    test = cnnlda_app.run("digits-20", network="pixels", class_columns="digit").points.query(
        "split == 'test'"
    )
    assert test["probability"].mean() == pytest.approx(
        (test["predicted"] == test["class"]).mean(), abs=0.03
    )


def test_a_wrong_label_heads_the_list_of_suspects(home):
    collection = moth_collection()
    collection.metadata.loc[[2, 3], "kind"] = "blue"  # a red training specimen
    store(home, collection)
    run = cnnlda_app.run("moths", network="pixels", split_column="split")
    suspects = run.likely_mislabels().query("`class` == 'blue'")
    assert sorted(suspects.index) == [2, 3]


@pytest.mark.parametrize("options", [{"network": "pixels"}, {"layer": "features.transition1"}])
def test_the_evidence_lies_on_a_planted_patch(home, options):
    collection = moth_collection(hues={"plain": HUES["red"], "marked": HUES["red"]})
    rng = np.random.default_rng(1)
    images = [moth(HUES["red"], rng, (64, 96)) for _ in collection.files]
    for image in images[24:]:
        image[2:14, 78:92] = (20, 20, 20)
    store(home, replace(collection, pixels=images))
    run = cnnlda_app.run("moths", **options)
    found = [
        *class_evidence(home, run, ("marked", "plain"), silent),
        *image_evidence(home, run, 30, silent),
    ]
    assert found[-1].for_class == "marked"
    for evidence in found:
        row, column = np.unravel_index(evidence.weights.argmax(), (64, 96))
        assert row < 20 and column >= 72


def test_a_stored_run_that_blanked_its_backgrounds_still_does():
    image = moth(HUES["red"], np.random.default_rng(1))
    image[20, 24] = 220  # a pale spot within the wing stays
    framed = Framing(size=(40, 48), fit="pad", background="blank").apply(image)
    assert (framed[0, 0, 0], framed[20, 24, 0]) == (255, 220)
