"""Running the `cortec` command from a test."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from cortec.cli.app import main


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str


def cortec(*arguments):
    """Run the command in this process, which saves the imports. A traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    argv = ["cortec", *map(str, arguments)]
    status = 0
    with mock.patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Outcome(status, out.getvalue(), err.getvalue())


def spawn(*arguments, **options):
    """Start the command as a process of its own."""
    command = [sys.executable, "-m", "cortec", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )
