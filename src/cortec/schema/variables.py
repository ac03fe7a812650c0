"""What the names in a question or a formula stand for, and whether a formula fits its columns."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Protocol

from cortec import limits
from cortec.errors import quoted
from cortec.schema.analysis import Analysis, Factor
from cortec.schema.axis import Axes, Axis
from cortec.schema.column import Column
from cortec.schema.derived import Derived

_MOST_GROUPS = 12  # of a category, each of which gets a survival curve
_MOST_STORED = 2 * limits.MAX_TERMS**2  # each score stores a number for each two of its terms


class Names(Protocol):
    """What a layout knows of its names, while it is still being built."""

    names: tuple[str, ...]
    columns: tuple[Column, ...]
    named: dict[str, Axis]
    formulas: Mapping[str, Derived]
    context: frozenset[int]
    outcome: Axes
    positive: dict[str, str]
    analyses: tuple[Analysis, ...]

    @property
    def declared(self) -> "Names": ...


def is_number(layout: Names, name: str) -> bool:
    return name in layout.formulas or (
        name in layout.names and bool(layout.columns[layout.names.index(name)].spans)
    )


def sources(layout: Names, name: str) -> set[int]:
    """The counted columns that a value comes from."""
    names = [name]
    for own in names:  # which grows by each name once
        if own in layout.formulas:
            names += set(layout.formulas[own].operands).difference(names)
        elif own in layout.names and (base := layout.columns[layout.named[own].column].after):
            names += {base}.difference(names)
    return {layout.named[own].column for own in names if own not in layout.formulas}


def is_category(layout: Names, factor: Factor) -> bool:
    return factor.category or not (factor.arithmetic or is_number(layout, factor.names[0]))


def spare_labels(layout: Names, name: str) -> set[str]:
    """The values of a column or band that discovery could not tell from empty."""
    axis = layout.declared.named[name]
    spare = layout.declared.columns[axis.column].spare
    return {axis.labels[n] for n, bins in enumerate(axis.groups) if spare.issuperset(bins)}


def levels_of(layout: Names, factor: Factor) -> tuple[str, ...]:
    """As declared, but with the reference first. Missing values are no level, and neither are
    spare bins, if two levels are left without them."""
    axis, spare = layout.named[factor.names[0]], spare_labels(layout, factor.names[0])
    labels = axis.labels[: axis.size - layout.columns[axis.column].nullable]
    found = tuple(label for label in labels if label not in spare)
    labels = found if len(found) > 1 else labels
    if factor.reference is not None and factor.reference not in labels:
        raise ValueError(
            f"{quoted(factor.reference)} is not a value of {quoted(axis.name)}. Choose from "
            f"{', '.join(map(quoted, labels[:20]))}."
        )
    return tuple(sorted(labels, key=lambda label: label != factor.reference))


def is_flag(layout: Names, factor: Factor) -> bool:
    """Whether a factor is a plain number whose levels are two neighbours, such as 0 and 1."""
    if factor.arithmetic or factor.names[0] not in layout.names:
        return False
    column = layout.declared.columns[layout.names.index(factor.names[0])]
    spans = dict(zip(column.labels, column.spans, strict=False))
    first, *others = map(spans.get, levels_of(layout, factor))
    return bool(first and len(others) == 1 and others[0] and others[0][1] - first[0] == 1)


def outcome_levels(layout: Names, analysis: Analysis) -> tuple[str, ...]:
    """An outcome's two values, with the one that is modelled second. A number has none."""
    factor, name = analysis.outcome, analysis.outcome.names[0]
    two = analysis.family not in ("linear", "poisson") and is_flag(layout, factor)
    if not (two or is_category(layout, factor)):
        return ()
    if len(levels := levels_of(layout, factor)) != 2:
        raise ValueError(f"The outcome {quoted(name)} must be a number or have two values.")
    named = factor.reference is None and layout.positive.get(name) == levels[0]
    return levels[::-1] if named else levels


def check_analysis(layout: Names, analysis: Analysis) -> None:
    """Raises ValueError, with a sentence for the user."""
    for factor in analysis.factors:
        if factor.reference is not None and factor.names[0] in layout.named:
            levels_of(layout, factor)
        counted = factor.arithmetic or factor in (analysis.time, *analysis.offsets)
        for name in factor.names:
            if counted and not is_number(layout, name):
                raise ValueError(f"{quoted(name)} is not a number.")
            if factor.category and name in layout.formulas:
                raise ValueError(f"{quoted(name)} is derived, and has no bins for C() to take.")
    outcome, levels = analysis.outcome, outcome_levels(layout, analysis)
    if levels or outcome.arithmetic or outcome.label not in layout.names:
        return
    spans, name = layout.columns[layout.names.index(outcome.label)].spans, quoted(outcome.label)
    if (analysis.time or analysis.family == "logistic") and spans[-1][1] - spans[0][0] > 1:
        raise ValueError(f"The outcome {name} must have two values. Declare a band of it.")
    if analysis.family == "poisson" and spans[0][0] < 0:
        raise ValueError(f"A Poisson regression needs counts, and {name} can be negative.")


def count_of_terms(layout: Names, analysis: Analysis) -> int:
    """An upper bound on the terms besides the intercept. A category counts as two at least."""
    return sum(
        math.prod(max(len(levels_of(layout, own)), 2) for own in term if is_category(layout, own))
        for term in analysis.terms
    )


def is_scored(layout: Names, analysis: Analysis) -> bool:
    """Whether a named analysis is measured by its own score. Any other is by tables alone."""
    terms = count_of_terms(layout, analysis)
    fits = terms <= limits.MAX_TERMS and len(layout.analyses) * terms**2 <= _MOST_STORED
    return bool(terms) and fits and not layout.context


def tables_for(layout: Names, analysis: Analysis) -> Iterator[tuple[str, ...]]:
    """The tables that a named analysis needs, but for histograms, which every release has."""
    outcome = {axis.name for axis in layout.outcome}
    if is_scored(layout, analysis):  # then only its survival curves need any
        alone = (term[0] for term in analysis.terms if len(term) == 1)
        groups = (factor for factor in alone if is_category(layout, factor))
        few = [factor for factor in groups if len(levels_of(layout, factor)) <= _MOST_GROUPS]
        ends = frozenset((*analysis.time.names, *analysis.outcome.names) if analysis.time else ())
        needs = [ends.union(own.names) for own in few] or [ends] if ends else []
    else:
        needs = analysis.needs
    for names in needs:
        # A logistic fit weighs each pair of terms by the outcome's rate.
        names |= outcome.intersection(analysis.outcome.names)
        derived = (sources(layout, name) for name in names if name in layout.formulas)
        counted = {layout.names[index] for own in derived for index in own}
        by_column = {layout.named[n].column: n for n in sorted(counted | names & {*layout.named})}
        for some in combinations(sorted(by_column.values()), min(len(by_column), 4)):
            if len(set(some) - outcome) > 1:
                yield some
