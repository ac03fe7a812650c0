"""The whole path, through llama.cpp. The model is far too small for its rows to be realistic."""

import os

import pytest

from benchmarks.llm_llama import MODEL, NOT_INSTALLED, installed, llama
from cortec.schema.model import Schema
from cortec.tables.code.rows import read_rows
from tests.command import cortec
from tests.decode.llm.wards import DOCUMENT, REAL, arguments, assert_refused, release_file

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url():
    if not installed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NOT_INSTALLED)
    with llama(context=1_024) as address:
        yield address


def test_a_real_model_decodes_a_release_to_valid_rows(url):
    # Three columns and a few rows, because one thread writes only a row or so a second.
    columns = {name: DOCUMENT["columns"][name] for name in ("gender", "unit", "returned")}
    schema = Schema.from_dict(DOCUMENT | {"columns": columns, "bands": {}, "workload": {}})
    release = release_file(".", "linked", schema, REAL[[1, 2, 4]])
    flags = ("--model", MODEL, "--pool-factor", 2, "--concurrency", 1)
    sampling = '{"seed": 1, "temperature": 1.2}'
    outcome = cortec(*arguments(release, url, *flags, "--extra-body", sampling, n=6))
    print(outcome.stderr)
    assert outcome.status == 0
    gender, unit, _ = read_rows("rows.csv", schema).codes
    assert len(gender) == 6
    assert not ((gender == 1) & (unit == 2)).any()
    # The server kept to the reply's schema, reported its tokens, and stated its small context.
    for sign in ("malformed", "outside the domain", "Tokens: about", "overflowed"):
        assert sign not in outcome.stderr


def test_the_real_servers_overflow_is_recognised(paper, url, tmp_path):
    wordy = tmp_path / "wordy.json"
    wordy.write_text(paper.read_text().replace("Invented stays", "1 2 " * 1_000))
    assert_refused(cortec(*arguments(wordy, url, "--context", 50_000)), "Even one row overflows")
