"""Taking some of a table's rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.tables.code.rows import Rows


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise CortecError(f"--seed is a whole number from 0 up, not {seed!r}.")


def size(rows: Rows) -> int:
    return int(rows.codes.shape[1])


def take(rows: Rows, places: NDArray[np.intp] | slice) -> Rows:
    return replace(rows, codes=rows.codes[:, places], numbers=rows.numbers[:, places], people=None)


def at_most(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """A random sample of `most` rows, or all of them where there are no more."""
    return rows if size(rows) <= most else take(rows, rng.choice(size(rows), most, replace=False))


def joined(first: Rows, second: Rows) -> Rows:
    return replace(
        first,
        codes=np.concatenate([first.codes, second.codes], axis=1),
        numbers=np.concatenate([first.numbers, second.numbers], axis=1),
        people=None,
    )
