"""The moments of all pairs: when they are measured, and what the rows make of them."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import cortec
from cortec import limits
from cortec.curator.methods.moments import moments_for
from cortec.curator.methods.stages import Step, stages
from cortec.model.fit import fit
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.release.kept import kept_sentence
from cortec.release.measurement import Measured, Measurement
from cortec.release.model import contents
from cortec.release.review.kept_map import kept_map
from cortec.schema.model import layout
from tests.populations import category
from tests.seeded import seeded_noise


def keys(columns, **more):
    return {"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": columns, **more}


def resolved(columns):
    return layout(cortec.Schema.from_dict(keys(columns)))


@pytest.fixture(scope="module")
def release():
    """Sixteen columns share a factor. A town settles its region, and a rule forbids one cell.

    Two more columns depend on nothing, so that no link need reach them.
    """
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(3_000, 1)) + rng.normal(size=(3_000, 16))
    real = pd.DataFrame(np.digitize(latent, [-1, 0, 1])).add_prefix("c")
    columns = {name: category(4) | {"ordered": True} for name in real}
    real["c1"] = real.c1.mask((real.c0 == 3) & (real.c1 == 3), 2)
    real["town"] = 2 * real.c2 + rng.integers(2, size=3_000)
    real["region"] = real.town % 3
    real["coin"], real["die"] = rng.integers(2, size=3_000), rng.integers(6, size=3_000)
    columns |= {"town": category(8), "region": category(3), "coin": category(2), "die": category(6)}
    rules, named = [{"c0": ["3"], "c1": ["3"]}], {"links": [["town", "region"]]}
    schema = keys(columns, forbid=rules, workload=named)
    with seeded_noise():
        return cortec.release(real, schema, epsilon=2, delta=1e-6)


@pytest.mark.parametrize(
    ("columns", "rows", "delta", "measured"),
    [
        (20, 5_000, 1e-6, True),
        (80, 10**8, 1e-6, True),
        (20, 5_000, 0, False),
        (20, 200, 1e-6, False),
        (4, 10**6, 1e-6, False),
    ],
)
def test_moments_need_a_delta_and_enough_rows_and_columns(columns, rows, delta, measured):
    own = resolved({f"c{n}": category(6) for n in range(columns)})
    plan = stages(own, Allowance.of(Budget.of(2, delta), 1), rows)
    assert (Step.MOMENTS in plan) == measured
    assert sum(stage.share for stage in plan.values()) == Fraction(1)


def test_the_scores_of_the_widest_table_fit_in_a_file():
    """One column has nearly all its rows in the first of very many bins."""
    tail = {"type": "integer", "edges": list(range(limits.MAX_BINS))}
    own = resolved({f"c{n}": category(5) for n in range(limits.MAX_COLUMNS - 1)} | {"tail": tail})
    tables = [
        Measurement((axis,), 1e12 * (np.arange(axis.size) == 0), np.ones(axis.size))
        for axis in own.axes
    ]
    moments = moments_for(fit(Measured(own, tables, laplace=False)))
    assert moments.entries(own) == limits.MAX_COLUMNS


@pytest.mark.parametrize("n", [3_000, 40_000])
def test_moments_break_no_rule_and_unsettle_no_column(release, n):
    rows = cortec.decode(release, n=n, seed=0).astype(int)
    assert not ((rows.c0 == 3) & (rows.c1 == 3)).any()
    assert (rows.region == rows.town % 3).mean() > 0.995


def test_a_pair_that_only_the_moments_cover_is_not_called_unrelated(release):
    assert cortec.verify(release).valid
    assert set(cortec.kept(release).status) == {"measured", "follows", "trend"}
    assert "keep only a trend and 0 are assumed" in kept_sentence(contents(release))
    assert any("rise and fall" in meaning for _, meaning, _ in kept_map(contents(release)).key)
