"""Runs that take a nuisance out of their features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import cnnlda_app
from cnnlda_app.catalogue import METHODS
from cnnlda_app.compute import rows
from cnnlda_app.compute.centroids import pooled_sd
from cnnlda_app.data.collection import Collection, Labelling
from cnnlda_app.errors import UserError
from cnnlda_app.exporting.writeup import rerun_command
from cnnlda_app.methods.lda import ShrinkageLDA
from cnnlda_app.pipeline import learner
from cnnlda_app.pipeline.adjusted_fit import fit_adjusted
from cnnlda_app.pipeline.evidence import image_evidence
from cnnlda_app.pipeline.identify import identify_stored
from cnnlda_app.pipeline.nuisance import read_nuisance
from cnnlda_app.runs.basis import Basis
from cnnlda_app.stats.nuisance import Design
from cnnlda_app.stats.stand_ins import StandIns
from cnnlda_app.util.progress import silent
from tests.designs import default_run, import_table, pairs_with_truth
from tests.nuisances import confounded
from tests.support import forget_runs, moth, store

PIXELS = {"network": "pixels", "input_size": "4x4", "prepare": "none", "progress": False}


def lit_moths():
    """Two twins and a redder class. Each is mostly under one lamp, which tints it."""
    rng = np.random.default_rng(0)
    colours = {"one": (100, 90, 90), "twin": (100, 90, 90), "red": (190, 90, 90)}
    tints = {"10": (0, 0, 0), "20": (-50, 30, 0), "40": (0, 0, -60)}
    table = pd.DataFrame(
        {"kind": kind, "lamp": list(tints)[(k + max(n % 6 - 3, 0)) % 3]}
        for k, kind in enumerate(colours)
        for n in range(24)
    )
    pixels = [
        np.clip(moth(colours[kind], rng) + np.array(tints[lamp]), 0, 255).astype(np.uint8)
        for kind, lamp in table.to_numpy()
    ]
    return Collection(
        files=[f"{n}.png" for n in table.index],
        pixels=pixels,
        metadata=table,
        labelling=Labelling(class_columns=("kind",)),
    )


@pytest.fixture
def lit(home):
    return store(home, lit_moths(), "lit")


def read(kinds, test=(), **columns):
    """Read columns of one letter, or one number, for each specimen."""
    metadata = pd.DataFrame({name: list(map(str, cells)) for name, cells in columns.items()})
    points = pd.DataFrame({"class": list(kinds), "group": range(len(kinds))})
    return read_nuisance(metadata, list(columns), points.drop(index=list(test)))


def test_wide_twins_have_no_axis_and_a_real_distance_is_kept():
    table, means = confounded([0, 0, 8], np.random.default_rng(0), 300, size=32, effect=12)
    name = import_table(table)
    plain, adjusted = (
        cnnlda_app.run(name, layer="as-given", adjust=each, progress=False)
        for each in ([], "batch")
    )
    assert (plain.scores.axes, adjusted.scores.axes) == (2, 1)
    assert not pairs_with_truth(plain, means)["covers"].iloc[0]
    assert pairs_with_truth(adjusted, means)["covers"].all()


def test_the_unit_holds_for_new_specimens_of_every_level():
    rng, sds = np.random.default_rng(0), []
    for _ in range(5):
        table, _ = confounded([0, 0, 8], rng, 600, size=96, levels=6, usual=0.5)
        features, labels = table.iloc[:, :600].to_numpy(), pd.factorize(table["kind"])[0]
        values, is_train = (
            pd.get_dummies(table["batch"], dtype=float).to_numpy(),
            table.index % 4 == 0,
        )
        stand_ins = StandIns(Design(values, labels, table.index.to_numpy())[is_train])
        effects = fit_adjusted(
            model := ShrinkageLDA(), features[is_train], labels[is_train], stand_ins
        )
        points = model.transform(features - values @ effects)
        sds.append(pooled_sd(points[~is_train], labels[~is_train]))
    assert np.mean(sds) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"umap", "triplet"}))
def test_no_method_sees_the_size_of_the_effect(method):
    runs = []
    for effect in (0, 50):
        table, _ = confounded([0, 5], np.random.default_rng(0), 4, effect=effect)
        runs.append(default_run(table, method=method, layer="as-given", adjust="batch"))
    assert runs[0].scores.axes
    assert_allclose(*((run.coordinates - run.centroids.mean()).abs() for run in runs), atol=1e-3)


def test_test_images_have_no_say_in_the_effect():
    table, _ = confounded([0, 5], np.random.default_rng(0), 4)
    table["side"] = np.where(table.index % 4, "train", "test")
    options = {"layer": "as-given", "adjust": "batch", "split_column": "side"}
    first = default_run(table, **options)
    table.loc[(table["side"] == "test") & (table["batch"] == "b1"), "m0"] += 30
    second = default_run(table, **options)
    assert_allclose(second.array("adjustment.effects"), first.array("adjustment.effects"))


def test_images_of_every_level_are_identified_and_get_their_own_places_back(home, lit, tmp_path):
    run = cnnlda_app.run("lit", adjust="Lamp", **PIXELS)
    assert run.scores.axes == 1 < cnnlda_app.run("lit", **PIXELS).scores.axes
    assert "Adjusted for “lamp”, as 3 levels." in run.record.notes
    ids = run.points.query("split == 'test'").index
    assert run.metadata.loc[ids, "lamp"].nunique() == 3
    files = [tmp_path / name for name in run.points["file"][ids]]
    for file, pixels in zip(files, lit.pixels(ids), strict=True):
        Image.fromarray(pixels).save(file)
    for found in (cnnlda_app.identify(run, files), list(identify_stored(home, run, ids, silent))):
        assert_allclose([each.coordinates for each in found], run.coordinates.loc[ids], atol=1e-3)
        is_red = [each.probabilities["red"] > 0.5 for each in found]
        assert is_red == list(run.points["class"][ids] == "red")
    (evidence,) = image_evidence(home, run, ids[-1], silent)
    assert evidence.for_class == "red"
    assert evidence.weights[1:3, 1:3].sum() > 0


@pytest.mark.parametrize("options", [{"mirror": True}, {"shifts": True}])
def test_streams_and_devices_give_the_result_in_memory(home, lit, monkeypatch, device, options):
    options = PIXELS | options | {"adjust": "lamp"}
    held = cnnlda_app.run("lit", device="cpu", **options)
    coordinates, squares = held.coordinates, held.array("distances.squares")
    monkeypatch.setattr(learner, "MAX_VALUES_HELD", 0)
    monkeypatch.setattr(rows, "_BLOCK_VALUES", 3000)
    forget_runs(home)
    streamed = cnnlda_app.run("lit", device=device, **options)
    assert_allclose(streamed.coordinates, coordinates, atol=0.02)
    assert_allclose(streamed.array("distances.squares"), squares, rtol=0.01, atol=0.02)


def test_the_adjustment_is_part_of_what_a_run_is(lit):
    run = cnnlda_app.run("lit", adjust="lamp", **PIXELS)
    assert "--adjust lamp" in rerun_command(run.record, "lit")
    assert "adjusted for lamp" in run.record.title
    assert run.record.spec_for_repeats.adjust == ("lamp",)
    assert cnnlda_app.run("lit", adjust="lamp", shuffle=True, **PIXELS).scores.axes == 0
    cnnlda_app.Dataset("lit").set_values("0.png", {"lamp": "40"})
    edited = cnnlda_app.run("lit", adjust="lamp", **PIXELS)
    assert edited.id != run.id
    before, after = (Basis.of_run(each.record, each.metadata) for each in (run, edited))
    assert before.first_change(after) == "The dataset has been edited"
    with pytest.raises(UserError, match="measured on cut-out organisms"):
        cnnlda_app.run("lit", adjust="area_px", **PIXELS)


@pytest.mark.parametrize(
    ("kinds", "columns", "reason"),
    [
        ("aaaabbbb", {"x": "pppppppp"}, "has one value"),
        ("aaaabbbb", {"x": "ppppqqqq"}, r"constant within every class \(a, b\)"),
        ("aaaabbbb", {"x": [1.5] * 4 + [2.5] * 4}, "constant within every class"),
        ("aaaabbbbcccc", {"x": "ppqqppqqrrrr"}, "link the values of c to those of a, b"),
        ("aaaabbbb", {"x": "pqrstuvw"}, "8 values for 8 training specimens"),
        ("a" * 20 + "b" * 20, {"x": "p" * 20 + "p" + "q" * 19}, "between a and b.*times as noisy"),
        ("a" * 20 + "b" * 20, {"x": np.r_[0:20, 100:120] / 7}, "so little within classes"),
        (
            "a" * 8 + "b" * 8,
            {"x": "pq" * 4 + "qr" * 4, "y": "pq" * 8},
            "“x” with “y” cannot be told apart",
        ),
        ("aabbccdd", {"x": "pqqrrssp"}, "3 effects to estimate"),
    ],
)
def test_a_column_that_cannot_be_told_from_class_is_refused(kinds, columns, reason):
    with pytest.raises(UserError, match=reason):
        read(kinds, **columns)


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ([10, "20.0", 20, 40] * 6, "as 3 levels"),
        (np.arange(24) % 12 / 7, "a straight line"),
        ([f"{n % 12},5" for n in range(23)] + ["NA"], "missing for 1 image"),
        ([*range(12), *range(11), -999], "missing for 1 image"),
        (["Kew", "kew ", "none", ""] * 6, "as 3 levels"),
        (list("r" + "pq" * 11 + "p"), "average effect: r"),
    ],
)
def test_notes_say_how_a_column_was_read(cells, note):
    nuisance = read("a" * 12 + "b" * 12, test=[0], x=cells)
    assert note in " ".join(nuisance.notes)
    assert np.isfinite(nuisance.values).all(axis=None)


def test_collinear_columns_and_a_level_of_one_specimen_are_taken_in_stride():
    table, means = confounded([0, 5], np.random.default_rng(0), 4)
    table.loc[[3, 30], "batch"] = "rare", "rarer"
    name = import_table(table.assign(site=table["batch"] + " site"))
    one, both = (cnnlda_app.run(name, adjust=each) for each in ("batch", ["batch", "site"]))
    assert_allclose(both.coordinates, one.coordinates, atol=1e-4)
    assert pairs_with_truth(both, means)["covers"].all()
    with pytest.raises(UserError, match="names the specimens"):
        cnnlda_app.run(name, adjust="specimen")
