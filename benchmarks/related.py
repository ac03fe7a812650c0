"""People with rows beneath them: the four measures of `cortec evaluate`, and what must hold.

python -m benchmarks.related --data FOLDER [--releases N] [--only PART ...]

Epsilon is 4, with delta 1e-6 and pure. `diabetes130` is patients with up to ten visits.
"""

import tempfile
from dataclasses import asdict
from pathlib import Path

import pandas as pd

import cortec
from benchmarks import process
from benchmarks.frames import Figures, command_line, scratch_ledger, show
from cortec.assess.linked import Linked
from cortec.assess.related import measures
from cortec.schema.views import views

EPSILON = 4


def players(folder: Path) -> tuple[dict, cortec.Schema]:
    tables = {name: folder / f"{name}.csv.gz" for name in ("players", "batting")}
    return tables, cortec.Schema.load(folder / "players.toml")


def households(folder: Path) -> tuple[dict, cortec.Schema]:
    tables = dict.fromkeys(("households", "members"), folder / "households.csv.gz")
    return tables, cortec.Schema.load(folder / "households.toml")


def diabetes130(folder: Path) -> tuple[dict, cortec.Schema]:
    table, flat = process.files(folder, "diabetes130")
    columns = cortec.Schema.load(flat).model_dump()["columns"]
    own = {name: columns.pop(name) for name in ("race", "gender")}
    key = {"person": "patient_nbr"}
    visits = key | {"max_rows_per_person": 10, "order": "encounter_id", "columns": columns}
    keys = {"name": "patients", "privacy": key | {"max_rows_per_person": 1}, "columns": own}
    return dict.fromkeys(("patients", "visits"), table), cortec.Schema.from_dict(
        keys | {"tables": {"visits": visits}}
    )


def extras(name: str, rows: pd.DataFrame, people: int) -> Figures:
    if name == "batting":
        return {"years that run backwards": (rows.groupby("player").year.diff() < 0).sum()}
    if name == "members":
        heads = rows[rows.relate == "1"].groupby("household").size()
        return {"% with exactly one head": 100 * (heads == 1).sum() / people}
    return {"% readmitted in 30 days": 100 * (rows.readmitted == "<30").mean()}


def trial(tables: dict, schema: cortec.Schema, real: Linked, delta: float) -> Figures:
    with scratch_ledger():
        made = cortec.decode(cortec.release(tables, schema, epsilon=EPSILON, delta=delta))
    (name,) = schema.tables
    found = measures(views(schema), name, real, Linked(made, views(schema)))
    return asdict(found) | extras(name, made[name], len(made[schema.name]))


def speed(folder: Path, files: dict, schema: cortec.Schema) -> None:
    """`run` over `run` on Adult, and then on ten times the people."""
    adult, flat = process.files(folder, "adult")
    job = ("run", adult, "--schema", flat, "--epsilon", 2, "-o", "out")
    base, costs = min(process.cortec(*job) for _ in range(3)), []
    declared = folder.resolve() / f"{schema.name}.toml"
    job = ("--schema", declared, "--epsilon", EPSILON, "--delta", 1e-6, "-o", "out")
    with tempfile.TemporaryDirectory() as scratch:
        for times in (1, 10):
            for name, table in views(schema).tables.items():
                rows, (key,) = (
                    pd.read_csv(files[name], dtype=str, keep_default_na=False),
                    table.person,
                )
                with open(f"{scratch}/{name}.csv", "w") as file:
                    for n in range(times):
                        copy = rows.assign(**{key: rows[key] + f"-{n}"})
                        copy.to_csv(file, header=not n, index=False)
            costs.append(process.cortec("run", scratch, *job))
    ratios = {
        f"{schema.name} over Adult": costs[0].seconds / base.seconds,
        "ten times the people": costs[1].seconds / costs[0].seconds,
        "their MB": costs[1].megabytes,
    }
    show("`run`", [ratios])


def main() -> None:
    cases = {case.__name__: case for case in (players, households, diabetes130)}
    parser = command_line(__doc__, [*cases, "speed"])
    parser.add_argument("--deltas", type=float, nargs="+", default=[1e-6, 0])
    given = parser.parse_args()
    for part in given.only:
        if part == "speed":
            speed(given.data, *players(given.data))
            continue
        tables, schema = cases[part](given.data)
        real = Linked(tables, views(schema))
        for delta in given.deltas:
            trials = (trial(tables, schema, real, delta) for _ in range(given.releases))
            show(f"{part}, delta {delta:g}", trials)


if __name__ == "__main__":
    main()
