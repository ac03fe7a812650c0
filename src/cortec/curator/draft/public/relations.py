"""Rules between columns that hold in every row of a public table: sums, orders and so on."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from cortec.curator.draft.document import Entry
from cortec.curator.draft.public.cells import FEW_ROWS, REPEATS
from cortec.curator.draft.public.numbers import amounts
from cortec.curator.draft.public.seen import RULE_BY_CHANCE, SCREENED, Drafted, Seen, limits_of
from cortec.curator.draft.public.skips import add_skips
from cortec.curator.draft.ranges import clocked
from cortec.schema.band import Band
from cortec.schema.column import CLOCKS, Column
from cortec.schema.derived import Derived
from cortec.schema.keys import Scale
from cortec.schema.ruler import tidied

_MOST_TERMS = 30
# An order is a rule if unrelated rows would break it this often. Numbers are more often in order
# by accident, and lose more by being counted as differences.
_BROKEN_BY_CHANCE = {"integer": 0.15, "real": 0.15}
_MOST_KINDS = 50


def add_rules(drafted: Drafted, target: str | None) -> None:
    """Redraft each column that follows from others. The target stays a counted column."""
    if drafted.sampled.rows < FEW_ROWS:
        return
    found, left = drafted.entries, dict(drafted.seen)  # `left` has those that are in no rule yet
    rows = "the first rows. Try it on all, with `cortec check`"
    rows = "every row" if drafted.sampled.whole else rows
    for own, by, column in list(_kinds(list(left.values()), target)):
        found[own.name] = Entry(own.name, column, "Each kind has a scale of its own.")
        left = {name: one for name, one in left.items() if one not in (own, by)}
    for name, terms in _sums([own for own in left.values() if own.varied]):
        if name != target:
            formula = " ".join(f"{sign} {_operand(term)}" for sign, term in terms).lstrip("+ ")
            rule = Derived(formula=formula)
            found[name] = Entry(name, None, f"This sum holds in {rows}.", rule=rule)
            del left[name]
    varied = [own for own in left.values() if own.varied and not own.column.special]
    for own, column in _orders(varied, target):
        found[own.name] = Entry(own.name, column, f"This order holds in {rows}.")
        del left[own.name]
    # Where either of two dates may be missing, or one has a time of day, `after` cannot serve.
    dates = [own for own in varied if own.name in left and own.column.type in ("date", "datetime")]
    for place, own in enumerate(dates):
        if limits := {key: name.strip() for key, name in limits_of(own, dates[:place]).items()}:
            column = own.column.model_copy(update=limits)
            found[own.name] = Entry(own.name, column, f"This limit holds in {rows}.")
            del left[own.name]
    for name, base, band, column in _bands(list(left.values()), target):
        found[base] = replace(found[base], column=column)
        note = f"It follows from that column in {rows}."
        found[name] = Entry(name, None, note, rule=band)
    add_skips(drafted, target, rows)


def _kinds(seen: list[Seen], target: str | None) -> Iterator[tuple[Seen, Seen, Column]]:
    """Numbers whose scale a category sets, as a test does its result's. Also that category."""
    kinds = [own for own in seen if 1 < len(own.column.values) <= _MOST_KINDS]
    for own in (own for own in seen if own.column.type in ("integer", "real") and own.varied):
        known = ~np.isnan(own.numbers)
        for by in kinds if own.name != target and not own.column.special else ():
            values, bins = by.column.values, by.bins[known]
            groups = {v: own.numbers[known][bins == n] for n, v in enumerate(values) if n in bins}
            ends = [np.quantile(g, (0.05, 0.95)) for g in groups.values() if len(g) >= FEW_ROWS]
            ends = sorted((one for one in ends if one[0] < one[1]), key=min)
            # Two kinds lie apart if the gap between them is far wider than the narrower is.
            apart = [c - b > 2 * min(b - a, d - c) for (a, b), (c, d) in combinations(ends, 2)]
            # A grade that only cuts one scale into steps leaves them all of about one size.
            sizes = [np.abs(one).max() for one in ends]
            if (
                apart
                and np.mean(apart) >= 0.5
                and max(sizes) >= 10 * min(sizes)
                and bins.max() < len(values)
            ):
                scales = (amounts(*np.unique(g, return_counts=True), {}) for g in groups.values())
                each = (one.model_dump(include=set(Scale.model_fields)) for one in scales)
                keys = own.column.model_dump(include={"type", "nullable", "missing"})
                keys |= {"by": by.name.strip(), "each": dict(zip(groups, each, strict=True))}
                for scale in keys["each"].values() if keys["type"] == "real" else ():
                    scale["decimals"] = scale["decimals"] or 0
                keys["nullable"] |= len(groups) < by.column.size
                yield own, by, Column.model_validate(keys)
                break


