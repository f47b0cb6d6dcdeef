"""Whether a column, such as the photographer, goes with class from specimen to specimen."""

import numpy as np
import pandas as pd

from cnnlda_app.data.labels import UNLABELLED, column, tidy
from cnnlda_app.data.number_formats import with_plain_numbers, without_missing_codes
from cnnlda_app.data.numbers import as_numbers, is_numeric
from cnnlda_app.results.findings import LEVEL, Finding, as_p
from cnnlda_app.runs.store import Run
from cnnlda_app.stats.association import association_test
from cnnlda_app.util.text import count

_STRONG = 0.09  # τ is φ² in a table of two by two, where a φ of 0.3 is a medium effect
_BANDS = 5  # into which a column of many numbers is cut
_MAX_NAMED_CLASSES = 3


def confounding_finding(run: Run, name: str) -> Finding:
    """A specimen counts once, however many images, classes or values it has."""
    values = _levels(run.metadata, name)
    question = f"Is {values.name} confounded with class?"
    rows = run.points[["group", "class"]].assign(value=values).drop_duplicates()
    rows = rows[(rows["value"] != "") & (rows["class"] != UNLABELLED)]
    if rows["class"].nunique() < 2 or rows["value"].nunique() < 2:
        sentence = f"{values.name} does not vary among the classes' specimens."
        return Finding(question=question, sentence=sentence)
    if rows["value"].nunique() - 1 > 0.9 * len(rows.drop_duplicates(["group", "value"])):
        sentence = f"{values.name} differs for nearly every specimen, so it cannot be tested."
        return Finding(question=question, sentence=sentence)

    specimens, classes = pd.factorize(rows["group"])[0], pd.factorize(rows["class"])[0]
    codes, levels = pd.factorize(rows["value"])
    found = association_test(specimens, classes, codes, np.random.default_rng(run.record.spec.seed))
    if found.p_value > LEVEL:
        verdict = "is not clearly tied to class"
    elif found.tau < _STRONG:
        verdict = "is weakly tied to class"
    else:
        verdict = "is confounded with class, so distances may reflect it"
    sentence = (
        f"{values.name} {verdict} (Goodman and Kruskal's τ = {found.tau:.2f}, adjusted for chance, "
        f"over {count(rows['group'].nunique(), 'specimen')}, {as_p(found.p_value)})."
    )
    stands_out = min(found.p_value, found.driver_p_value) <= LEVEL
    if stands_out and (unevenness := _unevenness(rows, levels[found.driver])):
        sentence += f" {unevenness}"
    return Finding(question=question, sentence=sentence, effect=found.tau, p_value=found.p_value)


def _levels(metadata: pd.DataFrame, name: str) -> pd.Series:
    """The column's values, or their bands if they are many numbers. A missing one is blank."""
    values = tidy(column(metadata, name))
    if not is_numeric(values) or values.nunique() <= _BANDS * 2:
        return values
    plain, _ = with_plain_numbers(metadata, [values.name])
    known, _ = without_missing_codes(plain, [values.name])
    numbers = as_numbers(known[values.name])
    bands = numbers.groupby(pd.qcut(numbers, _BANDS, labels=False, duplicates="drop"))
    low, high = (bands.transform(end).map("{:.10g}".format) for end in ("min", "max"))
    return (low + " to " + high).where(numbers.notna(), "").rename(values.name)


def _unevenness(rows: pd.DataFrame, level: str) -> str | None:
    """A sentence on the classes that have most above their share of a value, if any has."""
    has_level = (rows["value"] == level).groupby([rows["class"], rows["group"]]).any()
    surplus = (has_level - has_level.mean()).groupby("class").sum()
    names = list(surplus[surplus > 1e-9].nlargest(_MAX_NAMED_CLASSES).index)
    if not names:
        return None

    def share(part: pd.DataFrame) -> str:
        with_level = part["group"][part["value"] == level].nunique()
        return f"{with_level:,} of {count(part['group'].nunique(), 'specimen')}"

    is_named = rows["class"].isin(names)
    return (
        f"The most uneven value is “{level}”: {share(rows[is_named])} in {', '.join(names)}, "
        f"against {share(rows[~is_named])} in other classes."
    )
