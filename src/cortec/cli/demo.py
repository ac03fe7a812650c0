from pathlib import Path
from typing import Annotated

import typer

from cortec.cli.run import print_run


def command(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")
    ] = Path("demo"),
) -> None:
    """Do the whole job on an invented clinic table.

    It needs no download and leaves your ledger alone.

    \b
    Example:
      cortec demo -o demo
    """
    from cortec.api.demo import demo

    result = demo(output)
    print(f"{output / 'clinic.csv'}: the invented table, described by {output / 'schema.toml'}")
    print_run(result)
