"""The command as a process: pipes, signals and caps."""

import os
import resource
import subprocess
import sys
import time

import numba
import pytest

import cortec
from cortec.api.clinic import SCHEMA, clinic_table
from cortec.compiled import compiled
from cortec.tables.write.rows import write_rows
from tests.command import spawn

JOB = ("t.csv", "--schema", "s.toml", "--epsilon", 1)
linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's devices and caps")


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("t.csv", clinic_table(500, 0).to_batches())
    (tmp_path / "s.toml").write_text(SCHEMA)


def test_a_closed_pipe_loses_no_release_and_is_no_failed_verdict():
    with spawn("release", *JOB, "-o", "r.json") as process:
        process.stdout.close()
        process.stderr.close()
    assert process.returncode == 0
    assert cortec.verify("r.json").valid


@linux
def test_a_full_disk_under_standard_output_gives_one_message():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "cortec", "ledger"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "standard output" in done.stderr


def test_text_that_the_output_cannot_encode_is_spelt_out():
    with spawn("ledger", env=os.environ | {"PYTHONIOENCODING": "ascii", "CORTEC_HOME": "é"}) as p:
        assert "\\xe9" in p.communicate()[0]


def test_a_terminated_process_removes_its_draft(tmp_path):
    cortec.release("t.csv", "s.toml", epsilon=1, output="r.json")
    with spawn("decode", "r.json", "-n", 10**9, "-o", "out/rows.csv") as process:
        while process.poll() is None and not any(f.stat().st_size for f in tmp_path.glob("out/.*")):
            time.sleep(0.02)
        process.terminate()
    assert (process.returncode, os.listdir("out")) == (143, [])


@linux
def test_the_whole_job_runs_under_a_cap_on_addresses():
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (3 * 2**29, 3 * 2**29))

    with spawn("run", *JOB, "-o", "out", preexec_fn=cap) as process:
        assert "synthetic.csv" in process.communicate()[0]


def test_a_loop_compiles_where_its_code_cannot_be_kept(monkeypatch):
    def refuse(self):
        raise RuntimeError("cannot cache function: no locator available")

    monkeypatch.setattr(numba.core.dispatcher.Dispatcher, "enable_caching", refuse)
    assert compiled(lambda x: x + 1)(1) == 2
