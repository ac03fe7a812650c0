"""How closely columns are tied: their mutual information over their entropy, from 0 to 1."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from cortec.model.numeric import Codes, Floats
from cortec.model.rows.tables import Tables
from cortec.schema.axis import Axes

Ties = dict[tuple[int, int], float]

# Columns that are tied this closely are also swapped between rows together. Less only costs time.
_BLOCK = 0.35


def dependence(pairs: Iterable[tuple[Axes, Floats]]) -> Ties:
    """From tables of two columns, in the schema's order."""
    found = {}
    for (a, b), counts in pairs:
        joint = counts / counts.sum()
        first, second, both = (
            -float(p[p > 0] @ np.log(p[p > 0])) for p in (joint.sum(1), joint.sum(0), joint)
        )
        found[a.column, b.column] = (first + second - both) / (
            math.sqrt(abs(first * second)) + 1e-9
        )
    return found


def ties_in(codes: Codes, scopes: Sequence[Axes]) -> Ties:
    """Among these rows, for each two columns that share a table."""
    pairs = {
        (a.column, b.column): (a, b)
        for axes in scopes
        for a, b in itertools.combinations(sorted(axes, key=lambda axis: axis.column), 2)
    }
    tables = Tables(list(pairs.values()))
    return dependence(zip(pairs.values(), tables.split(tables.count(codes)), strict=True))


def blocks(ties: Ties) -> list[frozenset[int]]:
    """Sets of columns so tied that a row cannot change one of them without the others.

    These are all the sets that form as close ties join columns, the closest first.
    """
    home: dict[int, frozenset[int]] = {}
    found = []
    for a, b in sorted((key for key in ties if ties[key] >= _BLOCK), key=lambda key: -ties[key]):
        if b not in home.get(a, ()):
            found.append(home.get(a, frozenset([a])) | home.get(b, {b}))
            home.update(dict.fromkeys(found[-1], found[-1]))
    return found
