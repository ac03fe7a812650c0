"""A whole table in memory, coded."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.schema.model import Schema
from cortec.tables.arrays import from_numpy
from cortec.tables.code.coding import Codes, coded_batches
from cortec.tables.read.source import Data


@dataclass(frozen=True)
class Rows:
    codes: Codes
    numbers: NDArray[np.float64]
    """Shaped as `codes`: each number, or day since 1970. NaN for categories and missing values."""
    people: pa.Array | None
    """Each row's identifier as text, if it was asked for and the schema names one."""
    outside: int
    """How many rows were left out because they do not fit the schema."""
    weights: NDArray[np.float64] | None = None
    """Of a survey's rows, once that column has been taken out of `codes`."""


def read_rows(data: Data, schema: Schema, *, strict: bool = True, person: bool = False) -> Rows:
    """Read a table. Unless `strict`, rows that do not fit are counted and left out."""
    parts = list(coded_batches(data, schema, strict=strict, person=person, numbers=True))
    inside = ~np.concatenate([part.outside for part in parts])
    people = [part.people for part in parts if part.people is not None]
    numbers = [part.numbers for part in parts if part.numbers is not None]
    return Rows(
        codes=np.concatenate([part.codes for part in parts], axis=1).compress(inside, axis=1),
        numbers=np.concatenate(numbers, axis=1).compress(inside, axis=1),
        people=pa.concat_arrays(people).filter(from_numpy(inside)) if people else None,
        outside=int(np.count_nonzero(~inside)),
    )
