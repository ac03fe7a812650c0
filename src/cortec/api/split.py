"""Splitting a table into rows to release from and rows to test on."""

import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.api.inputs import SchemaLike, as_schema
from cortec.curator.count.sides import copies_aside, people_aside
from cortec.curator.count.spill import Spill, Ticket
from cortec.curator.count.unchanged import files_unchanged
from cortec.errors import CortecError
from cortec.files import PathLike, check_distinct
from cortec.progress import log, step
from cortec.schema.model import Schema, layout
from cortec.tables.arrays import from_numpy
from cortec.tables.code.coding import Coded, coded_batches
from cortec.tables.formulas import RISKY
from cortec.tables.read.source import Data, as_source
from cortec.tables.write.rows import as_frame, check_output, write_rows
from cortec.tables.write.typed import batch_of

if TYPE_CHECKING:
    import pandas

_MEMORY_BYTES = 2**26  # of rows; they are only read back in order, which a disk does well


class Split(NamedTuple):
    """Real rows, as confidential as the table that they came from."""

    train: "pandas.DataFrame"
    test: "pandas.DataFrame"


def split(
    data: Data,
    schema: SchemaLike,
    *,
    test: float = 0.2,
    seed: int = 0,
    output: PathLike | None = None,
) -> Split:
    """Split a table at random, keeping each person's rows together. This spends no budget.

    A person's side depends on their identifier and the seed alone, so the shares are approximate.
    Both parts hold the schema's columns, then the column that names people. Numbers and dates are
    the real ones, and categories are spelt as the schema declares them.

    Args:
        data: A path, a `Source`, or a pandas, Polars or Arrow frame.
        schema: A schema or a release, or the path of one.
        test: The chance that a person, or a row if the schema names no person, is set aside.
        seed: The same seed and table give the same split.
        output: A folder in which to write train.csv and test.csv as well.
    """
    with parts(data, schema, test, seed, output) as both:
        return Split(*(part.frame() for part in both))


@dataclass(frozen=True)
class Part:
    """Some rows of a table. No row's spelling or type depends on what the others hold."""

    schema: Schema
    table: Sequence[Ticket]
    chosen: NDArray[np.bool_]

    def frame(self) -> "pandas.DataFrame":
        columns = self.schema.columns.items()
        kinds = {"integer": "Int64", "boolean": "boolean"}
        gapped = {name: kinds[c.type] for name, c in columns if c.type in kinds and c.nullable}
        return as_frame(self._batches()).astype(gapped)

    def write(self, file: Path) -> None:
        with step(f"Writing {file}"):
            write_rows(file, map(self._escaped, self._batches()))

    def _batches(self) -> Iterator[pa.RecordBatch]:
        stop = 0
        for ticket in self.table:
            batch = pickle.loads(ticket())
            start, stop = stop, stop + batch.num_rows
            yield batch.filter(from_numpy(self.chosen[start:stop]))

    def _escaped(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The writer spells the identifier =a as '=a. So '=a becomes ''=a, whoever else is here."""
        if (person := self.schema.privacy.person) is None:
            return batch
        people = pc.replace_substring_regex(batch[person], RISKY.replace("^", "^'+", 1), r"'\0")
        return batch.set_column(batch.num_columns - 1, person, people)


@contextmanager
def parts(
    data: Data, schema: SchemaLike, test: float, seed: int, output: PathLike | None
) -> Iterator[tuple[Part, Part]]:
    """The work of `split`, short of making frames. Nothing is written until all the table fits."""
    if not 0 < test < 1:
        raise CortecError(f"--test is a share between 0 and 1, such as 0.2, not {test}.")
    source, declared = as_source(data), as_schema(schema)
    files = [] if output is None else _files(Path(output), source.data)
    table: list[Ticket] = []

    def read() -> Iterator[Coded]:
        with files_unchanged(source):
            for coded in coded_batches(source, declared, numbers=True):
                if not coded.outside.any():  # or else the reading ends in an error
                    table.append(spill.put(memoryview(pickle.dumps(_real_batch(declared, coded)))))
                    yield coded

    with Spill(_MEMORY_BYTES) as spill:
        aside = (people_aside if declared.privacy.person else copies_aside)(read(), test, seed)
        _check_sides(declared, aside)
        both = Part(declared, table, ~aside), Part(declared, table, aside)
        for file, part in zip(files, both, strict=False):
            part.write(file)
        yield both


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


def _files(folder: Path, data: object) -> list[Path]:
    if isinstance(data, str | os.PathLike) and os.path.isdir(data):
        inside = folder.resolve().is_relative_to(Path(data).resolve())
        if inside:
            raise CortecError(
                f"{folder} is in the folder that holds the table, where the parts would later be "
                "read as more of its rows. Choose a folder outside it."
            )
    files = [folder / "train.csv", folder / "test.csv"]
    for file in files:
        check_distinct(file, data)
        check_output(file)
    return files


def _real_batch(schema: Schema, coded: Coded) -> pa.RecordBatch:
    codes, numbers = coded.codes, coded.numbers
    assert numbers is not None
    counted = {}
    for i, column in enumerate(layout(schema).columns):
        if column.spans:
            # A 32-bit 0.7 lies on the edge 0.7, but under it once widened, so no value is left
            # below the lower edge of its bin.
            floors = np.array([-np.inf, *column.cuts[1:]])
            counted[i] = np.maximum(numbers[i], floors.take(codes[i], mode="clip"))
    batch = batch_of(schema, codes, counted)
    if coded.people is not None:
        batch = batch.append_column(schema.privacy.person, coded.people)
    return batch
