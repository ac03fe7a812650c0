"""The results as tables of text and sentences, which the terminal and the report both show."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from operator import attrgetter

from cortec.assess.analyses import AnalysisScore
from cortec.assess.attacks import Attacks
from cortec.assess.conditional import group_floor
from cortec.assess.estimate import Interval
from cortec.assess.evaluation import MOST_TAUGHT, Evaluation
from cortec.assess.fidelity import MOST_TRIPLES
from cortec.assess.values import NumberScore, numbers_of
from cortec.pages.render import figure_of, short
from cortec.schema.column import Column
from cortec.schema.resolve import Layout

CONFIDENTIAL = "These figures come from real rows without noise. Keep them in-house."

DISTANCE = (
    "A distance is in the real coefficient's standard errors. Synthetic rows that are fewer than "
    "the training rows lie further off by chance alone."
)

_MOST_NUMBERS = 12

Line = tuple[str, ...]


@dataclass(frozen=True)
class Grid:
    header: Line
    lines: Sequence[Line]


# Each line of a table of scores, with the path to its figure in `Scores`.
_ERRORS = {
    "1-way TV (columns)": "tv1",
    "2-way TV (pairs)": "tv2",
    "3-way TV (triples)": "tv3",
    "Outcome rate, seen groups": "seen_error",
    "Outcome rate, unseen groups": "unseen_error",
    "Told from real rows (AUC)": "told_apart",
}
_REGRESSION = {"R squared": "regression.r_squared", "Median error": "regression.median_error"}
_STUDENTS = {
    "Logistic regression": "auc.logistic",
    "Random forest": "auc.forest",
    "Gradient boosting": "auc.boosting",
    "Mean": "auc.mean",
}


def error_grid(result: Evaluation) -> Grid:
    return _score_grid(result, "Error (lower is better)", _ERRORS)


def student_grid(result: Evaluation) -> Grid:
    if result.synthetic.regression:
        return _score_grid(result, "Predicting the target", _REGRESSION)
    return _score_grid(result, "AUC (higher is better)", _STUDENTS)


def value_grids(result: Evaluation, layout: Layout) -> list[Grid]:
    """Means and quantiles, correlations and lost dependence, each with its worst first."""
    places = numbers_of(layout)
    # A column with `after` is scored by how far it lies after the other, so its name says so.
    columns = zip(layout.names, layout.columns, strict=True)
    gaps = {name: f"{name} - {column.after}" for name, column in columns if column.after}

    def named(*names: str) -> str:
        return " by ".join(short(gaps.get(name, name), 30) for name in names)

    def beside(one: NumberScore, measure: str) -> str:
        index, kind = places[one.column]
        column = kind.column if kind else layout.columns[index]
        real, made = (_spelled(column, getattr(own, measure)) for own in (one.real, one.synthetic))
        return f"{made} ({real})"

    numbers = [
        (named(one.column), *(beside(one, key) for key in ("mean", "low", "median", "high")))
        for one in result.numbers[:_MOST_NUMBERS]
    ]
    together = [
        (named(*c.columns), f"{c.synthetic:.3f}", f"{c.real:.3f}") for c in result.correlations
    ]
    lost = [(named(*p.columns), f"{p.lost:.0%}", f"{p.strength:.2f}") for p in result.worst_pairs]
    return [
        Grid(("Synthetic (real)", "Mean", "10th percentile", "Median", "90th percentile"), numbers),
        Grid(("Largest correlations", "Synthetic", "Real"), together),
        Grid(("Worst pairs", "Dependence lost", "Real strength"), lost),
    ]


def related_grids(result: Evaluation) -> list[Grid]:
    names = ("Rows a person", "Pairs in a row", "Person by row", "A column by its previous value")
    return [
        Grid(
            (f"TV in {one.table}", "Synthetic", "Test people"),
            [
                (name, f"{made:.3f}", f"{test:.3f}")
                for name, made, test in zip(
                    names, astuple(one.synthetic), astuple(one.test), strict=True
                )
                if made is not None and test is not None
            ],
        )
        for one in result.related
    ]


def analysis_title(one: AnalysisScore) -> str:
    model = f" {one.model}." if one.model else ""
    return f"In {short(one.table)}: {short(one.formula, 300)}.{model} {one.note}".strip()


def analysis_grid(one: AnalysisScore) -> Grid:
    lines = []
    for term in one.terms:
        real, error, made = (
            "" if own is None else figure_of(own, term.standard_error)
            for own in (term.real, term.standard_error, term.synthetic)
        )
        distance = "" if term.distance is None else f"{term.distance:,.1f}"
        lines.append((short(term.term, 40), real, error, made, distance))
    return Grid(("Term", "Real", "Standard error", "Synthetic", "Distance"), lines)


def _spelled(column: Column, number: float) -> str:
    if column.kind in ("integer", "real") and not column.ruler.packing:
        return f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"
    return column.spell(column.ruler.tick_to(min(max(number, column.cuts[0]), column.cuts[-1])))


def _score_grid(result: Evaluation, title: str, paths: dict[str, str]) -> Grid:
    """A score is listed only if every source has it."""
    sources = {"Synthetic": result.synthetic, "Real sample": result.real}
    if result.shuffled:
        sources["Shuffled"] = result.shuffled
    lines = [
        (name, *(f"{attrgetter(path)(scores):,.3f}" for scores in sources.values()))
        for name, path in paths.items()
        if all(getattr(scores, path.split(".")[0]) is not None for scores in sources.values())
    ]
    return Grid((title, *sources), lines)


def score_notes(result: Evaluation) -> list[str]:
    made = result.tables.synthetic
    notes = [
        "For TV and outcome rates, the real sample lies about as far from the training table as "
        f"{made.rows:,} new real rows would. It is held-out rows, with training rows added if "
        f"those are too few. For scores against the held-out rows, it is {result.real_rows:,} "
        "training rows."
    ]
    if result.shuffled is None:
        notes.append("The schema names no target, so there are no outcome rates and no students.")
    else:
        notes[0] += " Shuffled is that sample with its outcomes dealt again."
        notes += _outcome_notes(result)
    if result.related:
        notes.append(
            "In the other scores a row is a person, with their first and last rows beneath."
        )
    if result.triples == MOST_TRIPLES:
        notes.append(f"3-way TV is over a fixed sample of {MOST_TRIPLES:,} triples.")
    if made.outside_schema:
        notes.append(
            f"Synthetic rows outside the schema ({made.outside_schema:,} of {made.rows:,}) count "
            "as wholly wrong in TV, and are left out of the other measures."
        )
    return notes


def _outcome_notes(result: Evaluation) -> list[str]:
    notes = []
    if not result.seen_from_workload:
        notes.append(
            "No cohorts or levels are named, so the seen groups are each column's bins and the "
            "unseen ones are pairs of columns. Give a release as --schema to score its own."
        )
    elif result.unseen_groups:
        notes.append(
            "The seen groups are the workload's cohorts and levels. The unseen ones are made of "
            "the other columns."
        )
    else:
        notes.append("The workload's cohorts and levels use every column: no group is unseen.")
    for kind, groups, error in (
        ("seen", result.seen_groups, result.synthetic.seen_error),
        ("unseen", result.unseen_groups, result.synthetic.unseen_error),
    ):
        if groups and error is None:
            floor = group_floor(result.tables.train.rows - result.tables.train.outside_schema)
            notes.append(f"No {kind} group has the {floor} training rows that a score needs.")
    if result.synthetic.auc is None:
        notes.append(
            "Students need a column besides the target, and two outcomes in the test rows."
        )
    elif max(result.tables.synthetic.rows, result.tables.test.rows) > MOST_TAUGHT:
        notes.append(f"Students learn from, and are tested on, at most {MOST_TAUGHT:,} rows.")
    return notes


def membership_grid(result: Attacks) -> Grid:
    return Grid(
        ("Membership attack", "Advantage (95% interval)", "Control", "Finding"),
        [
            (one.name.capitalize(), _span(one.advantage), f"{one.control.value:.3f}", one.finding)
            for one in result.membership
        ],
    )


def copying_grid(result: Attacks) -> Grid:
    near, same = result.closest_record, result.exact_copies
    return Grid(
        ("Copying", "Synthetic rows", "Reference", "Finding"),
        [
            (
                "Exact copies",
                f"{same.rate:.2%} ({same.rows:,})",
                f"{same.holdout_rate:.2%}",
                same.finding,
            ),
            ("Closer to training", _span(near.closer_to_training), "0.500", near.finding),
            ("Median distance", f"{near.median:.3f}", f"{near.holdout_median:.3f}", ""),
        ],
    )


def attack_notes(result: Attacks) -> list[str]:
    permits = "Give --epsilon, or a release as --schema, to see the advantage that it permits."
    if result.epsilon is not None:
        permits = (
            f"Epsilon {result.epsilon:g} permits an advantage of up to "
            f"{result.permitted_advantage:.3f}."
        )
    notes = [
        f"The advantage is 2 AUC - 1 over {result.candidates:,} candidates, half of them training "
        f"rows: 0 is a guess and 1 is certainty. {permits}",
        f"The control passes {result.control_rows:,} training rows off as synthetic. A check that "
        "cannot detect it is uninformative.",
        "The reference for copies and distance is the held-out rows. Closer to training is the "
        "share of rows nearer to training rows than to as many held-out ones: 0.5 by chance.",
    ]
    if result.tables.synthetic.outside_schema:
        notes.append("Rows outside the schema are attacked too, through their cells that fit.")
    if any(one.advantage.low > 0 and one.finding != "leak" for one in result.membership):
        notes.append(
            "One 95% interval in forty lies above zero by chance, so a leak is called only on "
            "evidence that chance gives once in 10,000 times."
        )
    return notes


def verdict_sentence(result: Attacks) -> str:
    if result.verdict == "leak":
        return (
            "Leak: these rows tell training rows from held-out ones more than chance explains. "
            "If the two tables are a random split, look into it before sharing the rows."
        )
    if result.verdict == "no leak found":
        checks = [attack.finding for attack in result.membership]
        checks += [result.closest_record.finding, result.exact_copies.finding]
        able = checks.count("no leak found")
        among = "" if able == len(checks) else f", but only {able} of {len(checks)} checks can tell"
        return f"No leak found{among}. That proves nothing about stronger attacks."
    return (
        "Uninformative: the checks cannot tell if the rows leak, so this is no pass. There may be "
        "too few rows or columns, or the test rows may be training rows too."
    )


def _span(interval: Interval) -> str:
    return f"{interval.value:z.3f} ({interval.low:z.3f} to {interval.high:z.3f})"
