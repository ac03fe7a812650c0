"""What the tests that start real servers share."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

SECRET = "hunter2"


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


class Postgres:
    def __init__(self, process, port):
        self.process = process
        self.url = f"postgresql://curator:{SECRET}%40x@127.0.0.1:{port}/postgres"

    def connect(self):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url, autocommit=True)

    def run(self, *statements):
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
                rows = cursor.fetchall()
        return rows


@contextmanager
def running_postgres():
    debian = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    initdb = Path(need(shutil.which("initdb") or (debian and debian[-1]), "PostgreSQL")).resolve()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL will not run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        Path(folder, "password").write_text(f"{SECRET}@x")
        setup = "-D data -U curator --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        subprocess.run([initdb, *setup.split()], check=True, capture_output=True, **options)
        port, log = free_port(), Path(folder, "log")
        start = [initdb.with_name("postgres"), *f"-D data -F -h 127.0.0.1 -p {port} -k".split(), ""]
        with log.open("w") as output, subprocess.Popen(start, stderr=output, **options) as process:
            try:
                wait_until(lambda: "ready to accept" in log.read_text())
                yield Postgres(process, port)
            finally:
                process.send_signal(signal.SIGQUIT)
