"""Choosing a few large joint tables whose margins are the many small tables that are wanted.

Counting costs one increment for each row and table. Several axes are therefore packed into one
code, and a block, the joint table of a few packs, serves every table whose axes it holds: the 91
pairs of 14 columns are the margins of the 15 pairs of 6 packs.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cortec.schema.axis import Axes, Axis, cell_count, shape_of

Counts = NDArray[np.int64]
_MOST_AXES = 8  # in one pack: axes of a single place would otherwise pile up without end


@dataclass(frozen=True)
class Block:
    """A joint table. Its axes are those of its packs, one pack after another."""

    packs: tuple[Axes, ...]
    tables: dict[int, Axes]
    """The wanted tables that are margins of this one, by their place in the request."""

    @cached_property
    def axes(self) -> Axes:
        return tuple(axis for pack in self.packs for axis in pack)

    def margin(self, cells: Counts, axes: Axes) -> Counts:
        if axes == self.axes:
            return cells.reshape(shape_of(axes))
        # Axes of a single place are left out: einsum can name no more than 52.
        real = [axis for axis in self.axes if axis.size > 1]
        kept = [real.index(axis) for axis in axes if axis.size > 1]
        summed: Counts = np.einsum(cells.reshape(shape_of(real)), range(len(real)), kept)
        return summed.reshape(shape_of(axes))


def blocks_for(tables: Sequence[Axes], most_cells: int) -> list[Block]:
    """Blocks that hold each table once. One passes `most_cells` only if a table does alone."""
    uses = Counter(axis for axes in tables for axis in dict.fromkeys(axes))
    # Axes that most tables have, such as the outcome, make one pack that many blocks share.
    shared = [axis for axis, times in uses.items() if 2 * times > len(tables) > 3]
    others = [axis for axis in uses if axis not in shared]
    widths = sorted(sum(axis not in shared for axis in axes) for axes in tables)
    width = max(widths[len(widths) // 2], 1) if tables else 1
    packs = [tuple(shared), *_packs(others, (most_cells / cell_count(shared)) ** (1 / width))]
    pack_of = {axis: place for place, pack in enumerate(packs) for axis in pack}

    blocks: list[Block] = []
    holders: dict[frozenset[int], Block] = {}
    needs = [frozenset(pack_of[axis] for axis in axes) for axes in tables]
    for index in sorted(range(len(tables)), key=lambda index: -len(needs[index])):
        axes, need = tables[index], needs[index]
        block = holders.get(need) or Block(tuple(packs[place] for place in sorted(need)), {})
        if cell_count(block.axes) > most_cells or len(set(axes)) < len(axes):
            blocks.append(Block(tuple((axis,) for axis in axes), {index: axes}))
            continue
        if not block.tables:
            blocks.append(block)
            for held in (need, *(need - {place} for place in need)):
                holders.setdefault(held, block)
        block.tables[index] = axes
    return blocks


def _packs(axes: Sequence[Axis], most_cells: float) -> list[Axes]:
    """First fit, largest first."""
    packs: list[list[Axis]] = []
    for axis in sorted(axes, key=lambda axis: -axis.size):
        for pack in packs:
            if len(pack) < _MOST_AXES and cell_count(pack) * axis.size <= most_cells:
                pack.append(axis)
                break
        else:
            packs.append([axis])
    return [tuple(pack) for pack in packs]
