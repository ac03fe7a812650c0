import json
import threading
from pathlib import Path

import numpy as np
import pytest

from benchmarks.llm_server import completion, obedient, obeying, serving
from cortec.api.decode import decode as decode_in_python
from cortec.decode.llm.settings import LanguageModel
from cortec.errors import CortecError
from cortec.schema.model import Schema
from cortec.tables.code.rows import read_rows
from tests.command import cortec
from tests.decode.llm.wards import (
    DOCUMENT,
    REAL,
    SCHEMA,
    assert_correct,
    assert_refused,
    decode,
    distance,
    release_file,
    valid_rows,
)


def writing(change):
    """A server that obeys, and then changes its rows."""
    return serving(lambda asked: completion(json.dumps(change(obeying(asked)))))


@pytest.mark.parametrize("method", ["paper", "linked"])
def test_a_server_that_obeys_the_prompt_gives_the_released_counts(method, request):
    with serving() as server:
        outcome = decode(request.getfixturevalue(method), server, n=200)
    assert distance(valid_rows(outcome, 200)) < 0.008  # a random sample has 0.035
    assert "Rows: 600 accepted" in outcome.stderr
    assert "Warning" not in outcome.stderr


def test_later_batches_make_up_for_what_earlier_replies_got_wrong(paper):
    def script(asked):
        wrong = {"dosage": None} if asked.index < 2 else {}
        return completion(json.dumps([row | wrong for row in obeying(asked)]))

    with serving(script) as server:
        outcome = decode(paper, server, "--no-select", "--concurrency", 1, n=400)
    assert abs((valid_rows(outcome, 400)[3] == 2).mean() - (REAL[3] == 2).mean()) < 0.02


def test_calls_overlap_up_to_the_concurrency(paper):
    together = threading.Barrier(6, timeout=60)

    def script(asked):
        if asked.index < 6:
            together.wait()
        return obedient(asked)

    with serving(script) as server:
        assert_correct(decode(paper, server, "--concurrency", 6, "--batch-rows", 10))
    assert not together.broken


def test_a_class_that_the_model_never_writes_fails_the_coverage_guard(paper):
    with writing(lambda rows: [row for row in rows if row["returned"] != "came back"]) as server:
        outcome = decode(paper, server)
    assert_refused(outcome, 'class "came back" in cohort "era = ', "has 0 of", "--top-up")
    assert Path("rows.csv.journal").exists()


def test_topping_up_fills_only_the_gaps_and_reports_its_share(paper):
    with writing(lambda rows: [row for row in rows if row["returned"] != "came back"]) as server:
        outcome = decode(paper, server, "--top-up", n=100)
    added = int(valid_rows(outcome, 100)[4].sum())
    assert abs(added - 100 * REAL[4].mean()) <= 2
    assert f"{added} of the 100 rows ({added}.0%) were topped up" in outcome.stderr


@pytest.mark.parametrize("flags", [(), ("--no-select",)])
def test_topping_up_an_empty_pool_still_gives_n_rows(paper, flags):
    with writing(lambda rows: []) as server:
        outcome = decode(paper, server, "--top-up", *flags, n=3)
    valid_rows(outcome, 3)
    assert "(100.0%) were topped up" in outcome.stderr


def test_a_capped_run_that_covers_every_cohort_goes_on_with_a_warning(paper):
    with serving() as server:
        outcome = decode(paper, server, "--max-calls", 8, n=100)
    assert_correct(outcome, 100)
    assert "of a pool of 300 rows" in outcome.stderr


