"""A scripted stand-in for a model's server, on loopback, for the benchmarks and the tests.

It imports nothing from cortec, so all that it knows of a table comes from the prompt.
"""

import json
import random
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Asked:
    index: int
    """How many completions were asked for before this one."""
    path: str
    headers: dict
    body: dict

    @property
    def document(self):
        return json.loads(self.body["messages"][-1]["content"])

    @property
    def size(self):
        return sum(block["rows"] for block in self.document["blocks"])


@dataclass(frozen=True)
class Answer:
    body: object
    """Bytes are sent as they are, and anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, *, finish="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    return Answer({"choices": [{**choice, "finish_reason": finish}], "usage": usage})


def obedient(asked):
    return completion(json.dumps({"rows": obeying(asked)}))


def guessing(asked):
    """Ignores the counts, and picks each value at random among those that the reply may hold."""
    rows = asked.body["response_format"]["json_schema"]["schema"]["properties"]["rows"]
    cells = rows["items"]["properties"]
    guesses = [
        {column: random.choice(cell["enum"]) for column, cell in cells.items()}
        for _ in range(asked.size)
    ]
    return completion(json.dumps({"rows": guesses}))


def obeying(asked):
    """Rows that meet every count of single values, and of combinations as far as greed gets."""
    document = asked.document
    chance = random.Random(asked.body["messages"][-1]["content"])
    rows = []
    for block in document["blocks"]:
        stock = {column: Counter(counts) for column, counts in block["counts"].items()}
        tables = [_cells(table) for table in block.get("together", ())]
        for _ in range(block["rows"]):
            row = _row(stock, tables, document.get("impossible", ()), chance)
            rows.append({column: row[column] for column in document["columns"]})
    return rows


def _listed(values):
    return values if isinstance(values, list) else [values]


def _cells(table):
    columns = table["columns"]
    cells = [
        dict(zip(columns, map(_listed, values), strict=True))
        for *values, count in table["counts"]
        for _ in range(count)
    ]
    return set(columns), cells


def _row(stock, tables, impossible, chance):
    row = {}

    def options(column, values):
        return [v for v in values if (row[column] == v if column in row else stock[column][v])]

    def breaks(trial):
        return any(all(trial.get(c) in _listed(v) for c, v in r.items()) for r in impossible)

    def fill(column, values):
        if column not in row:
            values = [v for v in values if not breaks({**row, column: v})] or values
            (row[column],) = chance.choices(values, [stock[column][v] for v in values])
            stock[column][row[column]] -= 1

    waiting = list(tables)
    while waiting:
        _, cells = table = max(waiting, key=lambda table: len(table[0] & row.keys()))
        waiting.remove(table)
        if fitting := [c for c in cells if all(options(*entry) for entry in c.items())]:
            cells.remove(cell := chance.choice(fitting))
            for column, values in cell.items():
                fill(column, options(column, values))
    for column, values in stock.items():
        fill(column, options(column, values))
    return row


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = self.server.models
        self._send(Answer({"data": models}) if models else Answer({}, 404))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with self.server.lock:
            asked = Asked(len(self.server.requests), self.path, headers, body)
            self.server.requests.append(asked)
        if answer := self.server.script(asked):
            self._send(answer)

    def _send(self, answer):
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script, models):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.models = script, models
        self.requests, self.lock = [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


@contextmanager
def serving(script=obedient, models=None):
    """Run `script` on each request. It gives an Answer, or None to drop the connection."""
    with _Server(script, models) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
