from pathlib import Path
from typing import Annotated

import typer

from cortec.cli.options import ReleaseFile, Seed
from cortec.cli.settings import Draw
from cortec.errors import CortecError, quoted


def command(
    release: ReleaseFile,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A .csv, .parquet or .xlsx file.")
    ],
    n: Draw = None,
    seed: Seed = None,
    select: Annotated[
        bool, typer.Option("--select/--no-select", help="Match the rows to the released counts.")
    ] = True,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Draw this group only. It can be repeated."),
    ] = None,
) -> None:
    """Draw synthetic rows from a release, at no cost in privacy.

    \b
    Example:
      cortec decode release.json -n 1000 -o rows.csv
      cortec decode release.json --where sex=female -o women.parquet
    """
    from cortec.api.decode import decode

    rows = decode(release, n, output=output, seed=seed, select=select, where=_group(where or []))
    print(f"{output}: {rows:,} synthetic rows")


def _group(conditions: list[str]) -> dict[str, list[str]]:
    group: dict[str, list[str]] = {}
    for condition in conditions:
        column, equals, value = condition.partition("=")
        if not equals:
            raise CortecError(f"--where takes COLUMN=VALUE, not {quoted(condition)}.")
        group.setdefault(column.strip(), []).append(value)
    return group
