"""Whatever a server does, a run ends in correct rows or in one clear message."""

import json
import threading
import time

import pytest

from benchmarks.llm_server import Answer, completion, obedient, obeying, serving
from tests.decode.llm.wards import assert_correct, assert_refused, decode, valid_rows


def whole(asked):
    return json.dumps({"rows": obeying(asked)})


def error(status, message, **headers):
    return lambda asked: Answer({"error": {"message": message}}, status, headers)


def cut_mid_row(asked):
    return completion(whole(asked)[: len(whole(asked)) // 2 - 9], finish="length")


def outside_the_domain(asked):
    return completion(json.dumps([row | {"years": 140} for row in obeying(asked)]))


def forbidden(asked):
    rows = [row | {"gender": "gentleman", "unit": "maternity"} for row in obeying(asked)]
    return completion(json.dumps(rows))


def one_row_repeated(asked):
    row = {"years": 30, "gender": "woman", "unit": "surgical", "dosage": 5, "returned": "came back"}
    return completion(json.dumps([row] * 25))


def only_thought(asked):
    return completion(None, finish="length", reasoning_content="First, count the rows.")


def chat(asked):
    return completion("Happy to help! What would you like to know about {tables}?")


OVERFLOW = error(400, "request (6423 tokens) exceeds the available context size (2048 tokens)")
FAULTS = {
    "429": (error(429, "slow down", **{"Retry-After": "0.01"}), "HTTP 429"),
    "500": (error(500, "out of memory"), 'HTTP 500: "{"error": {"message": "out of memory'),
    "dropped": (lambda asked: None, "drops the connection"),
    "dropped mid-body": (lambda a: Answer(b"{", 200, {"Content-Length": 99}), "drops the conn"),
    "empty after thought": (only_thought, "empty"),
    "no choices": (lambda asked: Answer({"choices": []}), "empty"),
    "outside the domain": (outside_the_domain, "were outside the domain"),
    "forbidden": (forbidden, "were forbidden"),
    "one row repeated": (one_row_repeated, "were repeated"),
    "overflow": (OVERFLOW, "Even one row overflows"),
    "declined": (lambda asked: completion(None, refusal="Not that."), 'answer: "Not that."'),
    "chat": (chat, 'held no row: "Happy to help!'),
}


@pytest.mark.parametrize(
    "fault", [cut_mid_row, *(f for f, _ in FAULTS.values())], ids=["cut", *FAULTS]
)
def test_a_passing_fault_still_ends_in_correct_rows(paper, fault):
    with serving(lambda asked: (fault if asked.index < 2 else obedient)(asked)) as server:
        assert_correct(decode(paper, server))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        *FAULTS.values(),
        (error(401, "no"), "Set CORTEC_API_KEY"),
        (error(404, "no such model"), "Check --model"),
        (error(400, "never"), "Check --model and --extra-body"),
        (lambda asked: Answer(b"<html>\x1b[2J"), r'chat completion: "<html>\x1b[2J'),
        (lambda asked: Answer([{"error": {"message": "listed"}}], 400), "listed"),
    ],
    ids=[*FAULTS, "401", "404", "400", "web page", "error in a list"],
)
def test_a_lasting_fault_ends_in_one_clear_message(paper, fault, message):
    with serving(fault) as server:
        assert_refused(decode(paper, server), message)


def test_a_server_that_only_chats_is_given_up_in_under_200_calls(paper):
    with serving(chat) as server:
        assert_refused(decode(paper, server, "--concurrency", 64, n=5_000), "nothing usable")
    assert len(server.requests) < 100


def test_a_server_that_is_not_running_is_named(paper):
    with serving() as server:
        pass
    assert_refused(decode(paper, server), server.url, "cannot be reached")


@pytest.mark.parametrize(
    "busy",
    [
        Answer({}, 429, {"Retry-After": "0.25"}),
        Answer([{"error": {"details": [{"retryDelay": "0.25s"}]}}], 429),
    ],
    ids=["in the header", "in the body"],
)
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(paper, busy):
    times = []

    def script(asked):
        times.append(time.monotonic())
        return obedient(asked) if asked.index else busy

    with serving(script) as server:
        assert_correct(decode(paper, server, "--concurrency", 1))
    assert times[1] - times[0] >= 0.25


def test_a_server_that_never_answers_times_out(paper):
    over = threading.Event()
    with serving(lambda asked: over.wait() and None) as server:
        outcome = decode(paper, server, "--timeout", 0.05)
        over.set()
    assert_refused(outcome, "Raise --timeout")


def test_a_call_that_times_out_is_tried_again(paper):
    over = threading.Event()
    with serving(lambda asked: obedient(asked) if asked.index else over.wait() and None) as server:
        outcome = decode(paper, server, "--timeout", 1)
        over.set()
    assert_correct(outcome)


def test_fenced_and_chatty_output_is_read(paper):
    def script(asked):
        return completion(f'Sure! Here are "your" rows:\n```json\n{whole(asked)}\n```\nEnjoy {{}}')

    with serving(script) as server:
        assert_correct(decode(paper, server))


def test_content_in_parts_is_read(paper):
    def script(asked):
        return completion([{"type": "thinking"}, {"type": "text", "text": whole(asked)}])

    with serving(script) as server:
        assert_correct(decode(paper, server))


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": None, "completion_tokens": None}])
def test_null_usage_is_estimated_and_said_to_be(paper, usage):
    with serving(lambda asked: completion(whole(asked), usage=usage)) as server:
        outcome = decode(paper, server)
    assert_correct(outcome)
    assert "Tokens: about " in outcome.stderr


