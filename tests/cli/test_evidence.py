import json

import pandas as pd
import pytest

import cortec as package
from cortec.assess.wording import score_notes
from tests.assess.people import STRANGERS, TEST, TRAIN, only, schema
from tests.command import cortec


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables")
    for name, frame in {"rows": STRANGERS, "train": TRAIN, "test": TEST}.items():
        frame.to_csv(path / f"{name}.csv", index=False)
    return path


@pytest.fixture(scope="module")
def real(folder):
    """The arguments after ROWS, with a release of the training rows as the schema."""
    # A pair with `job` has no group large enough to score. With `job` seen, the unseen groups
    # can be scored whichever links the noise picks.
    table = schema(workload={"levels": [["age"], ["job"]]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORTEC_HOME", str(folder / "home"))
        release = package.release(TRAIN, schema=table, epsilon=2)
    release.save(folder / "release.json")
    train, test = folder / "train.csv", folder / "test.csv"
    return ["--train", train, "--test", test, "--schema", folder / "release.json"]


def test_rows_are_scored_beside_a_real_sample_and_its_shuffled_twin(folder, real):
    outcome = cortec("evaluate", folder / "rows.csv", *real, "--json")
    result = json.loads(outcome.stdout)
    made, sample, shuffled = (result[source] for source in ("synthetic", "real", "shuffled"))
    assert result["real_rows"] == len(STRANGERS)
    assert ["age"] in result["seen_groups"]
    assert min(made["auc"]["mean"], sample["auc"]["mean"]) > 0.75 > 0.65 > shuffled["auc"]["mean"]
    assert shuffled["tv1"] == sample["tv1"] > 0
    assert shuffled["seen_error"] > 2 * sample["seen_error"]
    assert "in-house" in outcome.stderr


def test_the_terminal_shows_the_scores_and_the_reports_verdict(folder, real):
    outcome = cortec("evaluate", folder / "rows.csv", *real, "-o", folder / "report.html")
    assert outcome.status == 0
    for text in ("3-way TV", "unseen groups", "Gradient boosting", "Shuffled", "No leak found"):
        assert text in outcome.stdout
    assert "up to 0.762" in (folder / "report.html").read_text(encoding="utf-8")


def test_groups_too_small_to_score_are_named_as_the_cause():
    table = schema(columns=only("age", "job", "region", "ill"), workload={"levels": [["age"]]})
    result = package.evaluate(STRANGERS, train=TRAIN, test=TEST, schema=table)
    assert result.synthetic.unseen_error is None
    assert [note for note in score_notes(result) if note.startswith("No ")] == [
        "No unseen group has the 60 training rows that a score needs."
    ]


def test_rows_outside_the_schema_count_as_wholly_wrong():
    table = schema(columns=only("age", "region", "job"), target=None, positive=None)
    made = pd.concat([TRAIN, TRAIN.head(400).assign(region="moon")])
    scores = package.evaluate(made, train=TRAIN, test=TEST, schema=table).synthetic
    assert scores.tv1 == scores.tv2 == scores.tv3 == pytest.approx(0.25)


def test_the_report_never_replaces_a_table(folder, real):
    outcome = cortec("evaluate", folder / "rows.csv", *real, "-o", folder / "train.csv")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "is also an input" in outcome.stderr


def test_attack_exits_with_1_on_a_leak_and_0_without(folder, real):
    leaked = cortec("attack", folder / "train.csv", *real)
    assert leaked.status == 1
    assert "Leak:" in leaked.stdout
    clean = cortec("attack", folder / "rows.csv", *real, "--epsilon", 1, "--json")
    assert clean.status == 0
    assert json.loads(clean.stdout)["permitted_advantage"] == pytest.approx(0.462, abs=1e-3)


def test_attack_refuses_an_impossible_epsilon(folder, real):
    outcome = cortec("attack", folder / "rows.csv", *real, "--epsilon", "nan")
    assert outcome.status == 2
    assert "epsilon must be" in outcome.stderr


@pytest.mark.parametrize("name", ["evaluate", "attack"])
def test_options_for_reading_leave_the_synthetic_rows_alone(folder, real, tmp_path, name):
    for file, frame in {"train": TRAIN, "test": TEST}.items():
        frame.head(100).to_csv(tmp_path / file, index=False, encoding="utf-16")
    STRANGERS.head(30).to_csv(tmp_path / "rows.csv", index=False)
    tables = ("--train", tmp_path / "train", "--test", tmp_path / "test", *real[-2:])
    outcome = cortec(name, tmp_path / "rows.csv", *tables, "--encoding", "utf-16", "--json")
    assert json.loads(outcome.stdout)["tables"]["synthetic"]["rows"] == 30
