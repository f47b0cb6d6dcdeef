"""Networks, methods and built-in datasets, described as data for menus, help and tests."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cnnlda_app.errors import unknown_name

TIMM_PREFIX = "timm/"
SDS, OWN_UNITS = "within-class SDs", "arbitrary units"
COLUMNS = "columns"  # the network of a table of numbers
AS_GIVEN, STANDARDISED = "as-given", "standardised"  # and its layers
FINDER = "timm/vit_small_patch14_dinov2.lvd142m"  # finds the organism among clutter
_FEATURES = "cnnlda_app.features"


@dataclass(frozen=True, kw_only=True)
class Network:
    """What a run takes its features from. Code is named as "module:name", and imported on use.

    Attributes:
        source: Its kind of `FeatureSource`.
        builder: The function that builds its torch module.
        weights_finder: The function that finds its published weights, if it was trained.
        package: The distribution whose version decides its layers.
        hub_copy: A Hugging Face repository that holds the same weights as torchvision.
        channels: Those that it takes; None for the images' own.
        has_layers: Whether it has several, so that a run must name the one that it used.
        min_side: Smaller images are enlarged to this many pixels.
        max_area: Larger images are reduced to about this many pixels.
    """

    name: str
    title: str
    source: str = f"{_FEATURES}.sources.network:NetworkSource"
    builder: str = ""
    weights_finder: str | None = None
    package: str | None = None
    hub_copy: str | None = None
    channels: int | None = 3
    has_layers: bool = True
    min_side: int = 32
    max_area: int = 224 * 224

    @property
    def has_weights(self) -> bool:
        """Whether it was trained."""
        return self.weights_finder is not None


@dataclass(frozen=True, kw_only=True)
class Method:
    """A way from features to an embedding.

    Attributes:
        estimator: Its scikit-learn estimator, as "module:Class".
        options: The run options that only some methods take, each with its estimator's name for it.
        context: The parameters that a run fills in: device, random_state, grid and progress.
        unit: What its distances are measured in.
        scout: A quicker method, which chooses its pooling and a network's layer for it.
        is_cross_validated: Whether a fit has a log loss by which to compare layers.
        takes_maps: Whether it works on a layer's finest grid, and has no pooling to choose.
        streams: Whether it can fit from sums over the images.
        scores_svm: Whether its runs also score a linear SVM, unless told not to.
        usual_network: The one that it takes if none is named.
    """

    name: str
    title: str
    estimator: str
    options: Mapping[str, str] = field(default_factory=dict)
    context: tuple[str, ...] = ("device", "random_state")
    unit: str = OWN_UNITS
    scout: str | None = "lda"
    is_cross_validated: bool = True
    takes_maps: bool = False
    streams: bool = False
    scores_svm: bool = True
    usual_network: str | None = None

    @property
    def reports_progress(self) -> bool:
        """Whether a fit reports its own progress, and so must run alone."""
        return "progress" in self.context


@dataclass(frozen=True, kw_only=True)
class BuiltinDataset:
    """A dataset that is made, or downloaded, on first use."""

    name: str
    description: str
    credit: str
    image_shapes: tuple[tuple[int, int, int], ...] = ()  # least, median and largest
    download_megabytes: int = 0
    split_columns: tuple[str, ...] = ()
    official_split: str | None = None


def _trained(name: str, title: str, package: str, hub_copy: str | None = None) -> Network:
    finder = "from_hub_copy" if hub_copy else f"from_{package}"
    return Network(
        name=name,
        title=title,
        builder=f"{_FEATURES}.networks:build_{package}",
        weights_finder=f"{_FEATURES}.weights:{finder}",
        package=package,
        hub_copy=hub_copy,
    )


def _descriptor(name: str) -> Network:
    return Network(
        name=name,
        title=name.upper(),
        source=f"{_FEATURES}.sources.network:DescriptorSource",
        builder=f"{_FEATURES}.networks:build_descriptor",
        channels=1,
        max_area=64 * 128,
    )


NETWORKS = {
    network.name: network
    for network in (
        _trained("densenet121", "DenseNet-121", "torchvision", "timm/densenet121.tv_in1k"),
        _trained("googlenet", "GoogLeNet", "torchvision"),
        _trained("mnasnet1_0", "MnasNet 1.0", "torchvision"),
        _trained("mobilenet_v2", "MobileNetV2", "torchvision"),
        _trained("shufflenet_v2_x1_0", "ShuffleNetV2 1.0", "torchvision"),
        _trained("squeezenet1_1", "SqueezeNet 1.1", "torchvision"),
        Network(
            name="pixels",
            title="Raw pixels",
            builder=f"{_FEATURES}.networks:build_pixels",
            channels=None,
            has_layers=False,
            min_side=1,
            max_area=64 * 128,
        ),
        *map(_descriptor, ("hog", "lbp", "bif")),
        Network(
            name=COLUMNS,
            title="Columns of numbers",
            source=f"{_FEATURES}.sources.table:TableSource",
        ),
    )
}


def _method(name: str, title: str, estimator: str, *options: str, **facts: Any) -> Method:
    parameters = {
        option: "n_components" if option == "dimensions" else option for option in options
    }
    path = f"cnnlda_app.methods.{estimator}"
    return Method(name=name, title=title, estimator=path, options=parameters, **facts)


METHODS = {
    method.name: method
    for method in (
        _method(
            "lda",
            "Shrinkage LDA",
            "lda:ShrinkageLDA",
            "shrinkage",
            unit=SDS,
            scout=None,
            streams=True,
            scores_svm=False,
        ),
        _method("pca-lda", "PCA, then LDA", "pca_lda:PCALDA", "dimensions", unit=SDS, streams=True),
        _method("kpca", "Kernel PCA", "kernel:KPCA", "delta", "dimensions"),
        _method("skpca", "Supervised kernel PCA", "kernel:SKPCA", "delta", "dimensions"),
        _method("kfda", "Kernel Fisher analysis", "kernel:KFDA", "delta", "shrinkage", unit=SDS),
        _method(
            "umap",
            "Supervised UMAP",
            "umap:SupervisedUMAP",
            "dimensions",
            context=("random_state",),
        ),
        _method(
            "triplet",
            "Triplet network",
            "triplet:TripletNetwork",
            "dimensions",
            context=("device", "random_state", "grid", "progress"),
            is_cross_validated=False,
            takes_maps=True,
            usual_network="pixels",
        ),
        _method(
            "as-is", "The features as they are", "base:AsIs", context=(), is_cross_validated=False
        ),
    )
}

_TWINS = (
    "Each is split at random between two labels, such as 3 and 13, so accuracy cannot pass about "
    "0.5 and the twins should lie together."
)


def _simulation(name: str, description: str) -> BuiltinDataset:
    credit = "Simulated after slides by K. Kempfert (2017)."
    return BuiltinDataset(name=name, description=description, credit=credit)


BUILTIN_DATASETS = {
    dataset.name: dataset
    for dataset in (
        BuiltinDataset(
            name="digits-20",
            description="Small handwritten digits. " + _TWINS,
            credit="Alpaydin and Kaynak (1998), as shipped with scikit-learn.",
            image_shapes=((8, 8, 1),),
        ),
        BuiltinDataset(
            name="mnist-20",
            description="MNIST's handwritten digits. " + _TWINS,
            credit="MNIST: LeCun, Cortes and Burges.",
            image_shapes=((28, 28, 1),),
            download_megabytes=12,
            official_split="split",
            split_columns=("split",),
        ),
        BuiltinDataset(
            name="heliconius",
            description="Both sides of 1,234 butterflies in 38 mimetic subspecies.",
            credit=(
                "Hoyal Cuthill, Guttenberg, Ledger, Crowther and Huertas (2019), Science Advances "
                "5(8) eaaw4967, doi:10.5061/dryad.2hp1978; specimens of the Natural History "
                "Museum, London; copies by the Imageomics Institute."
            ),
            image_shapes=((64, 78, 3), (64, 117, 3), (64, 157, 3)),
            download_megabytes=38,
            split_columns=("split",),
        ),
        _simulation("three-rings", "Three rings about one centre, which no line separates."),
        _simulation("wine-chocolate", "A ball of wine in a shell of chocolate."),
        _simulation("swiss-roll", "A rolled sheet, cut into four along its length."),
    )
}


def find_network(name: str) -> Network:
    """A catalogue entry, or the description of any timm model."""
    if name.startswith(TIMM_PREFIX):
        return _trained(name, name, "timm")
    if name not in NETWORKS:
        raise unknown_name("network", name, [*NETWORKS, f"{TIMM_PREFIX}NAME"])
    return NETWORKS[name]
