from typing import Annotated

import typer

from cortec.cli.options import Json, Level
from cortec.cli.printing import plain, print_json, print_tables
from cortec.cli.reading import without_reading_options


def command(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A table of draw, term, estimate and variance.")
    ],
    level: Level = 0.95,
    as_json: Json = False,
) -> None:
    """One interval for each term, from your own analysis of several draws.

    Fit the same model to each table of `cortec decode --draws M`, in R, Stata or any other program.
    Save a line for each draw and term. A variance is a standard error squared.

    \b
    Example:
      cortec combine fits.csv --level 0.9
    """
    from cortec.api.combine import combine
    from cortec.api.draws import read_draws
    from cortec.pages.render import interval_cells, interval_header

    with without_reading_options():
        estimates, variances = read_draws(file)
    found = combine(estimates, variances, level=level).to_dict("records")
    if as_json:
        print_json({"estimates": found})
        return
    lines = [["", *interval_header(level)]]
    for one in found:
        figures = (one[key] for key in ("estimate", "standard_error", "low", "high"))
        lines.append([plain(one["term"], 60), *interval_cells(*figures)])
    print_tables(lines)
