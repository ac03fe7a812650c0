"""Drafting a column of dates, times or durations from a public table."""

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.frequencies import Frequencies
from cortec.curator.draft.document import Entry
from cortec.curator.draft.edges import choose_cuts, date_marks
from cortec.curator.draft.public.cells import FEW_ROWS, few_words, gap_keys, words_note
from cortec.curator.draft.ranges import clocked, ranged, summed
from cortec.curator.kinds import (
    DAY_FIRST,
    MISSING_AMONG_DATES,
    MISSING_AMONG_NUMBERS,
    MONTH_FIRST,
    two_digit_years,
)
from cortec.errors import quoted
from cortec.progress import log
from cortec.schema.column import Column
from cortec.schema.edge import DAY
from cortec.tables.arrays import matches
from cortec.tables.clocks import parse_durations, parse_moments, parse_times


def draft_dates(name: str, seen: Frequencies) -> Entry | None:
    filled = seen.where(~seen.spelled(MISSING_AMONG_DATES))
    head = filled.where(np.arange(len(filled.counts)) < 50)
    fits = {}
    for format in (None, DAY_FIRST, MONTH_FIRST):
        if len(head.counts) and np.isnan(head.days(format)).mean() <= 0.2:
            days = filled.days(format)
            if few_words(filled, np.isnan(days)):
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
    words = filled.where(~read).texts.to_pylist()
    keys = gap_keys(seen, (*MISSING_AMONG_DATES, *words)) | {"format": format}
    dated, note = filled.where(read), words_note(name, words, "dates")
    seconds = parse_moments(dated.texts, format, two_digit_years())[0]
    # One time of day on nearly every date, such as midnight, is only the export's habit.
    if summed(seconds % DAY, dated.counts)[1].max() < 0.9 * dated.counts.sum():
        column = clocked(*summed(seconds, dated.counts), keys | {"type": "datetime"})
        return Entry(name, column, note + _clock_note(name, dated, seconds, column))
    cuts = choose_cuts(*summed(fits[format][read].astype(np.int64), dated.counts), date_marks)
    return Entry(name, ranged(cuts, 0, type="date", **keys), note)


def _clock_note(name: str, dated: Frequencies, seconds: NDArray[np.float64], column: Column) -> str:
    """Tell the curator what becomes of offsets, and of a pattern in the time of day."""
    said = []
    if matches(dated.texts, r":[0-9.,]+ ?(UTC|GMT)?[+-][0-9]{2}(:?[0-9]{2})?$").any():
        said.append("Its offsets from UTC are dropped, and each is read as its own local time.")
    quarters = np.bincount((seconds % DAY * 4 // DAY).astype(np.intp), dated.counts, 4)
    uneven = np.ptp(quarters) > max(quarters.mean() / 2, FEW_ROWS)
    if uneven and np.median(np.diff(column.cuts)) > DAY:
        said.append(
            "Its bins span days, so synthetic times of day will be spread over all 24 hours. To "
            'keep them, export the time of day as a column of its own, of type "time".'
        )
    if said:
        log.warning(f"Column {quoted(name)} holds dates with times. {' '.join(said)}")
    return " ".join(said)


def draft_clocks(name: str, seen: Frequencies) -> Entry | None:
    """Times of day, or else durations."""
    filled = seen.where(~seen.spelled(MISSING_AMONG_NUMBERS))
    if (
        not len(filled.counts)
        or not matches(filled.texts, r"(?i)[0-9]:[0-9]|^-?P[T0-9]|[0-9] ?(days?|[ap]\.?m)").all()
    ):
        return None
    keys = gap_keys(seen, MISSING_AMONG_NUMBERS)
    for kind, seconds in (
        ("time", parse_times(filled.texts)),
        ("duration", parse_durations(filled.texts, None)),
    ):
        if not np.isnan(seconds).any():
            return Entry(name, clocked(*summed(seconds, filled.counts), keys | {"type": kind}))
    return None
