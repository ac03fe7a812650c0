"""What `estimate` prints and writes, and `combine`."""

import hashlib
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import cortec as package
from cortec.analyse.page import answers_page
from cortec.analyse.question import Asked
from cortec.api.estimate import results
from cortec.pages.scale import LogScale
from tests.browser import NARROW, WIDE, fits, opened
from tests.command import cortec

STORED = Path(__file__).parents[1] / "fixtures" / "format-2"
SCRIPT, FORMULA = "<script>alert(1)</script>" + "w" * 200, "=1+1"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """With markup and a formula among the groups of a column that is named like a result's."""
    folder, rows = tmp_path_factory.mktemp("estimate"), pd.Series(range(3_000))
    two = {"type": "category", "values": ["0", "1"]}
    columns = {"term": two | {"values": [SCRIPT, FORMULA]}, "died": two}
    columns["days"] = {"type": "integer", "edges": [0, 2, 4, 6]}
    table = {"term": (rows % 2).map({0: SCRIPT, 1: FORMULA}), "days": rows % 7}
    table["died"] = (rows % 5 < 2).astype(int)
    schema = {"name": SCRIPT, "privacy": {"max_rows_per_person": 1}, "columns": columns}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORTEC_HOME", str(folder))
        package.release(pd.DataFrame(table), schema, epsilon=50).save(folder / "release.json")
    return folder / "release.json"


@pytest.fixture(scope="module")
def written(release):
    questions = ("--regress", "died ~ days", "--ratios", "--survival", "days,died", "--by", "term")
    page = release.with_name("answers.html")
    outcome = cortec(
        "estimate", release, *questions, "--at", 2, "--at", 4, "--level", 0.9, "-o", page
    )
    return outcome.stdout, page


def test_each_question_is_printed_under_its_title(written):
    logistic, survival = written[0].split("\n\n")
    assert logistic.startswith("Logistic regression of died = 1 on days, as odds ratios\n")
    assert re.search(r"days +Estimate +Standard error +90% interval", survival)
    assert len(re.findall(r"\d% to \d+\.\d%", survival)) == 4


def test_the_page_names_its_release_and_escapes_its_text(release, written):
    page = written[1].read_text(encoding="utf-8")
    for text in (hashlib.sha256(release.read_bytes()).hexdigest(), "epsilon 50", "90% interval"):
        assert text in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count("<polygon") == 2  # a band for each group
    assert page.count('<line class="zero"') == 2  # beside each slope, and no intercept


def test_the_page_marks_answers_that_are_widened_or_withheld():
    stored = package.Release.load(STORED / "related.json")
    (found,) = results(stored, [Asked("share", "ill")], None, 0.95, False, None)
    widened, withheld = (replace(one, measured=False, note=one.term) for one in found.answers)
    withheld = replace(withheld, estimate=None, low=None, high=None, standard_error=None)
    page = answers_page(stored, [replace(found, answers=[widened, withheld])])
    assert page.count("<circle") == page.count('class="mark doubt"') == 1
    for text in (">withheld<", "not measured [2]", "[2] yes.", "the rows of visits"):
        assert text in page


@pytest.mark.parametrize("ends", [(0.5, 2), (0.99, 1), (1, 1), (0, 1e260), (0.003, 40)])
def test_a_log_axis_has_a_tick_at_one_whatever_its_ends(ends):
    scale = LogScale.spanning(ends, "number", 0.04)
    assert scale.place(1) in [tick.place for tick in scale.ticks]
    assert all(0 < scale.place(end) < 1_000 for end in ends)
    assert len(scale.ticks) <= 7


def test_the_csv_holds_what_json_gives_and_no_formula(release, tmp_path):
    questions = ("--share", "died", "--mean", "days", "--quantile", "days=0.2", "--by", "term")
    questions += ("--quantile", "days=0.8")
    outcome = cortec("estimate", release, *questions, "--json", "-o", tmp_path / "a.CSV")
    given, table = json.loads(outcome.stdout)["estimates"], pd.read_csv(tmp_path / "a.CSV")
    assert list(table.question) == [one["question"] for one in given]
    assert table.question.nunique() == 4
    assert list(table.standard_error) == pytest.approx([one["standard_error"] for one in given])
    assert set(table.by_term) == {SCRIPT, f"'{FORMULA}"}


@pytest.mark.parametrize(
    ("name", "words"),
    [("a.pdf", ".csv or .html"), ("own.csv", "also an input"), ("other.html", "is a release")],
)
def test_a_bad_output_is_refused_before_the_fit(release, tmp_path, name, words):
    for copy in ("own.csv", "other.html"):
        shutil.copy(release, tmp_path / copy)
    outcome = cortec("estimate", tmp_path / "own.csv", "--mean", "days", "-o", tmp_path / name)
    assert outcome.status == 2
    assert outcome.stderr.startswith("Error")
    assert words in outcome.stderr


@pytest.mark.slow
def test_a_browser_shows_the_answers_offline_at_any_width(written):
    with opened(written[1]) as page:
        assert page.locator("polygon").first.bounding_box()["width"] > 50
        assert fits(page, WIDE)
        assert fits(page, NARROW)


def test_combine_reads_a_file_as_r_writes_it_in_europe(tmp_path):
    lines = ['"";"Term";"DRAW";"estimate";"variance"', '"1";"age";1;1,5;0,04', '"2";"sex";1;3;1']
    lines += ['"3";"sex";2;3;1', '"4";"age";2;2,5;6e-02']
    (tmp_path / "fits.csv").write_text("\n".join(lines))
    outcome = cortec("combine", tmp_path / "fits.csv", "--level", 0.9, "--json")
    age, sex = json.loads(outcome.stdout)["estimates"]
    assert (age["estimate"], age["standard_error"] ** 2) == pytest.approx((2, 0.05 + 1.5 * 0.5))
    assert sex["high"] == pytest.approx(3 + 1.644854)
    assert list(package.combine([1, 2], [1, 1])) == [*age]
    assert "1.0 to 5.0" in cortec("combine", tmp_path / "fits.csv").stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("se\n1,a,1,1\n2,a,1,1", 'one column named "variance"'),
        ("variance\n1,a,1,1\n1,b,1,1\n2,a,1,1", 'draw "2" lacks "b"'),
        ("variance\n1,a,1,1\n2,a,1,1\n2,a,1,1", 'draw "2" has the term "a" twice'),
        ("variance\n1,a,1,1\n2,a,NA,1", 'the estimate "NA" is not a number'),
        ("variance\n1,a,1,1\n2,a,1,-1", "cannot be negative"),
        ("variance\n1,a,1,1\n,a,1,1", "its draw is empty"),
        ("variance\n1,a,1,1\n1,b,1,1", "only one draw"),
        ("variance\n1,a,1e300,1\n2,a,-1e300,1", "too large"),
    ],
)
def test_combine_says_what_is_wrong_with_a_file(tmp_path, text, words):
    (tmp_path / "fits.csv").write_text(f"draw,term,estimate,{text}\n")
    outcome = cortec("combine", tmp_path / "fits.csv")
    assert outcome.status == 2
    assert words in outcome.stderr
