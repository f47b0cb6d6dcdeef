"""Short names that tell runs apart."""

from collections import Counter
from collections.abc import Sequence

from cnnlda_app.features.layers import short_name
from cnnlda_app.runs.records import RESULTS_VERSION, RunRecord
from cnnlda_app.spec import RunSpec

_SAID_BY_VALUE = ("dataset", "method", "preset", "fit")


def run_labels(runs: Sequence[RunRecord]) -> list[str]:
    """Each run's layer, with whichever other options differ among the runs."""
    networks = {run.spec.network for run in runs}
    labels = []
    for run, options in zip(runs, differing_options(runs), strict=True):
        parts = [run.making.network_title] if len(networks) > 1 and run.making.has_layers else []
        parts.append(short_name(run.layer.name))
        if run.setting.mirrored:
            parts.append("mirrored")
        labels.append(", ".join(parts + options))
    return [
        f"{label} ({run.id[:4]})" if labels.count(label) > 1 else label
        for label, run in zip(labels, runs, strict=True)
    ]


def differing_options(runs: Sequence[RunRecord]) -> list[list[str]]:
    """In words, each run's options that are not the same for all, but for network and layer."""
    specs = [run.spec.model_dump(exclude={"network", "layer", "mirror", "prepare"}) for run in runs]
    names = (
        [name for name in specs[0] if any(s[name] != specs[0][name] for s in specs)] if runs else []
    )
    usual = {
        name: RunSpec.model_fields[name].default for name in names if name not in ("method", "seed")
    }
    words = [
        [
            _in_words(name, spec[name])
            for name in names
            if name not in usual or spec[name] != usual[name]
        ]
        for spec in specs
    ]
    outlines = {(run.labels_id, run.prepared.id) for run in runs if run.prepared}
    versions = Counter(labels_id for labels_id, _ in outlines)
    is_mixed = bool(outlines) and not all(run.prepared for run in runs)
    for run, own in zip(runs, words, strict=True):
        if run.prepared and versions[run.labels_id] > 1:
            own.append(f"cut out ({run.prepared.id[:4]})")
        elif run.framing and is_mixed:
            own.append("cut out" if run.prepared else "whole images")
        if run.results_version < RESULTS_VERSION:
            own.append("earlier estimator")
    return words


def _in_words(name: str, value: object) -> str:
    text = " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    if name in (*_SAID_BY_VALUE, "only"):
        return text
    return name.replace("_", " ") + ("" if value is True else f" {text}")
