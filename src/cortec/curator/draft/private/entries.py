"""A column's entry in the draft, from what discovery found.

Noise hides what only a few rows hold, so every column is declared to allow for that: it may be
empty, it has an `other`, and its outer bins are wide. Each bin's noisy count is written too, so
that a release can tell which of these spare bins hold only noise.
"""

from datetime import date

import numpy as np

from cortec.curator.draft.document import Entry
from cortec.curator.draft.private.bins import bins_of, cells_of, codes_among
from cortec.curator.draft.private.search import Search
from cortec.curator.draft.private.spread import Spread
from cortec.curator.draft.private.tally import LIKELY, SURE
from cortec.curator.draft.ranges import ranged
from cortec.curator.draft.values import catch_all, event, in_natural_order, truly_missing
from cortec.curator.kinds import (
    MISSING_AMONG_DATES,
    MISSING_AMONG_NUMBERS,
    Kind,
    Reading,
    two_digit_years,
)
from cortec.model.numeric import Floats
from cortec.schema.column import Column
from cortec.schema.document import string
from cortec.schema.edge import EPOCH
from cortec.schema.keys import Discovered

_MORE = "Declare it from a codebook, which is free."
_CLEAR = 3.5  # standard deviations of noise, which a true zero reaches once in 4,000 times


def entry_of(search: Search) -> Entry:
    if (reading := search.reading) is None:
        return _category(search)
    tally = search.tally
    if tally.rest[Kind.TEXT] > max(_CLEAR * tally.least_noise, tally.rows / 200):
        return Entry(search.name, None, f"It holds words or codes among its numbers. {_MORE}")
    try:
        return _ranges(search, reading)
    except (ValueError, OverflowError):  # the answers are paid for, so the other columns must stay
        return Entry(search.name, None, f"No valid bins fit its noisy counts. {_MORE}")


def _category(search: Search) -> Entry:
    tally = search.tally
    texts, rest, kinds = tally.named.texts.to_pylist(), tally.rest, tally.kinds
    missing = truly_missing(texts)
    absent = tally.named.spelled(missing)
    counts = {t: n for t, n, gap in zip(texts, tally.counts, absent, strict=True) if not gap}
    # Only the kinds that show are added up, or their noise would swamp the words.
    others = rest[Kind.TEXT] + rest[Kind.DATE :][rest[Kind.DATE :] > SURE * tally.noise].sum()
    if not counts or 3 * sum(counts.values()) < others:
        causes: dict[int, str] = {
            Kind.EXTREME: "Its numbers are very small or very large.",
            Kind.EITHER_FIRST: "It may hold dates, with the day or the month first.",
        }
        cause = causes.get(
            int(kinds.argmax()),
            "Too few of its rows hold a value common enough to be named at this budget: it may be "
            "an identifier, free text, a fine code, or numbers with words or signs such as %.",
        )
        return Entry(search.name, None, f"{cause} {_MORE}")
    values, other = in_natural_order(list(counts)), catch_all(list(counts))
    rows = [*map(counts.get, values), others, rest[Kind.BLANK] + tally.counts[absent].sum()]
    column = Column(
        type="category",
        values=(*values, other),
        other=other,
        nullable=True,
        missing=missing,
        discovered=_discovered(np.array(rows), tally.least_noise),
    )
    note = ""
    if others > LIKELY * tally.noise:
        share = f"about {others / tally.rows:.0%} of the rows"
        note = f"Values too rare to be named, in {share}, become {string(other)}."
    return Entry(search.name, column, note, event({v: round(n) for v, n in counts.items()}))


def _ranges(search: Search, reading: Reading) -> Entry:
    tally = search.tally
    ticks, noise = tally.cells.ticks(reading), tally.least_noise
    unread, (heaps, spread) = np.isnan(ticks), _placed(search, reading)
    if not heaps and not spread.cuts:
        return Entry(search.name, None, f"Too few of its values stand out from the noise. {_MORE}")
    special = codes_among(heaps, spread, noise) if reading.kind == Kind.NUMBER else {}
    amounts = {tick: count for tick, count in heaps.items() if tick not in special.values()}
    cuts, rows = bins_of(amounts, spread, noise, target=search.target)
    if any(
        cuts[1] - 1 <= tick <= cuts[-2] for tick in special.values()
    ):  # codes lie among the bins
        special, (cuts, rows) = {}, bins_of(heaps, spread, noise, target=search.target)
    blank = tally.rest[: Kind.DATE].sum() + tally.counts[unread].sum()
    rows = np.array([*rows, *(tally.counts[ticks == t].sum() for t in special.values()), blank])
    step = reading.step / 10**reading.places if reading.places else reading.step
    dated = reading.kind not in (Kind.NUMBER, Kind.MONTH)
    words = tally.named.where(unread & (tally.cells.kinds != Kind.BLANK)).texts.to_pylist()
    column = ranged(
        cuts,
        reading.places,
        type="date" if dated else "real" if reading.places else "integer",
        format=reading.format,
        step=step if reading.step > 1 else None,
        special=list(special),
        nullable=True,
        missing=(*(MISSING_AMONG_DATES if dated else MISSING_AMONG_NUMBERS), *words),
        other="",
        discovered=_discovered(rows, noise * (1 + bool(spread.cuts) / 2)),
    )
    note = f"These count as missing: {', '.join(map(string, words))}." if words else ""
    if dated and rows[:-1][np.array(cuts[:-1]) > (date.today() - EPOCH).days].sum() > SURE * noise:
        note += " Some lie in the future. Years of two digits were read as {} to {}.".format(
            *two_digit_years()
        )
    held = [column.spell(tick) for tick in heaps] if not spread.cuts else []
    positive = event(dict(zip(held, map(round, heaps.values()), strict=False)))
    return Entry(search.name, column, note.strip(), positive)


def upper_end(search: Search) -> float | None:
    """The 99th percentile, or down to the 90th under much noise. None if the noise hides it."""
    if (reading := search.reading) is None or reading.kind != Kind.NUMBER:
        return None
    cuts, rows = cells_of(*_placed(search, reading))
    if not rows.any():
        return None
    # A limit that is too high adds noise to the whole release. So more rows must lie beyond it than
    # noise is likely to invent, and rows in a wide cell are taken to thin out across it.
    beyond = np.clip(LIKELY * search.tally.least_noise, rows.sum() / 100, rows.sum() / 10)
    logs = np.interp(rows.sum() - beyond, np.cumsum([0, *rows + 1e-9]), np.arcsinh(cuts))
    top = np.ceil(np.sinh(logs)) - 1
    return float(f"{top * reading.step / 10**reading.places:.2g}") if top > 0 else None


def _placed(search: Search, reading: Reading) -> tuple[dict[int, float], Spread]:
    """The rows at each named tick, and the spread of the rest if they stand clear of noise."""
    heaps: dict[int, float] = {}
    tally, noise, spread = search.tally, search.tally.least_noise, search.spread
    for tick, count in zip(tally.cells.ticks(reading).tolist(), tally.counts, strict=True):
        if not np.isnan(tick):
            heaps[int(tick)] = heaps.get(int(tick), 0) + max(count, LIKELY * noise)
    clear = spread is not None and spread.masses.sum() >= _CLEAR * spread.noise
    return heaps, spread if spread and clear else Spread(reading, 0, noise)


def _discovered(rows: Floats, noise: float) -> Discovered:
    return Discovered(counts=tuple(np.rint(rows).astype(int).tolist()), noise=int(noise) + 1)
