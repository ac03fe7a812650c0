"""A column's type, values and edges, read straight off a table that is not private."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec import limits
from cortec.curator.count.frequencies import Frequencies, read_frequencies
from cortec.curator.draft.columns import (
    MAX_VALUES,
    catch_all,
    event,
    in_natural_order,
    named_like_a_code,
    ranged,
    spellings_merged,
)
from cortec.curator.draft.document import Entry
from cortec.curator.draft.edges import SINGLE_VALUES, choose_cuts, date_marks, number_marks
from cortec.curator.draft.names import Choice
from cortec.curator.kinds import (
    DAY_FIRST,
    MAX_LENGTH,
    MAX_TICK,
    MISSING_AMONG_DATES,
    MISSING_AMONG_NUMBERS,
    MISSING_SPELLINGS,
    MONTH_FIRST,
    ticks_of,
)
from cortec.errors import quoted
from cortec.progress import log, step
from cortec.schema.column import Column
from cortec.tables.matching import Flag, Matcher
from cortec.tables.read.header import listed
from cortec.tables.read.raw import RawTable

_FEW_ROWS = 20  # below this, values that never repeat say nothing about a column
_REPEATS = 5  # a value held by so many rows is no accident
_MOST_WORDS = 20  # among numbers, that can be taken for spellings of missing


def infer_columns(table: RawTable, choice: Choice, decimal: str | None) -> list[Entry]:
    counted = read_frequencies(table, choice.columns, decimal)
    entries = []
    with step("Drafting columns", len(counted)) as advance:
        for name, seen in zip(choice.columns, counted, strict=True):
            entries.append(infer(name, seen, target=name == choice.target, decimal=decimal))
            advance(1)
    return entries


def infer(name: str, seen: Frequencies, *, target: bool, decimal: str | None) -> Entry:
    """An entry that every cell of the column fits, or one that leaves the column out."""
    filled = seen.where(~seen.spelled(MISSING_SPELLINGS))
    if not len(filled.counts):
        return Entry(name, None, "Every cell is empty or missing.")
    entry = _dates(name, seen) or _numbers(name, seen, target)
    if entry is not None and entry.column is not None:
        # The reader has the last word on what a cell means.
        flags = Matcher(entry.column, decimal).match(seen.texts).flags
        if (flags > Flag.CLAMPED).any():
            entry = None
    return entry or _category(name, seen, target, decimal)


def _dates(name: str, seen: Frequencies) -> Entry | None:
    filled = seen.where(~seen.spelled(MISSING_AMONG_DATES))
    head = filled.where(np.arange(len(filled.counts)) < 50)
    fits = {}
    for format in (None, DAY_FIRST, MONTH_FIRST):
        if len(head.counts) and np.isnan(head.days(format)).mean() <= 0.2:
            days = filled.days(format)
            if _few_words(filled, np.isnan(days)):
                fits[format] = days
    if not fits:
        return None
    unread = {format: int(np.isnan(days).sum()) for format, days in fits.items()}
    format, *equals = (format for format in fits if unread[format] == min(unread.values()))
    if format is not None and equals:
        return Entry(
            name,
            None,
            "It holds dates in which either the day or the month may come first. To keep it, "
            f'declare it with type = "date", edges, and format = "{DAY_FIRST}" or "{MONTH_FIRST}".',
        )
    read = ~np.isnan(fits[format])
    # These dates happen to need no format, but those of the private table may.
    if format is None and len(equals) == 1 and "/" in filled.texts[0].as_py():
        format = equals[0]
    cuts = choose_cuts(
        *_summed(fits[format][read].astype(np.int64), filled.counts[read]), date_marks
    )
    words = filled.where(~read).texts.to_pylist()
    gaps = _gaps(seen, (*MISSING_AMONG_DATES, *words))
    return Entry(
        name, ranged("date", cuts, 0, format=format, **gaps), _words_note(name, words, "dates")
    )


def _numbers(name: str, seen: Frequencies, target: bool) -> Entry | None:
    filled = seen.where(~seen.spelled(MISSING_AMONG_NUMBERS))
    unread = np.isnan(filled.numbers)
    finite = filled.where(np.isfinite(filled.numbers))
    if not len(finite.counts) or not _few_words(filled, unread) or filled.padded().any():
        return None
    numbers, counts = finite.numbers, finite.counts
    whole = bool((numbers == np.floor(numbers)).all())
    distinct, held = _summed(numbers, counts)
    if whole and not target and _looks_like_a_serial_number(distinct, held):
        return Entry(name, None, "It looks like an identifier: every row has its own number.")
    if (whole and named_like_a_code(name)) or _looks_like_codes(distinct, held, whole, target):
        return None
    if np.median(np.abs(numbers)) > MAX_TICK:
        return Entry(name, None, "Its numbers have over 15 digits. Rescale them to keep it.")
    places = 0 if whole else _places(distinct, held)
    cuts = choose_cuts(*_summed(ticks_of(distinct, places), held), number_marks)
    if cuts[-1] - 1 < min(distinct[-1], MAX_TICK) * 10**places - 1e-6 < cuts[-1]:
        cuts[-1] += 1
    words = filled.where(unread).texts.to_pylist()
    gaps = _gaps(seen, (*MISSING_AMONG_NUMBERS, *words))
    column = ranged("integer" if whole else "real", cuts, places, **gaps)
    note = _words_note(name, words, "numbers")
    if beyond := int(held[(distinct < column.cuts[0]) | (distinct > column.cuts[-1])].sum()):
        note += (
            f"Values run from {distinct[0]:.10g} to {distinct[-1]:.10g}. The {beyond:,} beyond the "
            "edges count in the end bins, which keeps those bins from distorting means."
        )
    return Entry(name, column, note)


def _few_words(filled: Frequencies, unread: NDArray[np.bool_]) -> bool:
    """Whether the texts that could not be read are few enough to be spellings of missing."""
    words = int(unread.sum())
    if words > _MOST_WORDS or (words and len(unread) <= 10 + 10 * words):
        return False
    texts = filled.where(unread).texts.to_pylist()
    # Many words with digits in them are codes, such as V57 among diagnoses.
    coded = sum(any(map(str.isdigit, text)) for text in texts)
    return coded <= 3 and all(len(text) <= MAX_LENGTH for text in texts)


def _words_note(name: str, words: list[str], kind: str) -> str:
    if not words:
        return ""
    log.warning(f"Column {quoted(name)} holds {kind}, so {listed(words)} will count as missing.")
    return f"Check `missing`: it takes every cell that is not one of the {kind}.\n"


def _looks_like_a_serial_number(distinct: NDArray[np.float64], held: NDArray[np.int64]) -> bool:
    if len(held) < _FEW_ROWS or held.max() > 1 or distinct[0] < 0:
        return False
    low, high = float(distinct[0]), float(distinct[-1])
    # Amounts that never repeat would have to be spread far wider than the number of rows.
    return high - low < len(held) ** 2 / 20 or (low >= 10**7 and high < 10 * low)


def _looks_like_codes(
    distinct: NDArray[np.float64], held: NDArray[np.int64], whole: bool, target: bool
) -> bool:
    """Whether a few numbers recur with gaps between them, or are the classes of the target."""
    if target and whole:
        return len(held) <= SINGLE_VALUES or (len(held) <= 30 and held.min() >= _REPEATS)
    if not 1 < len(held) <= SINGLE_VALUES or held.min() < _REPEATS:
        return False
    return not whole or distinct[-1] - distinct[0] + 1 > min(SINGLE_VALUES, 1.5 * len(held))


def _places(distinct: NDArray[np.float64], held: NDArray[np.int64]) -> int:
    """The decimal places that nearly all rows keep to, short of drowning the spread in digits."""
    low, high = np.quantile(distinct, [0.1, 0.9])
    spread = float(high - low) or float(abs(high)) or 1.0
    room = math.floor(math.log10(MAX_TICK / max(abs(low), abs(high), 1e-9))) - 1
    most = max(0, min(max(2, 4 - math.floor(math.log10(spread))), room, 15))
    # A heap at one value, such as zero, must not decide for the rest.
    weights = np.minimum(held, max(1, held.sum() // 50))
    for places in range(most):
        scaled = np.clip(distinct, -MAX_TICK, MAX_TICK) * 10**places
        if weights[np.isclose(scaled, scaled.round(), 1e-7, 0)].sum() >= 0.97 * weights.sum():
            return places
    return most


def _category(name: str, seen: Frequencies, target: bool, decimal: str | None) -> Entry:
    filled = seen.where(~seen.spelled(MISSING_SPELLINGS))
    rows, most = int(filled.counts.sum()), limits.MAX_CLASSES - 2 if target else MAX_VALUES
    # Far more than can be kept, so that other spellings of the kept ones are among them.
    top = filled.where(np.argsort(np.argsort(-filled.counts, kind="stable")) < 50 * most)
    counts = spellings_merged(zip(top.texts.to_pylist(), top.counts.tolist(), strict=True))
    unique = rows >= _FEW_ROWS and 2 * len(counts) > rows
    kept = {value: count for value, count in counts.most_common() if len(value) <= MAX_LENGTH}
    if unique or len(counts) > most:
        kept = {value: count for value, count in kept.items() if count >= _REPEATS}
    elif len(counts) > 20 and not target:
        usual = {value: count for value, count in kept.items() if count > rows / 1000}
        kept = usual if len(kept) - len(usual) >= 3 else kept
    kept = dict(list(kept.items())[:most])
    if 3 * sum(kept.values()) < rows:
        return Entry(name, None, _why_not(filled))
    values = in_natural_order(list(kept))
    gaps = _gaps(seen, MISSING_SPELLINGS)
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


def _gaps(seen: Frequencies, spellings: tuple[str, ...]) -> dict[str, object]:
    """The `nullable` and `missing` keys for the spellings that occur."""
    found = seen.where(seen.spelled(spellings)).texts.to_pylist()
    missing = sorted(text for text in found if text.lower() not in ("", "nan"))
    return {"nullable": bool(found), "missing": missing}


def _summed(
    values: NDArray[Any], counts: NDArray[np.int64]
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, counts).astype(np.int64)
