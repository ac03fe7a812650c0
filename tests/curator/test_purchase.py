"""Whatever fails around a spend, it ends with one charge and one release."""

import errno
import json
import os
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import cortec
from cortec.api.clinic import SCHEMA, clinic_table
from cortec.curator import fresh, spend
from cortec.curator.gate import door
from cortec.curator.ledger import Ledger
from cortec.tables.write.rows import write_rows
from tests.command import cortec as command

JOB = ("t.csv", "--schema", "s.toml", "--method", "paper", "--epsilon", 2)
RELEASE = ("release", *JOB, "-o", "out/release.json")


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("t.csv", clinic_table(500, 0).to_batches())
    Path("s.toml").write_text(SCHEMA.replace("[privacy]", "[privacy]\nbudget = 3"))


def charges():
    return sum(len(account.spends) for account in cortec.ledger())


def kept():
    return list(Ledger.default().path.parent.glob("*.kept"))


def assert_one_charge_and_one_release():
    assert (charges(), kept()) == (1, [])
    assert cortec.verify("out/release.json").valid


@contextmanager
def before(owner, name, act):
    """Do `act` with the same arguments before each call of a function."""
    real = getattr(owner, name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *a, **k: (act(*a), real(*a, **k))[1])
        yield


def full_disk(folder="out"):
    def fail(path, *_):
        if path.parent.name == folder:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return before(Path, "write_text", fail)


def interrupt(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("job", [RELEASE, ("run", *JOB, "-n", 5, "-o", "out")])
def test_after_a_full_disk_the_same_command_delivers_even_at_the_cap(job):
    with full_disk():
        failed = command(*job)
    (copy,) = kept()
    assert failed.status == 2
    assert f"kept as {copy}" in failed.stderr
    assert copy.stat().st_mode & 0o077 == 0
    paid_for = copy.read_bytes()
    assert command(*job).status == 0
    assert Path("out/release.json").read_bytes() == paid_for
    assert_one_charge_and_one_release()


def test_a_kept_release_is_not_given_for_other_data_or_once_changed():
    with full_disk():
        command(*RELEASE)
    os.rename("t.csv", "first.csv")
    write_rows("t.csv", clinic_table(500, 1).to_batches())
    assert "would pass its budget" in command(*RELEASE).stderr
    os.replace("first.csv", "t.csv")
    kept()[0].write_text("{}")
    assert "has been changed" in command(*RELEASE).stderr
    assert not os.path.exists("out/release.json")


def test_a_kept_release_that_the_ledger_never_charged_for_is_not_free():
    with full_disk():
        command(*RELEASE)
    Ledger.default().path.unlink()
    assert command(*RELEASE).status == 0
    assert_one_charge_and_one_release()


def test_a_limit_on_file_size_is_found_before_the_charge():
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, usual[1]))
    try:
        with pytest.raises(cortec.CortecError, match=r"Cannot set aside.*No budget was spent"):
            cortec.release("t.csv", "s.toml", epsilon=2, output="out/release.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert command(*RELEASE).status == 0
    assert_one_charge_and_one_release()


def test_the_release_is_delivered_though_the_ledgers_disk_fails_after_the_charge():
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def refuse(*_):
        raise cortec.CortecError("The disk is full.")

    with before(os, "replace", fail), before(Ledger, "record_release", refuse):
        assert command(*RELEASE).status == 0
    assert_one_charge_and_one_release()


def test_two_runs_into_one_folder_share_one_release():
    def run(_):
        return cortec.run("t.csv", "s.toml", epsilon=1, method="paper", n=5, output="out").reused

    with before(spend, "make_release", lambda *_: time.sleep(0.5)), ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(run, range(2))) == [False, True]
    assert_one_charge_and_one_release()


def test_a_name_taken_during_the_spend_loses_nothing():
    with before(spend, "make_release", lambda *_: Path("r.json").write_text("mine")):
        assert "kept as" in command("release", *JOB, "-o", "r.json").stderr
    assert Path("r.json").read_text() == "mine"
    assert command(*RELEASE).status == 0
    assert_one_charge_and_one_release()


@pytest.mark.parametrize(
    ("moment", "spent"),
    [((door, "open_counter"), "no privacy budget"), ((spend, "make_release"), "epsilon 2")],
)
def test_ctrl_c_says_what_was_spent_and_loses_nothing(moment, spent):
    with before(*moment, interrupt):
        stopped = command(*RELEASE)
    assert stopped.status == 130
    assert stopped.stderr.endswith(f"This command spent {spent}.\n")
    assert command(*RELEASE).status == 0
    assert_one_charge_and_one_release()


def test_a_second_ctrl_c_stops_at_once_and_hides_no_spend():
    with before(spend, "make_release", lambda *_: (interrupt(), interrupt())):
        assert "This command spent epsilon 2" in command(*RELEASE).stderr
    assert (charges(), kept()) == (1, [])


def test_a_discovered_schema_is_kept_for_the_same_table_alone():
    init = ("init", "t.csv", "--epsilon", 1, "--delta", 1e-9, "--only", "sex", "-o")
    with full_disk():
        assert "kept as" in command(*init, "out/s.toml").stderr
    paid_for = kept()[0].read_bytes()
    write_rows("other.csv", clinic_table(500, 1).to_batches())
    command("init", "other.csv", "--name", "t", *init[2:], "other.toml")
    assert (charges(), len(kept())) == (2, 1)
    assert command(*init, "out/s.toml").status == 0
    assert (charges(), kept(), Path("out/s.toml").read_bytes()) == (2, [], paid_for)


def test_an_interrupted_fresh_bound_is_paid_for_once():
    command(*RELEASE)
    bound = ("bound", "out/release.json", "t.csv", "--data", "t.csv", "--epsilon", 1)
    with before(fresh, "fresh_level", interrupt):
        assert "This command spent epsilon 1" in command(*bound).stderr
    assert "fresh estimate at epsilon 1" in command(*bound).stdout
    assert (charges(), kept()) == (2, [])


def test_a_name_that_ends_in_a_slash_is_no_file():
    assert "name/ is a folder" in command("release", *JOB, "-o", "name/").stderr
    assert "name/ is a folder" in command("init", "t.csv", "-o", "name/").stderr
    assert (charges(), os.path.exists("name")) == (0, False)


def test_the_plan_and_the_ledger_print_as_json():
    plan = json.loads(command("release", *JOB, "--dry-run", "--json").stdout)
    assert sum(step["share"] for step in plan["steps"]) == pytest.approx(1)
    assert "goes with --dry-run" in command(*RELEASE, "--json").stderr
    assert json.loads(command("ledger", "--json").stdout) == {"accounts": []}
    command(*RELEASE)
    (account,) = json.loads(command("ledger", "--json").stdout)["accounts"]
    assert (account["budget"], account["spends"][0]["epsilon"]) == (3, 2)
