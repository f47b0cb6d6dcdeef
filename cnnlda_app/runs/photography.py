"""What a run records of its photography."""

from typing import Literal

from cnnlda_app.util.records import Record
from cnnlda_app.util.text import figure

Risk = Literal["low", "possible", "high"]
RISK_TITLES: dict[Risk, str] = {"low": "Low risk", "possible": "Some risk", "high": "At risk"}
FULL_DISTANCE = 6  # SDs: if a network saw backgrounds so unlike, they could explain any distance
MARKED = "differ in photography as much as in looks"
MARKING = (
    f"A pair is marked if its classes {MARKED}, within the run's interval. With whole images, "
    f"{FULL_DISTANCE} SDs in photography are enough."
)


class Recognition(Record):
    """How well the classes of test images are told with the organism taken out.

    Attributes:
        accuracy: From the backgrounds and the files' facts together. Each also has its own
            accuracy and p-value, unless it is the same in all images.
        chance: The share of the largest class, which is the most that guessing earns.
        has_background: False for digits, textures and close-ups.
        telling_facts: Those that go with class.
        images, specimens: How many were measured. Of a large dataset, they are a sample.
    """

    accuracy: float
    chance: float
    has_background: bool
    background_accuracy: float | None
    background_p_value: float | None
    facts_accuracy: float | None
    facts_p_value: float | None
    telling_facts: tuple[str, ...]
    images: int
    specimens: int


class MarkedPair(Record):
    """Two classes, with the run's distance between them and that of their photography."""

    class_a: str
    class_b: str
    looks: float
    photography: float


class Photography(Recognition):
    """With what that means for one run.

    Attributes:
        distance_correlation: Pearson's, of the class distances of the photography with the run's.
            None with two classes, or if either has the same distance for all pairs.
        marked_pairs: How many pairs differ in photography as much as in looks.
        pairs: Up to twenty of those, the furthest apart in looks first.
    """

    distance_correlation: float | None
    correlation_p_value: float | None
    marked_pairs: int
    pairs: tuple[MarkedPair, ...]
    risk: Risk
    sentence: str

    @property
    def scores(self) -> list[tuple[str, float, float, float | None]]:
        """The name, the value, what chance gives and the p-value of each that it has."""
        rows = [
            ("Accuracy without the organism", self.accuracy, self.chance, None),
            (
                "From the backgrounds",
                self.background_accuracy,
                self.chance,
                self.background_p_value,
            ),
            ("From the files' facts", self.facts_accuracy, self.chance, self.facts_p_value),
            ("Correlation of distances", self.distance_correlation, 0, self.correlation_p_value),
        ]
        return [(name, value, chance, p) for name, value, chance, p in rows if value is not None]

    @property
    def figures(self) -> str:
        """Its main scores, in a sentence."""
        text = (
            f"With the organism taken out, accuracy is {figure(self.accuracy)} "
            f"(chance {figure(self.chance)})"
        )
        if self.distance_correlation is None:
            return f"{text}."
        return f"{text}, and distances correlate {self.distance_correlation:.2f} with the run's."
