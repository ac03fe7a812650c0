"""A column's type, values and edges, read straight off a table that is not private."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cortec import limits
from cortec.curator.count.frequencies import Frequencies, read_frequencies
from cortec.curator.draft.document import Entry
from cortec.curator.draft.public.cells import FEW_ROWS, REPEATS, gap_keys
from cortec.curator.draft.public.numbers import draft_numbers
from cortec.curator.draft.public.seen import Drafted, Sampled, Seen
from cortec.curator.draft.public.times import draft_clocks, draft_dates
from cortec.curator.draft.values import (
    catch_all,
    event,
    in_natural_order,
    spellings_merged,
    truly_missing,
)
from cortec.curator.kinds import MAX_LENGTH, MISSING_SPELLINGS
from cortec.progress import step
from cortec.schema.column import BOOLEANS, Column
from cortec.tables.cells import as_text
from cortec.tables.matching import Flag, Matcher
from cortec.tables.read.raw import RawTable

_MOST_VALUES = 60  # in a category, so that the widest table still keeps to the limit on all bins


def each_column(
    table: RawTable, names: Sequence[str], decimal: str | None, target: str | None = None
) -> Drafted:
    """Draft each column by itself, with no rules yet. The target gets few classes."""
    drafted = Drafted({}, {}, sampled := Sampled(table))
    counted = read_frequencies(sampled, names, decimal)
    with step("Drafting columns", len(counted)) as advance:
        for name, seen in zip(names, counted, strict=True):
            entry = _ordered(name, seen, sampled) or _infer(name, seen, name == target, decimal)
            drafted.entries[name] = entry
            if entry.column:
                drafted.seen[name] = Seen.read(name, entry.column, sampled, decimal)
            advance(1)
    return drafted


def heaviest_weight(table: RawTable, name: str, decimal: str | None) -> float | None:
    """A `max` for the weights: their 99th percentile, to two digits."""
    (seen,) = read_frequencies(table, [name], decimal)
    seen = seen.where(np.isfinite(seen.numbers) & (seen.numbers > 0))
    if not len(seen.counts):
        return None
    return float(
        f"{np.quantile(seen.numbers, 0.99, weights=seen.counts, method='inverted_cdf'):.2g}"
    )


def _ordered(name: str, seen: Frequencies, sampled: Sampled) -> Entry | None:
    """An ordered category, if a frame or a Parquet file stores the column as one."""
    parts = [batch[name] for batch in sampled.kept]
    if not all(pa.types.is_dictionary(part.type) and part.type.ordered for part in parts):
        return None
    texts = (text for part in parts for text in as_text(part.dictionary).to_pylist())
    values = list(dict.fromkeys(filter(None, texts)))
    if not 0 < len(values) <= limits.MAX_BINS // 50:
        return None
    keys = {"type": "category", "values": values, "ordered": True, **gap_keys(seen, ())}
    return Entry(name, Column.model_validate(keys))


def _infer(name: str, seen: Frequencies, target: bool, decimal: str | None) -> Entry:
    """An entry that every cell of the column fits, or one that leaves the column out."""
    filled = seen.where(~seen.spelled(MISSING_SPELLINGS))
    if not len(filled.counts):
        return Entry(name, None, "Every cell is empty or missing.")
    entry = (
        draft_dates(name, seen)
        or draft_numbers(name, seen, target=target)
        or draft_clocks(name, seen)
    )
    if entry is not None and entry.column is not None:
        # If a release could not read some cell as this type, the column becomes a category.
        flags = Matcher(entry.column, decimal).match(seen.texts).flags
        if (flags > Flag.CLAMPED).any():
            entry = None
    return entry or _category(name, seen, target, decimal)


def _category(name: str, seen: Frequencies, target: bool, decimal: str | None) -> Entry:
    absent = truly_missing(
        seen.where(seen.counts >= min(REPEATS, seen.counts.max())).texts[:200].to_pylist()
    )
    gaps = gap_keys(seen, absent)
    filled = seen.where(~seen.spelled(absent))
    rows, most = int(filled.counts.sum()), limits.MAX_CLASSES - 2 if target else _MOST_VALUES
    # Take far more values than can be kept, so that other spellings of those are merged in.
    top = filled.where(np.argsort(np.argsort(-filled.counts, kind="stable")) < 50 * most)
    counts = spellings_merged(zip(top.texts.to_pylist(), top.counts.tolist(), strict=True))
    unique = rows >= FEW_ROWS and 2 * len(counts) > rows
    kept = {value: count for value, count in counts.most_common() if len(value) <= MAX_LENGTH}
    if unique or len(counts) > most:
        kept = {value: count for value, count in kept.items() if count >= REPEATS}
    elif len(counts) > 20 and not target:
        usual = {value: count for value, count in kept.items() if count > rows / 1000}
        kept = usual if len(kept) - len(usual) >= 3 else kept
    kept = dict(list(kept.items())[:most])
    if 3 * sum(kept.values()) < rows:
        return Entry(name, None, _why_not(filled))
    values = in_natural_order(list(kept))
    if tuple(value.lower() for value in values) == BOOLEANS and sum(kept.values()) == rows:
        return Entry(name, Column.model_validate({"type": "boolean", **gaps}), positive="true")
    column = Column.model_validate({"type": "category", "values": values, **gaps})
    entry = Entry(name, column, positive=event(kept))
    matched = Matcher(column, decimal).match(filled.texts)
    if (rare := matched.by_row(matched.flags) != Flag.FINE).any():
        other = catch_all(values)
        keys = {"type": "category", "values": [*values, other], "other": other, **gaps}
        share = filled.counts[rare].sum() / rows
        note = f"`other` takes {rare.sum():,} rarer values, in {share:.1%} of the filled cells."
        entry = replace(entry, column=Column.model_validate(keys), note=note)
    return entry


def _why_not(filled: Frequencies) -> str:
    found = f"{len(filled.counts):,} different values in {filled.counts.sum():,} rows"
    sample = filled.texts[:200].to_pylist()
    if sum(" " in text for text in sample) > len(sample) / 2:
        return f"It looks like names or free text: {found}."
    if 2 * len(filled.counts) > filled.counts.sum():
        return f"It looks like an identifier: {found}."
    return (
        f"It looks like an identifier or a fine code: {found}. If it identifies people, name it "
        "in privacy.person. If it is a code, declare it and roll it up with `groups`."
    )
