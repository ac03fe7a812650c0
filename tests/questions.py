"""Random questions about random populations, with true answers that use none of our own code.

The populations are those of `populations.py`, with what a clinical paper asks about added to one
table: an age, a count, a score, and a time to an event.
"""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import minimize

import cortec
from tests.populations import category, population

NAMED = ["odds ~ age + old + score", "Surv(time, died) ~ age + old"]


def clinical(seed):
    """The tables by name, and their schema. Every third population names two analyses."""
    tables, schema = population(seed)
    rng, keys = np.random.default_rng([seed, 1]), schema.model_dump(exclude_defaults=True)
    name = "rows" if "rows" in tables else "top"
    rows, people = tables[name], len(tables["top"])
    who = rows.id.to_numpy() if name == "rows" else np.arange(people)
    old, frail, n = tables["top"].old.to_numpy()[who], rng.normal(size=people)[who], len(rows)
    age = np.clip(45 + 15 * old + 6 * frail + rng.normal(0, 9, n), 18, 95).round()
    slopes, z = rng.uniform(0.2, 0.8, 4), (age - 50) / 13
    score = (slopes[0] * z + rng.normal(size=n)).clip(-4, 4).round(3)
    death = rng.exponential(np.exp(7.5 - slopes[1] * z - 0.3 * old))
    lost = np.minimum(rng.uniform(0, 4_000, n), 2_000)
    tables[name] = rows.assign(
        age=age.astype(int),
        score=score,
        calls=np.minimum(rng.poisson(np.exp(slopes[2] * z / 2 + 0.3 * old)), 12),
        odds=1 * (rng.logistic(size=n) < slopes[3] * score + 0.3 * z - 1),
        time=np.minimum(death, lost).astype(int),
        died=1 * (death < lost),
    )
    own = keys["tables"]["rows"] if name == "rows" else keys
    own["columns"] |= {
        "age": {"type": "integer", "edges": [18, 35, 45, 55, 65, 95]},
        "score": {"type": "real", "edges": [-4, -1, 0, 1, 4], "decimals": 3},
        "calls": {"type": "integer", "edges": [0, 1, 2, 4, 12]},
        "odds": category(2),
        "time": {"type": "integer", "edges": [0, 250, 500, 1_000, 1_500, 2_000]},
        "died": category(2),
    }
    if seed % 3 == 0:
        own["workload"] = own.get("workload", {}) | {"analyses": NAMED}
    return tables, cortec.Schema.from_dict(keys)


def resample(tables, rng):
    """As many people again, drawn with replacement, each with all their rows."""
    top = tables["top"].iloc[picked := rng.integers(len(tables["top"]), size=len(tables["top"]))]
    if len(tables) == 1:
        return top
    keys = pd.DataFrame({"id": picked, "new id": range(len(picked))})
    found = {"top": top.assign(id=range(len(top)))}
    found["rows"] = rows = keys.merge(tables["rows"]).assign(id=lambda own: own.pop("new id"))
    if "items" in tables:
        keys = pd.DataFrame({"row": rows.row, "new row": range(len(rows))})
        found["items"] = keys.merge(tables["items"]).assign(row=lambda own: own.pop("new row"))
        found["rows"] = rows.assign(row=range(len(rows)))
    return found


