"""`cortec.estimate`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from cortec.analyse.answers import Answer, Answers
from cortec.analyse.question import Kind, Question
from cortec.analyse.standin import StandIn
from cortec.api.inputs import ReleaseLike, as_checked_release
from cortec.errors import CortecError, quoted
from cortec.model.denoise.merge import merge, positive
from cortec.model.fit import fit_family, fit_sample, of_population
from cortec.model.numeric import ratio
from cortec.model.weighting import weighted_tables
from cortec.model.where import Where, check_where
from cortec.progress import measured_step
from cortec.release.measurement import Measurement
from cortec.release.model import Release, contents
from cortec.schema.amount import Amount
from cortec.schema.resolve import Layout

if TYPE_CHECKING:
    import pandas


def estimate(
    release: ReleaseLike,
    *,
    share: str | None = None,
    mean: str | None = None,
    quantile: str | tuple[str, float] | Mapping[str, float] | None = None,
    total: str | None = None,
    regress: str | None = None,
    by: str | Sequence[str] = (),
    where: Where | None = None,
    table: str | None = None,
) -> "pandas.DataFrame":
    """One kind of estimate with 95% intervals, from a release alone and at no cost in privacy.

    The frame has `term`, `by`, `estimate`, `low`, `high`, `measured` and `note`. An interval is for
    the population behind the table: it holds sampling error, the noise, and what the release
    leaves unknown. `measured` is false where it rests on dependence that was not measured.

    Of related tables, the first that has all the named columns is asked, unless `table` says.
    """
    import pandas

    asked: dict[Kind, object] = {
        "share": share, "mean": mean, "quantile": quantile, "total": total, "regress": regress
    }  # fmt: skip
    found, _ = answers(as_checked_release(release), asked, by, where, table)
    numbers = dict.fromkeys(("estimate", "low", "high"), float)
    return pandas.DataFrame(map(asdict, found)).astype(numbers)


def answers(
    release: Release,
    asked: Mapping[Kind, object],
    by: str | Sequence[str],
    where: Where | None,
    table: str | None,
) -> tuple[list[Answer], Layout]:
    check_where(where)
    given = {kind: subject for kind, subject in asked.items() if subject is not None}
    held, people = contents(release), release.table_schema.name
    layouts = {people: held.layout} | {name: view.layout for name, view in held.views.items()}
    if table not in (None, *layouts):
        raise CortecError(f"The release has no table {quoted(table)}. It has {', '.join(layouts)}.")
    questions, errors = {}, []
    for name in [table] if table else layouts:
        try:
            questions[name] = Question.of(
                layouts[name], given, [by] if isinstance(by, str | int) else by, where or {}
            )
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
    with measured_step("Fitting the model"):
        basis = stand_in(release) if name == people else _beneath(release, name)
        return Answers(*basis, questions[name]).given(), layouts[name]


def _is_of_a_name(error: CortecError) -> tuple[bool, bool]:
    """The table that knows the most of a question has the most to say of what is wrong with it."""
    return "no column or band" in str(error), "is a column of the table" in str(error)


def stand_in(release: Release) -> tuple[StandIn, Sequence[Measurement]]:
    held = contents(release)
    measured = held.measured(None)
    return StandIn.drawn(fit_sample(release), measured.layout, held.rows), measured.tables


def _beneath(release: Release, name: str) -> tuple[StandIn, Sequence[Measurement]]:
    held, people = contents(release), fit_sample(release)
    view, measured = held.views[name], held.measured(name)
    rows = StandIn.beneath(fit_family(release, people, [name]), name, measured.layout)
    if (weight := held.layout.weight) is not None:
        classes, population = (
            people.layout.over((held.layout.axes[weight],)),
            of_population(release, people),
        )
        means = ratio(
            population.people * population.table(classes), held.rows * people.table(classes)
        )
        total = merge((), weighted_tables(held.measured(None)))
        error = float(total.variance[0] ** 0.5 / positive(total)[0])
        rows = replace(rows, class_weights=means, weight_error=error)
    # A table of people by their number of rows is one of first rows, but for those who have none.
    position, sizes = (view.layout.axes[index] for index in (view.position, view.rows))
    first, counted = Amount.of((position,), np.eye(position.size, dtype=np.int64)[0]), []
    for table in () if view.parent else held.measured(None).on(held.layout).counts():
        if table.axes[:1] == (sizes,):
            own = table.summed((sizes,))
            counted.append(replace(own, counts=np.append(0, own.counts[1:]), amount=first))
    return rows, [*measured.tables, *counted]
