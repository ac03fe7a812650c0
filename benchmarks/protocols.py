"""Three papers' own protocols on `adult-full` at epsilon 1, as in CoRTeC's Appendix E.6.

python -m benchmarks.protocols --data FOLDER [--releases N] [--only PART ...]

Each release has a random split of its own, of the protocol's sizes. The real training rows show how
far this scorer is from the published one. Published rows are as that appendix prints them, and a
star marks a run by its author. The measures of DP-2Stage and Tab-PE follow their authors' code.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import ot
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency
from sklearn.base import ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from benchmarks.frames import Figures, Table, command_line, mean_tv, show, tab_pe_delta

TAB_PE_ROWS = 1_000


def predict(model: ClassifierMixin, rows: pd.DataFrame, test: pd.DataFrame) -> Figures:
    """How well a model of `rows` finds the high incomes in `test`."""

    def features(own: pd.DataFrame) -> np.ndarray:
        return pd.get_dummies(own.drop(columns="income")).to_numpy(np.float32)

    model.fit(features(rows), rows["income"] == ">50K")
    truth, chance = test["income"] == ">50K", model.predict_proba(features(test))[:, 1]
    return {
        "accuracy": accuracy_score(truth, chance > 0.5),
        "F1": f1_score(truth, chance > 0.5),
        "macro F1": f1_score(truth, chance > 0.5, average="macro"),
        "AUC": roc_auc_score(truth, chance),
    }


def binned_tv(real: pd.DataFrame, rows: pd.DataFrame, order: int, bins: int) -> float:
    """Numbers fall in equal bins over the real rows' range, and any beyond it in the end bins."""
    real, rows = real.copy(), rows.copy()
    for name in real.select_dtypes("number"):
        cuts = np.linspace(real[name].min(), real[name].max(), bins + 1)[1:-1]
        real[name], rows[name] = np.digitize(real[name], cuts), np.digitize(rows[name], cuts)
    return mean_tv(real, rows, order)


def association(first: pd.Series, second: pd.Series) -> float:
    """Pearson's r, the correlation ratio or Cramer's V less its bias, by the columns' types."""
    first, second = sorted((first, second), key=lambda cells: cells.dtype == "category")
    if second.dtype != "category":
        return first.corr(second)
    if first.dtype != "category":
        return first.groupby(second, observed=True).transform("mean").std() / first.std()
    counts = first.groupby([first, second], observed=True).size().unstack(fill_value=0)
    n, free = len(first), np.array(counts.shape) - 1
    phi = max(0, chi2_contingency(counts).statistic / n - free.prod() / (n - 1))
    return math.sqrt(phi / (free - free**2 / (n - 1)).min())


def same_level(real: pd.DataFrame, rows: pd.DataFrame) -> float:
    """CorAcc. Its authors count the diagonal, and put a negative r in the top level."""
    rows = rows.sample(len(real), random_state=0)
    pairs = list(combinations(real, 2))
    found = np.array([[association(own[a], own[b]) for a, b in pairs] for own in (real, rows)])
    levels = np.digitize(np.where(found < 0, 1, found), [0.1, 0.3, 0.5])
    return 1 - 2 * np.sum(levels[0] != levels[1]) / real.shape[1] ** 2


def wasserstein(real: pd.DataFrame, rows: pd.DataFrame, order: int) -> float:
    """Categories count as their alphabetical places. Each column is scaled by its real range."""
    places = pd.concat([real, rows], ignore_index=True)
    for name in places.select_dtypes("category"):
        places[name] = pd.factorize(places[name].astype(str), sort=True)[0]
    scaled = places / np.ptp(places[: len(real)].to_numpy(), axis=0)
    parts, distances = (scaled[: len(real)], scaled[len(real) :]), []
    for names in combinations(scaled, order):
        ours, theirs = (own.value_counts(list(names), normalize=True) for own in parts)
        costs = cdist(ours.index.to_frame(), theirs.index.to_frame())
        distances.append(ot.emd2(ours.to_numpy(copy=True), theirs.to_numpy(copy=True), costs))
    return float(np.mean(distances))


