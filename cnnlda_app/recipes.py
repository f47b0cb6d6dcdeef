"""The two recipes, as data: our default, and the paper's."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What a run does wherever its options leave a choice.

    Attributes:
        parameters: By method, the parameters of its estimator that the recipe fixes.
        fixed_options: The run options that it decides, each with the values that agree with it.
        pooling: What the pooling "auto" means.
        max_features: The widest layer that it takes.
        max_features_by_method: The same, for the methods whose limit differs.
        min_side: Smaller images are enlarged to this, if it is less than the network's own.
        precision: What the precision "auto" means, if not the fastest.
        ranking: The name of the ranking by which it orders runs.
        chooses_on_test_images: Whether that ranking, and not cross-validation, chooses the layer.
        prepares: Whether organisms are cut out, unless the options say not.
        tries_mirror: Whether mirror images are tried on the best layer.
        is_calibrated: Whether axes must replicate, and take their unit, out of fold.
        streams: Whether a method that can fit from sums over the images does so.
        bytes_per_value: Roughly the memory that a fit takes for each of its features' values.
    """

    name: str
    title: str
    parameters: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    fixed_options: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    pooling: str = "auto"
    max_features: int | None = None
    max_features_by_method: Mapping[str, int] = field(default_factory=dict)
    min_side: int | None = None
    precision: str | None = None
    ranking: str = "cross-validation"
    chooses_on_test_images: bool = False
    prepares: bool = True
    tries_mirror: bool = True
    is_calibrated: bool = True
    streams: bool = True
    bytes_per_value: int = 20


_UNSHRUNK = {"shrinkage": 0, "calibrate": False}
DEFAULT = Recipe(name="default", title="Cross-validated (default)")
PAPER = Recipe(
    name="paper",
    title="As in the paper",
    parameters={"lda": _UNSHRUNK, "kfda": _UNSHRUNK, "pca-lda": {"calibrate": False}},
    fixed_options={"shrinkage": (None,), "pooling": ("auto", "flatten")},
    pooling="flatten",
    max_features=25_000,
    max_features_by_method={"lda": 15_000},
    min_side=28,  # MNIST stays at its own size
    precision="float32",
    ranking="corrected-centroid-shift",
    chooses_on_test_images=True,
    prepares=False,
    tries_mirror=False,
    is_calibrated=False,
    streams=False,
    bytes_per_value=50,
)
RECIPES = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}
