"""The flags and the reference both come from the options of a run."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import cnnlda_app
from cnnlda_app.cli import commands, main
from cnnlda_app.cli.reference import options_table
from cnnlda_app.spec import OPTIONS, RunSpec

FLAGS = {
    "--network timm/resnet18": {"network": "timm/resnet18"},
    "--layer layer1 --weights w.pth": {"layer": "layer1", "weights": "w.pth"},
    "--method kpca --delta 0.5 --dimensions 3": {"method": "kpca", "delta": 0.5, "dimensions": 3},
    "--class-column a --class-column b": {"class_columns": ("a", "b")},
    "--only a=1 --only a=2 --without b=3": {"only": ("a=1", "a=2"), "without": ("b=3",)},
    "--adjust a --adjust b": {"adjust": ("a", "b")},
    "--preset paper --split-column s": {"preset": "paper", "split_column": "s"},
    "--test-fraction 0.4 --seed 7": {"test_fraction": 0.4, "seed": 7},
    "--pooling 4x8 --shrinkage 0.1": {"pooling": "4x8", "shrinkage": 0.1},
    "--input-size 64x128 --fit stretch": {"input_size": (64, 128), "fit": "stretch"},
    "--prepare none --device cpu": {"prepare": "none", "device": "cpu"},
    "--precision float16": {"precision": "float16"},
    "--shuffle --shifts": {"shuffle": True, "shifts": True},
    "--svm --no-mirror": {"svm": True, "mirror": False},
    "--no-svm --mirror": {"svm": False, "mirror": True},
}


@pytest.mark.parametrize(("flags", "options"), FLAGS.items())
def test_flags_set_their_own_options_and_no_others(flags, options, monkeypatch):
    def run(dataset, scheduler, **given):
        return SimpleNamespace(record=RunSpec.checked(dataset=dataset, **given))

    specs = []
    monkeypatch.setattr(cnnlda_app, "run", run)
    monkeypatch.setattr(commands, "print_run", specs.append)
    with pytest.raises(SystemExit):
        main(["run", "moths", *flags.split()])
    assert specs == [RunSpec(dataset="moths", **options)]


def test_every_option_is_tried_above():
    assert {name for options in FLAGS.values() for name in options} == set(OPTIONS)


def test_the_reference_has_the_current_table():
    reference = (Path(__file__).parents[2] / "docs" / "reference.md").read_text("utf-8")
    assert f"\n\n{options_table()}\n\n" in reference


def test_help_loads_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "cnnlda_app", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"pydantic", "numpy", "pandas", "torch"}
