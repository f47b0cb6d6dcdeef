"""What identifying an image gives."""

from collections.abc import Sequence

import pandas as pd
from pydantic import ConfigDict, Field

from cnnlda_app.util.records import Record


class _WithClass(Record):
    """Writes `class_name` as "class" in JSON, since that is a keyword in Python."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)
    class_name: str | None = Field(None, alias="class")


class Neighbour(_WithClass):
    """A labelled specimen, by its image that lies nearest."""

    id: int
    file: str
    specimen: str
    distance: float


class Identification(_WithClass):
    """`probabilities` are by class, highest first, and assume that it is one of the classes."""

    file: str
    probabilities: dict[str, float] = {}  # noqa: RUF012
    coordinates: tuple[float, ...] = ()
    unlike_any_class: bool = False
    nearest: tuple[Neighbour, ...] = ()
    warning: str | None = None
    error: str | None = None


def as_table(answers: Sequence[Identification]) -> pd.DataFrame:
    """A row for each image."""
    rows = [
        {
            **answer.model_dump(include={"file", "class_name", "unlike_any_class", "error"}),
            "probability": next(iter(answer.probabilities.values()), None),
            **{f"axis_{n}": value for n, value in enumerate(answer.coordinates, 1)},
            "warning": answer.warning or "",
        }
        for answer in answers
    ]
    return pd.DataFrame(rows).set_index("file").reset_index().fillna({"error": "", "class": ""})
