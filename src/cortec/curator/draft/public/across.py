"""What holds across the rows of a public table beneath: its order, its rules and its summaries."""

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

# Such a name is no measurement. A looser one, such as time_in_hospital, may well be.
_ORDINAL = re.compile(
    r"(?i)((visit|study|survey|calendar)[ _]?)?(year|month|week|day|wave|seq|sequence|line|visit)"
    r"([ _]?(id|no|nbr|num|number))?"
)
_TIMELY = re.compile(r"(?i)year|month|week|day|date|time|wave|seq|visit|encounter|order|age")
_FEW_VALUES = 12  # of a category, for a summary to be looked for among the rows of each


def order_of(
    cells: Mapping[str, pa.Array], seen: Mapping[str, Seen], parent: Index, decimal: str | None
) -> tuple[str | None, Numbers, bool]:
    """Any column that orders a parent's rows, its values, and whether it only numbers the rows."""
    found = []
    for name, own in cells.items():
        column = seen[name].column if name in seen else None
        dated = column is not None and column.type in ("date", "datetime")
        read = None if dated else order_keys(own, decimal)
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
    return max(found, key=lambda own: own[0])[1] if found else (None, np.zeros(len(parent)), False)


def unique_in(seen: Sequence[Seen], parent: Index) -> tuple[str, ...]:
    """The first category that no parent repeats, although chance would have many do so."""
    sizes = np.bincount(parent)
    for own in (own for own in seen if own.column.values):
        by_chance = (sizes @ (sizes - 1) / 2) * ((np.bincount(own.bins) / len(parent)) ** 2).sum()
        pairs = parent * own.column.size + own.bins
        if by_chance >= FEW_ROWS and len(np.unique(pairs)) == len(pairs):
            return (own.name,)
    return ()


def final_values(
    seen: Sequence[Seen], parent: Index, rows: Index
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The values after which no row ever follows, such as a death. `rows` are in order."""
    followed = np.append(np.diff(parent[rows]) == 0, False)
    for own in (own for own in seen if own.column.values):
        size, bins = own.column.size, own.bins[rows]
        expected = np.bincount(bins, minlength=size) * followed.mean()
        never = (expected >= FEW_ROWS) & (np.bincount(bins[followed], minlength=size) == 0)
        if values := tuple(compress(own.column.values, never)):
            yield own.name, values


def summaries_in(
    above: Sequence[Seen],
    seen: Sequence[Seen],
    name: str,
    table: RelatedTable,
    parent: Index,
    rows: Index,
) -> Iterator[tuple[str, Column]]:
    """The columns above that the rows work out to, for every parent. `rows` are in order."""
    labels: dict[str, int] = {}

    def values(own: Seen) -> Numbers:
        numbers = [labels.setdefault(value, len(labels)) for value in own.column.values]
        return np.append(numbers, np.nan)[own.bins] if numbers else own.numbers

    def text(numbers: Numbers) -> bytes:
        return np.where(np.isnan(numbers), np.inf, numbers.round(6) + 0.0).tobytes()

    wanted = {text(values(own)): own for own in above if len(np.unique(own.bins)) > 1}
    size, kinds = (
        len(above[0].bins) if above else 0,
        (s for s in seen if s.column.size <= _FEW_VALUES),
    )
    picks: list[tuple[dict[str, str], Index]] = [({}, rows)] + [
        ({own.name: value}, rows[own.bins[rows] == bin_])
        for own in kinds
        for bin_, value in enumerate(own.column.values)
    ]
    sources = [(None, np.ones(len(parent))), *((own, values(own)) for own in seen)]
    for (where, some), (source, each) in product(picks, sources) if wanted else ():
        some = some[~np.isnan(each[some])]
        sizes, found = np.bincount(parent[some], minlength=size), dict[str, list[Numbers]]()
        total = np.bincount(parent[some], each[some], size).astype(np.float64)
        found["sum" if source else "count"] = [total, np.where(sizes > 0, total, np.nan)]
        for kind, back in (("first", sizes), ("last", 1)) if source else ():
            found[kind] = [
                np.where(sizes > 0, np.append(each[some], 0)[sizes.cumsum() - back], np.nan)
            ]
        for kind, results in found.items() if len(some) >= FEW_ROWS else ():
            for key in (key for key in map(text, results) if key in wanted):
                own, keys = wanted[key], {"table": name, kind: source.name if source else True}
                more: dict[str, object] = {
                    "summary": Summary.model_validate(keys | {"where": where})
                }
                if source and kind != "sum":
                    every = dict.fromkeys((*own.column.values, *source.column.values))
                    more |= {"nullable": True, "values": tuple(every)}
                with suppress(ValueError):  # which says that it could not hold every such value
                    column = Column.model_validate(own.column.model_dump() | more | {"step": None})
                    yield own.name, fitted(own.name, column, table)
                    del wanted[key]
