"""Store a run, with all that a reader needs to know of how it was made."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import get_args

from cnnlda_app import __version__
from cnnlda_app.data.preparation.parts import Route
from cnnlda_app.data.store.datasets import StoredDataset
from cnnlda_app.data.store.originals import rendering_of
from cnnlda_app.data.store.prepared import Prepared
from cnnlda_app.pipeline.evaluate import Evaluation
from cnnlda_app.pipeline.notes import preparation_notes, write_notes
from cnnlda_app.pipeline.photography import assess_photography
from cnnlda_app.pipeline.preparation import guide_arrays
from cnnlda_app.pipeline.select import Fitted
from cnnlda_app.pipeline.study import Study
from cnnlda_app.runs.records import RESULTS_VERSION, Making, PreparedImages, RunRecord
from cnnlda_app.runs.store import Run, save_run
from cnnlda_app.spec import RunSpec, StoredSpec

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "torchvision", "timm", "pillow")
_VERSIONS = {"cnnlda": __version__} | {name: version(name) for name in _LIBRARIES}


def write_run(study: Study, spec: RunSpec, fitted: Fitted, evaluation: Evaluation) -> Run:
    """Store a run under `spec`, which holds what was asked and not what was chosen."""
    sample, origin, model = study.sample, study.source.origin, fitted.model
    dataset, method, recipe = study.dataset, study.learner.method, spec.recipe
    making = Making(
        network_title=origin.network.title,
        is_trained=origin.network.has_weights,
        has_layers=origin.network.has_layers,
        method_title=method.title,
        unit=method.unit,
        is_calibrated=recipe.is_calibrated,
        ranking=recipe.ranking,
        chose_on_test_images=recipe.chooses_on_test_images and not spec.layer,
    )
    photography, photography_arrays = assess_photography(study, model.estimator, evaluation)
    record = RunRecord(
        id=study.run_id(spec),
        created=datetime.now(UTC),
        results_version=RESULTS_VERSION,
        spec=StoredSpec(**spec.model_dump()),
        making=making,
        dataset_id=dataset.record.id,
        prepared=_describe(study.prepared, dataset) if study.prepared else None,
        framing=origin.framing,
        rendering=rendering_of(dataset.images),
        layer=model.candidate.layer,
        grids=(model.candidate.grids[0], model.grid),
        weights_source=origin.weights.source if origin.weights else None,
        weights_sha256=origin.weights.sha256 if origin.weights else None,
        device=origin.device,
        precision=origin.precision,
        versions=_VERSIONS,
        setting=model.setting,
        search=fitted.search,
        screening=fitted.screening,
        temperature=evaluation.temperature,
        depth=study.architecture.depth(model.candidate.layer),
        sample_id=sample.fingerprint,
        labels_id=sample.labels_fingerprint,
        class_columns=sample.class_columns,
        split_column=sample.split_column,
        palette=sample.all_classes,
        all_relations=sample.all_relations,
        classes=tuple(model.estimator.classes_.tolist()),
        relations=sample.relations,
        train_images=len(sample.train),
        test_images=len(sample.test),
        specimens_on_both_sides=sample.specimens_on_both_sides,
        classes_without_held_out_score=tuple(sample.untested_classes),
        scores=evaluation.scores,
        photography=photography,
        notes=(
            *write_notes(
                making, sample, model, evaluation.scores, wants_svm=study.learner.scores_svm
            ),
            *(preparation_notes(study.preparation, sample) if study.preparation else ()),
            *(sample.training.nuisance.notes if sample.training.nuisance else ()),
            *(each.sentence for each in fitted.failures),
        ),
    )
    arrays = evaluation.arrays | model.estimator.stored_arrays() | photography_arrays
    if study.preparation and study.prepared:
        study.prepared.keep()
        arrays |= guide_arrays(study.preparation.guide)
    return save_run(study.home, record, evaluation.points, sample.metadata, arrays)


def _describe(prepared: Prepared, dataset: StoredDataset) -> PreparedImages:
    photographs = prepared.photographs
    return PreparedImages(
        id=prepared.id,
        **{route: (photographs["route"] == route).sum() for route in get_args(Route)},
        corrected=photographs.index.isin(dataset.corrections).sum(),
        averaged_over_poses=(photographs["poses"] > 1).sum(),
        colour_corrected=photographs["has_cast"].sum(),
    )
