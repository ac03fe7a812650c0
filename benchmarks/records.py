"""Patient records: what a researcher would work out from the decoded tables, and what must hold.

python -m benchmarks.records --data FOLDER [--releases N] [--only PART ...]

Epsilon is 4, with delta 1e-6.

nafld  Two hazard ratios from Cox models with age and sex: of new diabetes for 10 more of the first
       HDL, and of death after diabetes before entry. Both summaries are worked out from the tables
       beneath. Also each test's mean, and the rows that break a rule.
stays  The mean total variation of `drug` and `dose` against four columns of their visit and the
       patient's age, and the rows that break a rule.
sides  Two invented tables beneath 5,000 people, which hold the same fact in up to three rows each.
speed  `run` on nafld over `run` on Adult, and then on ten times its people.
"""

import numpy as np
import pandas as pd
from statsmodels.duration.hazard_regression import PHReg

import cortec
from benchmarks.frames import Figures, command_line, scratch_ledger, show
from benchmarks.related import speed
from benchmarks.tables import Case

BUDGET = {"epsilon": 4, "delta": 1e-6}


def read(case):
    options = {"keep_default_na": False, "na_values": [""]}
    return {name: pd.read_csv(path, **options) for name, path in case.files.items()}


def decoded(tables, schema):
    with scratch_ledger():
        return cortec.decode(cortec.release(tables, schema, **BUDGET))


def hazard_ratio(time, event, people, first):
    covariates = people[["age", "male"]].astype(float).assign(first=first.astype(float))
    return np.exp(PHReg(time.astype(float), covariates, event).fit().params[-1])


def nafld(tables, _=None) -> Figures:
    people, labs, events = tables["nafld"].set_index("id"), tables["labs"], tables["events"]
    hdl = labs[labs.test == "hdl"].sort_values("days", kind="stable").groupby("id").value.first()
    day = events[events.event == "diabetes"].groupby("id").days.min()
    people = people.assign(hdl=hdl, day=day)
    free = people[~(people.day <= 0) & people.hdl.notna()]
    worked = people[["hdl", "day"]]
    stated = (
        people[["first_hdl", "diabetes_day"]].astype(float) if "first_hdl" in people else worked
    )
    return {
        "new diabetes": hazard_ratio(
            free.day.fillna(free.futime), free.day.notna(), free, free.hdl / 10
        ),
        "death": hazard_ratio(people.futime, people.status.astype(int), people, people.day <= 0),
        **labs.groupby("test", observed=True).value.mean(),
        "smoking not 0 or 1": (~labs.value[labs.test == "smoke"].isin([0, 1])).sum(),
        "after follow-up": sum(
            (own.days > own.id.map(people.futime)).sum() for own in (labs, events)
        ),
        "summaries that differ": (~np.isclose(stated, worked, equal_nan=True)).sum(),
    }


def stays(tables, real) -> Figures:
    def drugs(own):
        rows = own["drugs"].merge(own["visits"], on="encounter_id")
        rows = rows.merge(own["stays"], on="patient_nbr")
        rows["days"] = np.searchsorted([2, 3, 4, 6, 9], rows.time_in_hospital, "right")
        return rows.astype(str)

    ours, theirs, visits = drugs(tables), drugs(real), tables["visits"].sort_values("encounter_id")
    shares = [
        [own[[a, b]].value_counts(normalize=True) for own in (ours, theirs)]
        for a in ("drug", "dose")
        for b in ("days", "A1Cresult", "change", "readmitted", "age")
    ]
    return {
        "TV": np.mean([a.sub(b, fill_value=0).abs().sum() / 2 for a, b in shares]),
        "% of changed doses under no change": 100
        * (ours.change[ours.dose != "Steady"] == "No").mean(),
        "visits after death": (visits.groupby("patient_nbr").discharge.shift() == "died").sum(),
        "drugs twice": tables["drugs"].duplicated(["encounter_id", "drug"]).sum(),
    }


def sides(people=5_000) -> Figures:
    rng, two = np.random.default_rng(0), {"type": "category", "values": ["0", "1"]}
    fact, tables = rng.integers(2, size=people), {}
    for name in ("notes", "claims"):
        who = np.repeat(range(people), rng.integers(1, 4, people))
        tables[name] = pd.DataFrame({"id": who, "fact": fact[who]})
    table = {"person": "id", "max_rows_per_person": 3, "columns": {"fact": two}}
    keys = {"name": "people", "privacy": {"person": "id", "max_rows_per_person": 1}}
    keys |= {"columns": {"old": two}, "tables": dict.fromkeys(tables, table)}
    top = pd.DataFrame({"id": range(people), "old": rng.integers(2, size=people)})
    made = decoded(tables | {"people": top}, keys)
    values = pd.concat([made[name] for name in tables]).groupby("id").fact.nunique()
    return {"% of people whose rows all agree": 100 * (values == 1).mean()}


def main() -> None:
    given = command_line(__doc__, ["nafld", "stays", "sides", "speed"]).parse_args()
    for part in given.only:
        if part == "speed":
            case = Case.load(given.data, "nafld")
            speed(given.data, case.files, case.schema)
        elif part == "sides":
            show(part, (sides() for _ in range(given.releases)))
        else:
            case, figures = Case.load(given.data, part), {"nafld": nafld, "stays": stays}[part]
            show(f"{part}, real", [figures(real := read(case), real)])
            trials = (decoded(case.files, case.schema) for _ in range(given.releases))
            show(part, (figures(made, real) for made in trials))


if __name__ == "__main__":
    main()