def test_rows_outside_the_wanted_group_are_rejected(linked):
    with writing(lambda rows: [rows[0] | {"unit": "surgical"}, *rows]) as server:
        outcome = decode(linked, server, "--where", "unit=cardiac")
    assert (valid_rows(outcome)[2] == 1).all()
    assert f"{len(server.requests)} outside --where" in outcome.stderr


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("paper", None),
        ("paper", "grade"),
        ("paper", "dosage"),
        pytest.param("linked", None, marks=pytest.mark.slow),
        pytest.param("linked", "grade", marks=pytest.mark.slow),
    ],
)
def test_releases_with_no_target_or_many_classes_decode(method, target):
    grade = {"type": "category", "values": [f"g{i}" for i in range(40)]}
    columns = DOCUMENT["columns"] | {"grade": grade}
    schema = Schema.from_dict(DOCUMENT | {"columns": columns, "target": target})
    real = np.vstack([REAL, np.arange(REAL.shape[1]) % 40]).astype(np.uint8)
    with serving() as server:
        outcome = decode(release_file(".", method, schema, real), server, "--anonymise", n=80)
    assert outcome.status == 0, outcome.stderr
    codes = read_rows("rows.csv", schema).codes
    assert distance(codes[:-1]) < 0.04
    assert len(set(codes[-1])) > 35


def test_the_summary_gives_tokens_rejections_and_cost(paper):
    def script(asked):
        rows = [*obeying(asked), {"years": 20}]
        usage = {"prompt_tokens": 500, "completion_tokens": 100, "total_tokens": 700}
        return completion(json.dumps(rows), usage=usage)

    with serving(script) as server:
        said = decode(paper, server, "--input-price", 2, "--output-price", 10).stderr
    calls = len(server.requests)
    assert f"Tokens: {500 * calls:,} in, {200 * calls:,} out" in said
    assert f"Cost: {0.003 * calls:.4f}, or {0.075 * calls:.4f} per 1,000 rows" in said
    assert f"({calls} malformed" in said


def test_a_dry_run_prints_the_first_prompt_and_calls_nothing(linked):
    with serving() as server:
        printed = decode(linked, server, "--dry-run").stdout
        assert not server.requests
        assert not list(Path().iterdir())
        decode(linked, server, "--concurrency", 1)
    assert all(turn["content"] in printed for turn in server.requests[0].body["messages"])
    planned = int(printed.partition("Calls: ")[2].split()[0])
    assert planned <= len(server.requests) <= planned + 2


def test_extra_fields_are_sent_and_replace_the_decoders_own(paper):
    with serving() as server:
        decode(paper, server, "--extra-body", '{"top_k": 5, "max_tokens": null}')
    assert server.requests[0].body.keys() == {"model", "messages", "response_format", "top_k"}


def test_python_gets_a_frame_and_resumes_without_an_output_file(paper):
    with serving() as server:
        with pytest.raises(CortecError, match="cap of 1"):
            decode_in_python(paper, 40, decoder=LanguageModel(server.url, "m", max_calls=1))
        frame = decode_in_python(paper, 40, decoder=LanguageModel(server.url, "m"))
    assert frame.shape == (40, len(SCHEMA.columns))
    assert [asked.document["batch"] for asked in server.requests[1:]].count(
        server.requests[0].document["batch"]
    ) == 0
    assert not list(Path("cache").iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--base-url", "localhost:8000"), "whole address"),
        (("--base-url", "http://127.0.0.1:port/v1"), "whole address"),
        (("--model", " "), "--model"),
        (("--concurrency", 0), "--concurrency must be"),
        (("--pool-factor", "nan"), "--pool-factor must be"),
        (("--input-price", 1), "--output-price"),
        (("--extra-body", "{'a': 1}"), "not JSON"),
        (("--extra-body", "[1]"), "JSON object"),
        (("--extra-body", '{"stream": true}'), '"stream"'),
        (("--journal", "rows.csv"), "also the output"),
        (("--pool", "pool.csv"), "Choose one"),
        (("-n", 10**7), "limit"),
    ],
)
def test_bad_settings_are_refused_before_any_call(paper, flags, message):
    with serving() as server:
        assert_refused(decode(paper, server, *flags), message)
    assert not server.requests


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--decoder", "llm", "--model", "m"), "no default server"),
        (("--model", "m"), "--model needs --decoder llm"),
        (("--anonymise",), "--anonymise needs --decoder llm"),
        (("--dry-run",), "needs --decoder llm"),
        (("--top-up",), "--pool"),
        (("--columns", "years"), "need --pool"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(paper, flags, message):
    assert_refused(cortec("decode", paper, "-o", "rows.csv", *flags), message)
