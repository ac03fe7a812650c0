"""The `cortec` command."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from cortec.cli.terminal import attached
from cortec.errors import CortecError

# In the order of the job, which is the order that --help shows.
_COMMANDS = (
    *("demo", "init", "check", "split", "run", "release", "ledger"),
    *("verify", "review", "decode", "evaluate", "attack", "bound", "audit"),
)

# Plain help: Rich's would double the time that `--help` takes.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in _COMMANDS:
    app.command(_name)(import_module(f"cortec.cli.{_name}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"cortec {version('cortec')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Spend a privacy budget once on a file of noisy counts, then decode synthetic rows from it.

    \b
    Example:
      cortec demo -o demo
    """


def start() -> None:
    """The entry point of a process of our own, which we may tune as a library must not."""
    # Our matrices are small, and OpenBLAS's threads would spend longer waiting than working.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects that live to the end. Searching them for cycles is wasted time.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()


def main() -> None:
    try:
        with attached():
            app(prog_name="cortec")
    except CortecError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
