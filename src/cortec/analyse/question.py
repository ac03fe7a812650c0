"""What an analyst asks, checked against the schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError, quoted
from cortec.model.where import Where, find, group, named_axis
from cortec.schema.analysis import Analysis, parse_analysis
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.resolve import Layout

Kind = Literal["share", "mean", "quantile", "total", "regress"]

_MOST_ESTIMATES = 2_000


@dataclass(frozen=True, eq=False)
class Question:
    kind: Kind
    names: tuple[str, ...]
    """The columns, bands or derived columns that are summarised."""
    by: Axes
    where: tuple[tuple[Axis, NDArray[np.bool_]], ...]
    level: float = 0.0
    analysis: Analysis | None = None

    @classmethod
    def of(
        cls, layout: Layout, asked: Mapping[Kind, object], by: Sequence[str], where: Where
    ) -> "Question":
        """`asked` holds the one kind of estimate that is wanted, with what it is wanted of."""
        if len(asked) != 1:
            raise CortecError("Ask for one of --share, --mean, --quantile, --total and --regress.")
        ((kind, subject),) = asked.items()
        groups = tuple(dict.fromkeys(named_axis(layout, name) for name in by))
        level, analysis, known = 0.0, None, [*layout.named, *layout.derived]
        if kind == "quantile":
            subject, level = _quantile(subject)
        if kind == "regress":
            try:
                analysis = parse_analysis(str(subject), [*known, *layout.elsewhere])
            except ValueError as error:
                raise CortecError(str(error)) from None
            names = [n if n in known else named_axis(layout, n).name for n in analysis.names]
        elif kind != "share" and (place := find(known, str(subject).strip())) is not None:
            names = [known[place]]
        else:
            names = [named_axis(layout, subject).name]
        if kind in ("mean", "quantile") and not is_number(layout, names[0]):
            raise CortecError(f"{quoted(names[0])} is not a number. Ask for its --share.")
        values = (
            layout.named[names[0]].size
            if kind in ("share", "total") and names[0] in layout.named
            else 1
        )
        if cell_count(groups) * max(values, len(names)) > _MOST_ESTIMATES:
            raise CortecError(f"That is over {_MOST_ESTIMATES:,} estimates. Use bands, or --where.")
        return cls(kind, tuple(names), groups, tuple(group(layout, where)), level, analysis)


def is_number(layout: Layout, name: str) -> bool:
    return name in layout.derived or (
        name in layout.names and bool(layout.columns[layout.names.index(name)].spans)
    )


def sources(layout: Layout, name: str) -> set[int]:
    """The counted columns that a value comes from."""
    if name in layout.derived:
        return set().union(*(sources(layout, own) for own in layout.formulas[name].operands))
    index = layout.named[name].column
    base = layout.columns[index].after if name in layout.names else None
    return {index, *(sources(layout, base) if base else ())}


def _quantile(subject: object) -> tuple[object, float]:
    if isinstance(subject, Mapping) and len(subject) == 1:
        (subject,) = subject.items()
    elif isinstance(subject, str):
        subject = subject.rsplit("=", 1)
    try:
        if isinstance(subject, Sequence) and len(subject) == 2 and 0 < float(subject[1]) < 1:
            return subject[0], float(subject[1])
    except (TypeError, ValueError):
        pass
    raise CortecError("A quantile is a column and a share between 0 and 1, such as age=0.5.")
