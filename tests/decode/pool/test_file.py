import pytest

from cortec.api.decode import decode
from cortec.tables.code.rows import read_rows
from tests.command import cortec
from tests.decode.llm.wards import (
    SCHEMA,
    assert_correct,
    assert_refused,
    distance,
    release_file,
    valid_rows,
)


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    return release_file(tmp_path_factory.mktemp("linked"), "linked")


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return release_file(tmp_path_factory.mktemp("paper"), "paper")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def skewed(linked):
    """Rows from a generator that writes far too many women."""
    rows = decode(linked, 900, seed=0, select=False)
    return rows[(rows["gender"] == "woman") | (rows.index % 3 == 0)].astype(object)


def select(release, pool, *flags, n=100, **saved_as):
    pool.to_csv("pool.csv", index=False, **saved_as)
    pooled = ("--pool", "pool.csv", "--seed", 1)
    return cortec("decode", release, "-n", n, "-o", "rows.csv", *pooled, *flags)


def test_selection_takes_the_skew_out_of_a_pool(linked, skewed):
    assert distance(read_rows(skewed, SCHEMA).codes) > 0.06
    assert distance(valid_rows(select(linked, skewed), 100)) < 0.015


def test_only_whole_rows_of_the_pool_are_kept(paper, skewed):
    pool = skewed[(skewed["unit"] == "cardiac") == (skewed["gender"] == "gentleman")]
    chosen = read_rows(decode(paper, 50, pool=pool, seed=0), SCHEMA).codes
    assert ((chosen[2] == 1) == (chosen[1] == 1)).all()


def test_rejected_rows_are_counted_by_cause(linked, skewed):
    skewed.iloc[0, 0] = "old"
    skewed.iloc[1, 2] = "attic"
    skewed.iloc[2, 1:3] = ["gentleman", "maternity"]
    outcome = select(linked, skewed)
    assert_correct(outcome, 100)
    assert "3 rejected (2 outside the domain, 1 forbidden)" in outcome.stderr


def test_a_pool_is_read_as_any_table_is(linked, skewed):
    saved = select(linked, skewed, "--encoding", "utf-16", sep=";", encoding="utf-16")
    assert_correct(saved, 100)


def test_a_pool_without_a_cohort_is_refused_unless_topped_up(linked, skewed):
    young = skewed[skewed["years"] < 65]
    assert_refused(select(linked, young), "senior", "has 0 of", "--top-up")
    outcome = select(linked, young, "--top-up")
    seniors = int((valid_rows(outcome, 100)[0] == 2).sum())
    assert f"{seniors} of the 100 rows" in outcome.stderr
    assert 32 <= seniors <= 38


@pytest.mark.parametrize("size", [0, 10])
def test_a_pool_of_too_few_rows_is_refused(linked, skewed, size):
    assert_refused(select(linked, skewed[:size]), "rows")


def test_a_pool_is_narrowed_to_the_wanted_group(linked, skewed):
    outcome = select(linked, skewed, "--where", "era=senior", n=30)
    assert (valid_rows(outcome, 30)[0] == 2).all()


def test_the_pool_is_never_overwritten(linked, skewed):
    assert_refused(select(linked, skewed, "-o", "pool.csv"), "also an input")
