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
    for this, by, column in list(_kinds(list(left.values()), target)):
        found[this.name] = Entry(this.name, column, "Each kind has a scale of its own.")
        left = {name: one for name, one in left.items() if one not in (this, by)}
    for name, terms in _sums([this for this in left.values() if this.varied]):
        if name != target:
            formula = " ".join(f"{sign} {_operand(term)}" for sign, term in terms).lstrip("+ ")
            rule = Derived(formula=formula)
            found[name] = Entry(name, None, f"This sum holds in {rows}.", rule=rule)
            del left[name]
    varied = [this for this in left.values() if this.varied and not this.column.special]
    for this, column in _orders(varied, target):
        found[this.name] = Entry(this.name, column, f"This order holds in {rows}.")
        del left[this.name]
    # Where either of two dates may be missing, or one has a time of day, `after` cannot serve.
    dates = [
        this for this in varied if this.name in left and this.column.type in ("date", "datetime")
    ]
    for place, this in enumerate(dates):
        if limits := {key: name.strip() for key, name in limits_of(this, dates[:place]).items()}:
            column = this.column.model_copy(update=limits)
            found[this.name] = Entry(this.name, column, f"This limit holds in {rows}.")
            del left[this.name]
    for name, base, band, column in _bands(list(left.values()), target):
        found[base] = replace(found[base], column=column)
        note = f"It follows from that column in {rows}."
        found[name] = Entry(name, None, note, rule=band)
    add_skips(drafted, target, rows)


def _kinds(seen: list[Seen], target: str | None) -> Iterator[tuple[Seen, Seen, Column]]:
    """Numbers whose scale a category sets, as a lab test does: both columns, and the new one."""
    kinds = [this for this in seen if 1 < len(this.column.values) <= _MOST_KINDS]
    for this in (this for this in seen if this.column.type in ("integer", "real") and this.varied):
        known = ~np.isnan(this.numbers)
        for by in kinds if this.name != target and not this.column.special else ():
            values, bins = by.column.values, by.bins[known]
            groups = {v: this.numbers[known][bins == n] for n, v in enumerate(values) if n in bins}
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
                keys = this.column.model_dump(include={"type", "nullable", "missing"})
                keys |= {"by": by.name.strip(), "each": dict(zip(groups, each, strict=True))}
                for scale in keys["each"].values() if keys["type"] == "real" else ():
                    scale["decimals"] = scale["decimals"] or 0
                keys["nullable"] |= len(groups) < by.column.size
                yield this, by, Column.model_validate(keys)
                break


