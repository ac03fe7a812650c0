from pathlib import Path
from typing import Annotated

from cortec.cli.options import Folder, flag
from cortec.cli.run import print_run


def command(
    output: Folder = Path("demo"),
    related: Annotated[bool, flag("--related", "Patients, visits and drugs.")] = False,
) -> None:
    """Do the whole job on an invented clinic table.

    It needs no download and leaves your ledger alone.

    \b
    Example:
      cortec demo -o demo
    """
    from cortec.api.demo import demo

    result = demo(output, related=related)
    names = ("patients.csv", "visits.csv", "drugs.csv") if related else ("clinic.csv",)
    files = ", ".join(str(output / name) for name in names)
    print(f"{files}: the invented table{'s' * related}, described by {output / 'schema.toml'}")
    print_run(result)
