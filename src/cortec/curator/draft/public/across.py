"""What holds across the rows that one parent has in a public table, such as a patient's visits.

Throughout, `parent` gives each row's parent as a number, and `rows` lists the rows in their order.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress, product

import numpy as np
import pyarrow as pa

from cortec.curator.count.people import place_in_run
from cortec.curator.draft.public.cells import FEW_ROWS
from cortec.curator.draft.public.seen import Seen
from cortec.curator.draft.values import IDENTIFYING
from cortec.schema.column import Column
from cortec.schema.keys import Summary
from cortec.schema.partition import Index
from cortec.schema.ruler import Numbers
from cortec.schema.summaries import fitted
from cortec.schema.table import RelatedTable
from cortec.tables.code.extras import order_keys

# A column named so orders the rows. One like time_in_hospital does only if they are sorted by it.
_ORDINAL = re.compile(
    r"(?i)((visit|study|survey|calendar)[ _]?)?(year|month|week|day|wave|seq|sequence|line|visit)"
    r"([ _]?(id|no|nbr|num|number))?"
)
_TIMELY = re.compile(r"(?i)year|month|week|day|date|time|wave|seq|visit|encounter|order|age")
_FEW_VALUES = 12  # the largest category whose values are tried as a summary's `where`


def order_of(
    cells: Mapping[str, pa.Array], seen: Mapping[str, Seen], parent: Index, decimal: str | None
) -> tuple[str | None, Numbers, bool]:
    """Any column that orders a parent's rows, its values, and whether it only numbers the rows."""
    found = []
    for name, texts in cells.items():
        column = seen[name].column if name in seen else None
        dated = column is not None and column.type in ("date", "datetime")
        read = None if dated else order_keys(texts, decimal)
        keys = read.by_row(np.asarray(read.numbers)) if read else seen[name].numbers
        if np.isnan(keys).any() or (column and (column.nullable or column.special)):
            continue
        stored, ranked = np.argsort(parent, kind="stable"), np.lexsort((keys, parent))
        steps = np.diff(keys[stored])[np.diff(parent[stored]) == 0]
        rising = (steps > 0).sum() >= max(FEW_ROWS, 100 * (steps < 0).sum())
        counts = len(steps) > 0 and (keys[ranked] == place_in_run(parent[ranked]) + 1).all()
        serial = bool(IDENTIFYING.search(name)) and len(np.unique(keys)) == len(keys)
        named = _ORDINAL.fullmatch(name.strip()) and steps.any()
        if dated or counts or named or (rising and _TIMELY.search(name)) or serial:
            numbering = not dated and (counts or serial or column is None)
            found.append(((dated, not numbering, rising), (name, keys, bool(numbering))))
    return (
        max(found, key=lambda pair: pair[0])[1] if found else (None, np.zeros(len(parent)), False)
    )


def unique_in(seen: Sequence[Seen], parent: Index) -> tuple[str, ...]:
    """The first category that no parent repeats, although chance would have many do so."""
    sizes = np.bincount(parent)
    for one in (one for one in seen if one.column.values):
        by_chance = (sizes @ (sizes - 1) / 2) * ((np.bincount(one.bins) / len(parent)) ** 2).sum()
        pairs = parent * one.column.size + one.bins
        if by_chance >= FEW_ROWS and len(np.unique(pairs)) == len(pairs):
            return (one.name,)
    return ()


def final_values(
    seen: Sequence[Seen], parent: Index, rows: Index
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The values after which no row ever follows, such as a death."""
    followed = np.append(np.diff(parent[rows]) == 0, False)
    for one in (one for one in seen if one.column.values):
        size, bins = one.column.size, one.bins[rows]
        expected = np.bincount(bins, minlength=size) * followed.mean()
        never = (expected >= FEW_ROWS) & (np.bincount(bins[followed], minlength=size) == 0)
        if values := tuple(compress(one.column.values, never)):
            yield one.name, values


def summaries_in(
    above: Sequence[Seen],
    seen: Sequence[Seen],
    name: str,
    table: RelatedTable,
    parent: Index,
    rows: Index,
) -> Iterator[tuple[str, Column]]:
    """The columns `above` that equal a count, sum, first or last of each parent's rows."""
    labels: dict[str, int] = {}

    def values(one: Seen) -> Numbers:
        """A category's values become numbers that are the same in both tables."""
        numbers = [labels.setdefault(value, len(labels)) for value in one.column.values]
        return np.append(numbers, np.nan)[one.bins] if numbers else one.numbers

    if not (wanted := {_lookup_key(values(s)): s for s in above if len(np.unique(s.bins)) > 1}):
        return
    filters: list[tuple[dict[str, str], Index]] = [({}, rows)] + [
        ({one.name: value}, rows[one.bins[rows] == bin_])
        for one in seen
        for bin_, value in enumerate(one.column.values)
        if one.column.size <= _FEW_VALUES
    ]
    sources = [(None, np.ones(len(parent))), *((one, values(one)) for one in seen)]
    for (where, some), (source, each) in product(filters, sources):
        some = some[~np.isnan(each[some])]
        results = _aggregates(each[some], parent[some], len(above[0].bins))
        for kind, result in results if len(some) >= FEW_ROWS else ():
            if (source is None and kind != "sum") or (key := _lookup_key(result)) not in wanted:
                continue
            match, how = wanted[key], {kind: source.name} if source else {"count": True}
            summary = Summary.model_validate({"table": name, "where": where, **how})
            keys = match.column.model_dump() | {"summary": summary, "step": None}
            if source and kind != "sum":
                every = dict.fromkeys((*match.column.values, *source.column.values))
                keys |= {"nullable": True, "values": tuple(every)}
            with suppress(ValueError):  # the column could not hold all that the summary may give
                yield match.name, fitted(match.name, Column.model_validate(keys), table)
                del wanted[key]


def _aggregates(values: Numbers, parent: Index, parents: int) -> Iterator[tuple[str, Numbers]]:
    """Each parent's sum, first and last value. The sum of no rows may be zero or missing."""
    sizes = np.bincount(parent, minlength=parents)
    total = np.bincount(parent, values, parents).astype(np.float64)
    yield "sum", total
    yield "sum", np.where(sizes > 0, total, np.nan)
    for kind, back in (("first", sizes), ("last", 1)):
        yield kind, np.where(sizes > 0, np.append(values, 0)[sizes.cumsum() - back], np.nan)


def _lookup_key(numbers: Numbers) -> bytes:
    """Equal for arrays that agree to six decimals. Adding zero turns -0.0 into 0.0."""
    return np.where(np.isnan(numbers), np.inf, numbers.round(6) + 0.0).tobytes()
