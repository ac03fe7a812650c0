"""The key goes to the named server, and nowhere else."""

import json
import socket
from pathlib import Path

import pytest

from benchmarks.llm_server import Answer, completion, obedient, serving
from tests.command import cortec
from tests.decode.llm.wards import arguments, assert_correct, assert_refused, decode

KEY = "invented-7Qx2Lm9ZpW4k"


@pytest.fixture
def _key(monkeypatch):
    monkeypatch.setenv("CORTEC_API_KEY", f"{KEY}\n")


def test_another_vendors_settings_never_reach_the_server(paper, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "theirs é")
    headers = ("Authorization", "X-Api-Key", "User-Agent", "Accept-Encoding")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "\n".join(f"{name}: theirs" for name in headers))
    with serving() as server, serving() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("HTTP_PROXY", other.url)
        monkeypatch.delenv("NO_PROXY", raising=False)
        monkeypatch.delenv("no_proxy", raising=False)
        assert_correct(decode(paper, server))
    assert not other.requests
    for asked in server.requests:
        assert "theirs" not in json.dumps(asked.headers)
        assert "authorization" not in asked.headers


@pytest.mark.usefixtures("_key")
@pytest.mark.parametrize(
    "echo",
    [
        Answer({"error": f"Bad key {KEY[::-1]}"}, 401),
        Answer({"error": f"Bad header Bearer {KEY}"}, 500),
        Answer({"error": f"Bad key {KEY[:3]}***{KEY[-4:]}"}, 400),
        Answer(f"You sent {KEY}".encode()),
        completion(f"Your key is {KEY}."),
    ],
)
def test_a_key_that_the_server_repeats_is_neither_shown_nor_stored(paper, echo):
    with serving(lambda asked: echo if asked.index else obedient(asked)) as server:
        outcome = decode(paper, server)
    assert_refused(outcome)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    left = outcome.stderr + Path("rows.csv.journal").read_bytes().decode("latin-1")
    assert KEY[-4:] not in left
    assert KEY[::-1] not in left


@pytest.mark.usefixtures("_key")
def test_a_redirect_is_not_followed(paper):
    with serving() as other:
        moved = Answer({}, 307, {"Location": f"{other.url}/chat/completions"})
        with serving(lambda asked: moved) as server:
            assert_refused(decode(paper, server), "redirects")
    assert not other.requests


def test_a_connection_that_is_never_made_is_not_blamed_on_a_slow_model(paper):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"https://127.0.0.1:{mute.getsockname()[1]}/v1"
        outcome = cortec(*arguments(paper, address), "--timeout", 0.05)
    assert_refused(outcome, "accepts no connection")


def test_a_key_that_no_header_can_hold_is_refused_unseen(paper, monkeypatch):
    monkeypatch.setenv("CORTEC_API_KEY", f"é {KEY}")
    with serving() as server:
        outcome = decode(paper, server)
    assert_refused(outcome, "CORTEC_API_KEY")
    assert KEY not in outcome.stderr


@pytest.mark.parametrize("form", ["http://me:{key}@{place}", "http://{place}?key={key}"])
def test_a_key_in_the_address_is_refused_unseen(paper, form):
    with serving() as server:
        address = form.format(key=KEY, place=server.url.removeprefix("http://"))
        outcome = cortec(*arguments(paper, address))
    assert_refused(outcome, "CORTEC_API_KEY")
    assert KEY not in outcome.stderr


def test_a_query_in_the_address_follows_the_path(paper):
    with serving() as server:
        assert_correct(cortec(*arguments(paper, f"{server.url}?api-version=2024-10-21")))
    assert {one.path for one in server.requests} == {"/v1/chat/completions?api-version=2024-10-21"}
