"""The related demo's tables: invented patients, their visits, and the drugs given in each."""

from importlib.resources import files

import numpy as np
import pyarrow as pa

from cortec.api.clinic import clinic_table

SCHEMA = files("cortec.api").joinpath("family.toml").read_text(encoding="utf-8")


def family_tables(people: int, seed: int) -> dict[str, pa.Table]:
    """Older and diabetic patients come more often, and mostly return to the same ward. The drugs
    follow the ward, and insulin the patient."""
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
        "visit": np.arange(1, len(person) + 1),
        "day": np.datetime64("2023-01-01") + day,
        "ward": ward,
        "nights": np.minimum(rng.poisson(0.6 * usual), 60),
    }
    chances = {
        "painkiller": 0.3 + 0.5 * (ward == "surgery"),
        "antibiotic": 0.1 + 0.3 * (ward == "surgery"),
        "statin": 0.05 + 0.6 * (ward == "cardiology"),
        "insulin": 0.7 * diabetic[person],
    }
    given, drug = np.nonzero(rng.random((len(person), 4)) < np.array([*chances.values()]).T)
    drugs = {"visit": given + 1, "drug": np.array([*chances])[drug]}
    return {"patients": patients, "visits": pa.table(visits), "drugs": pa.table(drugs)}
