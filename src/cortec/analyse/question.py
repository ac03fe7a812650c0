"""What an analyst asks, checked against the schema."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from cortec import limits
from cortec.errors import CortecError, quoted
from cortec.model.where import Where, find, group, named_axis
from cortec.schema.analysis import Analysis, Family, parse_analysis
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.resolve import Layout
from cortec.schema.variables import (
    check_analysis,
    count_of_terms,
    is_number,
    outcome_levels,
    sources,
)

Kind = Literal["share", "mean", "quantile", "total", "regress", "survival"]

_MOST_ESTIMATES = 2_000  # This limit is for one question, over all its groups and terms.
_MOST_QUESTIONS = 100
_CURVE = 20  # A survival curve is given at up to this many times, unless --at names them.


@dataclass(frozen=True)
class Asked:
    """One question as it was put, before it is matched to a table."""

    kind: Kind
    subject: Any
    by: Sequence[str] = ()
    where: Where | None = None
    at: Sequence[float] = ()
    family: Family | None = None

    @classmethod
    def each(
        cls, subjects: Mapping[Kind, Any], by: Any, where: Where | None, at: Any, family: Any
    ) -> list["Asked"]:
        by = [by] if isinstance(by, str | int) else by
        found = [
            cls(kind, subject, by, where, _times(at), family if kind == "regress" else None)
            for kind, given in subjects.items()
            for subject in _listed(kind, given)
        ]
        kinds = {one.kind for one in found}
        if not 0 < len(found) <= _MOST_QUESTIONS:
            raise CortecError(
                "Ask for one of --share, --mean, --quantile, --total, --regress and --survival, or "
                f"for up to {_MOST_QUESTIONS} of them."
            )
        if family not in (None, *get_args(Family)):
            raise CortecError(
                f"There is no family {quoted(family)}. Choose {', '.join(get_args(Family))}."
            )
        if (found[0].at and "survival" not in kinds) or (family and "regress" not in kinds):
            raise CortecError("--at goes with --survival, and --family with --regress.")
        return found


@dataclass(frozen=True, eq=False)
class Question:
    """One question, with its names resolved to the columns of one table."""

    kind: Kind
    names: tuple[str, ...]
    """The columns, bands or derived columns that are summarised."""
    by: Axes
    where: tuple[tuple[Axis, NDArray[np.bool_]], ...]
    """Each axis that narrows the rows, with which of its bins are wanted."""
    points: tuple[float, ...] = ()
    """A quantile's share, or the times of a survival curve."""
    analysis: Analysis | None = None

    @classmethod
    def of(cls, layout: Layout, asked: Asked) -> "Question":
        kind, subject, known = asked.kind, asked.subject, [*layout.named, *layout.derived]
        groups = tuple(dict.fromkeys(named_axis(layout, name) for name in asked.by))
        points: tuple[float, ...] = ()
        analysis = None
        if kind == "quantile":
            subject, points = _quantile(subject)
        if kind in ("regress", "survival"):
            text = str(subject) if kind == "regress" else _survival(subject)
            analysis = _analysis(layout, text, asked)
            names = analysis.names
            points = _curve(layout, analysis, asked.at) if kind == "survival" else ()
        elif kind != "share" and (place := find(known, str(subject).strip())) is not None:
            names = [known[place]]
        else:
            names = [named_axis(layout, subject).name]
        if kind in ("mean", "quantile") and not is_number(layout, names[0]):
            raise CortecError(f"{quoted(names[0])} is not a number. Ask for its --share.")
        binned = kind in ("share", "total") and names[0] in layout.named
        values = layout.named[names[0]].size if binned else len(points)
        if cell_count(groups) * max(values, len(names)) > _MOST_ESTIMATES:
            raise CortecError(f"That is over {_MOST_ESTIMATES:,} estimates. Use bands, or --where.")
        return cls(
            kind, tuple(names), groups, tuple(group(layout, asked.where or {})), points, analysis
        )

    def valued(self, layout: Layout) -> set[int]:
        """The columns whose values are read, and not only their bins."""
        numbers = (n for n in self.names if self.kind != "share" and is_number(layout, n))
        return {index for name in numbers for index in sources(layout, name)}

    def columns(self, layout: Layout) -> list[int]:
        named = (layout.named[name] for name in self.names if name in layout.named)
        axes = (*named, *self.by, *(axis for axis, _ in self.where))
        return sorted(self.valued(layout).union(axis.column for axis in axes))