def dp_llmtgen(rows: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    found = predict(XGBClassifier(), rows, test)
    distances = {f"{order}-way TV": binned_tv(test, rows, order, 19) for order in (1, 2)}
    return distances | {name: found[name] for name in ("accuracy", "AUC")}


def dp_2stage(rows: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    logistic = LogisticRegression(class_weight="balanced")
    models = (XGBClassifier(), make_pipeline(StandardScaler(), logistic))
    found = pd.DataFrame(predict(model, rows, test) for model in models).mean()
    # Their 20 and 50 "bins" are numbers of edges.
    overlaps = {
        name: 1 - np.mean([binned_tv(test, rows, order, bins) for bins in (19, 49)])
        for name, order in (("Pair", 2), ("HIST", 1))
    }
    shares = overlaps | {"CorAcc": same_level(test, rows), "F1": found["F1"], "AUC": found["AUC"]}
    return {name: 100 * share for name, share in shares.items()}


def tab_pe(rows: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    rows = rows.sample(TAB_PE_ROWS, random_state=0)
    private = train.sample(TAB_PE_ROWS, random_state=1)
    found = predict(RandomForestClassifier(200, random_state=0), rows, test)
    distances = {f"{order}-WD": wasserstein(private, rows, order) for order in (1, 2)}
    return distances | {f"{name} (forest)": 100 * found[name] for name in ("accuracy", "macro F1")}


@dataclass(frozen=True)
class Protocol:
    train: int
    test: int
    delta: float
    rows: int
    score: Callable[[pd.DataFrame, pd.DataFrame, pd.DataFrame], Figures]
    substitutes: str
    published: dict[str, tuple[float, ...]]


PROTOCOLS = {
    "DP-LLMTGen": Protocol(
        train=39_073,
        test=9_769,
        delta=1e-5,
        rows=39_073,
        score=dp_llmtgen,
        substitutes="XGBoost has its default settings. TV is on the scale of CoRTeC's scorer, "
        "which reads the real rows' 1-way TV as 0.009 where DP-LLMTGen's reads 0.004.",
        published={
            "DP-LLMTGen": (0.038, 0.068, 0.831, 0.879),
            "CoRTeC, no model*": (0.034, 0.089, 0.818, 0.888),
            "AIM*": (0.018, 0.046, 0.850, 0.902),
        },
    ),
    "DP-2Stage": Protocol(
        train=30_932,
        test=16_858,
        delta=1e-5,
        rows=30_932,
        score=dp_2stage,
        substitutes="Pair and HIST bin numbers over the test rows' range, and clip the rest.",
        published={
            "real rows": (97.5, 99.1, 97.3, 69.9, 91.7),
            "DP-2Stage": (72.3, 88.5, 55.4, 30.4, 61.6),
            "CoRTeC, no model*": (74.3, 87.6, 69.8, 62.8, 87.1),
            "AIM": (77.1, 88.4, 86.4, 59.6, 86.8),
            "AIM*": (93.1, 97.2, 83.1, 62.9, 87.7),
        },
    ),
    "Tab-PE": Protocol(
        train=34_189,
        test=7_327,
        delta=tab_pe_delta(34_189),
        rows=TAB_PE_ROWS,
        score=tab_pe,
        substitutes="A random forest of 200 trees stands in for TabICL. WD is between 1,000 rows "
        "and 1,000 of the private rows, and reads a quarter lower on real rows than the published.",
        published={
            "real rows": (0.014, 0.027, 84.41, 75.68),
            "Tab-PE": (0.049, 0.086, 82.22, 73.66),
            "CoRTeC, no model*": (0.045, 0.109, 81.97, 76.55),
            "AIM": (0.017, 0.034, 83.36, 76.10),
            "AIM*": (0.022, 0.061, 81.69, 70.84),
        },
    ),
}


def main() -> None:
    given = command_line(__doc__, PROTOCOLS).parse_args()
    table = Table.load(given.data, "adult-full")
    for name in given.only:
        protocol, ours, real = PROTOCOLS[name], [], []
        print(f"\n{name}. {protocol.substitutes}\n")
        for seed in range(given.releases):
            private, held_out = table.split(protocol.train, protocol.test, seed)
            train, test = private.real(), held_out.real()
            rows = private.synthetic(1, protocol.delta, protocol.rows)
            ours.append(protocol.score(rows, train, test))
            real.append(protocol.score(train, train, test))
        show("cortec", ours)
        show("real training rows", real)
        for label, figures in protocol.published.items():
            print(f"- published, {label}: {', '.join(map(str, figures))}")


if __name__ == "__main__":
    main()
