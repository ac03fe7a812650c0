"""Judging related tables: four measures of error for each table beneath the people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from cortec.assess.analyses import AnalysisScore, analysis_scores
from cortec.assess.linked import Linked, Weighted
from cortec.curator.count.flatten import Flat
from cortec.model.numeric import Floats, sums
from cortec.schema.axis import Axes, cell_count
from cortec.schema.cells import Places, row_cells
from cortec.schema.model import layout
from cortec.schema.related import View
from cortec.schema.views import Views


@dataclass(frozen=True)
class Measures:
    """Mean total variation from the training rows. None where one has no meaning."""

    rows_per_person: float
    """Beneath another table, this and `person_by_row` take in the rows of that one."""
    pairs_in_a_row: float | None
    person_by_row: float | None
    by_previous: float | None
    """Of each column by its own value in the row before."""


@dataclass(frozen=True)
class RelatedScores:
    table: str
    synthetic: Measures
    test: Measures
    """The held-out people, which shows what sampling alone costs at their number."""


def related_scores(
    views: Views, made: Linked, train: Linked, test: Linked
) -> tuple[RelatedScores, ...]:
    return tuple(
        RelatedScores(name, measures(views, name, train, made), measures(views, name, train, test))
        for name in views.beneath
    )


def related_analyses(views: Views, made: Linked, train: Linked) -> Iterator[AnalysisScore]:
    beneath = {name: view.layout for name, view in views.beneath.items()}
    for name, own in ({views.people.name: layout(views.people)} | beneath).items():
        if own.analyses:
            person = train.flat[name].person
            yield from analysis_scores(name, own, train.rows(name), made.rows(name), person)


def measures(views: Views, name: str, real: Linked, made: Linked) -> Measures:
    view, people = views.beneath[name], views.people.name
    axes, own = view.layout.axes, [view.layout.axes[index] for index in view.written]
    person = axes[: len(views.tables[people].schema.columns)]
    if view.parent:
        person += tuple(axes[place] for place in view.parent_own[: len(view.parent.written)])
    tops, rows = (
        [one.weighted(table) for one in (real, made)] for table in (view.owner or people, name)
    )
    sizes = replace(axes[view.rows], column=view.sources[view.rows])
    # Each row after a person's first, with the one before it in place of its context.
    earlier = [replace(axis, column=axis.column - len(own)) for axis in own]
    later = [
        _neighbours(one.flat[name], weights, view)
        for one, (_, weights) in zip((real, made), rows, strict=True)
    ]
    return Measures(
        mean_distance([(sizes,)], *tops) or 0.0,
        mean_distance(list(combinations(own, 2)), *rows),
        mean_distance(list(product(person, own)), *rows),
        mean_distance(list(zip(earlier, own, strict=True)), *later),
    )


def mean_distance(scopes: Sequence[Axes], real: Weighted, made: Weighted) -> float | None:
    """The mean total variation over these tables."""
    if not scopes or not real[1].sum():
        return None
    if not made[1].sum():
        return 1.0

    def shares(axes: Axes, codes: Places, weights: Floats) -> Floats:
        return sums(row_cells(codes, axes), weights / weights.sum(), cell_count(axes))

    gaps = (shares(axes, *real) - shares(axes, *made) for axes in scopes)
    return float(np.mean([np.abs(gap).sum() / 2 for gap in gaps]))


def _neighbours(flat: Flat, weights: Floats, view: View) -> Weighted:
    later, start = np.flatnonzero(np.diff(flat.parent) == 0) + 1, view.own[0]
    codes = flat.codes[:, later]
    codes[start - len(view.written) : start] = flat.codes[list(view.written)][:, later - 1]
    return codes, weights[later]
