"""A small invented table, its releases, and the command that decodes them through a server."""

from pathlib import Path

import numpy as np
import pytest

from cortec.assess.fidelity import total_variation
from cortec.curator.count.memory import CodedCounter
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure
from cortec.privacy import noise as samplers
from cortec.privacy.budget import Budget
from cortec.schema.model import Schema
from cortec.tables.code.rows import read_rows
from tests.command import cortec

DOCUMENT = {
    "name": "riverside",
    "description": "Invented stays at Riverside.",
    "target": "returned",
    "privacy": {"max_rows_per_person": 1},
    "columns": {
        "years": {"type": "integer", "edges": [18, 40, 65, 95], "description": "At admission."},
        "gender": {"type": "category", "values": ["woman", "gentleman"]},
        "unit": {"type": "category", "values": ["surgical", "cardiac", "maternity"]},
        "dosage": {"type": "real", "edges": [0, 1.5, 9], "nullable": True},
        "returned": {"type": "category", "values": ["stayed away", "came back"]},
    },
    "bands": {"era": {"column": "years", "edges": [18, 65, 95], "labels": ["junior", "senior"]}},
    "workload": {"cohorts": ["era"], "levels": [["era", "gender"]]},
    "forbid": [{"gender": "gentleman", "unit": "maternity"}],
}
SCHEMA = Schema.from_dict(DOCUMENT)
SIZES = [column.size for column in SCHEMA.columns.values()]


def _real(rows=4_000):
    rng = np.random.default_rng(0)
    years = rng.choice(3, rows, p=[0.4, 0.25, 0.35])
    gender = rng.integers(2, size=rows)
    unit = np.where((gender == 0) & (rng.random(rows) < 0.4), 2, rng.random(rows) < 0.5)
    dosage = np.where(rng.random(rows) < 0.85, unit, rng.integers(3, size=rows))
    returned = rng.random(rows) < 0.15 + 0.15 * years
    return np.array([years, gender, unit, dosage, returned], np.uint8)


REAL = _real()


def release_file(folder, method, schema=SCHEMA, real=REAL):
    """The same release every time, so that a seeded test of a decoder cannot fail by chance.

    At this epsilon the noise of a count is zero but for a chance far under 1e-6. A choice between
    tied scores is a matter of chance at any epsilon, so here the first of them wins.
    """
    path = Path(folder) / "release.json"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samplers, "noisy_max", lambda _, scores: int(scores.argmax()))
        measure(CodedCounter(real), schema, Settings(Budget.of(10_000, 0), method)).save(path)
    return path


def arguments(release, url, *flags, n=40):
    served = ["--decoder", "llm", "--base-url", url, "--model", "scripted"]
    return ["decode", release, "-n", n, "-o", "rows.csv", "--seed", 1, *served, *flags]


def decode(release, server, *flags, n=40):
    return cortec(*arguments(release, server.url, *flags, n=n))


def distance(codes, order=1):
    return total_variation(REAL, codes, SIZES, order)


def valid_rows(outcome, n=40):
    """The rows of a run that must have succeeded."""
    assert outcome.status == 0, outcome.stderr
    codes = read_rows("rows.csv", SCHEMA).codes
    assert codes.shape[1] == n
    assert not ((codes[1] == 1) & (codes[2] == 2)).any()
    return codes


def assert_correct(outcome, n=40):
    assert distance(valid_rows(outcome, n)) < 0.04
    assert not list(Path().glob("*journal*"))


def assert_refused(outcome, *words):
    assert outcome.status == 2
    assert outcome.stderr.count("Error: ") == 1
    assert all(word in outcome.stderr.partition("Error: ")[2] for word in words), outcome.stderr
    assert not outcome.stdout
    assert all("journal" in path.name for path in Path().glob("*rows.csv*"))
