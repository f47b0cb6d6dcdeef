"""A job's state, in a file that the server, its watchers and any worker can all reach."""

import json
from typing import Any, Literal

from cnnlda_app.errors import UserError
from cnnlda_app.spec import Record
from cnnlda_app.store.files import finished, write_record
from cnnlda_app.store.home import Home

State = Literal["queued", "running", "done", "failed", "cancelled"]


class Job(Record):
    """One call of a task, named "module:function".

    Attributes:
        page: The page of the dashboard that shows it.
        server: The id of the server whose queue holds it.
        view: The query of that page, where the job's id alone is not enough.
        results: How many values the task has yielded so far.
    """

    id: str
    title: str
    page: str
    task: str
    arguments: dict[str, Any]
    server: str
    created: float
    view: dict[str, str] | None = None
    state: State = "queued"
    stage: str = "Waiting for the worker"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    results: int = 0
    error: str | None = None

    @property
    def is_active(self) -> bool:
        """Whether more is to come."""
        return self.state in ("queued", "running")


def read_job(home: Home, job_id: str) -> Job:
    """The job's present state."""
    try:
        return Job.model_validate_json((home.entry("jobs", job_id) / "job.json").read_bytes())
    except FileNotFoundError:
        raise UserError("That job is no longer on record.") from None


def write_job(home: Home, job: Job, **changes: Any) -> Job:
    """Store the job with these changes. Only whoever holds the job writes it."""
    job = job.model_copy(update=changes)
    write_record(home.entry("jobs", job.id) / "job.json", job, durable=not job.is_active)
    return job


def list_jobs(home: Home) -> list[Job]:
    """Every job on record, oldest first."""
    paths = finished(home.root / "jobs", "*/job.json")
    return sorted((read_job(home, path.parent.name) for path in paths), key=lambda job: job.created)


def add_result(home: Home, job_id: str, result: Any) -> None:
    """Keep a value that the task has yielded."""
    with (home.entry("jobs", job_id) / "results.jsonl").open("a") as file:
        file.write(json.dumps(result) + "\n")


def clear_results(home: Home, job_id: str) -> None:
    """Forget what an earlier attempt yielded."""
    (home.entry("jobs", job_id) / "results.jsonl").unlink(missing_ok=True)


def read_results(home: Home, job_id: str) -> list[Any]:
    """The values so far, less one that is still being written."""
    path = home.entry("jobs", job_id) / "results.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def request_cancel(home: Home, job_id: str) -> None:
    """Raise the flag that the worker reads between batches."""
    (home.entry("jobs", job_id) / "cancel").touch()


def is_cancelled(home: Home, job_id: str) -> bool:
    """Whether the flag is up."""
    return (home.entry("jobs", job_id) / "cancel").exists()
