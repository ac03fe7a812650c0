"""Counts that no table could have given, with the noise that a release states.

True counts are never negative, and tables of the same rows have the same total. This finds gross
damage, but not a careful edit. An honest release fails it with a chance under 1e-12.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from cortec.errors import CortecError
from cortec.privacy.costs import Noise
from cortec.release.mechanism import EVERYONE, Table, Vector
from cortec.release.model import Release

# Each comparison fails with a chance of at most 2 / e^45, and there are a million at most.
_RARITY = 45


def impossible_counts(release: Release) -> Iterator[str]:
    """The first count that is out of range, or else the first two totals that disagree."""
    tables = {n: one for n, one in enumerate(release.mechanisms, 1) if isinstance(one, Table)}
    # The lowest and highest true total that each table allows, among tables that count alike.
    totals: defaultdict[object, list[tuple[float, float, int]]] = defaultdict(list)
    for number, table in tables.items():
        if table.omitted_class is None:
            total, error = sum(table.counts), _most_noise(table.noise, len(table.counts))
            alike = table.table, table.covers, table.amount
            totals[alike].append((total - error, total + error, number))
    rows = max(min((high for _, high, _ in totals[None, EVERYONE, None]), default=math.inf), 1)
    for number, one in enumerate(release.mechanisms, 1):
        if not isinstance(one, Table | Vector):
            continue
        # There are no more people than rows, and a person moves a count by its sensitivity at most.
        most, error = rows * one.sensitivity, _most_noise(one.noise, 1)
        least = -most if _is_signed(one) else 0
        counts = one.counts if isinstance(one, Table) else one.sums
        for count in (min(counts, default=0), max(counts, default=0)):
            if not least - error <= count <= most + error:
                yield f"Mechanism {number} has a count of {count:,}, which no noise can explain."
                return
    for alike_ranges in filter(None, totals.values()):
        low, _, first = max(alike_ranges)
        _, high, second = min(alike_ranges, key=lambda own: own[1])
        if low > high:
            yield (
                f"Mechanisms {first} and {second} count the same rows, and their totals differ by "
                "more than their noise can explain."
            )
            return


def check_holds_rows(release: Release) -> None:
    """Refuse a table whose total is far below zero. No model can be fitted to it."""
    for number, table in enumerate(release.mechanisms, 1):
        if isinstance(table, Table) and not _is_signed(table):
            total = sum(table.counts)
            if total < -_most_noise(table.noise, len(table.counts)):
                raise CortecError(
                    f"This release is damaged: the counts of mechanism {number} add up to "
                    f"{total:,}, which no noise can explain. Ask its curator for a fresh copy."
                )


def _is_signed(one: Table | Vector) -> bool:
    if isinstance(one, Vector) and one.function.purpose != "edges":
        return True
    return one.amount is not None and min(one.amount.values) < 0


def _most_noise(noise: Noise, cells: int) -> float:
    """A Chernoff bound on the sum of so many draws.

    Discrete noise has no larger a moment-generating function than continuous noise of its scale.
    For Laplace noise, that is at most exp(2 (t scale)^2) while (t scale)^2 is at most a half.
    """
    if noise.concentrated:
        return noise.scale * math.sqrt(2 * cells * _RARITY)
    return noise.scale * math.sqrt(8 * _RARITY * max(cells, _RARITY))
