"""Networks, methods and built-in datasets, described as data for menus, help and tests."""

from dataclasses import dataclass
from typing import Any, Literal

from cnnlda_app.errors import unknown_name

TIMM_PREFIX = "timm/"
SDS, OWN_UNITS = "within-class SDs", "arbitrary units"
COLUMNS = "columns"  # the network of a table of numbers


@dataclass(frozen=True, kw_only=True)
class Network:
    """A source of features.

    Attributes:
        hub_copy: A Hugging Face repository that holds the same weights as torchvision.
        least_side: Smaller images are enlarged to this many pixels.
        largest_area: Larger images are reduced to about this many pixels.
    """

    name: str
    title: str
    library: Literal["torchvision", "timm", "none", "descriptor", "table"]
    hub_copy: str | None = None
    least_side: int = 32
    largest_area: int = 224 * 224

    @property
    def has_weights(self) -> bool:
        """Whether it was trained."""
        return self.library in ("torchvision", "timm")


@dataclass(frozen=True, kw_only=True)
class Method:
    """A way from features to an embedding.

    Attributes:
        estimator: Its scikit-learn estimator, as "module:Class".
        options: The run options that only some methods take.
        unit: What its distances are measured in.
        paper_features: The widest layer that the paper's recipe gives it.
    """

    name: str
    title: str
    estimator: str
    options: tuple[str, ...] = ()
    unit: str = OWN_UNITS
    paper_features: int = 25_000
    reports_progress: bool = False
    streams: bool = False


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


def _torchvision(name: str, title: str, hub_copy: str | None = None) -> Network:
    return Network(name=name, title=title, library="torchvision", hub_copy=hub_copy)


NETWORKS = {
    network.name: network
    for network in (
        _torchvision("densenet121", "DenseNet-121", "timm/densenet121.tv_in1k"),
        _torchvision("googlenet", "GoogLeNet"),
        _torchvision("mnasnet1_0", "MnasNet 1.0"),
        _torchvision("mobilenet_v2", "MobileNetV2"),
        _torchvision("shufflenet_v2_x1_0", "ShuffleNetV2 1.0"),
        _torchvision("squeezenet1_1", "SqueezeNet 1.1"),
        Network(
            name="pixels",
            title="Raw pixels",
            library="none",
            least_side=1,
            largest_area=64 * 128,
        ),
        Network(name="hog", title="HOG", library="descriptor", largest_area=64 * 128),
        Network(name="lbp", title="LBP", library="descriptor", largest_area=64 * 128),
        Network(name="bif", title="BIF", library="descriptor", largest_area=64 * 128),
        Network(name=COLUMNS, title="Columns of numbers", library="table"),
    )
}


def _method(name: str, title: str, estimator: str, *options: str, **facts: Any) -> Method:
    return Method(
        name=name,
        title=title,
        estimator=f"cnnlda_app.methods.{estimator}",
        options=options,
        **facts,
    )


METHODS = {
    method.name: method
    for method in (
        _method(
            "lda",
            "Shrinkage LDA",
            "lda:ShrinkageLDA",
            "shrinkage",
            unit=SDS,
            paper_features=15_000,
            streams=True,
        ),
        _method("pca-lda", "PCA, then LDA", "pca_lda:PCALDA", "dimensions", unit=SDS, streams=True),
        _method("kpca", "Kernel PCA", "kernel:KPCA", "delta", "dimensions"),
        _method("skpca", "Supervised kernel PCA", "kernel:SKPCA", "delta", "dimensions"),
        _method("kfda", "Kernel Fisher analysis", "kernel:KFDA", "delta", "shrinkage", unit=SDS),
        _method("umap", "Supervised UMAP", "umap:SupervisedUMAP", "dimensions"),
        _method(
            "triplet",
            "Triplet network",
            "triplet:TripletNetwork",
            "dimensions",
            reports_progress=True,
        ),
        _method("as-is", "The features as they are", "base:AsIs"),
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
        return Network(name=name, title=name, library="timm")
    if name not in NETWORKS:
        raise unknown_name("network", name, [*NETWORKS, f"{TIMM_PREFIX}NAME"])
    return NETWORKS[name]
