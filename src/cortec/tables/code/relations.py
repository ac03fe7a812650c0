"""Rules between the values of one row: taking differences, and counting the rows that break one."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec.schema.after import root_of
from cortec.schema.bounds import bounded
from cortec.schema.column import Column
from cortec.schema.grid import bins_at
from cortec.schema.model import Schema, counted, layout
from cortec.schema.past import Sides, sides_of
from cortec.schema.ruler import tidied
from cortec.tables.code.findings import Findings

Values = dict[int, NDArray[np.float64]]

_FAR = {"integer": (-1e15, 1e15), "real": (-1e100, 1e100), "duration": (-1e9, 1e9)}


class Relations:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._layout = schema, layout(schema)
        self._names, self._columns = list(counted(schema)), list(counted(schema).values())
        self.as_read = [
            _alone(column, root_of(name, schema.columns)) if column.after or column.by else column
            for name, column in counted(schema).items()
        ]
        """Each column as its cells are read. One with `after` or `by` is then coded again."""
        self.compared = schema.derived.keys() & schema.columns.keys()
        """The derived columns that `comparing` has added."""
        read = [(i, own) for i, own in enumerate(self._columns) if not own.summary]
        self._ruled = [i for i, own in read if own.step or own.ruler.packing]
        self._by_kind = [i for i, own in enumerate(self._columns) if own.by]
        ranged = (i for i, own in enumerate(self._columns) if own.spans and self.compared)
        tied = (i for pair in self._layout.followers for i in pair)
        self.needed = {*self._ruled, *self._by_kind, *ranged, *tied, *bounded(self._layout.bounds)}

    def apply(self, codes: NDArray[Any], values: Values, findings: Findings) -> dict[int, Sides]:
        """Turn codes and values into those that are counted, such as a follower's difference.

        Returns, for each column that is coded again, which of those lie past an edge.
        """
        if self.compared:
            self._compare(values, findings)
        for bound in self._layout.bounds:
            findings.broken[self._names[bound.column], bound.key] = int(bound.broken(values).sum())
        sides = {i: self._code_by_kind(i, codes, values, findings) for i in self._by_kind}
        for index, base in reversed(self._layout.followers):
            name, column = self._names[index], self._columns[index]
            sizes = np.abs(values[index]) + np.abs(values[base])
            gaps = tidied(values[index] - values[base], sizes)
            lost = np.isnan(gaps)
            broken = (gaps < 0) | (lost & ~np.isnan(values[index]))
            sides[index] = sides_of(gaps, column)
            beyond = ~broken & (sides[index] > 0)
            bins = np.searchsorted(column.cuts[1:-1], gaps, "right")
            codes[index], values[index] = np.where(lost, column.size - 1, bins), gaps
            findings.broken[name, "after"] = int(broken.sum())
            findings.clamped += Counter({name: int(beyond.sum())})
        for index in self._ruled:
            column, known = self._columns[index], values[index][~np.isnan(values[index])]
            key = "step" if column.step else "format"
            findings.broken[self._names[index], key] = int((~column.ruler.holds(known)).sum())
        return sides

    def _code_by_kind(
        self, index: int, codes: NDArray[Any], values: Values, findings: Findings
    ) -> Sides:
        name, column, read = self._names[index], self._columns[index], values[index]
        by = self._layout.named[column.by or ""]
        codes[index], values[index] = column.size - 1, np.full(len(read), np.nan)
        sides = np.zeros(len(read), np.uint8)
        for kind, own, shift in column.kinds:
            rows = (codes[by.column] == by.labels.index(kind)) & ~np.isnan(read)
            numbers, ruler = read[rows].clip(*_FAR["real"]), own.ruler
            ticks = ruler.ticks_to(numbers).clip(own.spans[0][0], own.spans[-1][1])
            codes[index, rows] = bins_at(column, ticks + shift)
            values[index][rows] = numbers * 10.0**ruler.places / ruler.step + shift
            sides[rows] = sides_of(numbers, own)
        findings.clamped += Counter({name: int(np.count_nonzero(sides))})
        findings.broken[name, "each"] = int((np.isnan(values[index]) & ~np.isnan(read)).sum())
        return sides

    def _compare(self, values: Values, findings: Findings) -> None:
        real = {self._names[index]: own for index, own in values.items()}
        worked = dict(real)
        for name, shape in self._layout.derived.items():
            worked[name] = self._schema.derived[name].values(worked, shape)
            if name in self.compared:
                same = np.isclose(worked[name], real[name], rtol=1e-9, atol=0, equal_nan=True)
                findings.broken[name, "formula"] = int((~same).sum())


def comparing(schema: Schema, names: list[str]) -> Schema:
    """For `check` alone: the schema, with these derived columns read from the table as well."""
    added = {}
    for name in names:
        is_date = layout(schema).derived[name].dates
        first = next(c for c in schema.columns.values() if not is_date or c.kind == "date")
        keys: dict[str, object] = {"type": "real", "edges": _FAR["real"]}
        if is_date:
            keys = {"type": "date", "edges": first.edges, "format": first.format}
        added[name] = Column.model_validate(keys | {"nullable": True, "other": ""})
    twin = schema.model_copy(update={"columns": counted(schema) | added})
    vars(twin)["_layout"] = layout(schema)
    return twin


def _alone(column: Column, root: Column) -> Column:
    keys = {name: getattr(column, name) for name in ("type", "other", "nullable", "missing")}
    edges = _FAR.get(column.type) or (root.edges[0], root.edges[-1])
    return Column.model_validate(keys | {"edges": edges, "format": column.format or root.format})
