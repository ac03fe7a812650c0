"""Telling the curator which rows the row limit and the keys leave out. It changes no count."""

from collections.abc import Mapping

import numpy as np

from cortec.curator.count.counter import Reading
from cortec.errors import CortecError, many, quoted
from cortec.progress import log
from cortec.schema.keys import key_words
from cortec.schema.model import Schema, layout
from cortec.schema.views import Views
from cortec.tables.code.findings import warn_of_broken

_MANY = 0.1  # of the rows
# A rate has shifted if it moves by a point or by a tenth of itself, and by more than a few rows.
_POINT, _TENTH, _FEW_ROWS = 0.01, 0.1, 10


def report_left_out(reading: Reading, schema: Schema) -> None:
    if not (left_out := reading.rows - reading.counter.rows):
        return
    figures = (
        f"Left out {left_out:,} of {reading.rows:,} rows: {reading.census.over_limit:,} of "
        f"{reading.census.people:,} people are over the limit of "
        f"{schema.privacy.max_rows_per_person:,} each."
    )
    shift = _shift(reading, schema)
    if shift or left_out >= _MANY * reading.rows:
        log.warning(
            f"{figures}{shift} A release describes only the rows kept. If it should describe all, "
            "raise privacy.max_rows_per_person, which adds noise: choose it from what you know of "
            "the service. Keep these exact figures private."
        )
    else:
        log.info(f"{figures} Keep these exact figures private.")


def report_joining(readings: Mapping[str, Reading], views: Views) -> None:
    people = views.people.name
    for name, reading in readings.items():
        found, table = reading.census, views.tables[name]
        above = table.parent or people
        if found.conflicts:
            log.warning(
                f"{name}: {many(found.conflicts, 'key')} with rows that disagree. One row of each "
                "counts. A column that varies within a person belongs in a table beneath."
            )
        elif found.over_limit and name == people:
            log.info(f"{name}: {many(found.over_limit, 'key')} repeated. One row of each counts.")
        if found.repeats:
            log.warning(
                f"{name}: left out {many(found.repeats, 'row')} with the `key` of another row of "
                "the same person. One row of each key counts."
            )
        if found.orphans and not found.people:
            keys = (
                table.parent_key or table.person,
                views.tables[above].key or views.tables[above].person,
            )
            raise CortecError(
                f"{name}: none of its {many(found.orphans, 'row')} belongs to anyone in {above}. "
                f"Check that {' and '.join(map(key_words, keys))} spell each key alike: keys are "
                "compared as text, so 00001 is not 1, and a7 is not A7. No budget was spent."
            )
        if found.orphans:
            log.warning(
                f"{name}: left out {many(found.orphans, 'row')} whose key is not in {above}. "
                "Check that both tables spell their keys alike."
            )
        cut = reading.rows - reading.counter.rows - found.orphans - found.repeats
        if cut and name != people:
            whose = f"rows of {above}" if table.parent else "people"
            also = f", or they lie beneath a row that {above} left out" * bool(table.parent)
            log.info(
                f"{name}: left out {cut:,} of {reading.rows:,} rows, since {found.over_limit:,} of "
                f"{found.people:,} {whose} are over the limit of {views.beneath[name].limit:,}"
                f"{also}. Keep these figures private."
            )
        warn_of_broken(name, found.broken)


def _shift(reading: Reading, schema: Schema) -> str:
    """A sentence on the outcome whose rate the limit moves most for its size, if it moves any."""
    target = layout(schema).target
    if target is None:
        return ""
    read = np.array([sum(reading.findings.outcomes[b] for b in bins) for bins in target.groups])
    (kept,) = reading.counter.count([(target,)])
    before, after = read / read.sum(), kept / kept.sum()
    moved = np.abs(after - before)
    shifted = (moved >= np.minimum(_POINT, _TENTH * before)) & (moved * kept.sum() >= _FEW_ROWS)
    if not shifted.any():
        return ""
    most = max(np.flatnonzero(shifted), key=lambda place: moved[place] / before[place])
    return (
        f" {quoted(target.name)} is {quoted(target.labels[most])} in {before[most]:.2%} of all "
        f"rows, but in {after[most]:.2%} of those kept."
    )
