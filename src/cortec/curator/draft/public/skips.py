"""Skip patterns: combinations of two columns that a public table shows to be impossible.

A *region* is some places of one column (see `places.py`) crossed with some of another. It gets a
rule if it holds no row, independent columns would put many there, and the rows stop abruptly at
its border. If they thin out towards it, the next table may have a few inside.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cortec.curator.draft.document import Forbid
from cortec.curator.draft.public.places import EXPECTED, THIN, Mask, Places
from cortec.curator.draft.public.seen import RULE_BY_CHANCE, Drafted
from cortec.model.tree.cliques import Tree
from cortec.schema.keys import Condition, Range, Workload
from cortec.schema.partition import Index
from cortec.schema.resolve import Layout
from cortec.schema.ruler import Numbers

_MOST_PAIRS = 1_000  # pairs of columns are searched, those with the most missing rows first
_MOST_ITEMS = 1_000  # values and ranges in all rules, which somebody has to read
_MOST_CELLS = 20_000  # rules may add this many to the model, which needs room for its tables


def add_skips(drafted: Drafted, target: str | None, rows: str) -> None:
    """Add the rules to the entries, with the edges that they need. `rows` says which were read."""
    entries = drafted.entries
    before = {name: entry.column for name, entry in entries.items() if entry.column}
    plain = [Places(drafted.seen[name], column) for name, column in before.items()]
    places = [one.cut_at_starts(plain, new_edges=one.name != target) for one in plain]
    ends = defaultdict[str, list[object]](list)
    for when, expected in _rules(places, target if target in before else None):
        note = f"Unrelated columns would give {expected:,.0f} such rows. This rule holds in {rows}."
        last = entries[list(when)[-1]]
        entries[last.name] = replace(last, forbid=(*last.forbid, Forbid(when, note)))
        for name, items in when.items():
            ends[name] += (e for i in items if isinstance(i, Range) for e in (i.min, i.below))
    for one in (one for one in places if one.column != before[one.name]):
        *lows, top = one.column.edges
        needed = [low for low in lows if low in (*before[one.name].edges[:-1], *ends[one.name])]
        column = one.column.model_copy(update={"edges": (*needed, top)})
        entries[one.name] = replace(entries[one.name], column=column)


def _rules(
    columns: Sequence[Places], target: str | None
) -> Iterator[tuple[dict[str, Condition], float]]:
    """Each rule that earlier ones do not imply, and the rows that chance would put against it."""
    layout = Layout({one.name: one.column for one in columns}, {}, target, (), Workload(), {})
    most, room = Tree(layout, ()).cells + _MOST_CELLS, _MOST_ITEMS
    possible = defaultdict[Places, dict[Places, Mask]](dict)
    pairs = combinations((one for one in columns if len(one.counts) > 1), 2)
    empty = {pair: rows for pair in pairs if (rows := _emptiness(*pair)) >= EXPECTED}
    for a, b in sorted(empty, key=lambda pair: -empty[pair])[:_MOST_PAIRS]:
        counts, expected = _crossed(a, b)
        implied = np.ones(counts.shape, bool)
        for between in possible[a].keys() & possible[b].keys():
            implied &= possible[a][between] @ possible[between][b]
        allowed, rules, before = implied.copy(), [], layout.rules
        for ours, theirs in _chosen(a, b, counts, expected, implied):
            allowed[np.ix_(ours, theirs)] = False
            when = {a.name: a.condition(ours), b.name: b.condition(theirs)}
            rules.append((when, expected[np.ix_(ours, theirs)].sum()))
        layout.forbid(layout.matching(when, "forbid") for when, _ in rules)
        items = sum(len(one) for when, _ in rules for one in when.values())
        if items > room or (rules and Tree(layout, ()).cells > most):
            layout.rules, allowed, rules, items = before, implied, [], 0
        if not allowed.all():
            possible[a][b], possible[b][a] = allowed, allowed.T
        room -= items
        yield from rules


def _crossed(a: Places, b: Places) -> tuple[Index, Numbers]:
    """The rows in each pair of places, and how many unrelated columns would have."""
    expected = np.outer(a.counts, b.counts / len(b.rows))
    counts = np.bincount(a.rows * len(b.counts) + b.rows, minlength=expected.size)
    return counts.reshape(expected.shape), expected


def _emptiness(a: Places, b: Places) -> int:
    counts, expected = _crossed(a, b)
    return round(float(expected[counts == 0].sum()))


def _chosen(
    a: Places, b: Places, counts: Index, expected: Numbers, allowed: Mask
) -> Iterator[tuple[Mask, Mask]]:
    """The empty regions that each forbid enough of what is still allowed, the largest first."""
    left, first = expected * (allowed & (counts == 0)), True
    if left.sum() < EXPECTED:
        return
    zeros = [*_grown(a, b, counts, expected)]
    zeros += ((ours, theirs) for theirs, ours in _grown(b, a, counts.T, expected.T))
    while zeros:
        ours, theirs = zeros.pop(int(np.argmax([left[np.ix_(*zero)].sum() for zero in zeros])))
        region = np.ix_(ours, theirs)
        # Rows come in clusters, such as households, so a small region may be empty by chance after
        # all. It must leave a column one value, as a skipped question does, or be one more step
        # of a limit between two counts.
        large = expected[region].sum() >= RULE_BY_CHANCE * len(a.rows)
        step = not first and a.at_an_end(ours) and b.at_an_end(theirs)
        sure = step or large or a.settled(ours) or b.settled(theirs)
        if sure and left[region].sum() >= (THIN if step else EXPECTED):
            left[region], first = 0, False
            yield ours, theirs


def _grown(a: Places, b: Places, counts: Index, expected: Numbers) -> Iterator[tuple[Mask, Mask]]:
    """Empty regions, each grown from the places of `b` that never occur with one place of `a`."""
    for line, rows in zip(counts, a.counts, strict=True):
        theirs = b.attested(line == 0, rows)
        if expected[:, theirs].sum() < EXPECTED:
            continue
        ours = a.attested(counts[:, theirs].sum(axis=1) == 0, b.counts[theirs].sum())
        theirs = b.attested(counts[ours].sum(axis=0) == 0, a.counts[ours].sum())
        if (
            expected[np.ix_(ours, theirs)].sum() >= EXPECTED
            and a.stops_short(ours, counts[:, theirs], expected[:, theirs])
            and b.stops_short(theirs, counts[ours].T, expected[ours].T)
        ):
            yield ours, theirs
