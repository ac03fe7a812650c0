"""The scikit-learn models that judge rows.

A *student* is trained on one set of rows alone, and scored on real held-out rows. One more model
tries to tell the two apart.
"""

import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from threadpoolctl import threadpool_limits

from cortec.assess.conditional import outcomes
from cortec.assess.features import Encoder, Features
from cortec.assess.sampling import at_most, joined, size, take
from cortec.model.numeric import Floats
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.tables.code.rows import Rows

_TREES = 100  # scikit-learn's default
_TREES_AT_ONCE = 20  # a fifth of the forest's memory, and still work for many cores
_ROWS_A_TREE = 5_000  # each tree draws its own, so together they see the whole table
_FEWEST_COMPARED, _MOST_COMPARED = 30, 5_000  # rows of each side, to tell apart

Labels = NDArray[np.intp]


@dataclass(frozen=True)
class Aucs:
    """Each student's area under the ROC curve, on the held-out rows."""

    logistic: float
    forest: float
    boosting: float
    mean: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", (self.logistic + self.forest + self.boosting) / 3)


@dataclass(frozen=True)
class Regression:
    """How well gradient boosting predicts a numeric target in the held-out rows."""

    r_squared: float
    median_error: float
    """In the target's own units."""


def student_regression(schema: Schema, train: Rows, test: Rows, seed: int) -> Regression | None:
    """None unless the target is a number of over two values, and no class is `positive`."""
    resolved = layout(schema)
    if resolved.target is None or not resolved.features or schema.positive is not None:
        return None
    index = resolved.target.column
    taught, exam = (take(r, np.flatnonzero(~np.isnan(r.numbers[index]))) for r in (train, test))
    truth = exam.numbers[index]
    if len(np.unique(truth)) <= 2 or not size(taught):
        return None
    encode, scale = Encoder(resolved, resolved.features, taught), float(truth.std())
    model = HistGradientBoostingRegressor(early_stopping=False, random_state=seed % 2**32)
    with threadpool_limits(1):
        model.fit(encode(taught), taught.numbers[index] / scale)
        guesses = scale * model.predict(encode(exam))
    return Regression(float(r2_score(truth, guesses)), float(np.median(np.abs(guesses - truth))))


def student_aucs(schema: Schema, train: Rows, test: Rows, seed: int = 0) -> Aucs | None:
    """The AUC for the `positive` class, or else the mean over the classes that `test` holds.

    None where AUC has no meaning: without a target or another column, or when the test rows are
    all alike in outcome. A class that `train` lacks cannot be ranked, and scores 0.5.
    """
    resolved = layout(schema)
    if resolved.target is None or not resolved.features:
        return None
    taught, truth = outcomes(schema, train.codes), outcomes(schema, test.codes)
    scored, known = np.unique(truth), np.unique(taught).tolist()
    if len(scored) < 2:
        return None
    if len(known) < 2:
        return Aucs(0.5, 0.5, 0.5)

    def auc(chances: Floats) -> float:
        each = [
            roc_auc_score(truth == label, chances[:, known.index(label)]) if label in known else 0.5
            for label in scored
        ]
        return float(np.mean(each))

    # scikit-learn takes no seed past 32 bits.
    seed %= 2**32
    encode = Encoder(resolved, resolved.features, train)
    lessons, exam = encode(train), encode(test)
    # OpenMP's threads spin while they wait, which on a busy machine is many times slower than one.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        logistic = LogisticRegression(max_iter=1_000).fit(lessons, taught)
        boosting = HistGradientBoostingClassifier(
            max_iter=_TREES, early_stopping=False, random_state=seed
        ).fit(lessons, taught)
        return Aucs(
            auc(logistic.predict_proba(exam)),
            auc(_forest(lessons, taught, exam, seed)),
            auc(boosting.predict_proba(exam)),
        )


def _forest(lessons: Features, taught: Labels, exam: Features, seed: int) -> Floats:
    """The votes of a random forest, grown in parts: whole, it would outweigh the table."""
    state = np.random.RandomState(seed)
    part = RandomForestClassifier(
        _TREES_AT_ONCE, random_state=state, n_jobs=-1, max_samples=min(len(taught), _ROWS_A_TREE)
    )
    votes = [
        # Threads add their votes in any order, and the last digits would then break ties.
        part.fit(lessons, taught).predict_proba(exam).round(9)
        for _ in range(_TREES // _TREES_AT_ONCE)
    ]
    return np.asarray(np.sum(votes, axis=0).round(6))


def told_apart(layout: Layout, rows: Rows, test: Rows, seed: int) -> float | None:
    """The AUC with which gradient boosting tells these rows from held-out ones, in three folds."""
    n, rng = min(size(rows), size(test), _MOST_COMPARED), np.random.default_rng(seed)
    if n < _FEWEST_COMPARED:
        return None
    both = joined(at_most(rows, n, rng), at_most(test, n, rng))
    # Special and missing numbers lie under all the others, each on a value of its own.
    low = np.nan_to_num(np.fmin.reduce(both.numbers, axis=1))[:, None]
    coded = low - (np.abs(low) + 1) * (1.0 + both.codes)
    features = np.where(np.isnan(both.numbers), coded, both.numbers)
    model = HistGradientBoostingClassifier(random_state=seed % 2**32)
    columns = features[[axis.column for axis in layout.axes]].T
    # A table may be sorted, and folds taken in its order would then each hold other people.
    folds = StratifiedKFold(3, shuffle=True, random_state=seed % 2**32)
    with threadpool_limits(1):
        aucs = cross_val_score(model, columns, np.repeat([1, 0], n), cv=folds, scoring="roc_auc")
    return float(aucs.mean())
