"""All that decides a run's numbers, other than its options and its split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import pandas as pd

from cnnlda_app.data.framing import Framing
from cnnlda_app.data.labels import column
from cnnlda_app.data.numbers import NUMBER, matching
from cnnlda_app.data.relations import Relation
from cnnlda_app.data.rendering import Rendering
from cnnlda_app.runs.records import RunRecord
from cnnlda_app.util.files import fingerprint

_EDITED = {"change": "The dataset has been edited"}
_ROWS_TO_FIND_NUMBERS = 100


@dataclass(frozen=True, kw_only=True)
class Basis:
    """Repeats and controls share their run's. Each field has the words for a change in it."""

    results_version: int = field(metadata={"change": "The estimator has changed"})
    dataset_id: str = field(metadata=_EDITED)
    labels_id: str = field(metadata=_EDITED)
    relations: tuple[Relation, ...] = field(metadata=_EDITED)
    columns_id: str = field(metadata=_EDITED)
    rendering: Rendering = field(metadata=_EDITED)
    prepared_id: str | None = field(metadata={"change": "The outlines have changed"})
    framing: Framing | None = field(metadata=_EDITED)
    weights_sha256: str | None = field(metadata={"change": "The weights have changed"})
    device_kind: str = field(metadata={"change": "The device has changed"})
    precision: str = field(metadata={"change": "The precision has changed"})

    @classmethod
    def of_run(cls, record: RunRecord, metadata: pd.DataFrame) -> "Basis":
        """From what is stored with a run of any format."""
        return cls(
            results_version=record.results_version,
            dataset_id=record.dataset_id,
            labels_id=record.labels_id,
            relations=record.relations,
            columns_id=columns_id(
                metadata, record.relations, record.spec.adjust, is_table=record.framing is None
            ),
            rendering=record.rendering,
            prepared_id=record.prepared.id if record.prepared else None,
            framing=record.framing,
            weights_sha256=record.weights_sha256,
            device_kind=device_kind(record.device),
            precision=record.precision,
        )

    def first_change(self, other: "Basis") -> str | None:
        """The first difference between the two, as the start of a sentence."""
        changed = (f for f in fields(self) if getattr(self, f.name) != getattr(other, f.name))
        return next((each.metadata["change"] for each in changed), None)


def columns_id(
    metadata: pd.DataFrame,
    relations: Sequence[Relation],
    adjusted: Sequence[str],
    *,
    is_table: bool,
) -> str:
    """The same for the same values in related and adjusted columns, and in a table's numbers."""
    names = {relation.column for relation in relations if relation.column}
    names.update(str(column(metadata, name).name) for name in adjusted)
    if is_table:
        # A record does not name its measure columns, but they have a number in every row.
        names.update(metadata.columns[matching(metadata.head(_ROWS_TO_FIND_NUMBERS), NUMBER).any()])
    hashes = {name: int(pd.util.hash_pandas_object(metadata[name]).sum()) for name in sorted(names)}
    return fingerprint(hashes)


def device_kind(device: str) -> str:
    """Its name without a number, since two GPUs give the same result."""
    return device.partition(":")[0]
