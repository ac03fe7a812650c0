from typing import TYPE_CHECKING, Annotated

import typer

from cortec.cli.options import Engine, Json, Master, ReleaseFile, option
from cortec.cli.printing import plain, print_json
from cortec.cli.reading import Reading
from cortec.errors import quoted

if TYPE_CHECKING:
    from cortec.assess.bound import Bound

_MOST_LINES = 40  # about one screen


def command(
    release: ReleaseFile,
    rows: Annotated[str, typer.Argument(metavar="ROWS", help="The synthetic rows.")],
    data: Annotated[str | None, option("TABLE", "The private table, for a fresh estimate.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="What the fresh estimate spends, for each person.")
    ] = None,
    holdout: Annotated[
        str | None, option("TABLE", "Real rows that the release never read.")
    ] = None,
    level: Annotated[
        int | None, option("N", "As numbered on the review page. Default: the finest.")
    ] = None,
    engine: Engine = "local",
    master: Master = None,
    as_json: Json = False,
    *,
    source: Reading,
) -> None:
    """Bound the gap between the private and the synthetic outcome rate in every cell of a level.

    The bound holds for all cells at once, at 95%. From the release alone it is free. With --data
    and --epsilon it is tighter, and is charged to the ledger. With --holdout it gives a verdict,
    which must stay in-house; a failed one exits with status 1.

    The options for reading a table apply to --data and --holdout, or to ROWS if neither is given.

    \b
    Example:
      cortec bound release.json synthetic.csv
      cortec bound release.json synthetic.csv --data train.csv --epsilon 1 --holdout test.csv
    """
    from cortec.api.bound import bound

    result = bound(
        release,
        source(rows) if data is None and holdout is None else rows,
        data=None if data is None else source(data),
        holdout=None if holdout is None else source(holdout),
        epsilon=epsilon,
        level=level,
        engine=engine,
        master=master,
    )
    if as_json:
        print_json(result)
    else:
        _print_cells(result)
        _print_summary(result)
    if result.verdict == "fail":
        raise typer.Exit(1)


def _print_cells(result: "Bound") -> None:
    judged = [cell for cell in result.cells if cell.judged]
    outcomes = {cell.outcome for cell in judged}
    several = len(outcomes) > 1
    print(
        "Rate of each outcome" if several else f"Rate of {quoted(judged[0].outcome)}", "by cell:\n"
    )
    print(f"{'bound':>7}  {'synthetic':>9}  {'private (estimated)':<22}  {'rows':>9}  cell")
    for cell in sorted(judged, key=lambda cell: -cell.bound)[:_MOST_LINES]:
        rate = "no rows" if cell.synthetic_rate is None else f"{cell.synthetic_rate:.3f}"
        private = f"{cell.estimated_rate:.3f} ({cell.low:.3f} to {cell.high:.3f})"
        name = plain(cell.cell, 200) + (f": {quoted(cell.outcome)}" if several else "")
        print(f"{cell.bound:7.3f}  {rate:>9}  {private}  {cell.rows:9,}  {name}")
    if len(judged) > _MOST_LINES:
        print(f"and {len(judged) - _MOST_LINES:,} smaller bounds, which --json lists.")
    if small := (len(result.cells) - len(judged)) // len(outcomes):
        print(f"Cells under the floor, left out here and listed by --json: {small:,}.")
    print("Private rates are among the rows kept by any limit on rows for each person.")


def _print_summary(result: "Bound") -> None:
    cost = (
        f"from a fresh estimate at epsilon {result.epsilon:g}"
        if result.epsilon
        else "from the release alone, at no cost"
    )
    print(f"\nBound      {result.bound:.3f}  for all these cells at once at 95%, {cost}")
    print(f"Tolerance  {result.tolerance:.3f}  derived from the release")
    if result.holdout_bound is not None:
        print(f"Hold-out   {result.holdout_bound:.3f}  must be within the tolerance")
        print(f"Shuffled   {result.shuffled_bound:.3f}  must be beyond it")
    meaning = {
        "pass": "pass: the rows are within the tolerance",
        "fail": "fail: the rows are beyond the tolerance, though real rows meet it",
        None: "none",
    }
    print(f"Verdict    {meaning[result.verdict]}")
    for reason in result.reasons:
        print(f"  - {reason}")
    if result.holdout_bound is not None:
        print("\nConfidential: this output read real rows without noise. Keep it in-house.")
