"""Checking that a release will fit the file format's limits, before any budget is spent."""

import math
from collections.abc import Sequence

from cortec import limits
from cortec.curator.methods.stages import MOST_LINKS
from cortec.errors import CortecError, quoted
from cortec.release.model import Release, as_json, contents
from cortec.release.noisy import cell_names
from cortec.release.vectors.edges import Edges
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.model import Schema
from cortec.schema.resolve import Layout

_NUMBER = 26  # bytes of the longest double or 64-bit integer, with its comma


def check_room(schema: Schema, grids: Sequence[Layout], old: Release | None = None) -> int:
    """Refuse a release that could not be stored. Otherwise return an upper estimate of its bytes.

    `grids` has the layout of the top table and of each child table.
    """
    # Each table stops choosing marginals once it fills its share of half the file.
    share, children = limits.MAX_RELEASE_CELLS // 2 // len(grids), len(grids) - 1
    cells, tables, size = 0, 2 * MOST_LINKS * children, 0
    for declared in (grid.declared for grid in grids):
        fixed, classes = _fixed_tables(declared), cell_count(declared.outcome)
        counts = classes * sum(map(cell_count, fixed))
        cells, tables = cells + max(counts, share * bool(children)), tables + len(fixed)
        text = {axis: _text(axis) for axis in declared.named.values()}
        size += 8 * counts + sum(400 + sum(text[a] for a in (*t, *declared.outcome)) for t in fixed)
        # Each table of a cohort names that cohort.
        size += len(declared.axes) * len("".join(cell_names(declared.cohorts or ())).encode())
    size += len(schema.model_dump_json(exclude_defaults=True).encode())
    levels = links = 0
    if old is not None:
        earlier, top = contents(old), grids[0]
        cells += sum(table.counts.size for stored in earlier.released.values() for table in stored)
        cells += sum(len(vector.sums) for vector in earlier.vectors)
        tables, size = tables + len(old.mechanisms), size + len(as_json(old).encode())
        levels = len({*earlier.levels, *top.declared.levels}) + bool(top.target and not top.levels)
        links = len(earlier.links) + len(top.links) + len(top.tables) + MOST_LINKS
    for amount, limit, unit in (
        (levels, limits.MAX_LEVELS, "levels"),
        (links, 2 * limits.MAX_LINKS, "links"),
        (cells, limits.MAX_RELEASE_CELLS * 9 // 10, "counts"),
        (tables, limits.MAX_MECHANISMS * 9 // 10, "tables"),
        (size, limits.MAX_RELEASE_BYTES // 2, "bytes"),
    ):
        if amount > limit:
            raise CortecError(
                f"This schema's release would need up to {amount:,} {unit}, over the limit of "
                f"{limit:,}. Use fewer cohorts, classes, named tables or bins, or shorter labels."
            )
    analyses = len(schema.workload.analyses)
    analyses += sum(len(table.workload.analyses) for table in schema.tables.values())
    later = sum(map(_chosen_bytes, grids)) + sum(map(_vector_bytes, grids))
    # An analysis has two vector sums. Each stores a square matrix, and at most half as much again.
    later += analyses * 3 * _NUMBER * limits.MAX_TERMS**2
    return min(10_000 + 2 * size + later, limits.MAX_RELEASE_BYTES)


def _fixed_tables(layout: Layout) -> list[Axes]:
    """The marginals that the schema alone calls for, before they are split by the target."""
    for axis in layout.features:
        if (cells := axis.size * cell_count(layout.outcome)) > limits.MAX_TABLE_CELLS:
            raise CortecError(
                f"Column {quoted(axis.name)} by outcome has {cells:,} cells, over the limit of "
                f"{limits.MAX_TABLE_CELLS:,} for a table. Group its values."
            )
    # Each column is released once a cohort and at most twice more.
    histograms: list[Axes] = [(axis,) for axis in layout.features]
    named = [*layout.levels, *layout.levels, *layout.links, *layout.tables]
    return histograms * (cell_count(layout.cohorts or ()) + 2) + named


def _chosen_bytes(grid: Layout) -> int:
    """An upper estimate for the marginals that the rounds could choose."""
    fine = grid.for_links().axes
    largest = math.prod(sorted(axis.size for axis in fine)[-4:])
    count = min(math.comb(len(fine), 2) * len(fine), MOST_LINKS) + 2 * len(grid.standing)
    labels = max(map(_text, grid.declared.named.values()))
    size = 8 * min(count * largest, limits.MAX_RELEASE_CELLS // 2) + count * (4_000 + 12 * labels)
    return size + len(fine) * (12_000 + 40_000 * (grid.weight is not None))


def _vector_bytes(grid: Layout) -> int:
    """An upper estimate for the counts of values outside the edges, and for the moments."""
    axes, edges = grid.declared.axes, Edges.of(grid)
    scores = min(sum(axis.size for axis in axes), limits.MAX_SCORES)
    each = max(200 + 2 * len(axis.name.encode()) + 10 * axis.size for axis in axes)
    size = 2_000 + scores * each + _NUMBER * math.comb(scores, 2)
    return size + (4 * len(edges.model_dump_json().encode()) if edges else 0)


def _text(axis: Axis) -> int:
    """The bytes that an axis's name and labels take."""
    return sum(len(label.encode()) + 4 for label in axis.labels) + 2 * len(axis.name.encode())
