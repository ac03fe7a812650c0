"""`cortec combine`."""

import json
from typing import Annotated

import typer

from cortec.cli.evidence import print_table
from cortec.cli.options import Json, Level
from cortec.cli.reading import MakeSource, reads_tables
from cortec.errors import quoted


@reads_tables
def command(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A table of draw, term, estimate and variance.")
    ],
    level: Level = 0.95,
    as_json: Json = False,
    *,
    source: MakeSource,
) -> None:
    """One interval for each term, from your own analysis of several draws.

    Fit the same model to each table of `cortec decode --draws M`, in R, Stata or any other program.
    Save a line for each draw and term. A variance is a standard error squared.

    \b
    Example:
      cortec combine fits.csv --level 0.9
    """
    from cortec.api.combine import combine, read_draws
    from cortec.pages.render import interval_cells, interval_header

    found = combine(*read_draws(source(file)), level=level).to_dict("records")
    if as_json:
        print(json.dumps({"estimates": found}, indent=2))
        return
    lines = [["", *interval_header(level)]]
    for one in found:
        figures = (one[key] for key in ("estimate", "standard_error", "low", "high"))
        lines.append([quoted(one["term"])[1:-1], *interval_cells(*figures)])
    print_table(lines, 1)
