"""The demo's table: invented patients of an invented clinic, with believable dependence."""

from importlib.resources import files

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.schema.model import Schema

SCHEMA = files("cortec.api").joinpath("clinic.toml").read_text(encoding="utf-8")


def clinic_schema() -> Schema:
    return Schema._from_toml(SCHEMA, "The demo's schema")


def clinic_table(rows: int, seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)

    def pick(*log_odds: NDArray[np.float64] | float) -> NDArray[np.intp]:
        """For each row, one of several options, given the log-odds of each against the first."""
        scores = [odds + rng.gumbel(size=rows) for odds in (0.0, *log_odds)]
        return np.asarray(np.argmax(scores, axis=0))

    age = 18 + np.floor(77 * rng.beta(2.0, 2.2, rows))
    older = (age - 55) / 17
    male = pick(-0.1)
    insurance = pick(-0.6 + 2.6 * (age >= 65), -1.9 - 0.7 * older)
    smoker = pick(-0.7 + 0.6 * older + 0.3 * male, -1.2 - 0.3 * older + 0.8 * (insurance == 2))
    bmi = np.clip(np.exp(rng.normal(3.3 + 0.04 * older - 0.03 * older**2, 0.18)), 15, 60)
    heavier = (bmi - 27) / 5
    systolic = np.clip(rng.normal(127 + 8 * older + 4 * heavier + 3 * male, 13), 80, 220)
    diabetes = pick(-1.8 + 0.7 * older + 0.7 * heavier)
    treatment = diabetes * pick(1.5, 0.6 + 0.3 * older)
    ward = pick(
        -0.9 + 0.6 * older + 0.03 * (systolic - 127) + 0.6 * (smoker == 2),
        -0.6,
        np.where((male == 0) & (age < 45), 0.3, -np.inf),
    )
    # Admissions peak in January.
    day = np.floor(366 * (rng.vonmises(0.3, 0.3, rows) / (2 * np.pi) % 1)).astype(np.int64)
    stay = 1.0 + 0.2 * older + np.array([0.0, 0.3, 0.5, -0.3])[ward] + 0.3 * (treatment == 2)
    nights = np.clip(np.ceil(rng.lognormal(stay, 0.65)), 1, 60)
    risk = -3.2 + 0.45 * older + 0.8 * np.log(nights) + 0.5 * diabetes + 0.7 * (treatment == 2)
    readmitted = pick(risk + 0.6 * (ward == 1) + 0.6 * (smoker == 2) + 0.5 * (insurance == 2))
    columns = clinic_schema().columns

    def named(name: str, codes: NDArray[np.intp], missing: float = 0.0) -> pa.Array:
        return pa.array(np.array(columns[name].values)[codes], mask=rng.random(rows) < missing)

    return pa.table(
        {
            "age": age.astype(np.int64),
            "sex": named("sex", male),
            "insurance": named("insurance", insurance),
            "smoker": named("smoker", smoker, missing=0.06),
            "bmi": bmi.round(1),
            "systolic": systolic.astype(np.int64),
            "diabetes": named("diabetes", diabetes),
            "treatment": named("treatment", treatment),
            "ward": named("ward", ward),
            "admitted": np.datetime64("2024-01-01") + day,
            "nights": nights.astype(np.int64),
            "readmitted": named("readmitted", readmitted),
        }
    )
