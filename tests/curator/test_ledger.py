import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from unittest import mock

import pandas as pd
import pytest

import cortec
from cortec import CortecError
from cortec.curator.ledger import Ledger, Payer
from cortec.privacy.budget import Budget


def charge(epsilon, delta=0.0, account="a", **caps):
    Ledger.default().charge(Payer(account, **caps), Budget.of(epsilon, delta), "release")


def test_spends_add_exactly_up_to_the_cap():
    for _ in range(3):
        charge(0.1, budget=0.3)
    with pytest.raises(CortecError, match=r"would pass its budget of 0\.3"):
        charge(1e-6, budget=0.3)
    charge(5, account="other people")
    assert [(a.name, a.epsilon, len(a.spends)) for a in cortec.ledger()] == [
        ("a", 0.3, 3),
        ("other people", 5, 1),
    ]


def test_deltas_add_and_have_their_own_cap():
    charge(1, 1e-9, delta_budget=1.5e-9)
    charge(1)
    with pytest.raises(CortecError, match="delta_budget"):
        charge(1, 1e-9)


def test_the_cap_stays_when_a_schema_drops_it_and_cannot_be_raised_silently():
    charge(2, budget=3)
    with pytest.raises(CortecError, match="would pass"):
        charge(2)
    with pytest.raises(CortecError, match="cortec ledger --account"):
        charge(0.5, budget=10)
    assert cortec.ledger("a", budget=10)[0].budget == 10
    charge(2, budget=10)


def test_of_processes_that_spend_at_once_only_those_within_the_cap_pass():
    # Each dawdles between reading the total and writing, which is where a race would be.
    script = """
import sys, time
from cortec.curator import ledger
from cortec.privacy.budget import Budget
spent = ledger._spent
ledger._spent = lambda *given: (spent(*given), time.sleep(0.3))[0]
print(flush=True)
sys.stdin.read()
ledger.Ledger.default().charge(ledger.Payer("a", 3), Budget.of(2), "release")
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    racers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    refused = [b"would pass its budget" in racer.stderr.read() for racer in racers]
    assert sorted(refused) == [False, True, True]
    assert sorted(racer.wait() for racer in racers) == [0, 1, 1]
    assert cortec.ledger("a")[0].epsilon == 2


def test_only_its_owner_can_read_the_ledger():
    charge(1)
    assert Ledger.default().path.stat().st_mode & 0o077 == 0


def test_a_newer_or_damaged_ledger_stops_a_spend():
    charge(1)
    path = Ledger.default().path
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(CortecError, match="Upgrade cortec"):
        charge(1)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(CortecError, match="Cannot use the ledger"):
        charge(1)


def test_a_schema_can_lower_the_cap_but_not_unnoticed(caplog):
    charge(1, budget=5)
    assert "lowers the cap" not in caplog.text
    charge(1, budget=4)
    assert "lowers the cap" in caplog.text
    assert cortec.ledger("a")[0].budget == 4


def test_a_ledger_cut_at_any_kind_of_length_stops_a_spend_and_is_left_as_it_is():
    for _ in range(3):
        charge(1, budget=3)
    path = Ledger.default().path
    whole = path.read_bytes()
    # In the header, and at, beside and between the ends of pages.
    near_pages = {
        end + by for end in range(0, len(whole) + 1, 4096) for by in (-2048, -300, -1, 0, 1)
    }
    for length in {16, 99, 100, *near_pages}.intersection(range(len(whole))):
        path.write_bytes(whole[:length])
        for use in (lambda: charge(1), cortec.ledger, lambda: cortec.ledger("a", budget=9)):
            with pytest.raises(CortecError, match=r"damaged.*restore it from a backup"):
                use()
        assert path.read_bytes() == whole[:length]


@pytest.mark.parametrize(
    "edit",
    [
        *(
            f"UPDATE spends SET epsilon = {amount} WHERE id = 1"
            for amount in ("-5", "0", "'abc'", "''", "'1/0'", "'1e999999999'", "x'31'")
        ),
        "UPDATE spends SET delta = '-1/10'",
        "UPDATE accounts SET budget = 'nan'",
        "DELETE FROM spends WHERE id = 1",
        "DELETE FROM accounts",
        "DROP TABLE spends",
    ],
)
def test_an_impossible_entry_stops_spends_on_every_account(edit):
    charge(1, budget=3)
    charge(1)
    with closing(sqlite3.connect(Ledger.default().path, isolation_level=None)) as db:
        db.execute(edit)
    with pytest.raises(CortecError, match="damaged"):
        charge(1, account="other people")


def test_a_refused_first_spend_leaves_a_sound_ledger():
    with pytest.raises(CortecError, match="would pass"):
        charge(2, budget=1)
    charge(1, budget=1)
    assert cortec.ledger("a")[0].epsilon == 1


@pytest.mark.parametrize("links", [True, False])
def test_whoever_creates_the_ledger_second_keeps_the_firsts_spend(links, monkeypatch):
    if not links:
        monkeypatch.setattr("os.link", mock.Mock(side_effect=PermissionError))
    charge(1)
    Ledger.default()._create()
    assert cortec.ledger("a")[0].epsilon == 1


WARDS = pd.DataFrame({"ward": ["north", "south"] * 500})


def discovered(name=None, **privacy):
    keys = tomllib.loads(cortec.init(WARDS, epsilon=2, delta=1e-9).text)
    keys["privacy"] |= privacy
    return keys | ({"name": name} if name else {})


@pytest.mark.parametrize("moved", [{"account": "trust"}, {"name": "renamed"}])
def test_discovery_counts_against_the_cap_of_the_account_that_releases(moved):
    with pytest.raises(CortecError, match=r"has spent epsilon 2.*would pass its budget of 1"):
        cortec.release(WARDS, discovered(budget=1, **moved), epsilon=1)


@pytest.mark.parametrize("moved", [{}, {"account": "trust"}, {"name": "renamed"}])
def test_discovery_counts_once(moved):
    keys = discovered(budget=4, **moved)
    for _ in range(2):
        cortec.release(WARDS, keys, epsilon=1)
    assert cortec.ledger(moved.get("account", keys["name"]))[0].epsilon == 4


def test_each_of_two_discoveries_counts():
    for _ in range(2):
        cortec.release(WARDS, discovered(account="trust"), epsilon=1)
    assert cortec.ledger("trust")[0].epsilon == 6


def test_a_name_that_is_changed_back_does_not_count_discovery_again():
    keys = discovered(account="trust")
    for name in ("renamed", keys["name"]):
        cortec.release(WARDS, keys | {"name": name}, epsilon=1)
    assert cortec.ledger("trust")[0].epsilon == 4


def test_another_account_that_spent_on_the_same_rows_is_named(caplog):
    ward = {"type": "category", "values": ["north", "south"]}
    keys = {"privacy": {"max_rows_per_person": 1, "budget": 1}, "columns": {"ward": ward}}
    cortec.release(WARDS, keys | {"name": "first"}, epsilon=1)
    cortec.release(WARDS[3:], keys | {"name": "others"}, epsilon=1)
    assert "same rows" not in caplog.text
    cortec.release(WARDS, keys | {"name": "second"}, epsilon=0.5)
    assert 'Account "first" has spent on the very same rows' in caplog.text
