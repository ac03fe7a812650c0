"""`cortec estimate`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cortec.cli.evidence import print_notes, print_table
from cortec.cli.known import Totals, once
from cortec.cli.options import Json, Level, ReleaseFile
from cortec.cli.reading import MakeSource, reads_tables
from cortec.cli.where import Conditions, group
from cortec.errors import quoted
from cortec.progress import log

if TYPE_CHECKING:
    from cortec.analyse.question import Kind
    from cortec.analyse.results import Result

_Several = list[str] | None


def _option(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help)


@reads_tables
def command(
    release: ReleaseFile,
    share: Annotated[_Several, _option("COLUMN", "The share of each value or bin.")] = None,
    mean: Annotated[_Several, _option("COLUMN", "The mean of a number.")] = None,
    quantile: Annotated[_Several, _option("COLUMN=Q", "Such as age=0.5, the median.")] = None,
    total: Annotated[_Several, _option("COLUMN", "A sum, or the count of each value.")] = None,
    regress: Annotated[
        _Several, _option("FORMULA", 'Such as "y ~ a + b", or for Cox "Surv(time, event) ~ a".')
    ] = None,
    family: Annotated[
        str | None, _option("NAME", "linear, logistic or poisson. By default the outcome decides.")
    ] = None,
    survival: Annotated[_Several, _option("TIME,EVENT", "The Kaplan-Meier curve.")] = None,
    at: Annotated[list[float] | None, _option("TIME", "A time on that curve.")] = None,
    by: Annotated[_Several, _option("COLUMN", "Within each value.")] = None,
    where: Conditions = None,
    table: Annotated[str | None, _option("NAME", "Of related tables, the one to ask.")] = None,
    totals: Totals = None,
    level: Level = 0.95,
    ratios: Annotated[
        bool, typer.Option("--ratios", help="Give odds, rate or hazard ratios, not their logs.")
    ] = False,
    output: Annotated[
        str | None, _option("FILE", "Also write a .csv, or a .html with charts.", "--output", "-o")
    ] = None,
    as_json: Json = False,
    *,
    source: MakeSource,
) -> None:
    """Estimates with intervals, from a release alone and at no cost in privacy.

    An interval holds sampling error, the noise, and what the release leaves unknown. Questions
    can be repeated and mixed, and --at and --by can be repeated. The options from --encoding on
    read the totals.

    \b
    Examples:
      cortec estimate release.json --mean nights --share diabetes --by ward -o answers.html
      cortec estimate release.json --regress "readmitted ~ age + diabetes" --ratios
      cortec estimate release.json --survival futime,death --at 365 --at 1826
    """
    from cortec.analyse.question import Asked
    from cortec.api.estimate import results

    subjects: dict[Kind, _Several] = {
        "share": share, "mean": mean, "quantile": quantile, "total": total,
        "regress": regress, "survival": survival,
    }  # fmt: skip
    asked = Asked.each(subjects, by or (), group(where, release), at or (), family)
    _, published = once(None, totals)
    given = None if published is None else source(published)
    found = results(release, asked, table, level, ratios, output, given)
    if as_json:
        answers = [asdict(one) for own in found for one in own.answers]
        print(json.dumps({"estimates": answers}, indent=2))
    else:
        for number, result in enumerate(found):
            print(end="\n" * bool(number))
            _print(result)
    if output is not None:
        log.info("Wrote %s.", output)


def _print(result: "Result") -> None:
    print_notes([quoted(result.title, 2_000)[1:-1]])
    lines = [result.header, *map(result.line, result.answers)]
    words = len(result.question.by) + 1
    print_table([[quoted(cell, 60)[1:-1] for cell in line] for line in lines], words)
    print_notes(f"[{n}] {quoted(note, 2_000)[1:-1]}." for n, note in enumerate(result.notes, 1))
