"""The `cortec` command."""

import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from cortec.cli.process import set_up
from cortec.cli.terminal import attached
from cortec.errors import CortecError

# In the order of the job, which is the order that --help shows.
_COMMANDS = (
    *("demo", "init", "check", "split", "run", "release", "ledger"),
    *("verify", "review", "decode", "estimate", "combine", "evaluate", "attack", "bound", "audit"),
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
    """The entry point of a process of our own."""
    set_up()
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
    except MemoryError:
        print("Error: Out of memory. Allow more, or use fewer rows or columns.", file=sys.stderr)
        sys.exit(2)
