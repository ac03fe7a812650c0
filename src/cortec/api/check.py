"""Validating a table against its schema, and counting it exactly."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from cortec.api.inputs import SchemaLike, as_schema, as_tables
from cortec.curator.count.counter import Census, Reading
from cortec.curator.count.engine import open_reading, open_related
from cortec.curator.count.forbidden import breaking_rows
from cortec.model.tree.possible import check_possible
from cortec.schema.axis import Axes
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.schema.views import views
from cortec.tables.code.extras import ROUND_WEIGHTS
from cortec.tables.code.relations import comparing
from cortec.tables.read.header import search
from cortec.tables.read.related import Related, Tables, header_of
from cortec.tables.read.source import Data, as_source, url_scheme

_MOST_LOST = 0.4  # a `max` that loses more of the weight is no choice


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
    """The rows that break this key of the column. Between rows, only those that count."""


@dataclass(frozen=True)
class WeightCheck:
    max: float
    lost: float
    """The share of all weight that lies above it."""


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
    """One for each rule on values, such as `at_most` or `unique`, and each formula in the table."""
    weights: tuple[WeightCheck, ...] = ()
    """For a survey, what each round choice of `weight.max` would do."""
    related: dict[str, "Check"] = field(default_factory=dict)
    """Each table beneath the people."""
    orphans: int = 0
    """In such a table, the rows whose key is not in the table above. They are left out."""
    conflicts: int = 0
    """In the table of people, the keys whose rows disagree, and beneath them the rows that
    repeat a `key`. One row of each key counts."""


def check(
    data: Tables,
    schema: SchemaLike,
    *,
    engine: str = "local",
    master: str | None = None,
    related: Related = None,
) -> Check:
    """Validate a table against its schema and count it exactly. This spends no budget.

    The result has no noise in it, and is as confidential as the table.

    Args:
        data: A path, a `Source`, or a pandas, Polars, Arrow or Spark frame.
        schema: A schema or a release, or the path of one.
        engine: "local" counts on this machine, and "spark" on a cluster.
        master: The URL of the Spark master.
        related: The tables beneath the people, by name.

    Raises:
        CortecError: With every way in which the table does not fit the schema.
    """
    declared = as_schema(schema)
    check_possible(declared)
    tables = as_tables(data, related, declared)
    if not isinstance(tables, dict):
        with open_reading(
            tables, _with_derived(tables, declared, engine), engine=engine, master=master
        ) as reading:
            plan, census = layout(declared), reading.census if declared.privacy.person else None
            return _checked(reading, plan, plan.axes, census)
    parts, found = views(declared), {}
    with open_related(tables, parts, engine=engine, master=master) as readings:
        for name, reading in readings.items():
            view, census = parts.beneath.get(name), reading.census
            plan = view.layout if view else layout(parts.people)
            axes = tuple(plan.axes[place] for place in view.own) if view else plan.axes
            reading.findings.broken.update(census.broken)
            one = _checked(reading, plan, axes, census)
            conflicts = census.conflicts + census.repeats
            found[name] = replace(one, orphans=census.orphans, conflicts=conflicts)
    return replace(found.pop(declared.name), related=found)


def _with_derived(data: Data, schema: Schema, engine: str) -> Schema:
    if not schema.derived or (engine == "spark" and url_scheme(as_source(data).data)):
        return schema
    return comparing(schema, list(search(header_of(data, schema), list(schema.derived), "")[0]))


def _checked(reading: Reading, plan: Layout, axes: Axes, census: Census | None) -> Check:
    histograms = reading.counter.count([(axis,) for axis in axes])
    broken = zip(plan.forbidden, breaking_rows(reading.counter, plan.forbidden), strict=True)
    rules = tuple(RuleCheck(tuple(axis.name for axis in own), rows) for own, rows in broken)
    findings = reading.findings
    return Check(
        rows=reading.rows,
        rows_counted=reading.counter.rows,
        people=census.people if census else None,
        people_over_limit=census.over_limit if census else None,
        columns={
            axis.name: ColumnCheck(
                dict(zip(axis.labels, counts.tolist(), strict=True)), findings.clamped[axis.name]
            )
            for axis, counts in zip(axes, histograms, strict=True)
        },
        rules=rules,
        broken=tuple(Breach(*rule, rows) for rule, rows in findings.broken.items()),
        weights=tuple(_weights(findings.weights)),
    )


def _weights(tally: Mapping[tuple[float, str], float]) -> Iterator[WeightCheck]:
    total = sum(amount for (_, key), amount in tally.items() if key == "sum")
    for most in ROUND_WEIGHTS[1:].tolist() if total else ():
        rows, weight = (
            sum(amount for (low, own), amount in tally.items() if own == key and low >= most)
            for key in ("rows", "sum")
        )
        if (lost := max(weight - most * rows, 0) / total) < _MOST_LOST:
            yield WeightCheck(most, lost)
        if not rows:
            return
