"""What a run is asked to do. Each option has its title and its help here, and nowhere else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self, get_args

from pydantic import ConfigDict, Field, field_validator, model_validator

from cnnlda_app.catalogue import METHODS, NETWORKS, find_network
from cnnlda_app.errors import UserError, unknown_name
from cnnlda_app.recipes import DEFAULT, RECIPES, Recipe
from cnnlda_app.util.records import Record

SEED_LIMIT = 2**32
Side = Annotated[int, Field(ge=1, le=512)]


@dataclass(frozen=True)
class Option:
    """How forms, flags and the reference present a field.

    Attributes:
        usual: What happens if it is not given, where the default value does not say so.
        choices: The values that it may take, with their titles.
        example: What its empty field shows, in place of `usual`.
        answers: The titles of yes and of no, if it is one or the other.
    """

    title: str
    help: str
    usual: str = ""
    choices: Mapping[str, str] = field(default_factory=dict, hash=False)
    example: str = ""
    answers: tuple[str, str] = ("Yes", "No")

    @property
    def explanation(self) -> str:
        """Its help, with any choices."""
        return f"{self.help} One of: {', '.join(self.choices)}." if self.choices else self.help


class RunSpec(Record):
    """The options of a run, as plain data. `check` compares them with today's catalogue."""

    dataset: str
    network: Annotated[
        str, Option("Network", f"{', '.join(NETWORKS)}, or timm/NAME for any timm model.")
    ] = "densenet121"
    layer: Annotated[
        str | None,
        Option("Layer", "A module path, such as features.transition2.", "By cross-validation"),
    ] = None
    method: Annotated[
        str,
        Option(
            "Method",
            "How features become an embedding.",
            choices={name: method.title for name, method in METHODS.items()},
        ),
    ] = "lda"
    class_columns: Annotated[
        tuple[str, ...],
        Option("Class columns", "Take the class from these columns, joined.", "The dataset's own"),
    ] = ()
    only: Annotated[
        tuple[str, ...],
        Option(
            "Only images with",
            "COLUMN=VALUE: use only such images. Values of one column are alternatives.",
            "Any value",
        ),
    ] = ()
    without: Annotated[
        tuple[str, ...],
        Option("Without images with", "COLUMN=VALUE: leave such images out.", "No value"),
    ] = ()
    adjust: Annotated[
        tuple[str, ...],
        Option(
            "Adjust for",
            "Take this column's effect out of the features, as estimated within classes.",
            "No column",
        ),
    ] = ()
    preset: Annotated[
        str,
        Option(
            "Recipe",
            "What is done wherever the other options leave a choice.",
            choices={name: recipe.title for name, recipe in RECIPES.items()},
        ),
    ] = DEFAULT.name
    split_column: Annotated[
        str | None,
        Option("Split by column", "A column that says train or test.", "At random, by specimen"),
    ] = None
    test_fraction: Annotated[
        float | None,
        Field(gt=0, lt=1),
        Option(
            "Share of specimens to hold out",
            "The share of each class's specimens to hold out. It overrides an official split.",
            "0.25",
        ),
    ] = None
    seed: Annotated[
        int, Field(ge=0, lt=SEED_LIMIT), Option("Seed", "Seeds the split and the folds.")
    ] = 0
    shuffle: Annotated[
        bool, Option("Shuffled labels", "Shuffle the labels among specimens, as a control.")
    ] = False
    pooling: Annotated[
        str,
        Option(
            "Pooling",
            "auto, flatten, global, or a grid such as 4x8.",
            example="auto, flatten, global or 4x8",
        ),
    ] = "auto"
    shrinkage: Annotated[
        float | None,
        Field(gt=0, lt=1),
        Option("Shrinkage", "Between 0 and 1, as in scikit-learn.", "By cross-validation"),
    ] = None
    delta: Annotated[
        float | None,
        Field(gt=0, lt=1e30),
        Option("Kernel δ", "δ of the kernel exp(-δ‖x - y‖²).", "By a grid search"),
    ] = None
    dimensions: Annotated[
        int | None,
        Field(ge=1, le=4096),
        Option("Dimensions", "Components or dimensions to keep.", "The method chooses"),
    ] = None
    svm: Annotated[
        bool | None,
        Option(
            "Linear SVM",
            "Also score a linear SVM.",
            "For all but LDA",
            answers=("Score it too", "No"),
        ),
    ] = None
    input_size: Annotated[
        tuple[Side, Side] | None,
        Option(
            "Input size",
            "Height x width, such as 64x128, up to 512 a side.",
            "As the images",
            example="auto, or such as 64x128",
        ),
    ] = None
    fit: Annotated[
        str,
        Option(
            "Other shapes",
            "How images of other shapes reach the input size.",
            choices={"pad": "Pad to the input size", "stretch": "Stretch to the input size"},
        ),
    ] = "pad"
    prepare: Annotated[
        str,
        Option(
            "Preparation",
            "Whether to cut out, level and scale each organism. The paper's recipe never does.",
            choices={"auto": "Cut out each organism", "none": "Leave the images alone"},
        ),
    ] = "auto"
    mirror: Annotated[
        bool | None,
        Option(
            "Mirror images",
            "Average each image with its mirror image.",
            "Tried if no layer is named",
            example="Try on the best layer",
            answers=("Average with them", "Never"),
        ),
    ] = None
    shifts: Annotated[
        bool,
        Option(
            "Augmentation",
            "Train on the paper's nine shifts of each image.",
            answers=("The paper's nine shifts", "None"),
        ),
    ] = False
    precision: Annotated[
        str,
        Option(
            "Precision",
            "Of the network: by default bfloat16 on CPUs with instructions for it, else float32.",
            choices={"auto": "Fastest here"} | {n: n for n in ("float32", "bfloat16", "float16")},
        ),
    ] = "auto"
    weights: Annotated[
        str | None,
        Option(
            "Weights file on the server",
            "A state dict, as .safetensors or .pth.",
            "The published weights",
        ),
    ] = None
    device: Annotated[str, Option("Device", "auto, cpu, cuda, cuda:N or mps.")] = "auto"

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build from a user's values, where None means the default; a bad one is a UserError."""
        return super().checked(**values).check()

    def check(self) -> Self:
        """Refuse options that are unknown, or that contradict each other."""
        for name, option in OPTIONS.items():
            if option.choices and getattr(self, name) not in option.choices:
                raise unknown_name(name, getattr(self, name), option.choices)
        if not find_network(self.network).has_weights and self.weights:
            raise UserError(f"“{self.network}” takes no weights.")
        offered = {name for method in METHODS.values() for name in method.options}
        for name in sorted(offered - set(METHODS[self.method].options)):
            if getattr(self, name) is not None:
                raise UserError(f"The method {self.method} takes no {name}.")
        if self.pooling not in ("auto", "flatten", "global"):
            parse_size(self.pooling, "Pooling is auto, flatten, global or a grid such as 4x8")
        if self.split_column and self.test_fraction:
            raise UserError("Give a split column or a share to hold out, but not both.")
        for name, values in self.recipe.fixed_options.items():
            if getattr(self, name) not in values:
                raise UserError(f"The {self.preset} recipe has no {name}: leave it out.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _default_to_usual_network(cls, values: Any) -> Any:
        method = METHODS.get(str(values.get("method"))) if isinstance(values, dict) else None
        if method and method.usual_network:
            return {"network": method.usual_network} | values
        return values

    @field_validator("input_size", mode="before")
    @classmethod
    def _read_size(cls, size: Any) -> Any:
        if not isinstance(size, str):
            return size
        return None if size.strip().lower() == "auto" else parse_size(size)

    @field_validator("class_columns", "only", "without", "adjust", mode="before")
    @classmethod
    def _read_list(cls, given: Any) -> Any:
        """One text is a list of one, and {"View": "dorsal"} is ["View=dorsal"]."""
        if isinstance(given, dict):
            return [
                f"{name}={each}"
                for name, values in given.items()
                for each in cls._read_list(values)
            ]
        return given if isinstance(given, list | tuple) else [str(given)]

    @property
    def recipe(self) -> Recipe:
        """The one that `preset` names."""
        return RECIPES[self.preset]

    @property
    def prepares(self) -> bool:
        """Whether organisms are to be cut out."""
        return self.prepare == "auto" and self.recipe.prepares

    @property
    def subject(self) -> str:
        """The dataset, with any class columns, subset and adjustment that the run chose."""
        parts = [f"by {' and '.join(self.class_columns)}"] if self.class_columns else []
        parts += [*self.only, *(f"not {condition}" for condition in self.without)]
        if self.adjust:
            parts.append(f"adjusted for {' and '.join(self.adjust)}")
        if self.shuffle:
            parts.append("labels shuffled")
        return f"{self.dataset} ({', '.join(parts)})" if parts else self.dataset


class StoredSpec(RunSpec):
    """A stored run's options, which may include some that no longer exist."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="wrap")
    @classmethod
    def _default_to_whole_images(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        """Runs of format 1 have no `prepare`, and took their images whole."""
        return validate({"prepare": "none"} | values if isinstance(values, dict) else values)


OPTIONS: dict[str, Option] = {
    name: note
    for name, info in RunSpec.model_fields.items()
    for note in info.metadata
    if isinstance(note, Option)
}


def value_type(name: str) -> type:
    """What a user gives for an option: a bool, an int, a float, a list of texts, or a text."""
    annotation = RunSpec.model_fields[name].annotation
    if annotation == tuple[str, ...]:
        return list
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in (bool, int, float) if kind in kinds), str)


def default_of(name: str) -> Any:
    """The value of an option that is not given."""
    return RunSpec.model_fields[name].default


def default_in_words(name: str) -> str:
    """What happens if an option is not given."""
    if usual := OPTIONS[name].usual:
        return usual[0].lower() + usual[1:]
    return "off" if default_of(name) is False else str(default_of(name))


def parse_size(
    text: str, rule: str = "A size is height x width, such as 64x128"
) -> tuple[int, int]:
    """Read "64x128" as rows and columns."""
    rows, _, columns = (part.strip() for part in text.lower().replace("×", "x").partition("x"))
    if not (rows.isdecimal() and columns.isdecimal() and int(rows) and int(columns)):
        raise UserError(f"{rule}, not “{text}”.")
    return int(rows), int(columns)
