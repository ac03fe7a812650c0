"""The `cortec` command."""

import gc
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from cortec.cli.groups import with_groups
from cortec.cli.process import set_up
from cortec.cli.terminal import attached
from cortec.errors import CortecError

# In the order of the job, which is the order that --help shows.
_COMMANDS = (
    *("demo", "init", "check", "split", "run", "release", "ledger"),
    *("verify", "review", "decode", "estimate", "combine", "evaluate", "attack", "bound", "audit"),
)


def build(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Rich's help would double the time that `--help` takes
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        app.command(name)(with_groups(import_module(f"cortec.cli.{name}").command))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"cortec {version('cortec')}")
        raise typer.Exit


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
    # Importing and building a command takes time, so the others are left out when one is named.
    named = [word for word in sys.argv[1:2] if word in _COMMANDS]
    try:
        with attached():
            build(named or _COMMANDS)(prog_name="cortec")
    except CortecError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: Out of memory. Allow more, or use fewer rows or columns.", file=sys.stderr)
        sys.exit(2)
