"""Counting many tables from chunks of codes, on all cores."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np

from cortec.curator.count.folding import Each, Fold
from cortec.curator.count.packing import Block, Counts, blocks_for
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, Axis, shape_of
from cortec.schema.cells import Places, narrow_cells, numbered
from cortec.tables.code.coding import Codes

_FEW_ROWS = 2**16  # up to here, threads and folding cost more than they save
_BLOCK_CELLS = 2**17  # a block must stay in the processor's cache
_ROWS_A_CELL = 24  # with fewer, summing a block's margins costs more than counting it
_FOLDING_BLOCKS = 20  # folding takes about as long as counting this many blocks
_SLICE = 2**16  # rows whose cell numbers stay in the processor's cache
# Loading the compiled kernel takes up to 0.15 s, and it saves about 2 ns an increment.
_COMPILED_INCREMENTS = 5 * 10**7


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
    requests = [
        _Request([tables[i] for i in indices], [totals[i] for i in indices], amount, rows)
        for amount, indices in alike.items()
    ]
    with ThreadPoolExecutor(threads) as pool:
        for codes in chunks:
            for request in requests:
                request.add(codes, pool)
        for request in requests:
            request.flush(pool)
    return totals


class _Request:
    """Tables to which a row adds the same amount. Their `totals` are added to in place."""

    def __init__(self, tables: list[Axes], totals: list[Counts], amount: Amount, rows: int) -> None:
        numbers: dict[Axis, int] = {}
        # An axis of one place tells no rows apart.
        self._scopes = [
            tuple(numbers.setdefault(axis, len(numbers)) for axis in axes if axis.size > 1)
            for axes in tables
        ]
        self._axes, self._amount, self._rows = list(numbers), amount, rows
        self._totals = [total.reshape(-1) for total in totals]
        self._plans: dict[int, list[Block]] = {}
        self._fold: Fold | None = None

    def add(self, codes: Codes, pool: Executor) -> None:
        rows = codes.shape[1]
        if rows > _FEW_ROWS and len(self._blocks(rows)) >= _FOLDING_BLOCKS:
            self._fold = self._fold or Fold([*self._axes, *self._amount.axes])
        if not (self._fold and rows and self._fold.absorb(codes, pool.map)):
            self._count(codes, None, self._rows, pool)
        elif self._fold.full:
            self.flush(pool)

    def flush(self, pool: Executor) -> None:
        """Count the rows that were folded and are still held."""
        for codes, copies in self._fold.emptied() if self._fold else ():
            self._count(codes, copies, self._rows * len(copies) // int(copies.sum()), pool)

    def _count(self, codes: Codes, weights: Counts | None, in_all: int, pool: Executor) -> None:
        """`in_all` is about how many rows the whole request will count in this way."""
        if self._amount != ONE:
            weights = self._amount.by_row(codes) * (1 if weights is None else weights)
        blocks = self._blocks(rows := codes.shape[1])
        add = _add_compiled if in_all * len(blocks) > _COMPILED_INCREMENTS else _add
        each: Each = pool.map if rows > _FEW_ROWS else map
        largest = max((axis.size for axis in self._axes), default=1)
        places = np.empty((len(self._axes), rows), np.min_scalar_type(largest - 1))

        def look_up(line: int) -> None:
            places[line] = narrow_cells(codes, (self._axes[line],))

        def count(number: int) -> None:
            block = blocks[number]
            cells = np.zeros(math.prod(block.shape), np.int64)
            add(cells, places, block, weights)
            for table in block.tables:
                self._totals[table] += block.margin(cells, self._scopes[table])

        list(each(look_up, range(len(places))))
        list(each(count, range(len(blocks))))

    def _blocks(self, rows: int) -> list[Block]:
        most_cells = min(_BLOCK_CELLS, 2 ** (rows // _ROWS_A_CELL).bit_length())
        if most_cells not in self._plans:
            self._plans[most_cells] = blocks_for(self._scopes, shape_of(self._axes), most_cells)
        return self._plans[most_cells]


def _add(cells: Counts, places: Places, block: Block, weights: Counts | None) -> None:
    for start in range(0, places.shape[1], _SLICE):
        some = places[:, start : start + _SLICE]
        digits = [(some[axis], size) for axis, size in zip(block.axes, block.shape, strict=True)]
        added = 1 if weights is None else weights[start : start + _SLICE]
        np.add.at(cells, numbered(digits, some.shape[1]).astype(np.intp), added)


def _add_compiled(cells: Counts, places: Places, block: Block, weights: Counts | None) -> None:
    from cortec.curator.count.kernel import increment

    increment(cells, places, np.array(block.axes, np.intp), np.array(block.shape, np.intp), weights)
