"""The maximum-entropy decoder: a fitted model in, batches of typed rows out."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from cortec.decode.select import select
from cortec.errors import CortecError
from cortec.limits import MAX_DRAW
from cortec.model.distribution import Distribution
from cortec.model.junction import Codes
from cortec.model.values import Values
from cortec.release.model import Release
from cortec.schema.cells import narrow_cells
from cortec.tables.write.typed import typed_batch

MOST_SELECTED = 60_000
"""Past this many rows, sampling error is far under the noise, and the rest are drawn plainly."""

_BATCH_CELLS = 4_000_000
_POOL_FACTOR = 3


def check_draw(n: int | None, seed: int | None) -> None:
    if n is not None and not (isinstance(n, int | np.integer) and 1 <= n <= MAX_DRAW):
        raise CortecError(
            f"The number of rows to draw must be an integer from 1 to {MAX_DRAW:,}, not {n!r}."
        )
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise CortecError(f"A seed is a whole number, 0 or more, not {seed}.")


def draw_codes(
    release: Release, model: Distribution, n: int, rng: np.random.Generator, *, selecting: bool
) -> Iterator[Codes]:
    """Exactly n rows of bins, in batches of bounded size."""
    selected = min(n, MOST_SELECTED) if selecting else 0
    if selected:
        yield _selected(release, model, selected, rng)
    batch = _BATCH_CELLS // len(model.layout.axes)
    for done in range(selected, n, batch):
        yield model.sample(min(batch, n - done), rng)


def typed_rows(
    release: Release, model: Distribution, batches: Iterable[Codes], rng: np.random.Generator
) -> Iterator[pa.RecordBatch]:
    """Rows in the schema's types, with each value drawn inside its bin."""
    values = Values(model)
    declared = model.layout.over(model.layout.declared.axes)
    for codes in batches:
        ticks = values.draw(codes, rng)
        bins = np.array([narrow_cells(codes, (axis,)) for axis in declared], np.uint16)
        yield typed_batch(release.table_schema, bins, ticks)


def _selected(release: Release, model: Distribution, n: int, rng: np.random.Generator) -> Codes:
    if release.method == "linked":
        return model.sample(n, rng, balanced=True)
    pool = model.sample(_POOL_FACTOR * n, rng)
    return pool[:, select(release, model, pool, n, rng)]
