"""Whether synthetic rows are training rows, or lie suspiciously near them.

Typical rows lie near real ones too, so both checks ask whether the training rows are favoured
over held-out rows, which the generator never saw.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom, hypergeom

from cortec.assess.distance import Points, Space, identities, nearest
from cortec.assess.estimate import FALSE_ALARM, Estimate, Finding, Interval, finding
from cortec.assess.sampling import at_most, size
from cortec.assess.tables import Tables
from cortec.tables.code.rows import Rows

MOST_MEASURED = 3_000  # rows that distances are measured from: a share to about 0.02


@dataclass(frozen=True)
class Closest:
    """Distance to the closest record."""

    median: float
    """From a synthetic row to the closest training row."""
    holdout_median: float
    """The same from a held-out row."""
    closer_to_training: Interval
    """The share of rows closer to training rows than to as many held-out ones. Chance is 0.5."""
    control: Interval
    finding: Finding


@dataclass(frozen=True)
class Copies:
    """Rows that equal a training row in every column."""

    rows: int
    rate: float
    holdout_rate: float
    finding: Finding


def closest(
    tables: Tables, control: Rows, sides: tuple[Rows, Rows], space: Space, rng: np.random.Generator
) -> Closest:
    """`sides` are the training and the held-out rows, one for each person."""
    made, held_out, copied = (
        space.points(at_most(rows, MOST_MEASURED, rng))
        for rows in (tables.exposed, tables.test, control)
    )
    train = space.points(tables.train)
    inside, outside = (space.points(at_most(rows, min(map(size, sides)), rng)) for rows in sides)
    share, control_share = (_closer_share(rows, inside, outside) for rows in (made, copied))
    return Closest(
        median=float(np.median(nearest(made, train).distance)),
        holdout_median=float(np.median(nearest(held_out, train).distance)),
        closer_to_training=share.interval(0, 1),
        control=control_share.interval(0, 1),
        finding=finding(on_rows=share.exceeds(0.5), on_control=control_share.exceeds(0.5)),
    )


def _closer_share(rows: Points, inside: Points, outside: Points) -> Estimate:
    to_inside, to_outside = nearest(rows, inside), nearest(rows, outside)
    lean = np.sign(to_outside.distance - to_inside.distance).astype(np.float64) / 2
    # Rows with one nearest neighbour stand or fall together by the side that it was dealt to.
    neighbour = np.where(lean > 0, to_inside.place, inside.shape[1] + to_outside.place)
    spread = math.sqrt(np.square(np.bincount(neighbour, weights=lean)).sum())
    return Estimate(0.5 + float(lean.mean()), spread / len(lean))


def copies(tables: Tables, control: Rows) -> Copies:
    made, copied, train, test = map(
        identities, (tables.synthetic, control, tables.train, tables.test)
    )
    matches = np.isin(made, train)
    return Copies(
        rows=int(matches.sum()),
        rate=int(matches.sum()) / size(tables.exposed),
        holdout_rate=float(np.isin(test, train).mean()),
        finding=finding(
            on_rows=_copies_people(made, train, test),
            on_control=_copies_people(copied, train, test),
        ),
    )


def _copies_people(
    made: NDArray[np.uint64], train: NDArray[np.uint64], test: NDArray[np.uint64]
) -> bool:
    """Whether rows that only one person has come back more often than chance allows."""
    counted = map(np.unique_counts, (train, test))
    lone_train, lone_test = (each.values[each.counts == 1] for each in counted)
    trained = np.isin(np.setdiff1d(lone_train, test), made).sum()
    unseen = np.isin(np.setdiff1d(lone_test, train), made).sum()
    if unseen:
        # The generator hits real rows by chance, and chance is blind to the side that they are on.
        chance = binom.sf(trained - 1, trained + unseen, len(train) / (len(train) + len(test)))
    else:
        # Fisher's test against the hold-out's rate, which a handful of copies is enough to fail.
        hits, usual = np.isin(made, lone_train).sum(), np.isin(test, lone_train).sum()
        chance = hypergeom.sf(hits - 1, len(made) + len(test), hits + usual, len(made))
    return bool(chance < FALSE_ALARM)
