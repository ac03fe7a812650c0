"""What a prior, published totals and an extension each gain.

python -m benchmarks.known --data FOLDER [--releases N] [--only PART ...]

  year       `acs` with `acs-2018` as the prior, at epsilon 1 and delta 1e-5
  parts      one part of a table at epsilon 1, with the rest as the prior, and with that prior's
             columns shuffled. The column that splits the table stays in both parts.
  totals     `acs` under its weights, with the real totals by PUMA, and by sex and age
  extension  epsilon 1 extended by 1, over epsilon 2 at once
  speed      the seconds of `decode` with a prior of 30,000 rows, over those without. The prior
             is drawn from the table itself, since the nearer it is, the more work it gives.

TV is the mean total variation of all pairs of columns, on the schema's bins.
"""

import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import cortec
from benchmarks import process
from benchmarks.frames import Table, command_line, scratch_ledger, show
from benchmarks.survey import k_marginal
from benchmarks.tables import Case
from cortec.assess.fidelity import total_variation
from cortec.schema.model import layout
from cortec.tables.code.rows import read_rows

# Each table's private part, as a column and its values. The last four were kept out of tuning.
PARTS = {
    "acs": ("PUMA", ["17-03529", "17-03531", "36-03710", "36-04010"]),
    "NMES1988": ("region", ["west"]),
    "adult": ("race", ["Black"]),
    "wa_churn": ("partner", ["0"]),
    "diamonds": ("color", ["D", "E"]),
    "nhanes": ("sex", ["female"]),
    "gss_wages": ("year", [str(year) for year in range(2010, 2019)]),
    "listings": ("neighbourhood_group", ["Queens"]),
    "HealthInsurance": ("region", ["northeast"]),
    "bank": ("marital", ["divorced"]),
}
EXTENDED = ("UniversalBank", "wa_churn", "nhanes", "adult", "acs", "bank", "hpc_data", "taxi")
DELTA = 1e-5


def loaded(folder, name):
    case = Case.load(folder, name)
    return Table.read(case.files[case.schema.name], case.schema)


def distance(schema, real, rows):
    sizes = [axis.size for axis in layout(schema).axes]
    return total_variation(*(read_rows(own, schema).codes for own in (real, rows)), sizes, 2)


def year(folder, _):
    table = loaded(folder, "acs")
    prior = Table.read(folder / "acs-2018.csv.gz", table.schema).text
    with scratch_ledger():
        release = cortec.release(table.text, table.schema, epsilon=1, delta=DELTA)
    rows = {"release": cortec.decode(release), "prior": prior}
    rows["both"] = cortec.decode(release, prior=prior)
    found = {}
    for name, own in rows.items():
        found[f"{name} NIST"] = k_marginal(table.real(), table._typed(own))
        found[f"{name} TV"] = distance(table.schema, table.text, own)
    return found


def part(folder, name, delta, seed):
    table, (column, values) = loaded(folder, name), PARTS[name]
    inside, rng = table.text[column].str.strip().isin(values), np.random.default_rng(seed)
    real, prior = table.text[inside], table.text[~inside].sample(frac=1, random_state=seed)[:30_000]
    with scratch_ledger():
        release = cortec.release(real, table.schema, epsilon=1, delta=delta)
    alone, given, shuffled = (
        distance(table.schema, real, cortec.decode(release, len(real), prior=own))
        for own in (None, prior, prior.apply(rng.permutation))
    )
    return {
        "rows": len(real),
        "TV of the prior": distance(table.schema, real, prior),
        "of the release": alone,
        "% with the prior": 100 * (given / alone - 1),
        "% shuffled": 100 * (shuffled / alone - 1),
    }


def totals(folder, _):
    case = Case.load(folder, "acs-weighted")

    def counted(rows):
        age = pd.cut(rows.AGEP, [-1, 17, 64, 99], labels=["0 to 17", "18 to 64", "65 to 99"])
        rows = rows.assign(AGEP=age, SEX=rows.SEX.astype(str), PUMA=rows.PUMA.astype(str))
        margins = (rows.groupby(by, observed=True).PWGTP.sum() for by in ("PUMA", ["SEX", "AGEP"]))
        return pd.concat([own.reset_index(name="total") for own in margins], ignore_index=True)

    real = counted(pd.read_csv(case.files["acs"]))
    with scratch_ledger():
        release = cortec.release(case.files["acs"], case.schema, epsilon=1, delta=DELTA)
    found = {}
    for name, given in (("without", None), ("with", real)):
        rows = counted(cortec.decode(release, totals=given)).total
        areas = cortec.estimate(release, total="PUMA", totals=given).estimate
        found[f"worst % off in rows {name}"] = 100 * (rows / real.total - 1).abs().max()
        found[f"in estimates {name}"] = 100 * (areas / real.total - 1).abs().max()
    return found


def extension(folder, name, delta, _):
    table = loaded(folder, name)
    with scratch_ledger():
        made = partial(cortec.release, table.text, table.schema, delta=delta)
        releases = [first := made(epsilon=1), made(epsilon=1, extend=first), made(epsilon=2)]
        releases += [made(epsilon=releases[1].guarantee.epsilon)] if delta else []
    once, extended, whole, *same = (
        distance(table.schema, table.text, cortec.decode(own, min(len(table), 20_000)))
        for own in releases
    )
    found = {"epsilon 1": once / whole, "extended": extended / whole}
    return found | ({"over its own epsilon at once": extended / same[0]} if same else {})


def speed(folder):
    for name, delta in product(("acs", "adult", "bank", "lending_club"), (0, DELTA)):
        table = loaded(folder, name)
        with scratch_ledger(), tempfile.TemporaryDirectory() as scratch:
            stored, prior = Path(scratch) / "release.json", Path(scratch) / "prior.csv"
            cortec.release(table.text, table.schema, epsilon=1, delta=delta, output=stored)
            table.text.sample(30_000, replace=len(table) < 30_000).to_csv(prior, index=False)
            plain, given = (
                min(process.cortec("decode", stored, "-o", "rows.csv", *own) for _ in range(3))
                for own in ((), ("--prior", prior))
            )
        figures = {"seconds": plain.seconds, "ratio": given.seconds / plain.seconds}
        show(f"{name}, delta {delta:g}", [figures])


def main():
    given = command_line(__doc__, ["year", "parts", "totals", "extension", "speed"]).parse_args()
    logging.disable(logging.WARNING)
    jobs = {
        "year": [(year,)],
        "parts": list(product([part], PARTS, (0, DELTA))),
        "totals": [(totals,)],
        "extension": list(product([extension], EXTENDED, (0, DELTA))),
    }
    with ProcessPoolExecutor() as pool:
        running = {
            job: [pool.submit(job[0], given.data, *job[1:], seed) for seed in range(given.releases)]
            for name in given.only
            for job in jobs.get(name, ())
        }
        for (function, *settings), trials in running.items():
            label = " ".join(map(str, (function.__name__, *settings)))
            show(label, [trial.result() for trial in trials])
    if "speed" in given.only:
        speed(given.data.absolute())


if __name__ == "__main__":
    main()
