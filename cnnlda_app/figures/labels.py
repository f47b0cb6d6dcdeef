"""Short names that tell runs apart."""

from collections.abc import Sequence

from cnnlda_app.catalogue import find_network
from cnnlda_app.features.layers import short_name
from cnnlda_app.store.runs import Run


def run_labels(runs: Sequence[Run]) -> list[str]:
    """Each run's layer, with whichever other options differ among the runs."""
    specs = [run.record.spec.model_dump(exclude={"layer"}) for run in runs]
    differing = [name for name in specs[0] if any(s[name] != specs[0][name] for s in specs)]
    labels = []
    for run, spec in zip(runs, specs, strict=True):
        network = find_network(spec["network"])
        parts = [network.title] * ("network" in differing and network.library != "none")
        parts.append(short_name(run.record.layer.name))
        parts += [
            str(spec[name])
            if name in ("dataset", "method", "preset", "fit")
            else f"{name.replace('_', ' ')} {spec[name]}"
            for name in differing
            if name != "network" and spec[name] not in (None, (), {})
        ]
        labels.append(", ".join(parts))
    return [
        f"{label} ({run.id[:4]})" if labels.count(label) > 1 else label
        for label, run in zip(labels, runs, strict=True)
    ]
