"""Scoring synthetic rows beside a real sample of the same size and its shuffled twin."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from cortec.assess.analyses import AnalysisScore
from cortec.assess.attacks import Attacks
from cortec.assess.conditional import Families, conditional_error
from cortec.assess.dependence import LostPair, worst_pairs
from cortec.assess.fidelity import column_sets, total_variation
from cortec.assess.related import RelatedScores
from cortec.assess.sampling import at_most, by_weight, joined, size, thinned
from cortec.assess.students import Aucs, Regression, student_aucs, student_regression, told_apart
from cortec.assess.tables import Intake, Tables
from cortec.assess.values import Correlation, NumberScore, correlations, number_scores
from cortec.progress import step
from cortec.schema.axis import Axes, Axis
from cortec.tables.code.rows import Rows

MOST_TAUGHT = 100_000  # rows that students learn from or are tested on, to bound their time

_COPIES = 8  # of an average row of a survey, so that rounding its weight adds next to no error


@dataclass(frozen=True)
class Scores:
    """Errors against the training rows, and AUC on the test rows. None where one has no meaning."""

    tv1: float
    tv2: float | None
    tv3: float | None
    seen_error: float | None
    unseen_error: float | None
    auc: Aucs | None
    regression: Regression | None = None
    told_apart: float | None = None
    """The AUC of a classifier that tells the rows from the test rows. Real ones score 0.5."""


@dataclass(frozen=True)
class Evaluation:
    """How good synthetic rows are. It comes from real rows without noise, so keep it in-house."""

    tables: Intake
    synthetic: Scores
    real: Scores
    """Its errors are those of `reference`. Its students, and `told_apart`, use `real_sample`."""
    shuffled: Scores | None
    """The same sample with its outcomes shuffled: what no link to the outcome scores."""
    real_rows: int
    """How many training rows the real students learn from."""
    triples: int
    """How many triples of columns `tv3` is the mean over."""
    seen_groups: tuple[tuple[str, ...], ...]
    unseen_groups: tuple[tuple[str, ...], ...]
    seen_from_workload: bool
    attacks: Attacks | None = None
    """Run for a report only."""
    numbers: tuple[NumberScore, ...] = ()
    correlations: tuple[Correlation, ...] = ()
    worst_pairs: tuple[LostPair, ...] = ()
    related: tuple[RelatedScores, ...] = ()
    analyses: tuple[AnalysisScore, ...] = ()


def real_sample(tables: Tables, seed: int) -> Rows:
    """As many training rows as synthetic ones, if there are enough. None is ever a test row."""
    return at_most(tables.train, tables.intake.synthetic.rows, np.random.default_rng(seed))


def reference(tables: Tables, seed: int) -> Rows:
    """Real rows that lie as far from the N training rows as n other people's would.

    Those would be off in each share by a variance that goes as 1/n + 1/N. A sample of the training
    rows is too close, and all of them are not off at all. So the t held-out rows come first. With
    training rows added to make m in all, the variance goes as (1 + 2t/N)/m - 1/N, which gives m.
    """
    made, train = tables.intake.synthetic.rows, size(tables.train)
    held_out = min(made, size(tables.test)) if tables.held_out else 0
    rows = max(round(made * (train + 2 * held_out) / (train + 2 * made)), 1)
    rng = np.random.default_rng(seed)
    return joined(at_most(tables.test, held_out, rng), at_most(tables.train, rows - held_out, rng))


def run_evaluation(tables: Tables, groups: Families, seed: int) -> Evaluation:
    target = tables.layout.target
    sample, other = real_sample(tables, seed), reference(tables, seed)
    sources = [(tables.synthetic, tables.synthetic), (other, sample)]
    if target is not None:
        sources.append((_shuffled(other, target, seed), _shuffled(sample, target, seed)))
    scores = []
    with (
        step("Scoring the rows and their references", len(sources)) as advance,
        # OpenMP's threads spin while they wait, which is many times slower than a thread a source.
        threadpool_limits(1),
        ThreadPoolExecutor(len(sources)) as pool,
    ):
        for found in pool.map(lambda pair: _scores(tables, pair, groups, seed), sources):
            scores.append(found)
            advance(1)
    rng = np.random.default_rng(seed)
    even = tables.by_weight(seed)
    real, made = (at_most(rows, MOST_TAUGHT, rng) for rows in (even.train, even.synthetic))
    return Evaluation(
        tables=tables.intake,
        synthetic=_charged(scores[0], tables.synthetic.outside / size(tables.exposed)),
        real=scores[1],
        shuffled=None if target is None else scores[2],
        real_rows=size(sample),
        triples=len(column_sets(len(tables.layout.axes), 3)),
        seen_groups=_names(groups.seen),
        unseen_groups=_names(groups.unseen),
        seen_from_workload=groups.from_workload,
        numbers=number_scores(tables.layout, real, made),
        correlations=correlations(tables.layout, real, made),
        worst_pairs=worst_pairs(tables.layout.axes, real.codes, made.codes),
    )


def _scores(tables: Tables, pair: tuple[Rows, Rows], groups: Families, seed: int) -> Scores:
    """The first of `pair` is compared with the training rows, and the second with the test rows."""
    counted, rows = pair
    schema, sizes, rng = tables.schema, tables.sizes, np.random.default_rng(seed)
    apart = told_apart(tables.layout, thinned(rows, seed), thinned(tables.test, seed), seed)
    train, codes = (by_weight(own, _COPIES, seed).codes for own in (tables.train, counted))
    # Drawn first, so that every source sits the same exam.
    exam = at_most(by_weight(tables.test, 1, seed), MOST_TAUGHT, rng)
    taught = at_most(by_weight(rows, 1, seed), MOST_TAUGHT, rng)
    return Scores(
        tv1=total_variation(train, codes, sizes, 1),
        tv2=total_variation(train, codes, sizes, 2) if len(sizes) >= 2 else None,
        tv3=total_variation(train, codes, sizes, 3) if len(sizes) >= 3 else None,
        seen_error=conditional_error(schema, train, codes, groups.seen),
        unseen_error=conditional_error(schema, train, codes, groups.unseen),
        auc=student_aucs(schema, taught, exam, seed),
        regression=student_regression(schema, taught, exam, seed),
        told_apart=apart,
    )


def _charged(scores: Scores, outside: float) -> Scores:
    """Count the rows outside the schema as wholly wrong, so that leaving them out gains nothing."""
    errors = {name: getattr(scores, name) for name in ("tv1", "tv2", "tv3")}
    charged = {name: outside + (1 - outside) * tv for name, tv in errors.items() if tv is not None}
    return replace(scores, **charged)


def _shuffled(rows: Rows, outcome: Axis, seed: int) -> Rows:
    codes, numbers, target = rows.codes.copy(), rows.numbers.copy(), outcome.column
    # A stream of its own: the one that drew the sample would deal related places again.
    order = np.random.default_rng([seed, 1]).permutation(size(rows))
    codes[target], numbers[target] = codes[target, order], numbers[target, order]
    return replace(rows, codes=codes, numbers=numbers)


def _names(among: tuple[Axes, ...]) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(axis.name for axis in family) for family in among)
