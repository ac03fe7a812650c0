"""The report: one offline page of charts and tables on synthetic rows."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from cortec.assess import wording
from cortec.assess.attacks import Attacks
from cortec.assess.dependence import LostPair
from cortec.assess.evaluation import Evaluation, reference
from cortec.assess.fidelity import distances
from cortec.assess.subgroups import subgroups
from cortec.assess.tables import Tables
from cortec.assess.verdict import LEAST_ROWS
from cortec.model.numeric import Floats
from cortec.pages.bars import Series, bars
from cortec.pages.render import render
from cortec.release.rates import reported_classes
from cortec.schema.axis import Axis, regroup, shape_of
from cortec.schema.cells import cell_counts
from cortec.tables.code.coding import Codes

_MOST_BARS = 16  # more do not read in a small chart
_WORST_CELLS = 6  # of a pair: enough to show a pattern
_WORST_SUBGROUPS = 10  # listed even if none is harmed, to show how near they come
_MOST_HARMED = 50  # past this the rows have failed, and a longer list adds nothing


@dataclass(frozen=True)
class _Figure:
    title: str
    remark: str
    chart: Markup


def report_page(tables: Tables, result: Evaluation, attacks: Attacks, seed: int) -> str:
    target = tables.layout.target
    sample = reference(tables, seed).codes
    groups = [] if target is None else subgroups(tables, target)
    harmed = sum(group.harmed for group in groups)
    shown = [_shown_axis(tables, axis) for axis in tables.layout.axes]
    outcome, rates = None, []
    if target is not None:
        # A chart shows one class: of several, the second commonest.
        rows = cell_counts(tables.train.codes, (target,))
        positive = sorted(reported_classes(tables.schema) or [0], key=lambda c: -rows[c])[:2][-1]
        outcome = target.labels[positive]
        features = [axis for axis in shown if axis.column != target.column]
        rates = [chart for axis in features if (chart := _rates(tables, axis, target, positive))]
    return render(
        "cortec.assess",
        "report.html",
        schema=tables.schema,
        result=result,
        attacks=attacks,
        words=wording,
        warnings=tables.warnings,
        columns=[_column(tables, axis, sample) for axis in shown],
        pairs=[_pair(tables, lost) for lost in result.worst_pairs],
        values=[*wording.related_grids(result), *wording.value_grids(result, tables.layout)[:2]],
        outcome=outcome,
        rates=rates,
        subgroups=groups[: min(max(harmed, _WORST_SUBGROUPS), _MOST_HARMED)],
        subgroup_count=len(groups),
        harmed=harmed,
        thin=sum(group.thin for group in groups),
        least_rows=LEAST_ROWS,
    )


def _shown_axis(tables: Tables, axis: Axis) -> Axis:
    """A column in few enough bars to read: neighbouring bins merge, and the rarest categories."""
    column = tables.layout.columns[axis.column]
    if (len(column.spans) or axis.size) <= _MOST_BARS:
        return axis
    if column.spans:
        bins = np.arange(len(column.spans))
        groups = [run.tolist() for run in np.array_split(bins, _MOST_BARS)]
        return regroup(axis, column, groups + [[extra] for extra in range(len(bins), axis.size)])
    # By the greater of its two shares, so that a value which a generator inflates gets a bar.
    weight = np.max([_shares(r.codes, axis) for r in (tables.train, tables.synthetic)], axis=0)
    kept = np.argsort(-weight, kind="stable")[: _MOST_BARS - 1].tolist()
    place = {bin_: index for index, bin_ in enumerate(kept)}
    return Axis(
        axis.column,
        tuple(place.get(bin_, len(kept)) for bin_ in range(axis.size)),
        (*(axis.labels[bin_] for bin_ in kept), f"({axis.size - len(kept):,} others)"),
        axis.name,
    )


def _shares(codes: Codes, *axes: Axis) -> Floats:
    return np.asarray(cell_counts(codes, axes).ravel() / codes.shape[1])


def _figure(title: str, remark: str, labels: list[str], real: Floats, made: Floats) -> _Figure:
    series = [Series("Real", real.tolist()), Series("Synthetic", made.tolist())]
    return _Figure(title, remark, bars(labels, series, title=title, unit="share"))


def _column(tables: Tables, axis: Axis, sample: Codes) -> _Figure:
    real, made = (_shares(rows.codes, axis) for rows in (tables.train, tables.synthetic))
    ours, usual = (
        distances(tables.train.codes, codes, tables.sizes, [(axis.column,)])[0]
        for codes in (tables.synthetic.codes, sample)
    )
    remark = f"TV {ours:.3f}; the real sample's is {usual:.3f}."
    labels = [tables.layout.worded(axis.name, label) for label in axis.labels]
    return _figure(axis.name, remark, labels, real, made)


def _rates(tables: Tables, axis: Axis, target: Axis, positive: int) -> _Figure | None:
    real, made = (cell_counts(r.codes, (axis, target)) for r in (tables.train, tables.synthetic))
    places = np.flatnonzero(real.sum(axis=1) >= LEAST_ROWS)
    real_rates, made_rates = (
        np.array([row[positive] / row.sum() if row.any() else np.nan for row in table[places]])
        for table in (real, made)
    )
    labels = [
        f"{tables.layout.worded(axis.name, axis.labels[place])} ({made[place].sum():,})"
        for place in places
    ]
    return _figure(axis.name, "", labels, real_rates, made_rates) if labels else None


def _pair(tables: Tables, lost: LostPair) -> _Figure:
    axes = tuple(tables.layout.named[name] for name in lost.columns)
    real, made = (_shares(rows.codes, *axes) for rows in (tables.train, tables.synthetic))
    held = np.flatnonzero(real + made)
    # In standard errors, or one huge cell that is nearly right would dwarf those that are wrong.
    off = np.abs(real - made)[held] / np.sqrt((real + made)[held])
    worst = held[np.argsort(-off, kind="stable")[:_WORST_CELLS]]
    labels = [
        [tables.layout.worded(axis.name, axis.labels[place]) for place in places]
        for axis, places in zip(axes, np.unravel_index(worst, shape_of(axes)), strict=True)
    ]
    remark = f"{lost.lost:.0%} is lost, of a real dependence of {lost.strength:.2f}."
    cells = list(map("; ".join, zip(*labels, strict=True)))
    return _figure(" by ".join(lost.columns), remark, cells, real[worst], made[worst])
