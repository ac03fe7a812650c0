"""What bins cannot show: whether the values inside them are right. Epsilon is 2, and pure.

python -m benchmarks.values --data FOLDER [--releases N] [--only TABLE ...]

TABLE is adult, bank, listings (these and diamonds by default), or any other table in FOLDER.
`--only others` stands for all those in FOLDER/targets.json. Each release holds a fifth of the rows
out. `AUC` is how well gradient boosting tells up to 5,000 of them from as many synthetic rows, over
three folds: real rows score 0.5. The other figures set a full-size draw against the training rows.
"""

import json
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_score

from benchmarks.frames import Figures, Table, coded, command_line, contradictions, show

EPSILON = 2
COMPARED = 5_000


def told_apart(rows: pd.DataFrame, test: pd.DataFrame) -> float:
    n = min(COMPARED, len(test))
    both = pd.concat([coded(own.sample(n, random_state=0)) for own in (rows, test)])
    model = HistGradientBoostingClassifier(random_state=0)
    return cross_val_score(model, both, np.repeat([1, 0], n), cv=3, scoring="roc_auc").mean()


def worst_mean(rows: pd.DataFrame, train: pd.DataFrame) -> Figures:
    real = train.select_dtypes("number")
    gaps = (rows[real.columns].mean() - real.mean()).abs() / real.std()
    return {"worst mean, in standard deviations": gaps.max()}


def adult(rows: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    return {"% at odds on education": contradictions(train, rows, "education", "education_num")}


def listings(rows: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    return {"% off in mean price": 100 * abs(rows["price"].mean() / train["price"].mean() - 1)}


def diamonds(rows: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    real, made = (own.select_dtypes("number").corr() for own in (train, rows))
    largest = sorted(combinations(real, 2), key=lambda pair: -abs(real.loc[pair]))[:5]

    figures = {
        "worst gap in the five largest correlations": max(abs(real - made).loc[p] for p in largest),
        "carat with price": made.loc["carat", "price"],
    }
    boosting = HistGradientBoostingRegressor(random_state=0)
    logged = TransformedTargetRegressor(boosting, func=np.log, inverse_func=np.exp)
    for name, model in (("price", boosting), ("log price", logged)):
        for source, own in (("synthetic", rows), ("real", train)):
            model.fit(coded(own.drop(columns="price")), own["price"])
            guesses = model.predict(coded(test.drop(columns="price")))
            errors = 100 * (guesses / test["price"] - 1).abs()
            figures[f"median % error of a model of {source} {name}"] = errors.median()
    return figures


EXTRAS = {"adult": adult, "listings": listings, "diamonds": diamonds}


def trial(table: Table, name: str, seed: int) -> Figures:
    private, held_out = table.split(len(table) - len(table) // 5, len(table) // 5, seed)
    rows, train, test = private.synthetic(EPSILON), private.real(), held_out.real()
    extras = EXTRAS[name](rows, train, test) if name in EXTRAS else {}
    return {"AUC": told_apart(rows, test)} | worst_mean(rows, train) | extras


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", default=["adult", "bank", "listings", "diamonds"])
    given = parser.parse_args()
    names = given.only
    if names == ["others"]:
        names = sorted(json.loads((given.data / "targets.json").read_text(encoding="utf-8")))
    for name in names:
        table = Table.load(given.data, name)
        show(name, (trial(table, name, seed) for seed in range(given.releases)))


if __name__ == "__main__":
    main()
