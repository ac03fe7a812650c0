"""From a table with known dependence to rows, end to end, with faults that must not pass.

A link that is missed leaves its pair 0.52 away, and one that is found under 0.1. Blind choices find
all 12 links among 276 pairs, and honest ones miss one, each with a chance under 1e-6.
"""

import itertools
from importlib import import_module

import numpy as np
import pytest

import cortec
from cortec.release.measurement import Measured
from cortec.schema.model import layout
from cortec.tables.code.rows import read_rows
from tests.small import distance, release_of, shares

WIDTH, ROWS = 24, 30_000
FOUR = {"type": "category", "values": list("abcd")}
SCHEMA = cortec.Schema.from_dict(
    {
        "name": "couples",
        "privacy": {"max_rows_per_person": 1},
        "columns": {f"c{place}": FOUR for place in range(WIDTH)},
    }
)


def couples():
    """Each column of the second half mostly copies one of the first, and nothing else is linked."""
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=(WIDTH, ROWS), dtype=np.uint8)
    half = WIDTH // 2
    codes[half:] = np.where(rng.random((half, ROWS)) < 0.7, codes[:half], codes[half:])
    return codes


def worst_pair():
    real = couples()
    release = release_of(real, SCHEMA, 0.5)
    made = read_rows(cortec.decode(release, 5_000, seed=0), SCHEMA).codes
    axes = layout(SCHEMA).axes
    return max(
        distance(shares(real, pair), shares(made, pair)) for pair in itertools.combinations(axes, 2)
    )


def test_rows_keep_every_strong_link():
    assert worst_pair() < 0.4


@pytest.mark.slow
def test_links_chosen_blindly_are_caught(monkeypatch):
    meter = import_module("cortec.curator.gate.meter")
    honest = meter.scores
    monkeypatch.setattr(meter, "scores", lambda *arguments: 0 * honest(*arguments))
    assert worst_pair() > 0.4


def test_a_decoder_that_ignores_links_is_caught(monkeypatch):
    honest = Measured.counts

    def without_links(self):
        return [table for table in honest(self) if table.purpose in ("total", "histogram")]

    monkeypatch.setattr(Measured, "counts", without_links)
    assert worst_pair() > 0.4
