"""Published totals, in rows and in estimates. All noise here is seeded."""

import logging
from functools import cache

import numpy as np
import pandas as pd
import pytest

import cortec
from cortec import limits
from cortec.api.totals import read_totals
from tests.command import cortec as command
from tests.invented import family, family_schema, survey, survey_schema
from tests.seeded import seeded_noise

AGES = ["0 to 29", "30 to 59", "60 to 90"]


def banded(rows):
    return rows.assign(age=np.array(AGES)[np.minimum(rows.age // 30, 2).astype(int)])


def totals_of(rows, *margins):
    rows = banded(rows if "w" in rows else rows.assign(w=1))
    parts = (rows.groupby(own, observed=True).w.sum().reset_index(name="total") for own in margins)
    return pd.concat(parts, ignore_index=True)


MARGINS = (["rents", "age"], ["poor"])
SAMPLE = survey(3_000)
TOTALS = {True: totals_of(SAMPLE, *MARGINS), False: totals_of(SAMPLE.drop(columns="w"), *MARGINS)}


def schema(weighted):
    keys = survey_schema().model_dump(
        exclude_defaults=True, exclude=set() if weighted else {"weight"}
    )
    return keys | {
        "bands": {"stage": {"column": "age", "edges": [0, 60, 90], "labels": ["young", "old"]}}
    }


@cache
def release(weighted):
    with seeded_noise():
        return cortec.release(SAMPLE, schema(weighted), epsilon=0.5)


def misses(rows, totals, scale=1):
    return (totals_of(rows, *MARGINS).total * scale / totals.total - 1).abs().max()


@pytest.mark.parametrize("weighted", [False, True])
def test_rows_add_up_to_the_totals(weighted, caplog):
    made, totals = release(weighted), TOTALS[weighted]
    assert misses(cortec.decode(made, seed=0), totals) > 0.02
    for options in ({}, {"select": False}, {"prior": survey(5_000)}):
        assert misses(cortec.decode(made, seed=0, totals=totals, **options), totals) < 1e-5
    for rows in cortec.decode(made, seed=0, totals=totals, draws=2):
        assert misses(rows, totals) < 1e-5
    assert "totals" not in caplog.text


@pytest.mark.parametrize(("weighted", "n"), [(True, 100), (True, 70_000), (False, 90_000)])
def test_any_number_of_rows_keeps_the_totals_or_their_shares(weighted, n):
    rows = cortec.decode(release(weighted), n, seed=0, totals=TOTALS[weighted])
    assert len(rows) == n
    assert misses(rows, TOTALS[weighted], 1 if weighted else 3_000 / n) < 1e-3


def test_too_few_rows_for_the_totals_get_a_warning(caplog):
    cortec.decode(release(True), 3, seed=0, totals=TOTALS[True])
    assert "The rows miss some totals" in caplog.text


def test_people_add_up_and_the_tables_beneath_are_refused():
    tables = family(1_000)
    with seeded_noise():
        made = cortec.release(tables, family_schema(), epsilon=1)
    totals = tables["people"].value_counts("old").reset_index(name="total")
    people = cortec.decode(made, seed=0, totals=totals)["people"]
    assert people.old.value_counts().to_dict() == totals.set_index("old").total.to_dict()
    with pytest.raises(cortec.CortecError, match='"ill" is a column of the table "visits"'):
        cortec.decode(made, totals=pd.DataFrame({"ill": ["yes"], "total": [5]}))


@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_agree_with_the_totals_and_lose_their_noise(weighted):
    after = cortec.estimate(release(weighted), total="stage", by="rents", totals=TOTALS[weighted])
    cells = TOTALS[weighted].total[:6].to_numpy().reshape(2, 3)
    assert after.estimate.to_numpy() == pytest.approx(
        np.add.reduceat(cells, [0, 2], 1).ravel(), 1e-4
    )
    assert after.measured.all()
    share = cortec.estimate(release(weighted), share="poor", totals=TOTALS[weighted])
    poor = TOTALS[weighted].total[6:].to_numpy()
    assert share.estimate.to_numpy() == pytest.approx(poor / poor.sum(), 1e-4)
    # Only a survey's totals are its population's, and so leave no sampling error.
    sampling = 0 if weighted else (poor.prod() / poor.sum() ** 3) ** 0.5
    assert share.standard_error[0] == pytest.approx(sampling, abs=6e-4)


def test_totals_put_right_a_sample_that_reached_too_few_renters(caplog):
    """A third of the renters are lost, and renters are four times as often poor."""
    everyone = survey(30_000)
    reached = everyone[(everyone.rents == "no") | (everyone.index % 3 > 0)]
    truth = everyone.w[everyone.poor == "yes"].sum() / everyone.w.sum()
    with seeded_noise():
        made = cortec.release(reached, survey_schema(), epsilon=4)
    plain, given = (
        cortec.estimate(made, share="poor", totals=own).iloc[1]
        for own in (None, totals_of(everyone, ["rents"]))
    )
    assert plain.high < truth
    assert given.estimate == pytest.approx(truth, abs=0.015)
    # The release cannot tell whether the sample or the totals are off, so the interval allows both.
    assert given.low - 0.005 < plain.estimate < truth < given.high
    assert "further from the release" in caplog.text
    assert (given.measured, "totals that lie far" in given.note) == (False, True)
    assert "rents=yes (against" in caplog.text
    assert "rents=no" not in caplog.text


def test_a_file_of_totals_reads_as_people_type_it(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    release(False).save(stored := tmp_path / "release.json")
    lines = ["Census counts;;;", "", "Stage;AGE;Rents;Total", ";0-29;;1 000", ";60+;;1010", ""]
    (typed := tmp_path / "totals.csv").write_text(
        "\n".join([*lines, "young;;Rents;480", ";;;3000"])
    )
    assert command("decode", stored, "--totals", typed, "-o", tmp_path / "rows.csv").status == 0
    rows = pd.read_csv(tmp_path / "rows.csv")
    found = [
        (rows.age < 30).sum(),
        (rows.age >= 60).sum(),
        ((rows.age < 60) & (rows.rents == "yes")).sum(),
    ]
    assert (len(rows), found) == (3_000, [1_000, 1_010, 480])
    assert "1,010" in command("estimate", stored, "--total", "stage", "--totals", typed).stdout


def test_other_spellings_of_a_cell_mean_the_same():
    keys = schema(False)
    keys["columns"] |= {
        "owns": {"type": "boolean"},
        "day": {"type": "date", "edges": ["2024-01-01", "2024-07-01", "2024-12-31"]},
    }

    def groups(**cells):
        totals = pd.DataFrame([{"Unnamed: 0": 7, "total": 5} | cells])
        return read_totals(totals, cortec.Schema.from_dict(keys)).groups

    assert groups(age="<30") == groups(age="0 to 29") != groups(age=">= 30") == groups(age="30+")
    assert groups(owns="Yes") == groups(owns=1.0) == groups(owns=True) != groups(owns="no")
    assert groups(day="2024-01-01 to 2024-06-30") == groups(day="<2024-07-01") != groups()
    assert groups(rents="All", age="Total") == groups()


def test_a_range_past_the_edges_gets_a_warning(caplog):
    for age, warned in (("60 to 90", False), ("60 to 120", True)):
        read_totals(pd.DataFrame({"age": [age], "total": [5]}), survey_schema())
        assert ("passes the edges" in caplog.text) == warned


def test_a_column_that_is_counted_from_another_takes_no_totals():
    keys = schema(False)
    keys["columns"] |= {"left": {"type": "integer", "after": "age", "edges": [0, 30, 60]}}
    with pytest.raises(cortec.CortecError, match='how far it lies after "age"'):
        read_totals(
            pd.DataFrame({"left": ["0 to 29"], "total": [5]}), cortec.Schema.from_dict(keys)
        )


def test_estimate_takes_a_decimal_mark_and_only_one_file(tmp_path):
    release(False).save(stored := tmp_path / "release.json")
    (typed := tmp_path / "totals.csv").write_text('rents,total\nno,"2,250"\nyes,750\n')
    job = ("estimate", stored, "--total", "rents", "--totals", typed)
    assert "--decimal" in command(*job).stderr
    assert "2,250" in command(*job, "--decimal", ".").stdout
    assert "Give --totals once" in command(*job, "--totals", typed).stderr
    assert "--decimal goes with --totals" in command(*job[:4], "--decimal", ".").stderr


@pytest.mark.parametrize("name", ["estimate", "combine"])
def test_a_command_never_advises_an_option_for_reading_that_it_lacks(tmp_path, name):
    release(False).save(stored := tmp_path / "release.json")
    text = "rents,total\nn\xe9,5\n" if name == "estimate" else "draw,term\n1,\xe2ge\n"
    (typed := tmp_path / "table.csv").write_bytes(text.encode("windows-1252"))
    asked = (stored, "--total", "rents", "--totals") if name == "estimate" else ()
    said = command(name, *asked, typed).stderr
    assert "table.csv" in said
    assert "plain CSV file in UTF-8" in said
    assert "--encoding" not in said


@pytest.mark.parametrize(
    ("totals", "message"),
    [
        ({"rents": ["no", "yes", None], "total": [2_000, 1_000, 3_300]},
         "Too large: 3,300 for everyone.*2,000 for rents=no"),
        ({"rents": ["no", "no"], "poor": [None, "no"], "total": [20, 30]},
         "Too large: 30 for rents=no, poor=no.*20 for rents=no"),
        ({"rents": ["no", "no"], "total": [2_000, 2_100]}, "row 2: its total contradicts.*row 1"),
        ({"": ["insured"], "rents": ["no"], "total": [5]}, '"insured" is in a column with no name'),
        ({"rents": ["no", "yes"], "total": ["2.728", "982"]}, "thousands or decimals"),
        ({"rents": ["no"], "total": [np.inf]}, "a total is a number"),
        ({"rents": ["yes"], "age": ["0 to 29"], "total": [5]},
         "No rows can add up to 5 for rents=yes"),
        ({"rents": ["maybe"], "total": [5]}, 'row 1: "maybe" is not a value'),
        ({"age": ["0 to 17"], "total": [5]}, "only whole bins"),
        ({"age": ["0 to 29"], "stage": ["old"], "total": [5]}, "no row can have"),
        ({"rents": ["no", "yes"], "total": [5, -1]}, "row 2: a total is a number"),
        ({"rents": ["no", "yes"], "total": [5, None]}, "row 2: a total is a number"),
        ({"rents": ["no"], "total": [0]}, "Every total"),
        ({"rents": ["no"], "count": [5]}, "one column named total"),
        ({"town": ["a"], "total": [5]}, 'no column or band "town"'),
        ({"w": ["1"], "total": [5]}, "Leave that column out"),
        ({"total": [5] * (limits.MAX_TOTALS + 1)}, "Give fewer"),
    ],
)  # fmt: skip
def test_bad_totals_are_named_before_anything_is_spent(totals, message, tmp_path):
    keys = schema(True) | {"forbid": [{"rents": ["yes"], "age": {"below": 30}}]}
    with pytest.raises(cortec.CortecError, match=message):
        cortec.run(SAMPLE, keys, epsilon=1, totals=pd.DataFrame(totals), output=tmp_path)
    assert not cortec.ledger()


def test_totals_that_differ_only_by_rounding_are_taken():
    totals = pd.DataFrame({"rents": ["no", "yes", None], "total": [2_250, 750, 3_001]})
    assert len(cortec.decode(release(False), seed=0, totals=totals)) in (3_000, 3_001)


def test_totals_may_call_for_rows_that_the_release_shows_none_of(tmp_path):
    rows = SAMPLE.assign(poor=SAMPLE.rents)
    totals = pd.DataFrame({"rents": ["yes", None, None], "poor": [None, "yes", None]})
    totals["total"] = [700, 850, 3_000]
    with seeded_noise():
        made = cortec.release(rows, schema(False), epsilon=1_000)
    cortec.decode(made, totals=totals, output=tmp_path / "rows.csv", package=True)
    drawn = pd.read_csv(tmp_path / "rows.csv")
    assert (drawn[["rents", "poor"]] == "yes").sum().tolist() == [700, 850]
    assert '"totals": true' in (tmp_path / "datapackage.json").read_text()
    found = cortec.estimate(made, total="poor", totals=totals).estimate
    assert found.tolist() == pytest.approx([2_150, 850], 1e-3)
