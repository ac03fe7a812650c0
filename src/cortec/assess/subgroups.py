"""Outcome rates in every bin of every column and band, so that a harmed minority shows.

The headline measures are means, in which a small group weighs next to nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from cortec.assess.tables import Tables
from cortec.assess.verdict import LEAST_ROWS
from cortec.release.rates import reported_classes
from cortec.schema.axis import Axis
from cortec.schema.cells import cell_counts

_ERRORS_APART = 4  # there are hundreds of subgroups, and some lie three errors apart by chance
_LEAST_GAP = 0.05  # in a large table far smaller gaps are real, but harm nobody
_EXPECTED_IF_ABSENT = 10  # by chance none of so many comes once in 22,000 draws


@dataclass(frozen=True)
class Subgroup:
    axis: str
    label: str
    outcome: str
    real_rows: int
    synthetic_rows: int
    real_rate: float
    synthetic_rate: float | None
    harmed: bool
    """Its rate is further off, or its absence less likely, than sampling explains."""

    @property
    def thin(self) -> bool:
        """Too few synthetic rows to clear it, though they may be enough to show harm."""
        return not self.harmed and self.synthetic_rows < LEAST_ROWS

    @property
    def gap(self) -> float:
        return 1.0 if self.synthetic_rate is None else abs(self.synthetic_rate - self.real_rate)


def subgroups(tables: Tables, target: Axis) -> list[Subgroup]:
    """Every subgroup of `LEAST_ROWS` or more: the harmed first and the thin last, by gap."""
    classes = list(reported_classes(tables.schema)) or [0]
    found = []
    for axis in tables.layout.named.values():
        if axis.column == target.column:
            continue
        real, made = (
            cell_counts(r.codes, (axis, target)) for r in (tables.train, tables.synthetic)
        )
        scale = made.sum() / real.sum()
        for place in np.flatnonzero(real.sum(axis=1) >= LEAST_ROWS):
            rows, made_rows = int(real[place].sum()), int(made[place].sum())
            rates, made_rates = real[place] / rows, made[place] / max(made_rows, 1)
            worst = classes[int(np.abs(rates - made_rates)[classes].argmax())]
            rate, made_rate = float(rates[worst]), float(made_rates[worst]) if made_rows else None
            harmed = (
                rows * scale >= _EXPECTED_IF_ABSENT
                if made_rate is None
                else _beyond_sampling(rate, rows, made_rate, made_rows)
            )
            label = tables.layout.worded(axis.name, axis.labels[place])
            names = axis.name, label, target.labels[worst]
            found.append(Subgroup(*names, rows, made_rows, rate, made_rate, bool(harmed)))
    return sorted(found, key=lambda one: (not one.harmed, one.thin, -one.gap))


def _beyond_sampling(rate: float, rows: int, made_rate: float, made_rows: int) -> bool:
    """A likelihood-ratio test of two rates, which unlike a z-test holds up in small groups."""
    sizes, rates = np.array([rows, made_rows]), np.array([rate, made_rate])
    pooled = np.average(rates, weights=sizes)
    deviance = 2 * sizes @ (rel_entr(rates, pooled) + rel_entr(1 - rates, 1 - pooled))
    return abs(made_rate - rate) >= _LEAST_GAP and bool(deviance > _ERRORS_APART**2)
