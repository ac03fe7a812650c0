"""Reading the three tables. What does not fit the schema is counted, and never stops the run."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from cortec.assess.distance import identities, lone
from cortec.assess.sampling import size, take
from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.tables.code.coding import coded_batches
from cortec.tables.code.findings import Findings
from cortec.tables.code.rows import Rows, read_rows
from cortec.tables.read.header import listed
from cortec.tables.read.source import Data

# By chance a row matches exactly one other at most 1 / e of the time.
_SUSPECT_OVERLAP = 0.6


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
    """False if the test rows seem to be training rows too."""

    @property
    def layout(self) -> Layout:
        return layout(self.schema)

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
    intake = Intake(*(_tally(read, layout(schema)) for read in (synthetic, *real)))
    overlap = float(np.isin(identities(real[1]), lone(identities(real[0]))).mean())
    warnings = (
        *_synthetic_warnings(intake.synthetic, findings),
        *_real_warnings(real[0], real[1], overlap),
    )
    for warning in warnings:
        log.warning(warning)
    held_out = overlap <= _SUSPECT_OVERLAP
    return Tables(schema, synthetic, real[0], real[1], exposed, intake, warnings, held_out)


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
    clamped, forbidden = np.zeros((2, size(rows)), bool)
    for column, numbers in zip(resolved.columns, rows.numbers, strict=True):
        if column.cuts:
            clamped |= (numbers < column.cuts[0]) | (numbers > column.cuts[-1])
    for rule in resolved.rules:
        forbidden |= np.all([np.array(a.group_of, bool)[rows.codes[a.column]] for a in rule], 0)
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


def _real_warnings(train: Rows, test: Rows, overlap: float) -> list[str]:
    warnings = [
        f"{name} rows outside the schema, which are left out: {rows.outside:,} of "
        f"{size(rows) + rows.outside:,}. Run `cortec check` on the table to see why."
        for name, rows in (("Training", train), ("Test", test))
        if rows.outside
    ]
    if train.people is not None and test.people is not None:
        both = len(test.people.filter(pc.is_in(test.people, train.people)).unique())
        if both:
            warnings.append(
                f"People in both --train and --test: {both:,}. They count as members, so the rest "
                "of --test is no random sample, and the attacks may report a leak that is not "
                "there. Split by person with `cortec split`."
            )
    if overlap > _SUSPECT_OVERLAP:
        warnings.append(
            f"{overlap:.0%} of the test rows are training rows too, which flatters the students "
            "and blinds the attacks. Hold rows out first, with `cortec split`."
        )
    return warnings
