"""Validating a table against its schema, and counting it exactly."""

from collections.abc import Iterator
from dataclasses import dataclass

from cortec.api.inputs import SchemaLike, as_schema
from cortec.curator.count.engine import Counter, header_of, open_reading
from cortec.limits import MAX_MODEL_CELLS
from cortec.model.possible import check_possible
from cortec.progress import log
from cortec.schema.axis import Axes, cell_count
from cortec.schema.model import layout
from cortec.tables.code.relations import comparing
from cortec.tables.read.header import search
from cortec.tables.read.source import Data, as_source, url_scheme


@dataclass(frozen=True)
class ColumnCheck:
    counts: dict[str, int]
    """The rows counted in each bin, by its label, in the schema's order."""
    clamped: int
    """Values outside the column's edges, among all rows read."""


@dataclass(frozen=True)
class RuleCheck:
    columns: tuple[str, ...]
    rows: int
    """The rows counted that hold the forbidden combination."""


@dataclass(frozen=True)
class Breach:
    column: str
    key: str
    rows: int
    """Among all rows read, those that break this key of the column."""


@dataclass(frozen=True)
class Check:
    """Exact figures, as confidential as the table itself."""

    rows: int
    rows_counted: int
    """The rows within the limit on rows per person: those that a release would count."""
    people: int | None
    """None, as is `people_over_limit`, if the schema names no person."""
    people_over_limit: int | None
    columns: dict[str, ColumnCheck]
    rules: tuple[RuleCheck, ...]
    """One for each `[[forbid]]` rule, in the schema's order."""
    broken: tuple[Breach, ...] = ()
    """One for each `after`, `step` and packed `format`, and each formula that the table holds."""


def check(
    data: Data, schema: SchemaLike, *, engine: str = "local", master: str | None = None
) -> Check:
    """Validate a table against its schema and count it exactly. This spends no budget.

    The result has no noise in it, and is as confidential as the table.

    Args:
        data: A path, a `Source`, or a pandas, Polars, Arrow or Spark frame.
        schema: A schema or a release, or the path of one.
        engine: "local" counts on this machine, and "spark" on a cluster.
        master: The URL of the Spark master.

    Raises:
        CortecError: With every way in which the table does not fit the schema.
    """
    declared = as_schema(schema)
    check_possible(declared)
    plan = layout(declared)
    read = declared
    if declared.derived and not (engine == "spark" and url_scheme(as_source(data).data)):
        held = search(header_of(data, declared), list(declared.derived), "")[0]
        read = comparing(declared, list(held))
    with open_reading(data, read, engine=engine, master=master) as reading:
        histograms = reading.counter.count([(axis,) for axis in plan.axes])
        rules = tuple(_rules(reading.counter, plan.forbidden))
    for number, rule in enumerate(rules, 1):
        if rule.rows:
            log.warning(
                f"forbid, rule {number}: real rows break it ({rule.rows:,}), and no synthetic row "
                "will. Correct the rows, or remove the rule if the combination can occur."
            )
    named = declared.privacy.person is not None
    return Check(
        rows=reading.rows,
        rows_counted=reading.counter.rows,
        people=reading.census.people if named else None,
        people_over_limit=reading.census.over_limit if named else None,
        columns={
            axis.name: ColumnCheck(
                dict(zip(axis.labels, counts.tolist(), strict=True)),
                reading.findings.clamped.get(axis.name, 0),
            )
            for axis, counts in zip(plan.axes, histograms, strict=True)
        },
        rules=rules,
        broken=tuple(Breach(*rule, rows) for rule, rows in reading.findings.broken.items()),
    )


def _rules(counter: Counter, rules: tuple[Axes, ...]) -> Iterator[RuleCheck]:
    # A rule's table doubles with each of its columns, so long rules are counted a few at a time.
    at_once = max(1, MAX_MODEL_CELLS // max(map(cell_count, rules), default=1))
    for start in range(0, len(rules), at_once):
        some = rules[start : start + at_once]
        for axes, counts in zip(some, counter.count(some), strict=True):
            yield RuleCheck(tuple(axis.name for axis in axes), int(counts.flat[-1]))
