"""Reading the three tables. What does not fit the schema is counted, and never stops the run."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc
from scipy.stats import binom

from cortec.assess.distance import identities
from cortec.assess.estimate import FALSE_ALARM
from cortec.assess.sampling import by_weight, size, take
from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.cells import breaks_a_rule
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.tables.code.coding import coded_batches
from cortec.tables.code.findings import Findings
from cortec.tables.code.rows import Rows, read_rows
from cortec.tables.read.header import listed
from cortec.tables.read.source import Data

_COPIES = range(2, 9)  # a row with more copies than these is on both sides of most splits


@dataclass(frozen=True)
class Tally:
    rows: int
    """All rows of the table, whether or not they fit."""
    outside_schema: int
    clamped: int
    """Rows with a number beyond its column's edges, which counts in the nearest bin."""
    forbidden: int
    """Rows that break a `forbid` rule."""


@dataclass(frozen=True)
class Intake:
    synthetic: Tally
    train: Tally
    test: Tally


@dataclass(frozen=True, eq=False)
class Tables:
    schema: Schema
    synthetic: Rows
    train: Rows
    test: Rows
    exposed: Rows
    """Every synthetic row, with any bin for a cell that does not fit: the rest may still leak."""
    intake: Intake
    warnings: tuple[str, ...]
    held_out: bool
    """False if test rows, or their people, are in the training table too."""

    @property
    def layout(self) -> Layout:
        return layout(self.schema)

    def by_weight(self, seed: int) -> "Tables":
        """For a survey, with rows of equal weight in place of the three sources."""
        made, train, test = (by_weight(r, 1, seed) for r in (self.synthetic, self.train, self.test))
        return replace(self, synthetic=made, train=train, test=test)

    @property
    def sizes(self) -> list[int]:
        return [axis.size for axis in self.layout.axes]


def read_tables(rows: Data, train: Data, test: Data, schema: Schema, *, person: bool) -> Tables:
    """With `person`, the real tables must hold the identifying column, if the schema names one."""
    exposed, synthetic, findings = _synthetic(rows, schema)
    real = [read_rows(data, schema, strict=False, person=person) for data in (train, test)]
    for flag, read in zip(("--train", "--test"), real, strict=True):
        if not size(read):
            raise CortecError(
                f"No row of the {flag} table fits the schema. Run `cortec check` on it to see why."
            )
    if schema.weight:
        exposed, synthetic, *real = map(_weighed, (exposed, synthetic, *real))
        keys = schema.model_dump(exclude_defaults=True, exclude={"weight", "output"})
        schema = Schema.from_dict(keys)
    intake = Intake(*(_tally(read, layout(schema)) for read in (synthetic, *real)))
    overlap = _shared_people(*real) or _shared_rows(*real)
    warnings = [*_synthetic_warnings(intake.synthetic, findings), *_real_warnings(*real)]
    if overlap:
        warnings.append(
            f"{overlap} That flatters the students, and makes the attacks uninformative. Hold rows "
            "out first, with `cortec split`."
        )
    for warning in warnings:
        log.warning(warning)
    return Tables(
        schema, synthetic, real[0], real[1], exposed, intake, tuple(warnings), not overlap
    )


def _weighed(rows: Rows) -> Rows:
    weights = np.nan_to_num(rows.numbers[-1]).clip(0, None)
    return replace(rows, codes=rows.codes[:-1], numbers=rows.numbers[:-1], weights=weights)


def _synthetic(data: Data, schema: Schema) -> tuple[Rows, Rows, Findings]:
    """All the rows, those that fit, and what is wrong with the others."""
    parts = list(coded_batches(data, schema, strict=False, person=False, numbers=True))
    findings = Findings()
    for part in parts:
        findings.merge(part.findings)
    fitting = np.flatnonzero(~np.concatenate([part.outside for part in parts]))
    if not len(fitting):
        findings.report("The synthetic table, of which no row fits the schema")
    every = Rows(
        codes=np.concatenate([part.codes for part in parts], axis=1),
        numbers=np.concatenate([part.numbers for part in parts if part.numbers is not None], 1),
        people=None,
        outside=findings.rows - len(fitting),
    )
    return every, take(every, fitting) if every.outside else every, findings


def _tally(rows: Rows, resolved: Layout) -> Tally:
    clamped, forbidden = np.zeros(size(rows), bool), breaks_a_rule(rows.codes, resolved.rules)
    for column, numbers in zip(resolved.columns, rows.numbers, strict=True):
        if column.cuts:
            clamped |= (numbers < column.cuts[0]) | (numbers > column.cuts[-1])
    return Tally(size(rows) + rows.outside, rows.outside, int(clamped.sum()), int(forbidden.sum()))


def _synthetic_warnings(tally: Tally, findings: Findings) -> list[str]:
    warnings = []
    if tally.outside_schema:
        worst = max(findings.problems.values(), key=lambda problem: problem.rows)
        cell = next(iter(worst.examples.values()))
        columns = list(dict.fromkeys(name for name, _ in findings.problems))
        warnings.append(
            f"Synthetic rows outside the schema: {tally.outside_schema:,} of {tally.rows:,}, in "
            f"{listed(columns)}. For example, {quoted(cell.column)} holds {quoted(cell.text)}."
        )
    if tally.clamped:
        warnings.append(
            f"Synthetic rows with a number beyond its edges: {tally.clamped:,} of {tally.rows:,}. "
            "They are scored as if it lay in the nearest bin, which flatters them."
        )
    if tally.forbidden:
        warnings.append(
            f"Synthetic rows that break a `forbid` rule: {tally.forbidden:,} of {tally.rows:,}."
        )
    return warnings


def _real_warnings(train: Rows, test: Rows) -> list[str]:
    return [
        f"{name} rows outside the schema, which are left out: {rows.outside:,} of "
        f"{size(rows) + rows.outside:,}. Run `cortec check` on the table to see why."
        for name, rows in (("Training", train), ("Test", test))
        if rows.outside
    ]


def _shared_people(train: Rows, test: Rows) -> str | None:
    if train.people is None or test.people is None:
        return None
    both = len(test.people.filter(pc.is_in(test.people, train.people)).unique())
    return f"People in both --train and --test: {both:,}." if both else None


def _shared_rows(train: Rows, test: Rows) -> str | None:
    """Whether equal rows lie on both sides more often than a random split would put them there.

    Different people can have equal rows, and a split deals such copies out by chance. The copy of
    a row that was never held out is on the other side every time.
    """
    every = np.concatenate([identities(train), identities(test)])
    _, row, copies = np.unique(every, return_inverse=True, return_counts=True)
    tested = np.bincount(row[size(train) :], minlength=len(copies))
    both, share = (tested > 0) & (tested < copies), size(test) / len(every)
    chance = min(
        binom.sf(both[copies == n].sum() - 1, (copies == n).sum(), 1 - share**n - (1 - share) ** n)
        for n in _COPIES
    )
    if chance >= FALSE_ALARM / len(_COPIES):
        return None
    return (
        f"{tested[both].sum():,} of the {size(test):,} test rows are training rows too, more than "
        "equal rows in a random split explain."
    )
