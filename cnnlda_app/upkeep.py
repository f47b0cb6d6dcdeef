"""What takes space in a home, and how to clear it."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cnnlda_app.errors import UserError
from cnnlda_app.jobs.records import list_jobs
from cnnlda_app.store import edits
from cnnlda_app.store.datasets import list_datasets
from cnnlda_app.store.feature_cache import FeatureCache
from cnnlda_app.store.files import UNFINISHED, finished, is_idle, remove_folder, remove_leftovers
from cnnlda_app.store.home import Home
from cnnlda_app.store.run_records import RunRecord
from cnnlda_app.store.runs import list_runs
from cnnlda_app.store.uploads import discard_old_uploads
from cnnlda_app.text import count

_HOUR, _DAY = 3600, 86_400
_UPLOAD_DAYS, _JOB_DAYS = 7, 30


@dataclass(frozen=True)
class Use:
    """Something that takes space. `name` is what `clear` takes, and `loss` what that costs."""

    name: str
    title: str
    folders: Sequence[Path]
    loss: str

    @cached_property
    def size(self) -> int:
        """In bytes."""
        total = 0
        for place, _, names in (step for folder in self.folders for step in os.walk(folder)):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    total += os.stat(f"{place}/{name}").st_size  # noqa: PTH116  (thrice as quick)
        return total


def disk_use(home: Home) -> list[Use]:
    """What is safe to clear, then each dataset and its runs."""
    root, datasets = home.root, {record.id: record.name for record in list_datasets(home)}
    uses = [
        Use(
            "cache",
            "Cached features",
            [root / "cache" / "features"],
            "They are computed again when needed.",
        ),
        Use(
            "temporary",
            "Uploads, job records and unfinished writes",
            [root / "uploads", root / "jobs", *root.glob(f"*/{UNFINISHED}*")],
            "Everyone loses their identifications and unimported uploads, but for the last hour's.",
        ),
    ]
    unread = {folder.name for folder in finished(root / "runs", "*")}
    runs: dict[str, list[RunRecord]] = defaultdict(list)
    for run in list_runs(home):
        runs[run.dataset_id].append(run)
        unread.discard(run.id)
    uses += [
        Use(
            f"damaged-{key}",
            f"Damaged run {key}",
            [root / "runs" / key],
            "It can be made again.",
        )
        for key in sorted(unread)
    ]
    for key in {**datasets, **runs}:
        name = datasets.get(key) or f"{runs[key][0].spec.dataset} (deleted)"
        if key in datasets:
            loss = "Its images and labels are deleted for good. Its runs stay, without photographs."
            uses.append(
                Use(f"dataset-{key}", f"Dataset {name}", [home.entry("datasets", key)], loss)
            )
        if own := runs.get(key):
            folders = [home.entry("runs", run.id) for run in own]
            loss = "They are deleted for good, for everyone, and links to them stop working."
            uses.append(Use(f"runs-{key}", f"{count(len(own), 'run')} of {name}", folders, loss))
    return uses


def find_use(home: Home, name: str) -> Use:
    """The one with this name."""
    uses = {use.name: use for use in disk_use(home)}
    if name not in uses:
        listed = (f"{use.name} ({use.title})" for use in uses.values())
        raise UserError(f"There is no “{name}” to clear. Choose from: {', '.join(listed)}.")
    return uses[name]


def clear(home: Home, use: Use) -> None:
    """Delete it."""
    kind, _, key = use.name.partition("-")
    if kind == "cache":
        FeatureCache(home).trim(to_nothing=True)
    elif kind == "temporary":
        tidy_up(home, at_once=True)
    elif kind == "dataset":
        edits.delete(home, key)
    elif kind == "damaged":
        remove_folder(home.entry("runs", key))
    else:
        for run in list_runs(home):
            if run.dataset_id == key:
                remove_folder(home.entry("runs", run.id))


def tidy_up(home: Home, *, at_once: bool = False) -> None:
    """Delete old uploads, job records and leftovers: all but the last hour's, if at once."""
    jobs = list_jobs(home)
    awaited = {job.arguments.get("upload", "") for job in jobs if job.is_active}
    discard_old_uploads(home, _HOUR if at_once else _UPLOAD_DAYS * _DAY, keep=awaited)
    remove_leftovers(home.root, _HOUR if at_once else _DAY)
    # The small records of runs say whose those are.
    kept = {job.id for job in jobs if job.is_active or (at_once and job.makes_runs)}
    for folder in (path.parent for path in finished(home.root / "jobs", "*/job.json")):
        if folder.name not in kept and is_idle(folder, _HOUR if at_once else _JOB_DAYS * _DAY):
            remove_folder(folder)
