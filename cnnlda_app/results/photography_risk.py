"""Say whether photography puts a run's result at risk, and what to do."""

from dataclasses import dataclass

from cnnlda_app.results.findings import LEVEL
from cnnlda_app.runs.photography import RISK_TITLES, Recognition, Risk
from cnnlda_app.util.text import count

_STRONG_CORRELATION = 0.5
_STRONG_SHARE = 0.5  # of the run's gain in accuracy over chance
_SMALL_DISTANCE = 2  # SDs
_FEW_SPECIMENS = 8  # with fewer, the tests can hardly find anything
_REMEDY = "photograph some specimens of each class in one sitting, and run those"


@dataclass(frozen=True)
class Comparison:
    """A run, as held against its photography.

    Attributes:
        widest_distance: Between two of its classes, if its unit is the within-class SD.
        agreement: The correlation of the two sets of distances, and its p-value.
    """

    saw_backgrounds: bool
    tried_to_prepare: bool
    finds_difference: bool
    accuracy: float
    widest_distance: float | None
    marked_pairs: int
    agreement: tuple[float, float] | None


def tells_class(found: Recognition) -> bool:
    """Whether the backgrounds or the files' facts do, beyond chance."""
    return _is_clear(found.background_p_value) or _is_clear(found.facts_p_value)


def judge(found: Recognition, run: Comparison) -> tuple[Risk, str]:
    """The risk, and one sentence that starts with its title."""
    risk, reason = _judge_telling(found, run) if tells_class(found) else _judge_silent(found)
    return risk, f"{RISK_TITLES[risk]}: {reason}."


def _judge_silent(found: Recognition) -> tuple[Risk, str]:
    varies = found.background_p_value is not None or found.facts_p_value is not None
    if varies and found.specimens < _FEW_SPECIMENS:
        return "possible", (
            f"the photography varies, and {found.specimens} specimens are too few to tell whether "
            "it goes with class, so check that by eye"
        )
    if not found.has_background:
        return "low", (
            "the files' facts do not tell the class, but these images have no background, so "
            "their lighting could not be checked"
        )
    if found.background_p_value is None:
        return "low", "the backgrounds are all alike, and the files' facts do not tell the class"
    return "low", "neither the backgrounds nor the files' facts tell the class beyond chance"


def _judge_telling(found: Recognition, run: Comparison) -> tuple[Risk, str]:
    tell = f"{_subject(found)} tell the class"
    if not run.finds_difference:
        return "low", f"{tell}, but the run finds no difference for them to explain"

    correlation, p_value = run.agreement or (0, 1)
    is_similar = correlation >= _STRONG_CORRELATION
    agrees = is_similar and p_value <= LEVEL
    gain = found.accuracy - found.chance
    is_strong = bool(run.marked_pairs) or gain >= _STRONG_SHARE * (run.accuracy - found.chance)
    if not is_strong and not agrees:
        return "low", f"{tell}, but far less well than the run does, and explain none of its pairs"
    if not is_strong:
        return "possible", f"{tell} only weakly, but the run's distances follow theirs: {_REMEDY}"
    if run.saw_backgrounds and _is_clear(found.background_p_value):
        remedy = "give the images masks" if run.tried_to_prepare else "cut out each organism"
        return (
            "high",
            f"the backgrounds tell the class and the network saw them, so {remedy} and run again",
        )
    if run.widest_distance is not None and run.widest_distance < _SMALL_DISTANCE:
        return "possible", (
            f"{tell} and no two classes lie {_SMALL_DISTANCE} SDs apart, which light and lens "
            "alone can cause, so do not take these distances for real differences"
        )
    if agrees:
        return "high", (
            f"{tell} and the run's distances follow theirs, so light and lens may be what it "
            f"measures: {_REMEDY}"
        )
    remains = f"{tell}, so light and lens may remain in the organisms"
    if run.agreement is None or is_similar:
        return "possible", f"{remains}, and these distances cannot rule that out: {_REMEDY}"
    advice = "trust their pattern more than their size"
    if run.marked_pairs:
        advice = f"take care with the {count(run.marked_pairs, 'marked pair')} of classes"
    return "possible", f"{remains}, but the run's distances do not follow theirs: {advice}"


def _subject(found: Recognition) -> str:
    subjects = ["the backgrounds"] if _is_clear(found.background_p_value) else []
    if _is_clear(found.facts_p_value):
        named = f" ({', '.join(found.telling_facts)})" if found.telling_facts else ""
        subjects.append(f"the files' facts{named}")
    return " and ".join(subjects)


def _is_clear(p_value: float | None) -> bool:
    return p_value is not None and p_value <= LEVEL
