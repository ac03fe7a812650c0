"""The first law: decoded rows match every released table, as well as its noise warrants.

The rows are read back and counted as a private table would be, apart from the model's own code.
All noise here is seeded.
"""

import json

import numpy as np
import pytest

import cortec
from cortec.assess.audit_scores import Attacker
from cortec.curator.unpaid import open_views
from cortec.release.model import as_json
from tests.populations import SHAPES, population
from tests.seeded import seeded_noise

QUICK = [(0, 1_000), (1, 4), (2, 4), (3, 1), (4, 1)]
CASES = [
    pytest.param(seed, epsilon, marks=() if (seed, epsilon) in QUICK else pytest.mark.slow)
    for seed in range(2 * len(SHAPES))
    for epsilon in (1, 4, 1_000)
]


def released(seed, epsilon):
    tables, schema = population(seed)
    with seeded_noise(seed):
        data = tables if schema.tables else tables["top"]
        return tables, cortec.release(data, schema, epsilon=epsilon, delta=1e-7 * (seed % 4 > 1))


def decoded(release):
    made = cortec.decode(release, seed=0)
    return made if isinstance(made, dict) else {"top": made}


def misses(release, real, made):
    """The tables, whole or in a margin, of which the rows are further from the truth than the noise
    and a sample of their number would be."""
    schema = release.table_schema
    with open_views(real, schema) as first, open_views(made, schema) as second:
        for table, both in Attacker(schema, (first, second)).truths(release):
            if table.kind != "table":
                continue
            true, ours = both.reshape(2, *table.shape) / table.sensitivity
            noise = np.full(true.shape, table.noise.variance / table.sensitivity**2)
            every = range(true.ndim)
            for gone in [(), *(tuple(set(every) - {kept}) for kept in every)]:
                a, b, variance = (x.sum(axis=gone) for x in (true, ours, noise))
                errors = (a - b) ** 2 / (variance + 2 * np.maximum(a, b) + 1)
                if errors.sum() > 1.5 * (np.maximum(a, b) + variance > 1).sum() + 30:
                    yield [axis.column for axis in table.axes], gone, round(errors.sum())


def weighted_shares(tables, name, column):
    rows = tables[name] if name == "top" else tables[name].merge(tables["top"], on="id")
    return rows.w.groupby(rows[column].astype(str)).sum() / rows.w.sum()


@pytest.mark.parametrize(("seed", "epsilon"), CASES)
def test_rows_agree_with_their_release(seed, epsilon, caplog):
    real, release = released(seed, epsilon)
    made, schema = decoded(release), release.table_schema
    assert "differ from the released" not in caplog.text
    if not schema.weight:
        assert list(misses(release, real, made)) == []
        return
    # A survey's rows are of its population, so they are compared under the real weights.
    real["top"]["w"] = real["top"].w.clip(upper=schema.weight.max)
    total = real["top"].w.sum()
    for name, table in schema.tables.items():  # a release describes only the rows that are kept
        real[name] = real[name].sort_values("day").groupby("id").head(table.limit)
    # Each weighted table measures the total, and a share is also that of a sample of people.
    sums = (one for one in release.mechanisms if getattr(one, "purpose", "") == "sum")
    noise = min((len(one.counts) * one.noise.variance) ** 0.5 / one.sensitivity for one in sums)
    off = 2 * noise * schema.weight.max / total
    assert made["top"].w.sum() == pytest.approx(total, rel=off + 0.002)
    room = off + 2 / len(real["top"]) ** 0.5
    for name, table in {"top": schema, **schema.tables}.items():
        for column in (key for key, own in table.columns.items() if own.values):
            first, second = (weighted_shares(own, name, column) for own in (real, made))
            assert first.sub(second, fill_value=0).abs().max() < room, column


def test_rows_that_lose_a_link_do_not_pass():
    real, release = released(0, 4)
    made = decoded(release)["top"]
    shuffled = made.apply(lambda cells: cells.sample(frac=1, random_state=len(cells.name)).array)
    assert list(misses(release, real, {"top": shuffled}))


@pytest.mark.parametrize(
    ("seed", "table"), [(0, "top"), pytest.param(1, "rows", marks=pytest.mark.slow)]
)
def test_decode_names_a_table_that_its_rows_miss(seed, table, caplog):
    """A rule that the real rows break leaves no way to agree."""
    document = json.loads(as_json(released(seed, 4)[1]))
    own = document["schema"]["tables"]["rows"] if seed else document["schema"]
    own["forbid"] = [{(column := "ill" if seed else "old"): ["1"]}]
    release = cortec.Release.model_validate(document)
    cortec.decode(release, 3_000, seed=0)
    (warning,) = (line for line in caplog.messages if "differ from the released" in line)
    assert warning.startswith(f"The rows of {table} ")
    assert f'"{column}"' in warning
