"""The outcome rates of a level, as the review page shows them."""

from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from cortec.pages.bars import LABEL_LENGTH, MOST_SERIES, Series, bars
from cortec.release.intervals import MISS
from cortec.release.model import Release, contents
from cortec.release.rates import LevelCounts, Rates, reported_classes
from cortec.release.review.figures import joint_labels, joint_name
from cortec.schema.axis import Axis

# Rates are derived, so an excerpt hides nothing: the counts behind them are all on the page.
_MOST_CELLS = 40


@dataclass(frozen=True, eq=False)
class Outcome:
    title: str
    cells: int
    cleared: int
    """How many cells clear the floor."""
    labels: list[str]
    sizes: list[float]
    classes: list[str]
    classes_left_out: int
    rates: Rates
    chart: Markup


def outcomes(release: Release) -> list[Outcome]:
    held = contents(release)
    target, reported = held.layout.target, reported_classes(release.table_schema)
    if target is None or not reported:
        return []
    words = held.layout.in_words
    levels = (LevelCounts.released(held, axes) for axes in held.levels)
    return [
        _outcome(replace(level, axes=words(level.axes)), words((target,))[0], reported, held.floor)
        for level in levels
    ]


def _outcome(level: LevelCounts, target: Axis, reported: tuple[int, ...], floor: int) -> Outcome:
    clear = np.flatnonzero(level.clears(floor))
    shown = np.sort(clear[np.argsort(-level.sizes[clear], kind="stable")[:_MOST_CELLS]])
    totals = level.counts.sum(axis=0)
    classes = tuple(sorted(sorted(reported, key=lambda c: -totals[c])[:MOST_SERIES]))
    rates = replace(level, counts=level.counts[shown]).rates(classes, MISS)
    every_label = joint_labels(level.axes, LABEL_LENGTH)
    labels = [every_label[cell] for cell in shown]
    names = [target.labels[c] for c in classes]
    series = [
        Series(name, *(side[:, n].tolist() for side in (rates.rate, rates.low, rates.high)))
        for n, name in enumerate(names)
    ]
    title = joint_name(level.axes) or "everyone"
    return Outcome(
        title=title,
        cells=len(every_label),
        cleared=len(clear),
        labels=labels,
        sizes=level.sizes[shown].tolist(),
        classes=names,
        classes_left_out=len(reported) - len(classes),
        rates=rates,
        chart=bars(labels, series, title=f"Outcome rates: {title}", unit="share"),
    )