def _operand(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _sums(seen: list[Seen]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Columns that are sums of smaller ones, with their signed terms."""
    seen = [s for s in seen if s.column.type in ("integer", "real", "date") and "`" not in s.name]
    seen.sort(key=lambda this: float(np.nanmean(np.abs(this.numbers))))
    head = np.nan_to_num(np.array([this.numbers[:SCREENED] for this in seen])).T
    if len(seen) < 3 or len(head) < len(seen) + FEW_ROWS // 2:
        return
    # A zero on the diagonal of QR marks a column that is a linear combination of earlier ones.
    sizes = np.linalg.norm(head, axis=0)
    follows = np.abs(np.diag(np.linalg.qr(head / sizes, mode="r"))) < 1e-7
    for place in np.flatnonzero(follows):
        free = np.flatnonzero(~follows[:place])
        weights = np.linalg.lstsq(head[:, free] / sizes[free], head[:, place])[0] / sizes[free]
        terms = [(seen[i], sign) for i, sign in zip(free, weights.round(), strict=True) if sign]
        this, dates = seen[place], sum(sign for term, sign in terms if term.column.type == "date")
        total = np.sum([sign * term.numbers for term, sign in terms], axis=0)
        # Synthetic terms could make a difference negative, so it must be negative in real rows too.
        safe = all(sign == 1 for _, sign in terms) or np.nanmin(this.numbers) < 0
        if (
            1 < len(terms) <= _MOST_TERMS
            and all(abs(sign) == 1 for _, sign in terms)
            and safe
            and dates == (this.column.type == "date")
            and not this.column.special
            and np.allclose(total, this.numbers, rtol=1e-9, atol=0, equal_nan=True)
        ):
            terms.sort(key=lambda term: (-term[1], -np.nanmean(np.abs(term[0].numbers))))
            yield this.name, [("+" if sign > 0 else "-", term.name) for term, sign in terms]


def _orders(seen: list[Seen], target: str | None) -> Iterator[tuple[Seen, Column]]:
    """Columns that never lie before another, each redrafted after the nearest such."""
    seen = sorted(seen, key=lambda this: float(np.nanmean(this.numbers)))
    places = {this.name: this.column.places for this in seen}
    for place, this in enumerate(seen):
        kind = this.column.type
        for base in reversed(seen[:place]) if this.name != target else ():
            if not (_follows(this, base, SCREENED) and _follows(this, base)):
                continue
            sizes = np.abs(this.numbers) + np.abs(base.numbers)
            gaps = tidied(this.numbers - base.numbers, sizes)
            distinct, held = np.unique(gaps[~np.isnan(gaps)], return_counts=True)
            keys: dict[str, Any] = this.column.model_dump(include={"type", "missing", "format"})
            keys |= {"after": base.name, "nullable": this.column.nullable or base.column.nullable}
            places[this.name] = max(places[this.name], places[base.name])
            if kind in CLOCKS and not places[this.name]:
                yield this, clocked(distinct, held, keys)
            elif kind not in CLOCKS:
                yield this, amounts(distinct, held, keys | {"decimals": places[this.name]})
            break


def _follows(this: Seen, base: Seen, rows: int | None = None) -> bool:
    if this.column.type != base.column.type:
        return False
    later, earlier = this.numbers[:rows], base.numbers[:rows]
    known = ~np.isnan(later)
    if known.sum() < FEW_ROWS or not (later[known] >= earlier[known]).all():
        return False
    before = np.searchsorted(np.sort(later[known]), earlier[known]).mean() / known.sum()
    return bool(before >= _BROKEN_BY_CHANCE.get(this.column.type, RULE_BY_CHANCE))


def _bands(seen: list[Seen], target: str | None) -> Iterator[tuple[str, str, Band, Column]]:
    """Categories that follow from another column, each with that column and its new edges."""
    seen = sorted(seen, key=lambda this: (bool(this.column.values), -this.column.size))
    columns = {this.name: this.column for this in seen}
    for place, this in enumerate(seen):
        column = this.column
        if column.type != "category" or column.other or column.ordered or this.name == target:
            continue
        for base in seen[:place] if len(column.values) > 1 else ():
            if base.name in columns and (band := _band(this, base, columns[base.name])):
                del columns[this.name]
                if band.edges:
                    old = columns[base.name]
                    starts = sorted({*old.edges[:-1], *band.edges[:-1]}, key=old.position)
                    keys = old.model_dump() | {"edges": [*starts, old.edges[-1]]}
                    columns[base.name] = Column.model_validate(keys)
                yield this.name, base.name, band, columns[base.name]
                break


def _band(this: Seen, base: Seen, column: Column) -> Band | None:
    values = this.column.values
    known = this.bins < len(values)
    filled = base.bins < column.size - column.nullable
    if column.other or column.special or (known != filled).any():
        return None
    if column.values:
        table = np.zeros((len(column.values), len(values)), np.int64)
        np.add.at(table, (base.bins[known], this.bins[known]), 1)
        # Only repeats of a value show that it keeps its label, and the commonest label shows least.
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
    np.fmin.at(lows, this.bins[known], base.numbers[known])
    np.fmax.at(highs, this.bins[known], base.numbers[known])
    order = np.argsort(lows)
    if np.bincount(this.bins[known], minlength=len(values)).min() < REPEATS:
        return None
    ticks = [column.ruler.tick_to(low) for low in lows[order].tolist()]
    starts = [column.edge(tick) for tick in ticks[1:]]
    cuts = np.array([column.position(start) for start in starts])
    if (cuts <= highs[order][:-1]).any() or cuts[0] <= column.cuts[0] or cuts[-1] > column.cuts[-1]:
        return None
    labels = tuple(values[n] for n in order)
    edges = (column.edges[0], *starts, column.edges[-1])
    return Band(column=base.name, edges=edges, labels=labels, output=True)
