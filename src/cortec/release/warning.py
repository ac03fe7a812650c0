"""Whether noise has drowned the table, judged from released numbers alone."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from cortec.release.contents import Contents
from cortec.release.model import Release, contents
from cortec.release.noisy import ALL_ROWS, noisy_total

DROWNED = 0.5  # warn once the noise in a typical column's counts adds up to half its rows

_CLEAR = 0.2  # the share that the advice aims for


@dataclass(frozen=True)
class Drowning:
    finding: str
    remedies: tuple[str, ...]


def drowned(release: Release) -> str | None:
    """A warning for the terminal, or None if the counts stand clear of their noise."""
    found = drowning(release)
    if found is None:
        return None
    return f"{found.finding} What would help:" + "".join(f"\n  - {r}" for r in found.remedies)


def drowning(release: Release) -> Drowning | None:
    held = contents(release)
    rows, variance = noisy_total(held.tables)
    noise = _typical_noise(held)
    if noise < DROWNED * max(rows, 1):
        return None
    size = f"about {round(rows):,} rows"
    if release.table_schema.privacy.person:
        size += " kept by the limit for each person"
    if rows < 2 * math.sqrt(variance):
        size = "too few rows to count through the noise"
    # The count of rows is itself noisy, and advice must not divide by next to nothing.
    shortfall = noise / max(rows, math.sqrt(variance), 1) / _CLEAR
    return Drowning(
        f"Noise drowns this table. It has {size}, and the noise in a typical column's counts adds "
        f"up to about {_roughly(noise)}. Privacy is not at risk, but rows decoded from this "
        "release will be largely random.",
        _remedies(release, noise, max(shortfall, DROWNED / _CLEAR)),
    )


def _typical_noise(held: Contents) -> float:
    """The median over columns of the noise in a column's best histogram, added over its cells."""
    # The histograms that cohorts have of one column count as one, in which their noise adds up.
    by_cohorts: defaultdict[int, float] = defaultdict(float)
    best: defaultdict[int, float] = defaultdict(lambda: math.inf)
    for table in held.tables:
        if table.purpose == "histogram" and table.axes:
            column, noise = table.axes[0].column, table.counts.size * table.noise.variance**0.5
            if table.part == ALL_ROWS:
                best[column] = min(noise, best[column])
            else:
                by_cohorts[column] += noise
    best.update({column: min(noise, best[column]) for column, noise in by_cohorts.items()})
    return median(best.values() or [0.0])


def _remedies(release: Release, noise: float, shortfall: float) -> tuple[str, ...]:
    columns = len(release.table_schema.columns)
    limit = release.table_schema.privacy.max_rows_per_person
    pure = release.guarantee.rho is None
    # The noise grows with the number of columns under pure epsilon, and with its root under zCDP.
    affordable = int(columns / (shortfall if pure else shortfall**2))
    remedies = []
    if columns > 2:
        remedies.append(
            f"Fewer columns: they share one budget, and it is enough for about {affordable} of "
            f"these {columns}."
            if affordable >= 2
            else f"Far fewer columns: all {columns} share one budget."
        )
    remedies.append("Fewer bins and categories in each column: every count gets the same noise.")
    if limit > 1:
        remedies.append(
            f"A lower max_rows_per_person: at {limit:,}, the noise is {limit:,} times that at 1."
        )
    remedies.append(f"More rows: about {_roughly(noise / _CLEAR)} would do for this schema.")
    remedies.append(
        f"A larger epsilon, which protects people less: alone, it would have to grow "
        f"{_roughly(shortfall)} times or more."
    )
    return tuple(remedies)


def _roughly(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"