def _operand(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _sums(seen: list[Seen]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Columns that are sums of smaller ones, with their signed terms."""
    seen = [s for s in seen if s.column.type in ("integer", "real", "date") and "`" not in s.name]
    seen.sort(key=lambda own: float(np.nanmean(np.abs(own.numbers))))
    head = np.nan_to_num(np.array([own.numbers[:SCREENED] for own in seen])).T
    if len(seen) < 3 or len(head) < len(seen) + FEW_ROWS // 2:
        return
    sizes = np.linalg.norm(head, axis=0)
    follows = np.abs(np.diag(np.linalg.qr(head / sizes, mode="r"))) < 1e-7
    for place in np.flatnonzero(follows):
        free = np.flatnonzero(~follows[:place])
        weights = np.linalg.lstsq(head[:, free] / sizes[free], head[:, place])[0] / sizes[free]
        terms = [(seen[i], sign) for i, sign in zip(free, weights.round(), strict=True) if sign]
        own, dates = seen[place], sum(sign for term, sign in terms if term.column.type == "date")
        total = np.sum([sign * term.numbers for term, sign in terms], axis=0)
        # Drawn apart, the terms of a difference could give a sign that no real row has.
        safe = all(sign == 1 for _, sign in terms) or np.nanmin(own.numbers) < 0
        if (
            1 < len(terms) <= _MOST_TERMS
            and all(abs(sign) == 1 for _, sign in terms)
            and safe
            and dates == (own.column.type == "date")
            and not own.column.special
            and np.allclose(total, own.numbers, rtol=1e-9, atol=0, equal_nan=True)
        ):
            terms.sort(key=lambda term: (-term[1], -np.nanmean(np.abs(term[0].numbers))))
            yield own.name, [("+" if sign > 0 else "-", term.name) for term, sign in terms]


def _orders(seen: list[Seen], target: str | None) -> Iterator[tuple[Seen, Column]]:
    """Columns that never lie before another, each redrafted after the nearest such."""
    seen = sorted(seen, key=lambda own: float(np.nanmean(own.numbers)))
    places = {own.name: own.column.places for own in seen}
    for place, own in enumerate(seen):
        kind = own.column.type
        for base in reversed(seen[:place]) if own.name != target else ():
            if base.column.type != kind or not _follows(own, base, SCREENED):
                continue
            if not _follows(own, base, len(own.numbers)):
                continue
            sizes = np.abs(own.numbers) + np.abs(base.numbers)
            gaps = tidied(own.numbers - base.numbers, sizes)
            distinct, held = np.unique(gaps[~np.isnan(gaps)], return_counts=True)
            keys: dict[str, Any] = own.column.model_dump(include={"type", "missing", "format"})
            keys |= {"after": base.name, "nullable": own.column.nullable or base.column.nullable}
            places[own.name] = max(places[own.name], places[base.name])
            if kind in CLOCKS and not places[own.name]:
                yield own, clocked(distinct, held, keys)
            elif kind not in CLOCKS:
                yield own, amounts(distinct, held, keys | {"decimals": places[own.name]})
            break


def _follows(own: Seen, base: Seen, rows: int) -> bool:
    later, earlier = own.numbers[:rows], base.numbers[:rows]
    known = ~np.isnan(later)
    if known.sum() < FEW_ROWS or not (later[known] >= earlier[known]).all():
        return False
    before = np.searchsorted(np.sort(later[known]), earlier[known]).mean() / known.sum()
    return bool(before >= _BROKEN_BY_CHANCE.get(own.column.type, RULE_BY_CHANCE))


def _bands(seen: list[Seen], target: str | None) -> Iterator[tuple[str, str, Band, Column]]:
    """Categories that another column settles, each with that column as it must then be drafted."""
    seen = sorted(seen, key=lambda own: (bool(own.column.values), -own.column.size))
    columns = {own.name: own.column for own in seen}
    for place, own in enumerate(seen):
        column = own.column
        if column.type != "category" or column.other or column.ordered or own.name == target:
            continue
        for base in seen[:place] if len(column.values) > 1 else ():
            if base.name in columns and (band := _band(own, base, columns[base.name])):
                del columns[own.name]
                if band.edges:
                    old = columns[base.name]
                    starts = sorted({*old.edges[:-1], *band.edges[:-1]}, key=old.position)
                    keys = old.model_dump() | {"edges": [*starts, old.edges[-1]]}
                    columns[base.name] = Column.model_validate(keys)
                yield own.name, base.name, band, columns[base.name]
                break


def _band(own: Seen, base: Seen, column: Column) -> Band | None:
    values = own.column.values
    known = own.bins < len(values)
    if (
        column.other
        or column.special
        or (known != (base.bins < column.size - column.nullable)).any()
    ):
        return None
    if column.values:
        cells = np.bincount(
            base.bins[known] * len(values) + own.bins[known],
            minlength=len(column.values) * len(values),
        )
        table = cells.reshape(-1, len(values))
        # Rows beyond a value's first are the evidence, and those of the commonest label little.
        repeats = table.sum(axis=0) - (table > 0).sum(axis=0)
        if ((table > 0).sum(axis=1) != 1).any() or repeats.sum() - repeats.max() < FEW_ROWS:
            return None
        groups = {
            v: [column.values[i] for i in np.flatnonzero(table[:, n])] for n, v in enumerate(values)
        }
        if not all(groups.values()):
            return None
        return Band.model_validate({"column": base.name, "groups": groups, "output": True})
    lows, highs = np.full(len(values), np.inf), np.full(len(values), -np.inf)
    np.fmin.at(lows, own.bins[known], base.numbers[known])
    np.fmax.at(highs, own.bins[known], base.numbers[known])
    order = np.argsort(lows)
    if np.bincount(own.bins[known], minlength=len(values)).min() < REPEATS:
        return None
    ticks = [column.ruler.tick_to(low) for low in lows[order].tolist()]
    starts = [column.edge(tick) for tick in ticks[1:]]
    cuts = np.array([column.position(start) for start in starts])
    if (cuts <= highs[order][:-1]).any() or cuts[0] <= column.cuts[0] or cuts[-1] > column.cuts[-1]:
        return None
    labels = tuple(values[n] for n in order)
    edges = (column.edges[0], *starts, column.edges[-1])
    return Band(column=base.name, edges=edges, labels=labels, output=True)
