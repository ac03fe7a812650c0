"""The outcome rate in each cell of a level, with its interval."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.privacy.costs import Noise
from cortec.release.contents import Contents
from cortec.release.intervals import Draws, Floats, rate_interval
from cortec.release.noisy import NoisyTable
from cortec.schema.amount import ONE
from cortec.schema.axis import Axes
from cortec.schema.model import Schema, layout

_NO_TABLE = "The release names a level that it has no table for. Run `cortec verify`."


@dataclass(frozen=True, eq=False)
class Rates:
    """Each array is shaped (cells, reported classes)."""

    rate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """A level's noisy rows by cell and class, and the noise that they carry."""

    axes: Axes
    counts: Floats
    """Shaped (cells, classes)."""
    draws: tuple[tuple[Draws, ...], ...]
    """For each class, the noise in its rate."""

    @classmethod
    def by_class(cls, axes: Axes, counts: Floats, noise: Noise) -> Self:
        """A level in which every class of every cell has one draw of its own."""
        classes = counts.shape[-1]
        draws = (Draws(noise, 1, 1, 1), Draws(noise, classes - 1, 0, 1))
        return cls(axes, counts.reshape(-1, classes), (draws,) * classes)

    @classmethod
    def weighted(cls, axes: Axes, table: NoisyTable, rows: float) -> Self:
        """From a table of weights, scaled to about this many rows in all."""
        unit = float(np.clip(table.counts.sum() / max(rows, 1), 1, max(table.amount.values)))
        # The added one allows for counts that are no longer whole, and for the noise in `unit`.
        noise = replace(table.noise, scale=table.noise.scale / unit + 1)
        return cls.by_class(axes, table.counts / unit, noise)

    @classmethod
    def released(cls, contents: Contents, axes: Axes) -> Self:
        """The level with these axes, whichever way the method released it."""
        if contents.layout.weight is not None:
            return cls.weighted(axes, _weighted_level(contents, axes), contents.rows)
        tables = [table for table in contents.tables if table.purpose.startswith("level")]
        table = next((one for one in tables if one.axes == (*axes, *contents.layout.outcome)), None)
        if table is None:
            raise CortecError(_NO_TABLE)
        counts = table.counts.astype(np.float64)
        if table.omitted_class is None:
            return cls.by_class(axes, counts, table.noise)
        size = {one.axes: one for one in tables if one.purpose == "level_sizes"}.get(axes)
        if size is None:
            raise CortecError("The release has a level's positives but not its sizes.")
        # The omitted class is the cell's size less all the other classes.
        counts = np.insert(counts, table.omitted_class, size.counts - counts.sum(axis=-1), axis=-1)
        classes = counts.shape[-1]
        draws = [(Draws(table.noise, 1, 1, 0), Draws(size.noise, 1, 0, 1))] * classes
        subtracted = Draws(table.noise, classes - 1, -1, 0)
        draws[table.omitted_class] = (Draws(size.noise, 1, 1, 1), subtracted)
        return cls(axes, counts.reshape(-1, classes), tuple(draws))

    @property
    def sizes(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    def clears(self, floor: int) -> NDArray[np.bool_]:
        return self.sizes >= floor

    def rates(self, classes: tuple[int, ...], miss: float) -> Rates:
        """Each interval, taken alone, misses its true rate with at most probability `miss`."""
        ends = [rate_interval(self.counts[:, c], self.sizes, self.draws[c], miss) for c in classes]
        low, high = (np.stack(side, axis=1) for side in zip(*ends, strict=True))
        ratio = self.counts[:, classes] / np.maximum(self.sizes, 1)[:, None]
        return Rates(np.clip(ratio, low, high), low, high)


def _weighted_level(contents: Contents, axes: Axes) -> NoisyTable:
    wanted = contents.grids[None].over((*axes, *contents.layout.outcome))
    for table in contents.released[None]:
        if table.amount != ONE and table.axes == wanted and min(table.amount.values) >= 0:
            return table
    raise CortecError(_NO_TABLE)


def reported_classes(schema: Schema) -> tuple[int, ...]:
    """The positive class, or else all of them. Of two, one says it all; of one, none."""
    target = layout(schema).target
    if target is None or target.size < 2:
        return ()
    if schema.positive is not None:
        return (target.labels.index(schema.positive),)
    return (1,) if target.size == 2 else tuple(range(target.size))
