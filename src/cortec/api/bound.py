"""`cortec.bound`."""

from contextlib import ExitStack
from typing import Literal

import numpy as np

from cortec.api.inputs import ReleaseLike, as_checked_release
from cortec.assess.bound import Bound, stage_c
from cortec.assess.verdict import Counts
from cortec.curator.fresh import paid_level
from cortec.curator.gate.door import PrivateTable
from cortec.errors import CortecError
from cortec.privacy.budget import Budget
from cortec.progress import log, step
from cortec.release.rate_bound import choose_level
from cortec.schema.axis import Axes, cell_count
from cortec.schema.cells import cell_counts, row_cells
from cortec.schema.model import Schema, layout
from cortec.tables.code.rows import read_rows
from cortec.tables.read.source import Data


def bound(
    release: ReleaseLike,
    rows: Data,
    *,
    data: "Data | None" = None,
    holdout: "Data | None" = None,
    epsilon: float | None = None,
    level: int | None = None,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
) -> Bound:
    """Bound the gap between the private outcome rates and those of `rows`, at 95% for all cells.

    From the release alone this spends nothing. With `data` and `epsilon` it counts the private
    table afresh, and charges the ledger. Only with `holdout` is there a verdict, which reads real
    rows without noise and must stay in-house. `level` is counted from 1. The private rates are
    those among the rows kept by the limit on rows for each person.
    """
    if (data is None) != (epsilon is None):
        raise CortecError(
            "--data and --epsilon go together: a fresh estimate reads the private table and spends "
            "budget. Give both, or neither for the free bound from the release."
        )
    budget = None if epsilon is None else Budget.of(epsilon)
    loaded = as_checked_release(release)
    schema = loaded.table_schema
    if schema.tables:
        raise CortecError("The bound is for one flat table. Use `cortec estimate` or `evaluate`.")
    released = estimate = choose_level(loaded, level)
    # Everything that can be refused is read before anything is spent.
    synthetic = _counts(rows, schema, released.axes, strict=False)
    if not synthetic.any():
        raise CortecError(
            "The synthetic table has no row that fits the release's schema. Check that it was "
            "decoded from this release."
        )
    real = None if holdout is None else _counts(holdout, schema, released.axes, strict=True)
    with ExitStack() as delivery:
        if data is not None and budget is not None:
            table = PrivateTable(data, schema, engine, master, fine=schema.weight is not None)
            paid = paid_level(table, released.axes, budget, float(released.sizes.sum()))
            estimate = delivery.enter_context(paid)
        if real is not None:
            log.warning(
                "The verdict and the hold-out's figures read real rows without noise. They are "
                "outside the privacy guarantee: keep them in-house."
            )
        with step("Bounding the rates"):
            return stage_c(loaded, released, estimate, float(epsilon or 0), synthetic, real)


def _counts(table: Data, schema: Schema, level: Axes, *, strict: bool) -> Counts:
    read = read_rows(table, schema, strict=strict)
    if read.outside:
        log.warning(
            "Synthetic rows outside the schema, which are left out: %s.", f"{read.outside:,}"
        )
    axes = (*level, *layout(schema).outcome)
    counts = cell_counts(read.codes, axes)
    if schema.weight and (weights := np.minimum(read.numbers[-1], schema.weight.max)).any():
        sums = np.bincount(row_cells(read.codes, axes), weights / weights.mean(), counts.size)
        counts = np.rint(sums).astype(np.int64)
    return counts.reshape(cell_count(level), -1)
