"""The report: one offline page of charts and tables on synthetic rows."""

import math
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from cortec.assess import wording
from cortec.assess.attacks import Attacks
from cortec.assess.cells import Columns, cells_of
from cortec.assess.dependence import LostPair
from cortec.assess.evaluation import Evaluation, reference
from cortec.assess.fidelity import distances
from cortec.assess.subgroups import LEAST_ROWS, subgroups
from cortec.assess.tables import Tables
from cortec.pages.bars import Series, bars
from cortec.pages.render import render
from cortec.release.rates import reported_classes
from cortec.schema.axis import Axis, regroup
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


def _shares(codes: Codes, axis: Axis) -> list[float]:
    return [count / codes.shape[1] for count in cell_counts(codes, (axis,)).tolist()]


def _figure(
    title: str, remark: str, labels: list[str], real: list[float], made: list[float]
) -> _Figure:
    series = [Series("Real", real), Series("Synthetic", made)]
    return _Figure(title, remark, bars(labels, series, title=title, unit="share"))


def _tv_remark(tables: Tables, columns: Columns, sample: Codes) -> str:
    made, real = (
        distances(tables.train.codes, codes, tables.sizes, [columns])[0]
        for codes in (tables.synthetic.codes, sample)
    )
    return f"TV {made:.3f}; the real sample's is {real:.3f}."


def _column(tables: Tables, axis: Axis, sample: Codes) -> _Figure:
    real, made = (_shares(rows.codes, axis) for rows in (tables.train, tables.synthetic))
    remark = _tv_remark(tables, (axis.column,), sample)
    labels = [tables.layout.worded(axis.name, label) for label in axis.labels]
    return _figure(axis.name, remark, labels, real, made)


def _rates(tables: Tables, axis: Axis, target: Axis, positive: int) -> _Figure | None:
    real, made = (cell_counts(r.codes, (axis, target)) for r in (tables.train, tables.synthetic))
    places = np.flatnonzero(real.sum(axis=1) >= LEAST_ROWS)
    real_rates, made_rates = (
        [row[positive] / row.sum() if row.any() else math.nan for row in table[places]]
        for table in (real, made)
    )
    labels = [
        f"{tables.layout.worded(axis.name, axis.labels[place])} ({made[place].sum():,})"
        for place in places
    ]
    return _figure(axis.name, "", labels, real_rates, made_rates) if labels else None


def _pair(tables: Tables, lost: LostPair) -> _Figure:
    axes = [tables.layout.named[name] for name in lost.columns]
    pair, worded = [axis.column for axis in axes], tables.layout.worded
    both = np.concatenate([r.codes[pair] for r in (tables.train, tables.synthetic)], axis=1)
    (cells,) = cells_of(both, [axis.size for axis in axes], [(0, 1)])
    split = tables.train.codes.shape[1]
    real = cells.counts(slice(split)) / split
    made = cells.counts(slice(split, None)) / (both.shape[1] - split)
    held = np.flatnonzero(real + made)
    # In standard errors, or one huge cell that is nearly right would dwarf those that are wrong.
    off = np.abs(real - made)[held] / np.sqrt((real + made)[held])
    worst = held[np.argsort(-off, kind="stable")[:_WORST_CELLS]]
    examples = [both[:, np.argmax(cells.of_row == cell)] for cell in worst]
    return _figure(
        " by ".join(axis.name for axis in axes),
        f"{lost.lost:.0%} is lost, of a real dependence of {lost.strength:.2f}.",
        [
            "; ".join(worded(a.name, a.labels[b]) for a, b in zip(axes, cell, strict=True))
            for cell in examples
        ],
        real[worst].tolist(),
        made[worst].tolist(),
    )
