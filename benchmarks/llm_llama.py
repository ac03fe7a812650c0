"""Starting the real llama.cpp server that .ci/llama.sh installs, on loopback."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cortec-llama"
PROGRAM = CACHE / "server/bin/llama-server"
MODEL = "SmolLM2-135M-Instruct"
NOT_INSTALLED = "llama.cpp and its model are not installed. Run: bash .ci/llama.sh"


def installed(model=MODEL):
    return PROGRAM.exists() and (CACHE / f"{model}.gguf").exists()


@contextmanager
def llama(model=MODEL, context=4_096):
    """Yields the server's address. It has one thread and answers one call at a time."""
    if not installed(model):
        raise RuntimeError(f"{NOT_INSTALLED} PYTHON {model}")
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    command = [PROGRAM, "--model", CACHE / f"{model}.gguf", "--alias", model]
    command += ["--host", "127.0.0.1", "--port", port]
    command += ["--ctx-size", context, "--parallel", 1, "--threads", 1, "--no-webui"]
    # Rows repeat much of their text, so the server can guess ahead and check many tokens at once.
    command += ["--spec-type", "ngram-simple"]
    command += ["--spec-ngram-simple-size-n", 4, "--spec-ngram-simple-size-m", 16]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet) as server:
        try:
            deadline = time.monotonic() + 120
            while not _ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"This did not start: {' '.join(server.args)}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
