"""NIST's k-marginal score on its survey excerpt `acs`, and what that score does not show.

python -m benchmarks.survey --data FOLDER [--releases N] [--only PART ...]

The score is 500 times (2 minus the mean L1 distance) over the tables of PUMA by each pair of the
other columns. Numbers are cut as NIST's `sdnist` cuts them. It also bins DENSITY, which stays whole
here: the two scores agree within 0.1.
"""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import cortec
from benchmarks.frames import Figures, Table, command_line, contradictions, mean_tv, show

DELTA = 1e-5
BUDGETS = {"pure": (1, 0.0), "1": (1, DELTA), "10": (10, DELTA), "100": (100, DELTA)}
# The best private entries that we found in NIST's archive (bundle 1.1), at DELTA.
PUBLISHED = {1: 851, 10: 927}


def percentile_bins(real: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Up to twenty bins of the real rows' ranks. Missing values and a top code have their own."""
    rows = rows.copy()
    for name, top_code in (("AGEP", None), ("PINCP", None), ("POVPIP", 501)):
        ranked = real[name][real[name] != top_code]
        tops = ranked.groupby((20 * ranked.rank(pct=True) // 1).clip(upper=19)).max().tolist()
        cuts = tops if top_code else tops[:-1]
        rows[name] = pd.cut(rows[name], [-np.inf, *cuts, np.inf], labels=False)
    return rows


def k_marginal(real: pd.DataFrame, rows: pd.DataFrame) -> float:
    binned = (percentile_bins(real, own) for own in (real, rows))
    return 1000 * (1 - mean_tv(*binned, order=2, within=["PUMA"]))


def figures(real: pd.DataFrame, rows: pd.DataFrame) -> Figures:
    # The survey asks neither question of a child, so any answer is wrong, "never married" too.
    children = rows.loc[rows["AGEP"] < 15, ["MSP", "PINCP"]]
    income = rows[rows["PINCP"] > 0].groupby("SEX", observed=False)["PINCP"].median()
    return {
        "score": k_marginal(real, rows),
        "% in the wrong density": contradictions(real, rows, "PUMA", "DENSITY"),
        "children with a marital status or income": children.notna().any(axis=1).sum(),
        "women's median income over men's": income["2"] / income["1"],
    }


def naming_income_by_sex(path: Path) -> cortec.Schema:
    keys = tomllib.loads(path.read_text(encoding="utf-8"))
    return cortec.Schema.from_dict(keys | {"workload": {"tables": [["SEX", "PINCP"]]}})


def main() -> None:
    given = command_line(__doc__, ["real", *BUDGETS, "named"]).parse_args()
    table = Table.load(given.data, "acs")
    real, trials = table.real(), range(given.releases)
    for part in given.only:
        if part == "real":
            show("real rows", [figures(real, real)])
            for share in (0.1, 0.3):
                samples = (real.sample(frac=share, random_state=seed) for seed in trials)
                show(f"{share:.0%} of them", ({"score": k_marginal(real, own)} for own in samples))
        elif part == "named":
            named = replace(table, schema=naming_income_by_sex(given.data / "acs.toml"))
            label = "epsilon 1, delta 0, SEX by PINCP named"
            show(label, (figures(real, named.synthetic(1)) for _ in trials))
        else:
            epsilon, delta = BUDGETS[part]
            label = f"epsilon {epsilon}, delta {delta:g}"
            show(label, (figures(real, table.synthetic(epsilon, delta)) for _ in trials))
            if delta and epsilon in PUBLISHED:
                show("best entry in NIST's archive", [{"score": PUBLISHED[epsilon]}])


if __name__ == "__main__":
    main()
