"""The main job as a user does it: a table in, a verified release and rows out."""

import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

import cortec
from cortec.api.clinic import SCHEMA, clinic_schema, clinic_table
from cortec.curator.ledger import Ledger
from cortec.tables.write.rows import write_rows
from tests.command import cortec as command
from tests.command import spawn

ROWS = 2_347
RUN = ("run", "secret-name.csv", "--schema", "s.toml", "-o", "out", "-n", 50, "--epsilon")
RELEASE = ("release", "secret-name.csv", "--schema", "s.toml", "--method", "paper", "--epsilon")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("secret-name.csv", clinic_table(ROWS, 0).to_batches())
    (tmp_path / "s.toml").write_text(SCHEMA.replace("[privacy]", "[privacy]\nbudget = 3"))
    return tmp_path


def spent():
    return sum(account.epsilon for account in cortec.ledger())


def test_the_demo_says_it_is_invented_and_leaves_the_ledger_alone(folder):
    outcome = command("demo", "-o", "demo")
    assert outcome.status == 0
    assert "invented" in outcome.stderr
    assert cortec.verify("demo/release.json").valid
    assert len(pd.read_csv("demo/synthetic.csv")) == 1_000
    assert (folder / "demo" / "review.html").exists()
    assert not Ledger.default().path.exists()
    paid_for = (folder / "demo" / "release.json").read_bytes()
    assert command("demo", "-o", "demo").status == 0
    assert (folder / "demo" / "release.json").read_bytes() == paid_for


def test_the_demo_never_replaces_a_users_file(folder):
    (folder / "schema.toml").write_text("mine")
    assert command("demo", "-o", ".").status == 2
    assert (folder / "schema.toml").read_text() == "mine"


def test_run_writes_three_files_and_reports_the_spend(folder):
    outcome = command(*RUN, 2)
    assert outcome.status == 0
    assert sorted(os.listdir("out")) == ["release.json", "review.html", "synthetic.csv"]
    assert "epsilon 2 of a budget of 3" in outcome.stderr
    assert str(Ledger.default().path) in outcome.stderr
    assert "Measuring with noise" in outcome.stderr
    assert command("verify", "out/release.json").status == 0
    assert len(pd.read_csv("out/synthetic.csv")) == 50
    for name in ("release.json", "review.html"):
        assert "secret-name" not in (folder / "out" / name).read_text()
    keys = json.loads((folder / "out" / "release.json").read_text()).keys()
    assert keys == {"format_version", "method", "guarantee", "schema", "workload", "mechanisms"}


def test_run_reuses_a_release_only_when_everything_matches(folder, monkeypatch):
    command(*RUN, 1, "--method", "paper")
    made = (folder / "out" / "release.json").read_bytes()
    assert "reused" in command(*RUN, 1, "--method", "paper").stdout
    assert "different settings" in command(*RUN, 1).stderr
    assert "different settings" in command(*RUN, 0.5, "--method", "paper").stderr
    write_rows("secret-name.csv", clinic_table(ROWS, 0).slice(1).to_batches())
    assert "different data" in command(*RUN, 1, "--method", "paper").stderr
    (folder / "s.toml").write_text(SCHEMA.replace("[18, 30,", "[18, 25,"))
    assert "different schema" in command(*RUN, 1, "--method", "paper").stderr
    assert spent() == 1
    monkeypatch.setenv("CORTEC_HOME", str(folder / "elsewhere"))
    assert "does not know it" in command(*RUN, 1, "--method", "paper").stderr
    assert (folder / "out" / "release.json").read_bytes() == made


def test_one_seed_gives_the_same_bytes_and_two_releases_differ(folder):
    for name in ("a.json", "b.json"):
        command(*RELEASE, 1, "--method", "linked", "-o", name)
    assert (folder / "a.json").read_bytes() != (folder / "b.json").read_bytes()
    command("decode", "a.json", "-n", 200, "--seed", 7, "-o", "here.csv")
    command("decode", "a.json", "-n", 200, "--seed", 8, "-o", "other.csv")
    spawn("decode", "a.json", "-n", 200, "--seed", 7, "-o", "there.csv").communicate()
    here, there, other = ((folder / f"{x}.csv").read_bytes() for x in ("here", "there", "other"))
    assert here == there != other


def test_a_second_spend_past_the_budget_is_refused(folder):
    assert command(*RELEASE, 2, "-o", "a.json").status == 0
    refused = command(*RELEASE, 2, "-o", "b.json")
    assert refused.status == 2
    assert "would pass its budget of 3" in refused.stderr
    assert not (folder / "b.json").exists()
    assert "epsilon 2 of 3" in command("ledger").stdout