def questions(tables, schema, seed):
    """Each is a kind of question, and the keywords of `cortec.estimate`."""
    rng = np.random.default_rng([seed, 2])
    columns = (schema.tables["rows"] if schema.tables else schema).columns
    numbers = [name for name, own in columns.items() if own.edges and not own.summary]
    words = [name for name, own in columns.items() if own.values and name != "old"]
    few = [name for name in words if len(columns[name].values) <= 4]
    two = [name for name in few if len(columns[name].values) == 2]

    def pick(names, count=1):
        return [str(name) for name in rng.choice(names, count, replace=False)]

    for by in ([], ["old"], pick(few)):
        (word,), (x, y, z) = pick([name for name in words if name not in by]), pick(numbers, 3)
        yield "share", {"share": word, "by": by}
        yield "mean", {"mean": x, "by": by}
        yield "total", {"total": y, "by": by}
        yield "quantile", {"quantile": (z, float(rng.choice([0.1, 0.5, 0.75, 0.9]))), "by": by}
    yield "mean", {"mean": pick(numbers)[0], "where": {"old": "1", pick(two)[0]: "0"}}
    (x, y), (a, b) = pick(numbers, 2), pick(two, 2)
    for formula in (f"{y} ~ {x} + old", f"{x} ~ {a}", "score ~ age + I(age**2)"):
        yield "linear", {"regress": formula}
    for formula in (NAMED[0], f"{a} ~ {x}", "odd ~ a * b" if "odd" in two else f"{a} ~ {b} * old"):
        yield "logistic", {"regress": formula}
    for formula in ("calls ~ log(age) + old", f"calls ~ {b}"):
        yield "Poisson", {"regress": formula, "family": "poisson"}
    for formula in (NAMED[1], "Surv(time, died) ~ old"):
        yield "Cox", {"regress": formula}
    for by in ([], ["old"]):
        yield "survival", {"survival": "time,died", "at": [250, 730, 1_500], "by": by}


def truth(tables, asked):
    """By group and term, over all of the population's rows with their whole values and weights."""
    rows = tables["rows"].merge(tables["top"], on="id") if "rows" in tables else tables["top"]
    rows = rows if "w" in rows else rows.assign(w=1.0)
    for name, value in asked.get("where", {}).items():
        rows = rows[rows[name] == int(value)]
    groups = rows.groupby(asked["by"]) if asked.get("by") else [((), rows)]
    return {
        (*map(str, labels), str(term)): value
        for labels, own in groups
        for term, value in direct(own, asked).items()
    }


def direct(rows, asked):
    w = rows.w
    if name := asked.get("share"):
        return (w.groupby(rows[name]).sum() / w.sum()).to_dict()
    if name := asked.get("mean") or asked.get("total"):
        return {name: (w * rows[name]).sum() / (w.sum() if "mean" in asked else 1)}
    if "quantile" in asked:
        name, level = asked["quantile"]
        return {name: np.quantile(rows[name], level, weights=w, method="inverted_cdf")}
    if "survival" in asked:
        curve = sm.SurvfuncRight(rows.time, rows.died, freq_weights=w)
        return {t: curve.surv_prob[curve.surv_times <= t][-1] for t in asked["at"]}
    left, right = asked["regress"].split(" ~ ")
    if left.startswith("Surv"):
        return cox(rows, right.split(" + "))
    words = [name for name in ("old", "a", "b", "odd", "odds", "died", "ill") if name in rows]
    rows = rows.astype(dict.fromkeys(set(words) - {left}, "category"))
    family = sm.families.Binomial if left in words else sm.families.Gaussian
    family = sm.families.Poisson if "family" in asked else family
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        formula = asked["regress"].replace("log(", "np.log(")
        found = smf.glm(formula, rows, family=family(), var_weights=w / w.mean()).fit().params
    return {term.replace("np.", "").replace(" ", ""): value for term, value in found.items()}


def cox(rows, names):
    """Statsmodels takes no weights here."""
    rows = rows.sort_values("time", ascending=False)
    x, w, time = rows[names].to_numpy(float), rows.w.to_numpy() / rows.w.sum(), rows.time.to_numpy()
    last, scale = np.searchsorted(-time, -time, "right") - 1, x.std(axis=0)

    def loss(beta):
        linear = (x - x.mean(axis=0)) / scale @ beta
        return -(w * rows.died) @ (linear - np.log(np.cumsum(w * np.exp(linear))[last]))

    found = minimize(loss, np.zeros(len(names)), tol=1e-7).x / scale
    return {name + "[T.1]" * (name == "old"): b for name, b in zip(names, found, strict=True)}
