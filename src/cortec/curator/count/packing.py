"""Choosing a few large joint tables whose margins are the many small tables that are wanted.

Counting costs one increment for each row and table. A block, which is the joint table of several
axes, costs the same as a small table, and serves every table whose axes it holds. Choosing the
fewest blocks is a set cover, which is solved greedily.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Scope = tuple[int, ...]
"""A table's axes, each by its number in a list of distinct axes."""


@dataclass(frozen=True)
class Block:
    axes: Scope
    shape: tuple[int, ...]
    tables: list[int]
    """The wanted tables that are margins of this one, by their place in the request."""

    def margin(self, cells: Counts, scope: Scope) -> Counts:
        if scope == self.axes:
            return cells
        kept = [self.axes.index(axis) for axis in scope]
        summed: Counts = np.einsum(cells.reshape(self.shape), range(len(self.axes)), kept)
        return summed.ravel()


def blocks_for(scopes: Sequence[Scope], sizes: Sequence[int], most_cells: int) -> list[Block]:
    """Blocks that hold each table once. One passes `most_cells` only if a table does alone.

    A block starts as the largest table that is left. It then takes on, while there is room, the
    axis that completes the most other tables for its size. Every size is at least two.
    """
    cells = [math.prod(sizes[axis] for axis in scope) for scope in scopes]
    # A table that has an axis twice is no margin of another, and is counted by itself.
    left = np.array([len(set(scope)) == len(scope) for scope in scopes], bool)
    blocks = [_block(scopes[table], sizes, [table]) for table in np.flatnonzero(~left).tolist()]
    holds = np.zeros((len(sizes), len(scopes)), bool)
    # Each table's axes as a line, filled up with a number that no axis has.
    members = np.full((len(scopes), max(map(len, scopes), default=0)), len(sizes))
    for table, scope in enumerate(scopes):
        holds[list(scope), table] = True
        members[table, : len(scope)] = scope
    widths, size_of = holds.sum(axis=0, dtype=np.int16), np.array(sizes)
    for first in sorted(range(len(scopes)), key=lambda table: -cells[table]):
        if not left[first]:
            continue
        axes, room = list(scopes[first]), most_cells // cells[first]
        lacking = widths - holds[axes].sum(axis=0, dtype=np.int16)
        while room > 1:
            near = members[np.flatnonzero(left & (lacking == 1))]
            completed = np.bincount(near.ravel(), minlength=len(sizes) + 1)[:-1]
            gains = completed * (size_of <= room) / np.log(size_of)
            gains[axes] = 0
            if not gains.any():
                break
            axes.append(best := int(gains.argmax()))
            room //= sizes[best]
            lacking -= holds[best]
        served = np.flatnonzero(left & (lacking == 0))
        left[served] = False
        # Margins are summed most quickly when the longest axis runs fastest.
        blocks.append(_block(tuple(sorted(axes, key=sizes.__getitem__)), sizes, served.tolist()))
    return blocks


def _block(axes: Scope, sizes: Sequence[int], tables: list[int]) -> Block:
    return Block(axes, tuple(sizes[axis] for axis in axes), tables)