def test_batches_shrink_when_replies_are_cut(paper):
    def script(asked):
        text = whole(asked)
        return completion(text[:900], finish="length" if len(text) > 900 else "stop")

    with serving(script) as server:
        outcome = decode(paper, server, "--concurrency", 1)
    assert_correct(outcome)
    assert server.requests[1].size < 13
    assert "cut short" in outcome.stderr


def test_batches_shrink_until_the_prompt_no_longer_overflows(paper):
    with serving(lambda asked: (OVERFLOW if asked.size > 7 else obedient)(asked)) as server:
        assert_correct(decode(paper, server))


@pytest.mark.parametrize("stated", [{"max_model_len": 1_000}, {"meta": {"n_ctx": 1_000}}])
def test_batches_fit_the_context_that_the_server_states(paper, stated):
    with serving(models=[{"id": "other"}, {"id": "scripted", **stated}]) as server:
        assert_correct(decode(paper, server))
    assert all(asked.size < 15 and asked.body["max_tokens"] < 700 for asked in server.requests)


def test_a_server_that_lists_its_models_as_ollama_does_is_taken_to_have_4096_tokens(paper):
    with serving(models=[{"id": "scripted:latest", "owned_by": "library"}]) as server:
        assert_correct(decode(paper, server, "--batch-rows", 200))
    assert all(asked.body["max_tokens"] < 4_096 for asked in server.requests)


def test_batches_shrink_when_the_token_count_shows_a_silent_cut(paper, tmp_path):
    wordy = tmp_path / "wordy.json"
    wordy.write_text(paper.read_text().replace("Invented stays", "1 2 " * 1_000))

    def script(asked):
        return completion(whole(asked), usage={"prompt_tokens": 1_024 if asked.size > 12 else None})

    with serving(script) as server:
        outcome = decode(wordy, server)
    assert_correct(outcome)
    assert "read only part of a prompt. Asking for 12 rows" in outcome.stderr


def test_a_context_too_small_for_one_row_is_refused_before_any_call(paper):
    with serving() as server:
        assert_refused(decode(paper, server, "--context", 200), "even one row")
    assert not server.requests


def test_a_model_that_thinks_its_reply_away_is_asked_not_to(paper):
    def script(asked):
        if "chat_template_kwargs" in asked.body:
            return error(400, 'Unknown name "chat_template_kwargs"')(asked)
        return (obedient if asked.body.get("reasoning_effort") == "none" else only_thought)(asked)

    with serving(script) as server:
        assert_correct(decode(paper, server))
    assert "response_format" in server.requests[-1].body


@pytest.mark.parametrize(
    ("field", "complaint", "kept"),
    [
        ("response_format", "Invalid argument.", "max_tokens"),
        ("max_tokens", "'max_tokens' is not supported.", "response_format"),
    ],
)
def test_only_the_field_that_a_server_refuses_is_given_up(paper, field, complaint, kept):
    refusal = error(400, complaint)
    with serving(lambda asked: (refusal if field in asked.body else obedient)(asked)) as server:
        assert_correct(decode(paper, server))
    assert kept in server.requests[-1].body


@pytest.mark.parametrize(
    "complaint",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 3000. This model's maximum context "
        "length is 4096 tokens and your request has 1200 input tokens (3000 > 4096 - 1200).",
        "This model's maximum context length is 4096 tokens. However, you requested 4200 tokens "
        "(1200 in the messages, 3000 in the completion).",
        "This model's maximum context length is 4096 tokens. However, you requested 3000 output "
        "tokens and your prompt contains at least 1200 input tokens.",
    ],
)
def test_a_limit_that_overflows_is_lifted_and_only_a_long_prompt_shrinks_the_batch(
    paper, complaint
):
    def script(asked):
        limited = asked.body.keys() & {"max_tokens", "max_completion_tokens"}
        return (error(400, complaint) if limited or asked.size > 12 else obedient)(asked)

    with serving(script) as server:
        assert_correct(decode(paper, server, "--concurrency", 1))
    assert [asked.size for asked in server.requests[:3]] == [25, 25, 12]


def test_a_model_that_takes_only_max_completion_tokens_still_gets_a_limit(paper):
    refusal = error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    with serving(lambda a: (refusal if "max_tokens" in a.body else obedient)(a)) as server:
        assert_correct(decode(paper, server))
    assert server.requests[-1].body["max_completion_tokens"] > 256


def test_a_limit_under_either_name_replaces_the_decoders_own(paper):
    with serving() as server:
        assert_correct(decode(paper, server, "--extra-body", '{"max_completion_tokens": 9000}'))
    assert not any("max_tokens" in asked.body for asked in server.requests)


def test_the_cap_on_calls_counts_retries_too(paper):
    with serving(error(500, "down")) as server:
        assert_refused(decode(paper, server, "--max-calls", 7), "cap of 7 calls")
    assert len(server.requests) == 7


def test_a_model_that_trickles_rows_meets_the_default_cap(paper):
    with serving(lambda asked: completion(json.dumps(obeying(asked)[:1]))) as server:
        outcome = decode(paper, server, n=100)
    assert_refused(outcome, "cap of")
    assert len(server.requests) < 100


def test_a_model_that_ignores_the_counts_is_warned_of(paper):
    def script(asked):
        return completion(json.dumps([row | {"unit": "cardiac"} for row in obeying(asked)]))

    with serving(script) as server:
        outcome = decode(paper, server, "--top-up")
    valid_rows(outcome)
    assert 'poorly, most of all in column "unit"' in outcome.stderr
