"""The words that go with a run: its methods paragraph, its citations and its command."""

import shlex

from cnnlda_app.catalogue import BUILTIN_DATASETS, SDS
from cnnlda_app.results.class_distances import (
    CROSS_VALIDATED,
    PAIRWISE,
    PLAIN,
    uses_every_specimen,
    with_too_few,
)
from cnnlda_app.runs.photography import Photography
from cnnlda_app.runs.records import RunRecord
from cnnlda_app.runs.store import Run
from cnnlda_app.util.text import count, flag, some_of

_FROM_EVERY_SPECIMEN = (
    "Distances between classes used every specimen, training and test. From the squared distance "
    "between two class means we subtracted its expected sampling noise, estimated by leaving out "
    "specimens in turn."
)
_IN_OWN_SDS = (
    "The metric was the inverse of the ridge-regularised within-class covariance, and each "
    "distance was expressed in the standard deviation of left-out specimens on that pair's line."
)
_DISTANCES = {
    CROSS_VALIDATED: (
        "Squared distances between classes were cross-validated, as the product of the difference "
        "between two centroids with the difference among specimens that the fit had not seen. "
        "Their intervals, and branch support, came from resampling specimens."
    ),
    PLAIN: "Distances between classes were those between their training centroids.",
    PAIRWISE: "Distances between classes were the means over pairs of held-out images.",
}


def rerun_command(run: RunRecord, dataset_name: str) -> str:
    """The command that repeats a run. It pins the options whose defaults vary or have changed."""
    options = run.spec.model_dump(exclude_defaults=True, exclude={"dataset", "device"})
    options |= {"network": run.spec.network, "seed": run.spec.seed, "precision": run.precision}
    options["prepare"] = run.spec.prepare
    words = ["cnnlda", "run", dataset_name]
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(f"--{flag(name)}" if value else f"--no-{flag(name)}")
        elif name == "input_size":
            words += [f"--{flag(name)}", "{}x{}".format(*value)]
        else:
            for each in value if isinstance(value, tuple) else [value]:
                words += [f"--{flag(name)}", str(each)]
    return shlex.join(words)


def methods_paragraph(run: Run, distance: str) -> str:
    """How the run was made, in sentences to adapt for a manuscript."""
    record, spec = run.record, run.record.spec
    making, labelled = record.making, run.points.query("split != 'unlabelled'")
    split = (
        f"by the column “{record.split_column}”"
        if record.split_column
        else f"at random within classes (seed {spec.seed})"
    )
    source = (
        f"the layer {record.layer.name} of {making.network_title}"
        if making.is_trained
        else f"{making.network_title} ({record.layer.name})"
    )
    specimens = count(labelled["group"].nunique(), "specimen")
    sentences = [
        f"We analysed {count(len(labelled), 'image')} of {specimens} "
        f"in {labelled['class'].nunique()} classes with cnnlda {record.versions['cnnlda']}.",
    ]
    if spec.only or spec.without:
        sentences.append(f"They were the subset {spec.subject}.")
    sentences += _preparation_sentences(record)
    if spec.shifts:
        sentences.append("Each training image was also shifted by up to two pixels, in nine ways.")
    if spec.adjust:
        sentences.append(
            f"Features were adjusted for {' and '.join(spec.adjust)} by an analysis of covariance "
            "within classes: of the training images for scores, and of all specimens for distances "
            "that use them all."
        )
    if spec.shuffle:
        sentences.append("Labels were shuffled among specimens, as a control.")
    sentences += [
        f"Training and test images were divided {split}, with "
        f"{count(record.specimens_on_both_sides, 'specimen')} on both sides.",
        f"Features came from {source}, and were reduced by the method “{making.method_title}”:",
        record.recipe,
    ]
    if making.chose_on_test_images:
        sentences.append(
            "The layer with the least corrected centroid shift on the test images was taken."
        )
    elif record.reason:
        sentences.append(record.reason)
    if record.setting.delta and not spec.delta and len(record.search) > 1:
        sentences.append("Kernel parameters came from a two-fold grid search.")
    if record.unit == SDS and making.is_calibrated:
        sentences.append(_axes_sentence(record))
    sentences += _distance_sentences(run, distance)
    sentences.append("Intervals of scores came from resampling specimens.")
    if run.scores.axes and record.relations:
        sentences.append("Tests permuted classes, and used the cross-validated squared distances.")
    if record.photography:
        sentences += _photography_sentences(record.photography)
    return " ".join(sentences)