def test_a_process_killed_after_the_charge_leaves_the_spend_and_no_file():
    script = (
        "import os, signal; from cortec.privacy import noise; from cortec.cli.app import main;"
        "noise.noisy_counts = lambda *_: os.kill(os.getpid(), signal.SIGKILL); main()"
    )
    killed = subprocess.run([sys.executable, "-c", script, *map(str, RUN), "2"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert spent() == 2
    assert not os.path.exists("out")


@pytest.mark.parametrize("guess", [("--rows", 500), ("--outcome-rate", 0.3)])
def test_a_guess_for_the_forecast_is_refused_in_a_real_release(guess):
    job = ("release", "absent.csv", "--schema", "s.toml", "--epsilon", 2, "-o", "r.json")
    assert f"{guess[0]} goes with --dry-run" in command(*job, *guess).stderr


def test_a_dry_run_reads_no_data_and_spends_nothing():
    outcome = command("release", "absent.csv", "--schema", "s.toml", "--epsilon", 2, "--dry-run")
    assert outcome.status == 0
    assert "chosen links" in outcome.stdout
    assert not Ledger.default().path.exists()


@pytest.mark.parametrize("method", ["linked", "paper"])
def test_a_plan_shares_out_the_whole_budget_as_a_release_then_does(method):
    plan = cortec.plan(clinic_schema(), epsilon=8, rows=ROWS, method=method)
    assert sum(step.share for step in plan.steps) == pytest.approx(1)
    frame = clinic_table(ROWS, 0).to_pandas()
    release = cortec.release(frame, clinic_schema(), epsilon=8, method=method)
    rates = sum(m.epsilon for m in release.mechanisms if "level" in getattr(m, "purpose", ""))
    assert rates == pytest.approx(8 * plan.steps[-1].share, rel=0.1)


def rewrite(change):
    def apply(folder):
        path = folder / "secret-name.csv"
        path.write_text(change(path.read_text()))

    return apply


@pytest.mark.parametrize(
    ("damage", "arguments", "message"),
    [
        (lambda folder: (folder / "secret-name.csv").unlink(), [2], "secret-name.csv"),
        (lambda folder: (folder / "s.toml").unlink(), [2], "Cannot read the schema"),
        (rewrite(lambda text: text.replace("bmi", "weight")), [2], '"bmi"'),
        (rewrite(lambda text: text.replace("surgery", "roof", 1)), [2], '"roof"'),
        (rewrite(lambda text: text.splitlines()[0]), [2], "no rows"),
        (lambda folder: (folder / "out").write_text(""), [2], "Cannot write"),
        *((None, [epsilon], "epsilon must be") for epsilon in (0, -1, "nan", "inf")),
        (None, [2, "-n", 0], "number of rows"),
        (None, [2, "--delta", 0.5], "delta must"),
        (None, [2, "--alpha", 0.3], "belong to method paper"),
    ],
)
def test_bad_input_gives_one_message_before_anything_is_spent(folder, damage, arguments, message):
    if damage:
        damage(folder)
    outcome = command(*RUN, *arguments)
    assert outcome.status == 2
    assert outcome.stderr.count("Error:") == 1
    assert message in outcome.stderr
    assert spent() == 0
    assert not (folder / "out").is_dir()
    assert not list(folder.glob(".*"))


def test_an_existing_release_stops_a_spend_and_cannot_be_decoded_over(folder):
    command(*RELEASE, 1, "-o", "a.json")
    made = (folder / "a.json").read_bytes()
    assert "never overwritten" in command(*RELEASE, 1, "-o", "a.json").stderr
    assert command("decode", "a.json", "-o", "a.json").status == 2
    assert (spent(), (folder / "a.json").read_bytes()) == (1, made)
    assert command("check", "secret-name.csv", "--schema", "a.json").status == 0


def test_where_takes_names_and_values_that_hold_its_sign():
    table = pd.DataFrame({"a=b": ["x=1", "y", None] * 300, "c": ["<=5", "6"] * 450})
    schema = cortec.init(table, public=True).schema
    release = cortec.release(table, schema, epsilon=100, output="r.json")
    command("decode", "r.json", "--where", "a=b=x=1", "--where", "c=<=5", "-n", 9, "-o", "w.csv")
    assert pd.read_csv("w.csv").to_numpy().tolist() == [["x=1", "<=5"]] * 9
    rows = cortec.decode(release, 9, where={"a=b": None, "c": pd.Series([6]).iloc[0]})
    assert rows["a=b"].isna().all()
    assert set(rows["c"]) == {"6"}


def test_python_names_an_argument_of_the_wrong_kind():
    with pytest.raises(cortec.CortecError, match="a DataFrame as a schema"):
        cortec.check("s.toml", pd.DataFrame())
    with pytest.raises(cortec.CortecError, match="a Schema as a release"):
        cortec.decode(clinic_schema())
    with pytest.raises(cortec.CortecError, match="maps columns to values"):
        cortec.decode("r.json", where="sex=female")


def test_no_output_replaces_a_release_or_a_pipe(folder):
    command(*RELEASE, 1, "-o", "a.json")
    made = (folder / "a.json").read_bytes()
    (folder / "b.json").write_bytes(made)
    assert "never overwritten" in command("review", "b.json", "-o", "a.json").stderr
    assert (folder / "a.json").read_bytes() == made
    os.mkfifo("pipe.csv")
    assert "a pipe" in command("decode", "a.json", "-o", "pipe.csv").stderr


def test_the_floor_may_be_a_numpy_integer():
    floor = pd.Series([100]).iloc[0]
    cortec.release("secret-name.csv", "s.toml", epsilon=1, floor=floor, output="r.json")
    assert cortec.verify("r.json")
