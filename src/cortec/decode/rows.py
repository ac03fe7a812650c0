"""The maximum-entropy decoder: a fitted model in, batches of typed rows out."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from cortec.decode.agreement import warn_of_missed
from cortec.decode.draw import Draw
from cortec.decode.select import select
from cortec.errors import CortecError
from cortec.limits import MAX_DRAW
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import Codes, Floats
from cortec.release.model import Release
from cortec.schema.model import Schema, layout
from cortec.tables.arrays import from_numpy
from cortec.tables.write.typed import typed_batch

MOST_SELECTED = 60_000
"""The most rows whose sampling error is reduced. Past this it is far smaller than the noise."""

_BATCH_CELLS = 4_000_000
_SELECTED_CELLS = 1_000_000  # a wider table has fewer rows selected, so that its time stays linear
_POOL_FACTOR = 3  # the paper selects its rows from a pool this many times as large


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
    # A population's marginals survive only if the whole draw is selected, so it gets no such limit.
    if model.population is None:
        selected = min(selected, _SELECTED_CELLS // len(model.layout.axes))
    if selected:
        yield _selected(release, model, selected, rng)
    batch = _BATCH_CELLS // len(model.layout.axes)
    for done in range(selected, n, batch):
        yield model.sample(min(batch, n - done), rng)


def typed_rows(
    draw: Draw, batches: Iterable[Codes], rng: np.random.Generator
) -> Iterator[pa.RecordBatch]:
    """Batches with values drawn inside their bins. The first may be checked against the release."""
    for number, codes in enumerate(batches):
        rows = draw.model.with_values(draw.rounded(codes, rng), rng)
        if draw.checked and not number:
            warn_of_missed(draw.release, None, rows, codes.shape[1])
        yield typed(draw.release.table_schema, rows, draw.weights(rows.codes))


def typed(schema: Schema, rows: Rows, weights: Floats) -> pa.RecordBatch:
    """One table's declared columns in their output types, and for a survey these `weights`."""
    places = [rows.layout.names.index(name) for name in layout(schema).names]
    ticks = {index: rows.ticks[place] for index, place in enumerate(places) if place in rows.ticks}
    batch = typed_batch(schema, rows.layout.declared_bins(rows.codes)[places], ticks)
    if not schema.weight:
        return batch
    name, (distinct, which) = schema.weight.column, np.unique(weights, return_inverse=True)
    short = np.array([float(f"{weight:.7g}") for weight in distinct])[which]
    return batch.set_column(batch.schema.get_field_index(name), name, from_numpy(short))


def _selected(release: Release, model: Distribution, n: int, rng: np.random.Generator) -> Codes:
    if release.method == "linked" or model.population:
        return model.sample(n, rng, balanced=True)
    pool = model.sample(_POOL_FACTOR * n, rng)
    return pool[:, select(release, model, pool, n, rng)]
