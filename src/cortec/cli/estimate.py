from typing import TYPE_CHECKING, Annotated

from cortec.cli.options import Json, Level, ReleaseFile, flag, option, output_option
from cortec.cli.printing import plain, print_json, print_notes, print_tables
from cortec.cli.reading import Decimal, Totals, once, without_reading_options
from cortec.cli.where import Conditions, group
from cortec.errors import CortecError
from cortec.progress import log

if TYPE_CHECKING:
    from cortec.analyse.question import Kind
    from cortec.analyse.results import Result

_Several = list[str] | None


def command(
    release: ReleaseFile,
    share: Annotated[_Several, option("COLUMN", "The share of each value or bin.")] = None,
    mean: Annotated[_Several, option("COLUMN", "The mean of a number.")] = None,
    quantile: Annotated[_Several, option("COLUMN=Q", "Such as age=0.5, the median.")] = None,
    total: Annotated[_Several, option("COLUMN", "A sum, or the count of each value.")] = None,
    regress: Annotated[
        _Several, option("FORMULA", 'Such as "y ~ a + b", or for Cox "Surv(time, event) ~ a".')
    ] = None,
    family: Annotated[
        str | None, option("NAME", "linear, logistic or poisson. By default the outcome decides.")
    ] = None,
    survival: Annotated[_Several, option("TIME,EVENT", "The Kaplan-Meier curve.")] = None,
    at: Annotated[list[float] | None, option("TIME", "A time on that curve.")] = None,
    by: Annotated[_Several, option("COLUMN", "Within each value.")] = None,
    where: Conditions = None,
    table: Annotated[str | None, option("NAME", "Of related tables, the one to ask.")] = None,
    totals: Totals = None,
    decimal: Decimal = None,
    level: Level = 0.95,
    ratios: Annotated[
        bool, flag("--ratios", "Give odds, rate or hazard ratios, not their logs.")
    ] = False,
    output: Annotated[
        str | None, output_option("FILE", "Also write a .csv, or a .html with charts.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Estimates with intervals, from a release alone and at no cost in privacy.

    An interval holds sampling error, the noise, and what the release leaves unknown. Questions
    can be repeated and mixed, and --at and --by can be repeated. --decimal is for the totals.

    \b
    Examples:
      cortec estimate release.json --mean nights --share diabetes --by ward -o answers.html
      cortec estimate release.json --regress "readmitted ~ age + diabetes" --ratios
      cortec estimate release.json --survival futime,death --at 365 --at 1826
    """
    from cortec.analyse.question import Asked
    from cortec.api.estimate import results
    from cortec.tables.read.source import Source

    subjects: dict[Kind, _Several] = {
        "share": share, "mean": mean, "quantile": quantile, "total": total,
        "regress": regress, "survival": survival,
    }  # fmt: skip
    asked = Asked.each(subjects, by or (), group(where, release), at or (), family)
    _, published = once(None, totals)
    if published is None and decimal is not None:
        raise CortecError("--decimal goes with --totals.")
    given = None if published is None else Source(published, decimal=decimal)
    with without_reading_options():
        found = results(release, asked, table, level, ratios, output, given)
    if as_json:
        print_json({"estimates": [one for result in found for one in result.answers]})
    else:
        for number, result in enumerate(found):
            print(end="\n" * bool(number))
            _print(result)
    if output is not None:
        log.info("Wrote %s.", output)


def _print(result: "Result") -> None:
    print_notes([plain(result.title)])
    lines = [result.header, *map(result.line, result.answers)]
    words = len(result.question.by) + 1
    print_tables([[plain(cell, 60) for cell in line] for line in lines], words=words)
    print_notes(f"[{n}] {plain(note)}." for n, note in enumerate(result.notes, 1))
