"""The training and test parts of one real table, spelt as its schema declares them."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.curator.count.sides import Sides
from cortec.curator.count.spill import Spill, Ticket
from cortec.curator.count.unchanged import files_unchanged
from cortec.errors import CortecError
from cortec.files import Drafts
from cortec.progress import log, step
from cortec.schema.edge import DAY
from cortec.schema.keys import columns_of
from cortec.schema.model import Schema, layout, read_columns
from cortec.schema.views import Table
from cortec.tables.arrays import from_numpy
from cortec.tables.cells import as_text
from cortec.tables.code.coding import Coded, coded_batches
from cortec.tables.formulas import RISKY
from cortec.tables.read.source import Source
from cortec.tables.write.rows import as_frame, write_rows
from cortec.tables.write.typed import batch_of

if TYPE_CHECKING:
    import pandas

_MEMORY_BYTES = 2**26  # of rows; they are only read back in order, which a disk does well


@dataclass(frozen=True)
class Part:
    """Some rows of a table. No row's spelling or type depends on what the others hold."""

    schema: Schema
    table: Sequence[Ticket]
    chosen: NDArray[np.bool_]
    timed: str | None
    """The date column that orders the rows, if any. It keeps its times of day, which do too."""

    def frame(self) -> "pandas.DataFrame":
        columns = read_columns(self.schema).items()
        kinds = {"integer": "Int64", "boolean": "boolean"}
        gapped = {name: kinds[c.type] for name, c in columns if c.type in kinds and c.nullable}
        return as_frame(self._batches()).astype(gapped)

    def write(self, file: Path, drafts: Drafts) -> None:
        with step(f"Writing {file}"):
            write_rows(file, map(self._escaped, map(self._short_dates, self._batches())), drafts)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        stop = 0
        for ticket in self.table:
            batch = pickle.loads(ticket())
            start, stop = stop, stop + batch.num_rows
            yield batch.filter(from_numpy(self.chosen[start:stop]))

    def _short_dates(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A date with no time of day is written without one."""
        return _with(batch, self.timed, as_text(batch[self.timed])) if self.timed else batch

    def _escaped(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The writer spells the identifier =a as '=a. So '=a becomes ''=a, whoever else is here."""
        for key in columns_of(self.schema.privacy.person):
            cells = pc.replace_substring_regex(batch[key], RISKY.replace("^", "^'+", 1), r"'\0")
            batch = _with(batch, key, cells)
        return batch


def _with(batch: pa.RecordBatch, name: str, cells: pa.Array) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(name), name, cells)


@contextmanager
def split_table(source: Source, read_as: Table, sides: Sides) -> Iterator[tuple[Part, Part]]:
    """The parts are given only once all the table fits."""
    declared, order = read_as.schema, read_as.order
    timed = next((n for n, c in declared.columns.items() if n == order and c.type == "date"), None)
    if timed in columns_of(declared.privacy.person):  # a key must keep its spelling
        timed = None
    table: list[Ticket] = []

    def read() -> Iterator[Coded]:
        with files_unchanged(source):
            for coded in coded_batches(
                source, declared, numbers=True, order=order, may_be_empty=read_as.beneath
            ):
                if not coded.outside.any():  # or else the reading ends in an error
                    batch = _real_batch(declared, coded)
                    if order and order not in batch.schema.names:
                        batch = batch.add_column(0, order, from_numpy(np.asarray(coded.order)))
                    elif timed:
                        moments = np.rint(np.asarray(coded.order) * DAY * 1_000).astype(np.int64)
                        batch = _with(batch, timed, from_numpy(moments).view(pa.timestamp("ms")))
                    table.append(spill.put(memoryview(pickle.dumps(batch))))
                    yield coded

    with Spill(_MEMORY_BYTES) as spill:
        aside = sides.aside(read_as, read())
        if not read_as.beneath:
            _check_sides(declared, aside)
        yield Part(declared, table, ~aside, timed), Part(declared, table, aside, timed)


def _check_sides(schema: Schema, aside: NDArray[np.bool_]) -> None:
    if len(aside) < 2:
        raise CortecError("The table has only one row, and a split needs at least two.")
    if aside.all() or not aside.any():
        log.warning("Every row fell on one side. Use a larger table, or a --test nearer to 0.5.")
    if schema.privacy.person is None and schema.privacy.max_rows_per_person > 1:
        log.warning(
            "People may have several rows, but privacy.person names no column, so one person can "
            "be in both parts. Tests on them will flatter a release, or show a false leak."
        )


def _real_batch(schema: Schema, coded: Coded) -> pa.RecordBatch:
    codes, numbers = coded.codes, coded.numbers
    assert numbers is not None
    counted = {}
    for i, column in enumerate(layout(schema).columns):
        if column.spans:
            # A 32-bit 0.7 lies on the edge 0.7, but under it once widened, so no value is left
            # below the lower edge of its bin.
            floors = np.array([-np.inf, *column.cuts[1:]])
            floors[[column.bins_of(kind)[0] for kind in column.kinds]] = -np.inf
            counted[i] = np.maximum(numbers[i], floors.take(codes[i], mode="clip"))
    batch, unread = batch_of(schema, codes, counted), schema.columns.keys() - read_columns(schema)
    for name in layout(schema).derived:
        unread |= {name} if unread.intersection(schema.derived[name].operands) else set()
    unread |= {name for name, band in schema.bands.items() if band.column in unread}
    # A key is written as read, even where it is counted: its bins could make two people one.
    kept = {name: batch[name] for name in batch.schema.names if name not in unread}
    return pa.record_batch(kept | dict(coded.keys))
