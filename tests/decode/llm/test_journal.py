import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.llm_server import Answer, completion, obedient, serving
from cortec.decode.llm.journal import open_journal
from tests.command import spawn
from tests.decode.llm.wards import arguments, assert_correct, assert_refused, decode

JOURNAL = Path("rows.csv.journal")


def interrupt(release):
    with serving() as server:
        assert_refused(decode(release, server, "--max-calls", 1), "cap of 1")
    assert JOURNAL.exists()


def test_killed_halfway_and_run_again_it_repeats_no_finished_call(paper):
    finished, stuck, over = 8, threading.Event(), threading.Event()

    def script(asked):
        if asked.index < finished:
            return obedient(asked)
        # All four places wait here only once every earlier reply has been taken in.
        if asked.index == finished + 3:
            stuck.set()
        over.wait()
        return None

    flags = ("--batch-rows", 8)
    with serving(script) as first, spawn(*arguments(paper, first.url, *flags)) as process:
        reached = stuck.wait(120)
        process.kill()
        process.wait()
        over.set()
    assert reached
    assert not Path("rows.csv").exists()
    with serving() as second:
        outcome = decode(paper, second, *flags)
    assert_correct(outcome)
    assert f"Carrying on from {finished} calls" in outcome.stderr
    done = first.requests[:finished]
    assert not [asked for asked in second.requests if asked.body in [old.body for old in done]]
    assert sum(asked.size for asked in done + second.requests) == 3 * 40 + rejected(outcome)


def rejected(outcome):
    return int(outcome.stderr.partition(" accepted, ")[2].split()[0])


def test_calls_in_flight_at_a_failure_are_kept(paper):
    refused = threading.Event()

    def script(asked):
        if asked.index == 3:
            refused.set()
            return Answer({}, 401)
        refused.wait()
        return obedient(asked) if asked.index < 3 else Answer({}, 401)

    with serving(script) as server:
        outcome = decode(paper, server)
    assert_refused(outcome, "401")
    assert "Calls: 3" in outcome.stderr
    assert f"kept in {JOURNAL}" in outcome.stderr


@pytest.mark.parametrize(
    "change",
    [
        ("--model", "another"),
        ("--anonymise",),
        ("-n", 41),
        ("--seed", 2),
        ("--pool-factor", 2),
        ("--where", "gender=woman"),
        ("--extra-body", '{"temperature": 0}'),
    ],
    ids=lambda change: change[0],
)
def test_a_journal_is_not_reused_under_other_settings(paper, change):
    interrupt(paper)
    before = JOURNAL.read_bytes()
    with serving() as server:
        assert_refused(decode(paper, server, *change), "other settings")
    assert not server.requests
    assert JOURNAL.read_bytes() == before


def test_a_journal_is_not_reused_for_another_release(paper):
    interrupt(paper)
    Path("other.json").write_text(paper.read_text().replace("Invented stays", "Other stays"))
    with serving() as server:
        assert_refused(decode("other.json", server), "another release")


def test_a_run_that_gained_no_row_does_not_block_the_next(paper):
    with serving(lambda asked: completion("Hello!")) as server:
        assert_refused(decode(paper, server, "--model", "wrong"))
    with serving() as server:
        assert_correct(decode(paper, server))


def test_a_named_journal_gives_the_same_rows_again_without_a_call(paper):
    with serving() as server:
        decode(paper, server, "--journal", "kept")
        rows, calls = Path("rows.csv").read_text(), len(server.requests)
        assert decode(paper, server, "--journal", "kept").status == 0
    assert (Path("rows.csv").read_text(), len(server.requests)) == (rows, calls)


def test_two_runs_cannot_share_a_journal(paper):
    with open_journal(JOURNAL, "first"), serving() as server:
        assert_refused(decode(paper, server), "Another run")


def test_a_file_that_is_no_journal_is_left_as_it_is(paper):
    with closing(sqlite3.connect("other.db")) as database:
        database.execute("CREATE TABLE calls (run, call)")
    for path, cause in ((paper, "is a release"), (Path("other.db"), "not a journal")):
        before = path.read_bytes()
        with serving() as server:
            assert_refused(decode(paper, server, "--journal", path), cause)
        assert path.read_bytes() == before


@pytest.mark.parametrize("edit", ['"rows":[[9,9,9,9,9],', '"rows":[[0],', '"rows":'])
def test_a_damaged_journal_is_refused(paper, edit):
    interrupt(paper)
    with closing(sqlite3.connect(JOURNAL)) as database, database:
        database.execute("""UPDATE calls SET call = replace(call, '"rows":[', ?)""", (edit,))
    with serving() as server:
        assert_refused(decode(paper, server), "damaged")