def _preparation_sentences(record: RunRecord) -> list[str]:
    if not record.framing:
        return []
    if record.framing.background == "blank":
        return ["Plain backgrounds were blanked."]
    if not (prepared := record.prepared):
        return ["Images were used whole, with any background."]
    routes = {
        "a supplied mask": prepared.given,
        "a plain background": prepared.plain,
        "DINOv2 features (Oquab et al. 2023), with edges from the background or from GrabCut "
        "(Rother et al. 2004)": prepared.network,
    }
    treatments = {
        "left whole": prepared.whole,
        "corrected by hand": prepared.corrected,
        "corrected for a colour cast": prepared.colour_corrected,
        "averaged over several orientations": prepared.averaged_over_poses,
    }
    sources = "; ".join(f"in {count(n, 'image')} from {route}" for route, n in routes.items() if n)
    sentences = ["Without the use of labels, each organism was cut out, oriented and scaled."]
    if sources:
        sentences.append(f"Its outline came {sources}.")
    if treated := [
        f"{n:,} {'was' if n == 1 else 'were'} {how}" for how, n in treatments.items() if n
    ]:
        sentences.append(f"Of the images, {', '.join(treated)}.")
    return sentences


def _photography_sentences(found: Photography) -> list[str]:
    sources = "the files' camera, date, exposure, size and colour mode"
    if found.has_background:
        sources = f"the colour and texture of the background, and from {sources}"
    return [
        f"As a control for photography, {count(found.images, 'image')} were classified on the same "
        f"split from {sources}.",
        found.figures,
    ]


def _axes_sentence(record: RunRecord) -> str:
    if not record.scores.axes and record.setting.accuracy is None:
        return "No class had two training specimens, so no axis could be checked."
    if not record.scores.axes:
        return "No axis separated the classes better than chance."
    if not record.results_version:
        return (
            "Axes that did not separate classes out of fold were dropped, and the rest were scaled "
            "by one factor, so that the mean out-of-fold within-class variance was 1."
        )
    return (
        "The first axis had to pass a permutation test of specimens, and later ones to separate "
        "classes out of fold. Each was scaled by its out-of-fold within-class standard deviation."
    )


def _distance_sentences(run: Run, distance: str) -> list[str]:
    if distance != CROSS_VALIDATED:
        return [_DISTANCES[distance]] if run.scores.axes else []
    if not uses_every_specimen(run):
        return _held_out_sentences(run) if run.scores.axes else []
    sentences = [_FROM_EVERY_SPECIMEN]
    if few := with_too_few(run):
        sentences.append(f"Classes of one specimen were given the pooled noise: {some_of(few)}.")
    if untrained := sorted(
        set(run.points.query("split == 'test'")["class"]) - {*run.record.classes}
    ):
        sentences.append(f"Classes with no training images had no distances: {some_of(untrained)}.")
    if run.record.unit == SDS:
        sentences.append(_IN_OWN_SDS)
    sentences.append("Intervals came from a Gaussian approximation to that noise.")
    if run.scores.axes:
        sentences.append("Branch support came from redrawing it.")
    return sentences


def _held_out_sentences(run: Run) -> list[str]:
    sentences = [_DISTANCES[CROSS_VALIDATED]]
    if few := with_too_few(run):
        sentences.append(
            "Classes with under two such specimens had the plain distances between training "
            f"centroids, with no interval: {some_of(few)}."
        )
    return sentences


def citations(run: RunRecord) -> list[str]:
    """The method, the weights and the data."""
    cited = [
        "Method: “Supervised dimensionality reduction by a Linear Discriminant Analysis on "
        "pre-trained CNN features”; code at https://gitlab.com/polavieja_lab/cnn-lda.",
    ]
    if run.setting.delta:
        cited.append(
            "Kernel methods: K. Kempfert (2017), “Nonlinear Dimension Reduction Using Kernel "
            "Representations”, University of North Carolina Wilmington."
        )
    if run.prepared and run.prepared.network:
        cited += [
            "Finding organisms: M. Oquab et al. (2023), “DINOv2: Learning Robust Visual Features "
            "without Supervision”, arXiv:2304.07193.",
            "Their edges: C. Rother, V. Kolmogorov and A. Blake (2004), “‘GrabCut’: interactive "
            "foreground extraction using iterated graph cuts”, ACM Transactions on Graphics 23.",
        ]
    if run.weights_source:
        cited.append(f"Weights: {run.weights_source} (SHA-256 {run.weights_sha256}).")
    if builtin := BUILTIN_DATASETS.get(run.dataset_id):
        cited.append(f"Data: {builtin.credit}")
    software = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    return [*cited, f"Software: {software}."]
