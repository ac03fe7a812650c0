"""Every table that the suite scores, and which of them are kept out of all tuning."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import cortec
from benchmarks.process import files

DRAFTED = {
    "Arrests": "released",
    "CharlesBookClub": "Florence",
    "EastWestAirlinesCluster": "Award?",
    "Spambase": "Spam",
    "UniversalBank": "Personal Loan",
    "HealthInsurance": "insurance",
    "NMES1988": "insurance",
    "diamonds": "cut",
    "Caravan": "Purchase",
    "Wage": "health_ins",
    "credit_data": "Status",
    "hpc_data": "class",
    "lending_club": "Class",
    "mlc_churn": "churn",
    "taxi": "tip",
    "wa_churn": "churn",
    "loans_full_schema": "term",
    "gss_wages": "gender",
    "flchain-drafted": "death",
}
"""The tables whose schema `init --public` drafts, each with its target."""

FLAT = ("adult", "bank", "nhanes", "diabetes130", "listings", "characters", "acs", "flchain")
WEIGHTED = {"acs-weighted": ("acs", {"column": "PWGTP", "max": 400})}
RELATED = ("players", "households", "nafld", "cps", "stays")
NAMES = (*DRAFTED, *FLAT, *WEIGHTED, *RELATED)
HELD_OUT = NAMES[2::3]
"""Every third table. No constant or mechanism is chosen by its figures."""


@dataclass(frozen=True)
class Case:
    schema: cortec.Schema
    files: dict[str, Path]
    """By the names that the schema gives its tables."""

    @classmethod
    def load(cls, folder: Path, name: str) -> "Case":
        source, weight = WEIGHTED.get(name, (name, None))
        data, declared = files(folder, source)
        if declared.exists():
            keys = tomllib.loads(declared.read_text(encoding="utf-8"))
        else:
            keys = tomllib.loads(cortec.init(data, public=True, target=DRAFTED[name]).text)
        if name not in RELATED:
            keys |= {"privacy": {"max_rows_per_person": 1}, "weight": weight}
        schema = cortec.Schema.from_dict(keys)
        # Related tables lie in a folder of their own or beside the rest, or all in one long table.
        found = {}
        for table in (schema.name, *schema.tables):
            places = (folder / name / f"{table}.csv.gz", folder / f"{table}.csv.gz", data)
            found[table] = next(p for p in places if p.exists()) if schema.tables else data
        return cls(schema, found)
