"""Counting many tables from chunks of codes, on all cores."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np

from cortec.curator.count.packing import Block, Counts, blocks_for
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, cell_count, shape_of
from cortec.schema.cells import Places, narrow_cells, numbered, row_cells
from cortec.tables.code.coding import Codes

Increment = Callable[[Counts, Places, int, Places], None]

_PLAIN_ROWS = 50_000  # up to here, packing and threads cost more than they save
_BLOCK_CELLS = 2**17  # a block must stay in the processor's cache
_ROWS_A_CELL = 24  # with fewer, summing a block's margins costs more than counting it
_SLICE = 2**16  # rows whose cell numbers stay in the processor's cache
# Loading the compiled kernel takes half a second, and saves about a nanosecond an increment. A
# release makes several passes, so one of this size already shows that it will pay.
_COMPILED_INCREMENTS = 3 * 10**7


def tally(
    chunks: Iterable[Codes],
    tables: Sequence[Axes],
    amounts: Sequence[Amount],
    rows: int,
    threads: int,
) -> list[Counts]:
    """Count `tables` over all chunks. `rows`, about their total, only picks the kernel."""
    totals = [np.zeros(shape_of(axes), np.int64) for axes in tables]
    alike: dict[Amount, list[int]] = {}
    for index, amount in zip(range(len(tables)), amounts or [ONE] * len(tables), strict=True):
        alike.setdefault(amount, []).append(index)
    blocks: list[Block] = []
    for codes in chunks:
        for amount, indices in alike.items():
            own, scopes = [totals[i] for i in indices], [tables[i] for i in indices]
            if amount != ONE or codes.shape[1] <= _PLAIN_ROWS:
                added = amount.by_row(codes)
                for total, axes in zip(own, scopes, strict=True):
                    np.add.at(total.reshape(-1), row_cells(codes, axes), added)
                continue
            blocks = blocks or blocks_for(scopes, min(_BLOCK_CELLS, codes.shape[1] // _ROWS_A_CELL))
            with ThreadPoolExecutor(threads) as pool:
                _add_blocks(own, codes, blocks, _kernel(rows * len(blocks)), pool)
    return totals


def _add_blocks(
    totals: list[Counts], codes: Codes, blocks: list[Block], increment: Increment, pool: Executor
) -> None:
    """Blocks that differ only in their last pack are one task, and share the work on the rest."""
    tasks: dict[tuple[Axes, ...], list[tuple[Axes, Block]]] = {}
    for block in blocks:
        *head, tail = block.packs or ((),)
        tasks.setdefault(tuple(head), []).append((tail, block))
    packs = {(), *(pack for block in blocks for pack in block.packs)}
    packed = dict(zip(packs, pool.map(lambda pack: narrow_cells(codes, pack), packs), strict=True))

    def add(head: tuple[Axes, ...]) -> None:
        places = numbered([(packed[pack], cell_count(pack)) for pack in head], codes.shape[1])
        for tail, block in tasks[head]:
            cells = np.zeros(cell_count(block.axes), np.int64)
            increment(cells, places, cell_count(tail), packed[tail])
            for index, axes in block.tables.items():
                totals[index] += block.margin(cells, axes)

    list(pool.map(add, sorted(tasks, key=lambda head: -len(tasks[head]))))


def _kernel(increments: int) -> Increment:
    if increments < _COMPILED_INCREMENTS:
        return _increment
    from cortec.curator.count.kernel import increment

    compiled: Increment = increment
    return compiled


def _increment(cells: Counts, head: Places, size: int, tail: Places) -> None:
    for start in range(0, head.size, _SLICE):
        places = np.multiply(head[start : start + _SLICE], size, dtype=np.uint32)
        np.add(places, tail[start : start + _SLICE], out=places, casting="unsafe")
        np.add.at(cells, places.astype(np.intp), 1)
