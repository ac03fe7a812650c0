"""Public rows as a prior. All noise here is seeded."""

import json
import logging
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import cortec
from tests.command import cortec as command
from tests.invented import survey, survey_schema
from tests.populations import category
from tests.records import records, records_schema
from tests.seeded import seeded_noise
from tests.test_stored_files import SECOND, STORED

NAMES = list("abcdefgh")
KEYS = {
    "name": "t",
    "privacy": {"max_rows_per_person": 1},
    "columns": dict.fromkeys(NAMES, category(6)),
}


def people(n, seed, shift=0.0):
    """Every column follows two hidden traits, which is more than a small budget can measure."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(2, n)) + shift
    hidden = (
        np.cos(k) * traits[0] + np.sin(k) * traits[1] + rng.normal(0, 0.6, n) for k in range(8)
    )
    cuts = [-1.2, -0.6, 0, 0.6, 1.2]
    return pd.DataFrame(dict(zip(NAMES, (np.digitize(own, cuts) for own in hidden), strict=True)))


REAL, ELSEWHERE = people(3_000, 0), people(6_000, 1, shift=0.6)


@cache
def release():
    with seeded_noise():
        return cortec.release(REAL, KEYS, epsilon=1)


def distance(real, rows, pairs):
    rows = rows[real.columns].astype(real.dtypes)
    tables = ((own.value_counts([*pair], normalize=True) for own in (real, rows)) for pair in pairs)
    return np.mean([a.sub(b, fill_value=0).abs().sum() / 2 for a, b in tables])


def error(prior, names=NAMES):
    return distance(REAL, cortec.decode(release(), seed=0, prior=prior), combinations(names, 2))


alone = cache(lambda: error(None))


def test_a_prior_from_elsewhere_helps_although_it_is_far_off_itself(caplog):
    caplog.set_level(logging.INFO)
    assert distance(REAL, ELSEWHERE, combinations(NAMES, 2)) > 1.5 * alone()
    assert error(ELSEWHERE) < 0.6 * alone()
    assert "trusted in full" in caplog.text


@pytest.mark.parametrize("spoilt", ["shuffled", "half shuffled", "recoded", "one row"])
def test_a_bad_prior_does_no_harm(spoilt, caplog):
    caplog.set_level(logging.INFO)
    rng, prior = np.random.default_rng(2), ELSEWHERE.copy()
    for name in NAMES[:: 2 if spoilt == "half shuffled" else 1]:
        cells = prior[name]
        prior[name] = rng.permutation(6)[cells] if spoilt == "recoded" else rng.permutation(cells)
    assert error(prior[: 1 if spoilt == "one row" else None]) < 1.05 * alone()
    assert spoilt == "half shuffled" or "trusted in full" not in caplog.text


def test_a_prior_may_lack_columns_and_hold_other_values(caplog):
    caplog.set_level(logging.INFO)
    prior = ELSEWHERE.drop(columns=["a", "b"]).assign(extra=1)
    prior.loc[:249, "c"] = 9
    assert error(prior, NAMES[2:]) < 0.7 * error(None, NAMES[2:])
    assert '6,000 rows, of which 250 are of no use: 250 hold a value of "c"' in caplog.text
    assert 'It lacks "a", "b"' in caplog.text
    assert error(prior) < alone()
    with pytest.raises(cortec.CortecError, match=r'6,000 hold a value of "c".*leave it out'):
        error(prior.assign(c="x"))
    with pytest.raises(cortec.CortecError, match="none of the schema's columns"):
        error(prior[["extra"]])


def test_the_rows_are_new_ones():
    prior = people(6_000, 3)

    def copied(rows):
        return len(rows.astype(int).merge(prior.drop_duplicates())) / len(rows)

    assert copied(cortec.decode(release(), seed=0, prior=prior)) <= copied(REAL) + 0.02 < 0.5


def test_a_prior_shows_how_values_lie_inside_their_bins():
    def table(n, seed):
        rng = np.random.default_rng(seed)
        hours = np.where(rng.random(n) < 0.5, 40, rng.integers(100, size=n))
        return pd.DataFrame({"hours": hours, "long": 1 * (hours + rng.normal(0, 9, n) > 55)})

    columns = {"hours": {"type": "integer", "edges": [0, 30, 60, 99]}, "long": category(2)}
    with seeded_noise():
        made = cortec.release(table(400, 0), KEYS | {"columns": columns}, epsilon=1)
    without, given = (cortec.decode(made, seed=0, prior=own) for own in (None, table(5_000, 1)))
    assert (without.hours == 40).mean() < 0.3 < 0.42 < (given.hours == 40).mean() < 0.58


@pytest.mark.slow
def test_a_table_beneath_learns_from_its_prior():
    def tables(n, seed):
        visits = people(3 * n, seed).assign(id=np.arange(3 * n) // 3)
        top = visits.groupby("id").first()[NAMES[:5]].reset_index()
        return {"t": top, "visits": visits[["id", *NAMES[5:]]].groupby("id").head(1)}

    beneath = {
        "person": "id",
        "max_rows_per_person": 1,
        "columns": dict.fromkeys("fgh", category(6)),
    }
    keys = KEYS | {
        "privacy": {"person": "id", "max_rows_per_person": 1},
        "columns": dict.fromkeys("abcde", category(6)),
        "tables": {"visits": beneath},
    }
    real, prior = tables(3_000, 0), tables(5_000, 1)
    with seeded_noise():
        made = cortec.release(real, keys, epsilon=2)

    def across(prior):
        rows = cortec.decode(made, seed=0, prior=prior)
        joined = (own["t"].merge(own["visits"])[NAMES] for own in (real, rows))
        return distance(*joined, [(a, b) for a in "abcde" for b in "fgh"])

    assert across(prior) < 0.8 * (before := across(None))
    assert across(prior["t"]) < 1.05 * before


@pytest.mark.slow
def test_a_prior_of_three_levels_may_lack_what_a_summary_is_made_from():
    tables, schema = records(600), records_schema()
    with seeded_noise():
        made = cortec.release(tables, schema, epsilon=4)
    keys = {"id", "stay", *(own.order for own in schema.tables.values())}
    for name, rows in tables.items():
        less = rows.drop(columns=[own for own in rows if own not in keys][-1])
        drawn = cortec.decode(made, 100, seed=0, prior=tables | {name: less})
        assert cortec.check(drawn, schema).people == 100


def test_a_survey_keeps_its_population_with_last_years_rows_as_the_prior():
    with seeded_noise():
        made = cortec.release(survey(5_000), survey_schema(), epsilon=1)
    last_year = cortec.decode(SECOND / "weighted.json", 3_000, seed=0)
    for prior in (last_year, survey(9_000).drop(columns="w"), survey(9_000)):
        rows = cortec.decode(made, seed=0, prior=prior)
        assert rows.w[rows.rents == "yes"].sum() / rows.w.sum() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", ["linked", "paper", "linked-cohorts"])
def test_a_stored_release_takes_a_prior(name):
    prior = pd.read_parquet(STORED / "clinic.parquet")[:2_000]
    rows = cortec.decode(STORED / f"{name}.json", 2_000, seed=0, prior=prior, select=False)
    assert (rows.readmitted == "yes").mean() == pytest.approx(0.2, abs=0.03)


def test_the_terminal_and_the_package_say_that_rows_are_only_as_private_as_the_prior(tmp_path):
    release().save(stored := tmp_path / "release.json")
    ELSEWHERE.rename(columns=str.upper).to_csv(
        prior := tmp_path / "prior.csv", sep=";", index=False
    )
    job = ("decode", stored, "--prior", prior, "-n", 20, "-o")
    assert "only as private as" in command(*job, tmp_path / "rows.csv", "--package").stderr
    package = json.loads((tmp_path / "datapackage.json").read_text())
    assert "only as private as" in package["description"]
    assert "guarantee" not in package["cortec"]
    assert "also an input" in command(*job, prior).stderr
    assert "narrow" in command(*job, tmp_path / "draws", "--draws", 2).stderr


def test_run_reads_its_prior_before_it_spends(tmp_path):
    job = {"epsilon": 1, "output": tmp_path, "n": 10}
    (folder := tmp_path / "in").mkdir()
    REAL.to_csv(file := folder / "real.csv", index=False)
    for data, prior in ((REAL, REAL), (file, folder), (folder, file), (file, folder / "*.csv")):
        with pytest.raises(cortec.CortecError, match="private table itself"):
            cortec.run(data, KEYS, prior=prior, **job)
    with pytest.raises(cortec.CortecError, match="of no use"):
        cortec.run(REAL, KEYS, prior=REAL.assign(a=9), **job)
    assert not cortec.ledger()
    assert cortec.run(REAL, KEYS, prior=ELSEWHERE, **job).rows == 10
    assert "only as private as" in (tmp_path / "review.html").read_text()
