"""`cortec.estimate`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from cortec.analyse.answers import Answer, Answers
from cortec.analyse.fitted import FittedTables
from cortec.analyse.question import Asked, Kind, Question, check_level
from cortec.analyse.results import Result
from cortec.api.answers import check_output, write_answers
from cortec.api.inputs import ReleaseLike, as_checked_release
from cortec.api.known import Known, data_of
from cortec.errors import CortecError, quoted
from cortec.files import PathLike
from cortec.model.where import Where, check_where
from cortec.progress import log, measured_step
from cortec.release.model import Release, contents
from cortec.schema.analysis import Family

if TYPE_CHECKING:
    import pandas

    from cortec.tables.read.source import Data

_Names = str | Sequence[str] | None
_Quantile = str | tuple[str, float]
_RATIOS = {"logistic": "odds ratios", "poisson": "rate ratios", "cox": "hazard ratios"}


def estimate(
    release: ReleaseLike,
    *,
    share: _Names = None,
    mean: _Names = None,
    quantile: _Quantile | Sequence[_Quantile] | Mapping[str, float] | None = None,
    total: _Names = None,
    regress: _Names = None,
    family: Family | None = None,
    survival: _Names = None,
    at: float | Sequence[float] = (),
    by: str | Sequence[str] = (),
    where: Where | None = None,
    table: str | None = None,
    level: float = 0.95,
    ratios: bool = False,
    output: PathLike | None = None,
    totals: "Data | None" = None,
) -> "pandas.DataFrame":
    """Estimates with intervals, from a release alone and at no cost in privacy.

    Each kind of question takes one subject or a list. `survival` is "time,event", and gives the
    Kaplan-Meier curve `at` some times. `ratios` gives odds, rate or hazard ratios.
    `output` is a CSV file, or an HTML page that draws the answers.

    The frame has `term`, `by`, `estimate`, `low`, `high`, `measured`, `note`, `standard_error` and
    `question`. An interval is for the population behind the table: it holds sampling error, the
    noise, and what the release leaves unknown. Where it rests on something that was not measured,
    `measured` is false and `note` says what.

    Of related tables, the first that has all the named columns is asked, unless `table` says.

    `totals` is a table of published totals, which the estimates then agree with.
    """
    import pandas

    subjects: dict[Kind, object] = {
        "share": share, "mean": mean, "quantile": quantile, "total": total,
        "regress": regress, "survival": survival,
    }  # fmt: skip
    asked = Asked.each(subjects, by, where, at, family)
    found = results(release, asked, table, level, ratios, output, totals)
    numbers = dict.fromkeys(("estimate", "low", "high", "standard_error"), float)
    return pandas.DataFrame(asdict(one) for result in found for one in result.answers).astype(
        numbers
    )


def results(
    release: ReleaseLike,
    asked: Sequence[Asked],
    table: str | None,
    level: float,
    ratios: bool,
    output: PathLike | None,
    totals: "Data | None" = None,
) -> list[Result]:
    check_level(level)
    if ratios and not any(one.kind == "regress" for one in asked):
        raise CortecError("--ratios goes with a logistic, Poisson or Cox regression.")
    if output is not None:
        check_output(output, release, *data_of(totals))
    loaded = as_checked_release(release)
    questions, found = [_matched(loaded, one, table) for one in asked], []
    tables = FittedTables(loaded, Known.read(loaded.table_schema, None, totals).totals)
    if totals is not None and any(name for name, _ in questions):
        log.warning("Totals are of the people, and answers about a table beneath do not use them.")
    with measured_step("Fitting the model"):
        for name, question in questions:
            answers = Answers(fitted := tables.of(name), question)
            given, ratio = answers.given(level), _RATIOS.get(answers.estimates.model or "")
            if scaled := bool(ratios and ratio and question.kind == "regress"):
                given = [_as_ratio(one, str(ratio)) for one in given]
            found.append(Result(question, fitted.rows.layout.declared, given, level, scaled))
    if ratios and not any(one.ratios for one in found):
        raise CortecError("A linear regression has no --ratios. Its coefficients are differences.")
    if output is not None:
        write_answers(output, loaded, found)
    return found


def _as_ratio(one: Answer, words: str) -> Answer:
    """The standard error is by the delta method, and the interval is that of the log."""
    one = replace(one, question=f"{one.question}, as {words}")
    if one.estimate is None or one.low is None or one.high is None or one.standard_error is None:
        return one
    estimate, low, high = (math.exp(min(x, 600)) for x in (one.estimate, one.low, one.high))
    return replace(
        one, estimate=estimate, low=low, high=high, standard_error=estimate * one.standard_error
    )


def _matched(release: Release, asked: Asked, table: str | None) -> tuple[str | None, Question]:
    """The table beneath that a question is about, if it is not about the top one."""
    check_where(asked.where)
    held, people = contents(release), release.table_schema.name
    layouts = {people: held.layout} | {name: view.layout for name, view in held.views.items()}
    if table not in (None, *layouts):
        raise CortecError(f"The release has no table {quoted(table)}. It has {', '.join(layouts)}.")
    questions, errors = {}, []
    for name in [table] if table else layouts:
        try:
            questions[name] = Question.of(layouts[name], asked)
        except CortecError as error:
            errors.append(error)
    if not questions:
        raise min(errors, key=_is_of_a_name)
    # A table beneath sees the columns above it, but they are not its own.
    name, *others = (
        own for own in questions if own == people or held.views[own].owner not in questions
    )
    if others and name != people:
        tables = " or ".join((name, *others))
        raise CortecError(f"That may be asked of {tables}. Choose with --table.")
    return None if name == people else name, questions[name]


def _is_of_a_name(error: CortecError) -> tuple[bool, bool]:
    """The table that knows the most of a question has the most to say of what is wrong with it."""
    return "no column or band" in str(error), "is a column of the table" in str(error)
