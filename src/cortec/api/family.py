"""The related demo's tables: invented patients, each with any number of invented visits."""

import numpy as np
import pyarrow as pa

from cortec.api.clinic import clinic_table

SCHEMA = """\
name = "patients"
description = "Invented patients of an invented clinic, and their visits. No real person is in it."

[privacy]
person = "patient"
max_rows_per_person = 1

[columns.age]
type = "integer"
edges = [18, 30, 40, 50, 60, 70, 80, 95]

[columns.sex]
type = "category"
values = ["female", "male"]

[columns.diabetes]
type = "category"
values = ["no", "yes"]

[tables.visits]
person = "patient"
max_rows_per_person = 8
order = "day"

[tables.visits.columns.day]
type = "date"
edges = [2023-01-01, 2023-07-01, 2024-01-01, 2024-07-01, 2025-12-31]

[tables.visits.columns.ward]
type = "category"
values = ["general", "cardiology", "surgery", "maternity"]

[tables.visits.columns.nights]
type = "integer"
edges = [0, 1, 2, 4, 7, 14, 60]

[[tables.visits.forbid]]
sex = ["male"]
ward = ["maternity"]
"""


def family_tables(people: int, seed: int) -> dict[str, pa.Table]:
    """Older and diabetic patients come more often, and mostly return to the same ward."""
    clinic, rng = clinic_table(people, seed), np.random.default_rng(seed + 1)
    key = np.arange(1, people + 1)
    patients = clinic.select(["age", "sex", "diabetes"]).add_column(0, "patient", [key])
    age, diabetic = clinic["age"].to_numpy(), clinic["diabetes"].to_numpy() == "yes"
    sizes = rng.poisson(rng.gamma(2, (0.2 + age / 80) * (1 + diabetic)))
    person = np.repeat(np.arange(people), sizes)
    elapsed = np.cumsum(rng.geometric(1 / 45, len(person)))
    first = np.searchsorted(person, person)
    day = np.minimum(rng.integers(540, size=people)[person] + elapsed - elapsed[first], 1_095)
    ward = np.where(rng.random(len(person)) < 0.75, clinic["ward"].to_numpy()[person], "general")
    usual = clinic["nights"].to_numpy()[person]
    visits = {
        "patient": key[person],
        "day": np.datetime64("2023-01-01") + day,
        "ward": ward,
        "nights": np.minimum(rng.poisson(0.6 * usual), 60),
    }
    return {"patients": patients, "visits": pa.table(visits)}
