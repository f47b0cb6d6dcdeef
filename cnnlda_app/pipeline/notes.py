"""What a reader of a run's scores should be told."""

from collections.abc import Iterator

from cnnlda_app.catalogue import SDS
from cnnlda_app.data.store.preparing import Preparation
from cnnlda_app.pipeline.evaluate import MAX_PAIRED_IMAGES
from cnnlda_app.pipeline.model import Model
from cnnlda_app.pipeline.sample import Sample
from cnnlda_app.runs.records import Making
from cnnlda_app.stats.scores import Scores
from cnnlda_app.util.text import count, some_of

_SOUND_UNIT = (0.7, 1.4)
_ENOUGH_FOR_LINES = 30  # degrees of freedom


def write_notes(
    making: Making, sample: Sample, model: Model, scores: Scores, *, wants_svm: bool
) -> Iterator[str]:
    """Plain sentences, the gravest first."""
    estimator, unit = model.estimator, making.unit
    if not model.has_axes:
        if not making.is_calibrated:
            reason = "The features do not vary within classes, so this recipe has no axes."
        elif model.setting.accuracy is None:
            reason = "No class has two training specimens, so no axis can be checked."
        else:
            reason = "No axis separates the classes better than chance out of fold."
        yield f"{reason} Prediction follows the class sizes, and there is no map to draw."
    if sample.split_column:
        shared = sample.specimens_on_both_sides
        yield (
            f"The split column “{sample.split_column}” puts {count(shared, 'specimen')} on both "
            f"sides{', so the scores are optimistic' if shared else ''}."
        )
    if unit != SDS:
        yield f"Distances are in {unit}, not in within-class SDs: compare only their pattern."
    elif not making.is_calibrated:
        yield (
            "This recipe keeps every axis and takes its unit from the training images, so noise "
            "can look like distance on the map and between centroids."
        )
    kept = {relation.name for relation in sample.relations}
    if lost := [name for name in sample.all_relations if name not in kept]:
        yield f"Left out, since it relates no two of this run's classes: {some_of(lost)}."
    if making.chose_on_test_images:
        yield "The layer has the least corrected shift on test images, so scores are optimistic."
    if len(sample.test) > MAX_PAIRED_IMAGES:
        yield f"Image confusion is estimated from a random {MAX_PAIRED_IMAGES:,} test images."
    if scores.axes and estimator.temperature_ is None:
        yield "With no folds, probabilities (but no score) are calibrated on the test images."
    if estimator.remark_:
        yield estimator.remark_
    spread = scores.within_class_sd
    if unit == SDS and spread is not None and not _SOUND_UNIT[0] <= spread <= _SOUND_UNIT[1]:
        yield f"Held-out images have a within-class SD of {spread:.2f}, so the unit is only rough."
    elif unit == SDS and (least := scores.least_line_sd) and (most := scores.most_line_sd):
        is_known = (
            sample.test["group"].nunique() - sample.test["class"].nunique() >= _ENOUGH_FOR_LINES
        )
        if is_known and not _SOUND_UNIT[0] <= least <= most <= _SOUND_UNIT[1]:
            yield (
                f"On the lines between classes, held-out images have SDs of {least:.2f} to "
                f"{most:.2f}, so the map's unit is only rough in some directions."
            )
    if wants_svm and scores.axes and scores.svm_accuracy is None:
        yield "The SVM is left out, since with so many classes and axes it would take too long."
    if singles := sample.single_specimen_classes:
        yield f"Of one specimen, and so with distances that are only rough: {some_of(singles)}."
    if untested := sample.untested_classes:
        yield f"Trained, but with no test images and so no held-out score: {some_of(untested)}."
    if untrained := sample.untrained_classes:
        yield f"With no training images, and so always counted as missed: {some_of(untrained)}."
    if unlabelled := int((sample.points["split"] == "unlabelled").sum()):
        yield f"Placed, but neither trained on nor scored: {count(unlabelled, 'unlabelled image')}."


def preparation_notes(preparation: Preparation, sample: Sample) -> Iterator[str]:
    """Which images were not cut out."""
    why_whole = preparation.guide.habits.why_whole
    if preparation.prepared is None:
        yield f"The images were left whole, since {why_whole}."
        return
    is_whole = preparation.prepared.photographs["route"] == "whole"
    if files := sample.points["file"][is_whole].tolist():
        yield (
            f"Left whole, and so measured with the background: {count(len(files), 'image')} "
            f"({some_of(files)}). See the outlines on the dataset's page."
        )
