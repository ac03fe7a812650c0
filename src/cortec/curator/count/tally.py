"""Counting many tables from chunks of codes, on all cores."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.packing import Block, Counts, blocks_for
from cortec.schema.axis import Axes, cell_count, shape_of
from cortec.tables.code.coding import Codes

Places = NDArray[np.unsignedinteger]
"""For each row, the number of its cell in a table."""
Increment = Callable[[Counts, Places, int, Places], None]

_PLAIN_ROWS = 50_000  # up to here, packing and threads cost more than they save
_BLOCK_CELLS = 2**17  # a block must stay in the processor's cache
_ROWS_A_CELL = 24  # with fewer, summing a block's margins costs more than counting it
_SLICE = 2**16  # rows whose cell numbers stay in the processor's cache
# Loading the compiled kernel takes half a second, and saves about a nanosecond an increment. A
# release makes several passes, so one of this size already shows that it will pay.
_COMPILED_INCREMENTS = 3 * 10**7


def tally(chunks: Iterable[Codes], tables: Sequence[Axes], rows: int, threads: int) -> list[Counts]:
    """Count `tables` over all chunks. `rows`, about their total, only picks the kernel."""
    totals = [np.zeros(shape_of(axes), np.int64) for axes in tables]
    blocks: list[Block] = []
    for codes in chunks:
        if codes.shape[1] <= _PLAIN_ROWS:
            for total, axes in zip(totals, tables, strict=True):
                total += np.bincount(_places(codes, axes), None, total.size).reshape(total.shape)
            continue
        blocks = blocks or blocks_for(tables, min(_BLOCK_CELLS, codes.shape[1] // _ROWS_A_CELL))
        with ThreadPoolExecutor(threads) as pool:
            _add_blocks(totals, codes, blocks, _kernel(rows * len(blocks)), pool)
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
    packed = dict(zip(packs, pool.map(lambda pack: _places(codes, pack), packs), strict=True))

    def add(head: tuple[Axes, ...]) -> None:
        places = _combined([(packed[pack], cell_count(pack)) for pack in head], codes.shape[1])
        for tail, block in tasks[head]:
            cells = np.zeros(cell_count(block.axes), np.int64)
            increment(cells, places, cell_count(tail), packed[tail])
            for index, axes in block.tables.items():
                totals[index] += block.margin(cells, axes)

    list(pool.map(add, sorted(tasks, key=lambda head: -len(tasks[head]))))


def _places(codes: Codes, axes: Axes) -> Places:
    digits = []
    for axis in axes:
        bins = codes[axis.column]
        if not axis.is_full:
            bins = np.array(axis.group_of, np.min_scalar_type(axis.size))[bins]
        digits.append((bins, axis.size))
    return _combined(digits, codes.shape[1])


def _combined(digits: Sequence[tuple[Places, int]], rows: int) -> Places:
    """Read each row's digits, given with their bases, as one number of the narrowest type."""
    if len(digits) <= 1:
        return digits[0][0] if digits else np.zeros(rows, np.uint8)
    cells = math.prod(base for _, base in digits)
    number: Places = digits[0][0].astype(np.min_scalar_type(cells))
    for digit, base in digits[1:]:
        number *= base
        np.add(number, digit, out=number, casting="unsafe")
    return number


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
