"""Drafting a column of numbers from a public table."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.frequencies import Frequencies
from cortec.curator.draft.document import Entry
from cortec.curator.draft.edges import SINGLE_VALUES, choose_cuts, number_marks, stepped_marks
from cortec.curator.draft.public.cells import FEW_ROWS, REPEATS, few_words, gap_keys, words_note
from cortec.curator.draft.ranges import ranged, summed
from cortec.curator.draft.values import SENTINEL, named_like_a_code
from cortec.curator.kinds import MAX_TICK, MISSING_AMONG_NUMBERS, is_a_month, ticks_of
from cortec.schema.column import Column
from cortec.schema.edge import MAX_POWER
from cortec.schema.ruler import Ruler
from cortec.tables.arrays import matches

Numbers = NDArray[np.float64]
Counts = NDArray[np.int64]

_WORD = "^[A-Za-z]{1,2}$"  # such as N or DK, and not "many" or "9+"
_STEPPED = 8  # so many values share a factor by chance once in a few hundred columns
_CLOCK_MINUTES = 30  # so many different last two digits all lie under 60 once in a million


def draft_numbers(name: str, seen: Frequencies, *, target: bool) -> Entry | None:
    """None if the cells are not numbers, or are codes that only look like them."""
    filled = seen.where(~seen.spelled(MISSING_AMONG_NUMBERS))
    unread = np.isnan(filled.numbers)
    finite = filled.where(np.isfinite(filled.numbers))
    if not len(finite.counts):
        return None
    distinct, held = summed(finite.numbers, finite.counts)
    whole = bool((distinct == np.floor(distinct)).all())
    # A count with one word in it stays a number: as a category it would lack rare high counts.
    count = whole and unread.sum() == 1 and _tails_off(distinct, held)
    if not (few_words(filled, unread) or (count and matches(filled.texts, _WORD).any())):
        return None
    words = filled.where(unread).texts.to_pylist()
    keys = gap_keys(seen, (*MISSING_AMONG_NUMBERS, *words))
    if whole and not named_like_a_code(name) and (packing := _packing(distinct)):
        column = _packed(packing, distinct, held, keys)
        return Entry(name, column, words_note(name, words, "numbers"))
    if filled.padded().any():
        return None
    if (whole and not target and _looks_like_a_serial_number(distinct, held)) or (
        matches(finite.texts, "^[0-9]{16,}$").all() and distinct[-1] < 10 * distinct[0]
    ):
        return Entry(name, None, "It looks like an identifier: a long or a serial number.")
    if named_like_a_code(name) or _spelled_two_ways(finite):
        return None
    if _looks_like_codes(distinct, held, whole, target):
        return None
    if np.median(np.abs(distinct)) > 10.0 ** (MAX_POWER - 2):
        return Entry(name, None, "Its numbers are near 1e100 or over. Rescale them to keep it.")
    special, note = _sentinels(distinct, held), words_note(name, words, "numbers")
    if special.any():
        keys["special"] = [int(n) if n.is_integer() else n for n in distinct[special].tolist()]
        note += "Check `special`: these look like codes, so means leave them out.\n"
    distinct, held = distinct[~special], held[~special]
    column = amounts(distinct, held, keys)
    if beyond := int(held[(distinct < column.cuts[0]) | (distinct > column.cuts[-1])].sum()):
        note += (
            f"Values run from {distinct[0]:.10g} to {distinct[-1]:.10g}. The {beyond:,} beyond the "
            "edges count in the end bins, which keeps those bins from distorting means."
        )
    return Entry(name, column, note)


def amounts(distinct: Numbers, held: Counts, keys: dict[str, Any]) -> Column:
    """A column for these rising numbers. `keys` may fix its type and its decimals."""
    every = np.append(distinct, keys.get("special", ()))
    whole = (every == np.floor(every)).all() and np.median(np.abs(distinct)) < MAX_TICK
    places = 0 if whole else _places(distinct, held)
    places = max([places, *(len(f"{n}".partition(".")[2]) for n in keys.get("special", ()))])
    keys = {"type": "integer" if whole else "real", "decimals": places} | keys
    ticks, counts = summed(ticks_of(distinct, places := keys.pop("decimals") or 0), held)
    step = int(np.gcd.reduce(ticks)) if len(ticks) >= _STEPPED else 1
    if step > 1 and Ruler(places, step).holds(distinct).all():
        keys["step"] = float(Ruler(places).value(step)) if places else step
        return ranged(choose_cuts(ticks // step, counts, number_marks), places, **keys)
    cuts = choose_cuts(ticks, counts, number_marks)
    if cuts[-1] - 1 < min(distinct[-1] * 10.0**places, MAX_TICK) - 1e-6 < cuts[-1]:
        cuts[-1] += 1
    return ranged(cuts, places, **keys)


def _packing(distinct: Numbers) -> str | None:
    """The format of numbers that are really months or times of day, such as 202312 or 1745."""
    if len(distinct) > 1 and is_a_month(distinct).all():
        return "%Y%m"
    for packing, last in (("%H%M", 2_400), ("%H%M%S", 240_000)):
        if distinct[0] >= 0 and last / 4 < distinct[-1] <= last:
            # Values under 60 would fit by themselves, so they are no evidence.
            spread = len(np.unique(distinct[distinct >= 100] % 100)) >= _CLOCK_MINUTES
            if spread and Ruler(0, packing=packing).holds(distinct).all():
                return packing
    return None


def _packed(packing: str, distinct: Numbers, held: Counts, keys: dict[str, Any]) -> Column:
    ruler = Ruler(0, packing=packing)
    ticks = np.array([ruler.tick_from(number) for number in distinct.tolist()])
    steps = (1, 3, 6, 12, 60, 120) if packing == "%Y%m" else (1, 5, 15, 30, 60, 900, 1_800, 3_600)
    cuts = choose_cuts(ticks, held, stepped_marks(steps))
    return ranged(cuts, 0, type="integer", format=packing, **keys)


def _sentinels(distinct: Numbers, held: Counts) -> NDArray[np.bool_]:
    """Which values are codes such as 99 or -1: spelled like one, and apart from all the rest."""
    ends = {*range(min(len(distinct), 9)), *range(max(len(distinct) - 9, 0), len(distinct))}
    spelled = np.zeros(len(distinct), bool)
    for place in ends:
        spelled[place] = (
            held[place] > 1 and SENTINEL.fullmatch(f"{distinct[place]:.15g}") is not None
        )
    rest, counts = distinct[~spelled], held[~spelled]
    if len(rest) < 3:
        return np.zeros(len(distinct), bool)
    spacing, special = max(float(np.diff(rest[-5:]).max()), 1), np.zeros(len(distinct), bool)
    # All that lie past the first wide gap are codes, so 97 to 99 go together but ages stay.
    top = np.flatnonzero(distinct > rest[-1])
    gaps = np.diff(distinct[top], prepend=rest[-1])
    apart = (gaps > 0.25 * (rest[-1] - rest[0])) & (gaps > 2 * spacing)
    heaped = (gaps > spacing) & (held[top] >= max(5 * counts[-3:].mean(), REPEATS))
    special[top] = np.logical_or.accumulate(apart | heaped)
    below = np.flatnonzero(distinct < 0)
    if rest[0] >= 0 and len(below):
        # A scale such as -3 to 3 runs through zero, and is about as long on both sides.
        special[below] = rest[-1] > 4 * len(below) + 1 or distinct[below[-1]] < -1 or rest[0] > 0
    else:
        special |= spelled & (distinct < min(2 * rest[0] - 1, 0))
    return special


def _tails_off(distinct: Numbers, held: Counts) -> bool:
    """Whether a short run of numbers ends in a rare one, as numbers of children do."""
    short = len(distinct) >= _STEPPED and distinct[-1] - distinct[0] < SINGLE_VALUES
    return bool(short and held[-1] < held.sum() / 100)


def _spelled_two_ways(seen: Frequencies) -> bool:
    """Whether 2.1 and 2.10, or 250.1 and 250.10, are both common, as only different codes are."""
    common = seen.where((seen.counts >= REPEATS) & matches(seen.texts, r"^[0-9]+\.[0-9]*[1-9]0*$"))
    return len(np.unique(common.numbers)) < len(common.numbers)


def _places(distinct: Numbers, held: Counts) -> int:
    """The decimal places that nearly all rows keep to, up to about five digits of their spread."""
    low, high = np.quantile(distinct, [0.1, 0.9])
    spread = float(high - low) or float(abs(high)) or 1.0
    room = math.floor(math.log10(MAX_TICK / (max(abs(low), abs(high)) or 1.0))) - 1
    most = min(max(2, 4 - math.floor(math.log10(spread))), room, MAX_POWER)
    # A heap at one value, such as zero, must not decide for the rest.
    weights = np.minimum(held, max(1, held.sum() // 50))
    for places in range(most):
        scaled = np.clip(distinct, -MAX_TICK, MAX_TICK) * 10.0**places
        if weights[np.isclose(scaled, scaled.round(), 1e-7, 0)].sum() >= 0.97 * weights.sum():
            return places
    return most


def _looks_like_a_serial_number(distinct: Numbers, held: Counts) -> bool:
    if len(held) < FEW_ROWS or held.max() > 1 or distinct[0] < 0:
        return False
    low, high = float(distinct[0]), float(distinct[-1])
    # Amounts that never repeat would have to be spread far wider than the number of rows.
    return high - low < len(held) ** 2 / 20 or (low >= 10**7 and high < 10 * low)


def _looks_like_codes(distinct: Numbers, held: Counts, whole: bool, target: bool) -> bool:
    """Whether a few numbers recur with gaps between them, or are the classes of the target."""
    if target and whole:
        return len(held) <= SINGLE_VALUES or (len(held) <= 30 and held.min() >= REPEATS)
    if not 1 < len(held) <= SINGLE_VALUES or held.min() < REPEATS:
        return False
    return not whole or distinct[-1] - distinct[0] + 1 > min(SINGLE_VALUES, 1.5 * len(held))
