"""Splitting a table into rows to release from and rows to test on."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.api.inputs import SchemaLike, as_schema
from cortec.curator.count.hashing import mix, text_hashes
from cortec.curator.count.steady import held_steady
from cortec.errors import CortecError
from cortec.files import PathLike, check_distinct
from cortec.progress import step
from cortec.schema.column import position
from cortec.schema.model import Schema
from cortec.tables.arrays import from_numpy, to_numpy
from cortec.tables.code.rows import Rows, read_rows
from cortec.tables.read.raw import batch_rows
from cortec.tables.read.source import Data, as_source
from cortec.tables.write.rows import as_frame, check_output, typed_batch, write_rows

if TYPE_CHECKING:
    import pandas

_WRITABLE = {"integer": (-9e18, 9e18), "date": (position(date.min), position(date.max))}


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

    Both parts hold the schema's columns, then the column that names people. Numbers and dates are
    the real ones, and categories are spelt as the schema declares them.

    Args:
        data: A path, a `Source`, or a pandas, Polars or Arrow frame.
        schema: A schema or a release, or the path of one.
        test: The share of people, or of rows if the schema names no person, to set aside.
        seed: The same seed and table give the same split.
        output: A folder in which to write train.csv and test.csv as well.
    """
    return Split(*(as_frame(part.batches()) for part in parts(data, schema, test, seed, output)))


@dataclass(frozen=True)
class Part:
    """Some rows of a table."""

    schema: Schema
    table: Rows
    places: NDArray[np.intp]

    def batches(self) -> Iterator[pa.RecordBatch]:
        size = batch_rows(len(self.schema.columns))
        for start in range(0, len(self.places), size):
            yield _real_batch(self.schema, self.table, self.places[start : start + size])


def parts(
    data: Data, schema: SchemaLike, test: float, seed: int, output: PathLike | None
) -> tuple[Part, Part]:
    """The work of `split`, short of making frames."""
    if not 0 < test < 1:
        raise CortecError(f"--test is a share between 0 and 1, such as 0.2, not {test}.")
    source, declared = as_source(data), as_schema(schema)
    files = [] if output is None else _files(Path(output), source.data)
    with held_steady(source):
        table = read_rows(source, declared, person=True)
    aside = _set_aside(table, test, seed)
    both = (
        Part(declared, table, np.flatnonzero(~aside)),
        Part(declared, table, np.flatnonzero(aside)),
    )
    for file, part in zip(files, both, strict=False):
        with step(f"Writing {file}"):
            write_rows(file, part.batches())
    return both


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


def _set_aside(table: Rows, share: float, seed: int) -> NDArray[np.bool_]:
    """Which rows are for testing. Hashes, unlike NumPy's generators, never change their order."""
    if table.people is None:
        owners = np.arange(table.codes.shape[1])
        tickets = mix(owners.astype(np.uint64))
    else:
        numbered = table.people.cast(pa.large_string()).dictionary_encode()
        owners, tickets = to_numpy(numbered.indices), text_hashes(numbered.dictionary)
    if len(tickets) < 2:
        unit = "row" if table.people is None else "person"
        raise CortecError(f"The table has only one {unit}, and a split needs at least two.")
    salt = int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:8])
    count = min(max(round(share * len(tickets)), 1), len(tickets) - 1)
    chosen = np.zeros(len(tickets), bool)
    chosen[np.argpartition(mix(tickets ^ np.uint64(salt)), count)[:count]] = True
    return chosen[owners]


def _real_batch(schema: Schema, table: Rows, places: NDArray[np.intp]) -> pa.RecordBatch:
    codes, numbers = table.codes.take(places, axis=1), table.numbers.take(places, axis=1)
    ticks = {
        i: np.nan_to_num(numbers[i]).clip(*_WRITABLE.get(column.type, (0, 0))).astype(np.int64)
        for i, column in enumerate(schema.columns.values())
        if column.cuts
    }
    batch = typed_batch(schema, codes, ticks)
    for i, (name, column) in enumerate(schema.columns.items()):
        if column.type == "real":
            # Not ticks, which would round. A 32-bit 0.7 lies on the edge 0.7, but under it once
            # widened, so no value is left below the lower edge of its bin.
            floors = np.array([-np.inf, *column.cuts[1:]])
            values = np.maximum(numbers[i], floors[codes[i]])
            batch = batch.set_column(i, name, from_numpy(values, np.isnan(values)))
    if table.people is not None:
        batch = batch.append_column(schema.privacy.person, table.people.take(from_numpy(places)))
    return batch