def modelled(layout: Layout, analysis: Analysis) -> str:
    """The outcome in words. Of an outcome with two values, it says which one is modelled."""
    levels = outcome_levels(layout, analysis)
    return f"{analysis.outcome.names[0]} = {levels[1]}" if levels else analysis.outcome.label


def check_level(level: float) -> None:
    if not (isinstance(level, Real) and 0.5 <= level <= 0.9999):
        raise CortecError(f"--level is a share from 0.5 to 0.9999, such as 0.9, not {level!r}.")


def _listed(kind: Kind, given: Any) -> Iterator[Any]:
    """The subjects in one argument. A pair such as ("age", 0.5) is one subject, and not two."""
    if isinstance(given, Mapping):
        yield from given.items()
    elif isinstance(given, str) or not np.iterable(given):
        yield from [given] * (given is not None)
    else:
        given = list(given)
        yield from [given] if _is_pair(kind, given) else given


def _is_pair(kind: Kind, given: list[Any]) -> bool:
    mark = {"quantile": "=", "survival": ","}.get(kind)
    if mark is None or len(given) != 2 or not isinstance(given[0], str | int):
        return False
    return mark not in str(given[1]) and (isinstance(given[1], str) or not np.iterable(given[1]))


def _times(at: Any) -> tuple[float, ...]:
    try:
        times = np.asarray(at, np.float64).ravel()
    except (TypeError, ValueError):
        times = np.array([np.nan])
    if not np.isfinite(times).all():
        raise CortecError("--at takes numbers, in the units of the column of times.")
    return tuple(dict.fromkeys(times.tolist()))


def _quantile(subject: object) -> tuple[object, tuple[float]]:
    if isinstance(subject, str):
        subject = subject.rsplit("=", 1)
    try:
        if isinstance(subject, Sequence) and len(subject) == 2 and 0 < float(subject[1]) < 1:
            return subject[0], (float(subject[1]),)
    except (TypeError, ValueError):
        pass
    raise CortecError("A quantile is a column and a share between 0 and 1, such as age=0.5.")


def _survival(subject: Any) -> str:
    names = subject.split(",") if isinstance(subject, str) else np.ravel(subject)
    if len(names) != 2 or any("`" in str(name) or not str(name).strip() for name in names):
        raise CortecError("--survival takes a column of times and one of events: futime,death.")
    return "Surv(`{}`, `{}`) ~ 1".format(*(str(name).strip() for name in names))


def _analysis(layout: Layout, text: str, asked: Asked) -> Analysis:
    try:
        known = [*layout.named, *layout.derived]
        analysis = parse_analysis(text, [*known, *layout.elsewhere], asked.family)
        for name in set(analysis.names) - set(known):
            named_axis(layout, name)  # This raises an error that names the column's table.
        check_analysis(layout, analysis)
    except ValueError as error:
        raise CortecError(str(error)) from None
    if (terms := count_of_terms(layout, analysis)) > limits.MAX_TERMS:
        raise CortecError(
            f"The regression has over {limits.MAX_TERMS} terms. Use bands of its columns."
        )
    if asked.kind == "regress" and not terms:
        raise CortecError(
            "A Cox regression needs a column after the ~. For a curve, use --survival."
        )
    return analysis


def _curve(layout: Layout, analysis: Analysis, at: Sequence[float]) -> tuple[float, ...]:
    """The times that were asked for, or else round ones over the whole of follow-up."""
    assert analysis.time is not None
    name = analysis.time.names[0]
    column = layout.columns[layout.names.index(name)] if name in layout.names else None
    if column is None or column.after or column.each:
        if not at:
            raise CortecError(f"{quoted(name)} has no edges of its own. Give some times with --at.")
        return tuple(at)
    low, high = column.cuts[0], column.cuts[-1]
    if max(at, default=high) > high:
        raise CortecError(f"--at {max(at):g} is past the last edge of {quoted(name)}, {high:g}.")
    least = max((high - low) / _CURVE, 10.0**-column.places)
    step = min(s for k in (1, 2, 5, 10) if (s := k * 10 ** np.floor(np.log10(least))) >= least)
    return tuple(at) or tuple(
        (step * np.arange(low // step + 1, high // step + 1)).round(12).tolist()
    )
