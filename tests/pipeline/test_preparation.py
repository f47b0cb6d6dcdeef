"""Runs on raw photographs."""

import shutil
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
from PIL import Image, ImageDraw

import cnnlda_app
from benchmarks.moths import draw_moth
from benchmarks.staged_sets import stage_classes
from benchmarks.stages import Prop, Stage
from cnnlda_app.data.store.datasets import open_dataset
from cnnlda_app.features.finder import Finder
from cnnlda_app.pipeline.restore import load_model
from cnnlda_app.pipeline.study import open_study
from cnnlda_app.spec import RunSpec
from cnnlda_app.util.progress import silent
from tests.support import CUDA

WHITE = Stage(frame=(320, 240), scale=0.8)
BLUE = replace(WHITE, board="blue", tilt=25, scale=0.95, shadow=0.3)
QUICK = {"network": "pixels", "progress": False}


def stage(folder, species, stages, count=8, seed=0, angles=()):
    rng = np.random.default_rng(seed)
    moths = {f"kind {k}": [draw_moth(s, rng) for _ in range(count)] for k, s in enumerate(species)}
    return stage_classes(folder, moths, stages, seed, angles)


def imported(folder, **options):
    cnnlda_app.import_dataset(folder, "raw", progress=False, near_copies=False, **options)


def test_one_population_on_two_stages_is_hardly_told_apart(tmp_path):
    imported(stage(tmp_path / "raw", (0, 0), (WHITE, BLUE), count=12))
    whole, run = cnnlda_app.run("raw", prepare="none", **QUICK), cnnlda_app.run("raw", **QUICK)
    apart = [cnnlda_app.class_distances(each).iloc[0, 1] for each in (whole, run)]
    assert whole.scores.accuracy == 1
    assert apart[1] < apart[0] / 10
    assert (run.record.prepared.plain, whole.record.prepared) == (24, None)
    angles = run.metadata["angle_deg"].astype(float).groupby(run.points["class"]).mean()
    assert angles.diff().iloc[1] == pytest.approx(-25, abs=4)
    assert (
        cnnlda_app.run("raw", preset="paper", input_size="16x16", **QUICK).record.prepared is None
    )


def test_new_photographs_are_prepared_alike_even_once_the_dataset_is_gone(tmp_path):
    folder = stage(tmp_path / "raw", (0, 1), (WHITE, BLUE))
    imported(folder)
    run = cnnlda_app.run("raw", **QUICK)
    cnnlda_app.Dataset("raw").delete()
    (own,) = cnnlda_app.identify(run, [folder / run.points["file"][3]], progress=False)
    assert own.coordinates == pytest.approx(run.coordinates.loc[3].tolist(), abs=1e-3)
    swapped = stage(tmp_path / "new", (0, 1), (BLUE, WHITE), 3, 1, range(50, 360, 55))
    paths = sorted(swapped.glob("*/*.jpg"))
    answers = cnnlda_app.identify(run, paths, progress=False)
    assert [each.class_name for each in answers] == [path.parent.name for path in paths]


def test_an_addition_prepares_and_extracts_only_what_is_new(tmp_path, extracted):
    imported(stage(tmp_path / "raw", (0, 1), (WHITE, BLUE), count=5))
    first = cnnlda_app.run("raw", **QUICK)
    more = stage(tmp_path / "more", (0, 1), (WHITE, BLUE), count=1, seed=1)
    cnnlda_app.import_dataset(more, "raw", add=True, progress=False)
    extracted.clear()
    assert len(cnnlda_app.run("raw", **QUICK).points) == len(first.points) + 2
    assert sum(extracted) == 2


def test_missing_weights_stop_the_run_with_the_way_out(tmp_path, monkeypatch):
    def unreachable(*_args):
        raise OSError

    cluttered = replace(WHITE, props=(Prop("card", 1), Prop("ruler", 0)), scale=0.5)
    imported(stage(tmp_path / "raw", (0, 1), (cluttered, WHITE), count=3))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    with pytest.raises(cnnlda_app.UserError, match=r"finds the organism.*--prepare none"):
        cnnlda_app.run("raw", **QUICK)
    assert cnnlda_app.run("raw", prepare="none", **QUICK).record.prepared is None


def test_a_run_says_that_it_left_its_images_whole(moths):
    run = cnnlda_app.run("moths", **QUICK)
    assert "The images were left whole, since they are too small to cut out." in run.record.notes


def test_features_are_the_mean_over_poses_that_cannot_be_told_apart(home, tmp_path, device):
    rng = np.random.default_rng(0)
    for number in range(8):
        picture = Image.new("RGB", (160, 160), "white")
        colour = (60 + 100 * (number % 2), 40 + 5 * number, 20)
        ImageDraw.Draw(picture).ellipse((30, 55 + number, 130, 105), colour)
        path = tmp_path / "seeds" / "ab"[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.rotate(rng.uniform(0, 360), fillcolor="white").save(path)
    imported(tmp_path / "seeds")
    options = {"network": "pixels", "device": device}
    run = cnnlda_app.run("raw", progress=False, **options)
    study = open_study(home, open_dataset(home, "raw"), RunSpec(dataset="raw", **options), silent)
    candidate, ids = load_model(run).candidate, run.points.index[::-1]
    assert run.record.prepared.averaged_over_poses >= 6
    rows = study.source.rows(ids, candidate)[np.array([5, 0])].tolist()
    for row, image_id in zip(rows, ids[[5, 0]], strict=True):
        each = study.source.rows_of(list(study.prepared.all_poses(image_id)), candidate)
        assert row == pytest.approx(each.mean(axis=0), abs=1e-5)


def test_prepared_images_that_are_lost_are_made_again(home, tmp_path):
    imported(stage(tmp_path / "raw", (0, 1), (WHITE, BLUE), count=3))
    run = cnnlda_app.run("raw", **QUICK)
    shutil.rmtree(open_dataset(home, "raw").folder / "prepared")
    again = cnnlda_app.run("raw", seed=1, **QUICK)
    assert again.record.prepared.id == run.record.prepared.id


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_the_finder_gives_timms_own_tokens(device):
    import timm
    import torch

    colours = np.asarray(draw_moth(0, np.random.default_rng(0)).convert("RGB").resize((294, 168)))
    finder = Finder(device, silent)
    finder._dtype = torch.float32
    patches = finder.look(colours)
    model = timm.create_model("vit_small_patch14_dinov2", pretrained=True, dynamic_img_size=True)
    inputs = torch.tensor((colours / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    with torch.no_grad():
        expected = model.eval().forward_features(inputs.permute(2, 0, 1)[None])[0, 1:]
    assert patches.tokens.reshape(-1, 384) == pytest.approx(expected.numpy(), abs=0.05)
    assert patches.attention.sum() == pytest.approx(1, abs=1e-3)


def test_excluded_images_do_not_decide_the_preparation(tmp_path):
    folder = stage(tmp_path / "raw", (0, 1), (WHITE, BLUE), count=3)
    blanks = [f"kind 0/blank {number}.png" for number in range(8)]
    for number, name in enumerate(blanks):
        Image.new("RGB", (200, 200), (200 + number, 200, 200)).save(folder / name)
    imported(folder)
    assert cnnlda_app.run("raw", **QUICK).record.prepared is None
    cnnlda_app.Dataset("raw").exclude(blanks)
    assert cnnlda_app.run("raw", **QUICK).record.prepared.plain == 6
