"""What all the runs on one dataset and one source have in common, and the id of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from cnnlda_app.data.labels import column
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.originals import rendering_of
from cnnlda_app.data.store.prepared import MEASURES, Prepared
from cnnlda_app.data.store.preparing import Preparation
from cnnlda_app.errors import UserError
from cnnlda_app.features.layers import Architecture
from cnnlda_app.features.source import FeatureSource
from cnnlda_app.features.sources.factory import describe_input, find_origin, open_source
from cnnlda_app.pipeline.learner import Learner
from cnnlda_app.pipeline.nuisance import read_nuisance
from cnnlda_app.pipeline.preparation import prepare_images, with_measures
from cnnlda_app.pipeline.sample import Sample, draw_sample
from cnnlda_app.runs.basis import Basis, columns_id, device_kind
from cnnlda_app.runs.records import RESULTS_VERSION
from cnnlda_app.spec import RunSpec
from cnnlda_app.util.files import fingerprint
from cnnlda_app.util.home import Home
from cnnlda_app.util.progress import Progress

# Options that count only by what they resolve to.
_RESOLVED = {"dataset", "weights", "device", "precision"}


@dataclass(frozen=True)
class Study:
    """`spec` is as the user gave it, but for the options that do not apply to the dataset."""

    home: Home
    dataset: StoredDataset
    spec: RunSpec
    sample: Sample
    source: FeatureSource
    architecture: Architecture
    learner: Learner
    preparation: Preparation | None = None

    @property
    def prepared(self) -> Prepared | None:
        """The prepared images, unless they are taken whole."""
        return self.preparation.prepared if self.preparation else None

    def run_id(self, spec: RunSpec) -> str:
        """Names a run by all that decides its result. A new option at its default changes none."""
        options = spec.model_dump(exclude_defaults=True, exclude=_RESOLVED)
        return fingerprint(RESULTS_VERSION, options, self._inputs)[:12]

    @property
    def basis(self) -> Basis:
        """That of every run made from it."""
        origin, sample = self.source.origin, self.sample
        return Basis(
            results_version=RESULTS_VERSION,
            dataset_id=self.dataset.record.id,
            labels_id=sample.labels_fingerprint,
            relations=sample.relations,
            columns_id=columns_id(
                sample.metadata, sample.relations, self.spec.adjust, is_table=origin.framing is None
            ),
            rendering=rendering_of(self.dataset.images),
            prepared_id=self.prepared.id if self.prepared else None,
            framing=origin.framing,
            weights_sha256=origin.weights.sha256 if origin.weights else None,
            device_kind=device_kind(origin.device),
            precision=origin.precision,
        )

    @cached_property
    def _inputs(self) -> str:
        origin, metadata = self.source.origin, self.sample.metadata
        return fingerprint(
            self.dataset.record.id,
            self.dataset.record.labelling.model_dump(exclude_defaults=True),
            self.sample.fingerprint,
            (list(metadata), int(pd.util.hash_pandas_object(metadata).sum())),
            origin.framing and origin.framing.model_dump(exclude_defaults=True),
            origin.weights and origin.weights.sha256,
            origin.device,
            origin.precision,
            self.prepared and self.prepared.id,
        )


def open_study(home: Home, dataset: StoredDataset, spec: RunSpec, progress: Progress) -> Study:
    """Draw the sample, prepare its images and open the source."""
    progress("Preparing the network")
    spec = spec.check().model_copy(update={"dataset": dataset.record.name})
    given = describe_input(home, spec, dataset)
    if given.framing is None:  # there are no images to shift or mirror
        _check_classes_are_not_measures(dataset, spec)
        unused = {"weights": None, "shifts": False, "mirror": None}
        spec = spec.model_copy(update={"network": given.network.name, **unused})
    sample = draw_sample(dataset, spec, progress)
    origin, preparation, prepared = find_origin(given, spec, progress), None, None
    if given.framing and spec.prepares:
        # Preparing is slow, so first refuse what can be refused without it.
        own = [name for name in spec.adjust if not name.strip().lower().startswith(tuple(MEASURES))]
        _with_nuisance(sample, dataset, own, None)
        preparation = prepare_images(dataset, sample.points.index, spec.device, progress)
        prepared = preparation.prepared
    if prepared:
        given = describe_input(home, spec, dataset, prepared)
        origin = replace(origin, framing=given.framing)
        sample = replace(sample, metadata=with_measures(sample.metadata, prepared))
    sample = _with_nuisance(sample, dataset, spec.adjust, prepared)
    source = open_source(home, origin, dataset, sample.train.index, prepared)
    learner = Learner.of(spec)
    return Study(home, dataset, spec, sample, source, given.architecture, learner, preparation)


def _with_nuisance(
    sample: Sample, dataset: StoredDataset, names: Sequence[str], prepared: Prepared | None
) -> Sample:
    """Its values are the dataset's, since shuffling moves some of the sample's with the labels."""
    if not names:
        return sample
    metadata = dataset.labelled.values.loc[sample.points.index]
    if prepared:
        metadata = with_measures(metadata, prepared)
    elif lacking := [name for name in names if name in MEASURES and name not in metadata]:
        raise UserError(f"“{lacking[0]}” is measured on cut-out organisms, and this run has none.")
    specimen_column = dataset.record.labelling.specimen_column
    if any(column(metadata, name).name == specimen_column for name in names):
        raise UserError(
            f"“{specimen_column}” names the specimens, whose variation is what classes are "
            "measured against, so it cannot be adjusted for."
        )
    nuisance = read_nuisance(metadata, names, sample.train)
    return replace(sample, training=replace(sample.training, nuisance=nuisance))


def _check_classes_are_not_measures(dataset: StoredDataset, spec: RunSpec) -> None:
    for asked in spec.class_columns:
        name = column(dataset.metadata, asked).name
        if name in dataset.record.labelling.measure_columns:
            raise UserError(
                f"“{name}” is one of the numbers that place each row, so it cannot be the class. "
                "Import the table again with it as the class column."
            )
