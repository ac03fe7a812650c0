from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cortec.cli.options import (
    Engine,
    Epsilon,
    Json,
    Master,
    SchemaFile,
    Spending,
    flag,
    option,
    output_option,
)
from cortec.cli.printing import print_json
from cortec.cli.reading import Reading, Related
from cortec.errors import CortecError
from cortec.limits import OUTCOME_RATE

if TYPE_CHECKING:
    from cortec.curator.methods.plan import Plan


def command(
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="The private table. --dry-run does not need it."),
    ] = None,
    *,
    schema: SchemaFile,
    epsilon: Epsilon,
    output: Annotated[str | None, output_option("FILE", "The release to write.")] = None,
    spending: Spending,
    extend: Annotated[
        Path | None, option("OLD", "Add --epsilon to this release of the same table.")
    ] = None,
    dry_run: Annotated[
        bool, flag("--dry-run", "Show the plan. Read no data and spend nothing.")
    ] = False,
    rows: Annotated[
        int | None, typer.Option(help="With --dry-run: a public guess at the number of rows.")
    ] = None,
    outcome_rate: Annotated[
        float, typer.Option(help="With --dry-run: a public guess at how common the outcome is.")
    ] = OUTCOME_RATE,
    as_json: Json = False,
    engine: Engine = "local",
    master: Master = None,
    related: Related = None,
    source: Reading,
) -> None:
    """Spend privacy budget on a release: one file of noisy counts.

    \b
    Example:
      cortec release --schema schema.toml --epsilon 2 --dry-run --rows 20000
      cortec release patients.csv --schema schema.toml --epsilon 2 -o release.json
      cortec release patients.csv --schema schema.toml --epsilon 1 --extend release.json -o new.json
    """
    if dry_run:
        from cortec.api.plan import plan

        planned = plan(
            schema,
            epsilon=epsilon,
            rows=rows,
            outcome_rate=outcome_rate,
            extend=extend,
            **spending._asdict(),
        )
        if as_json:
            print_json(planned)
        else:
            if extend:
                print(f"Adding epsilon {epsilon:g} to {extend}. The shares are of what is added.")
            _print_plan(planned, outcome_rate, assumed=rows is None and extend is None)
        return
    if data is None or output is None:
        raise CortecError("Name the table, and the release to write with -o. Or add --dry-run.")
    if rows is not None:
        raise CortecError("--rows goes with --dry-run. A real release counts its rows, with noise.")
    if outcome_rate != OUTCOME_RATE:
        raise CortecError("--outcome-rate goes with --dry-run. It only changes the forecast.")
    if as_json:
        raise CortecError("--json goes with --dry-run. The release itself is a JSON file.")
    from cortec.api.release import release
    from cortec.release.guarantee import unit

    made = release(
        source(data),
        schema,
        epsilon=epsilon,
        **spending._asdict(),
        output=output,
        engine=engine,
        master=master,
        related=source.related(related),
        extend=extend,
    )
    epsilon, whole = made.guarantee.epsilon, f", with all that {extend} holds" if extend else ""
    print(f"{output}: a release at epsilon {epsilon:g} for each {unit(made.table_schema)}{whole}")


def _print_plan(plan: "Plan", rate: float, *, assumed: bool) -> None:
    delta = f", delta {plan.delta:g}" if plan.delta else ""
    guess = " (assumed: give your own guess with --rows)" if assumed else ""
    print(
        f"Method {plan.method} at epsilon {plan.epsilon:g}{delta}, for {plan.rows:,} rows{guess}."
    )
    print(f"\n{'Spent on':<30}{'Share':>7}{'Mechanisms':>12}{'Noise, in rows':>16}")
    for step in plan.steps:
        print(f"{step.purpose:<30}{step.share:>7.1%}{step.mechanisms:>12}{step.noise:>16,.1f}")
    print("\nNoise is the standard deviation on a typical count, or the scale of a noisy choice.")
    for analysis in plan.analyses:
        print(
            f"Intervals for {analysis.formula}: about {analysis.width:.1f} times the real table's."
        )
    if plan.analyses:
        print(f"That takes an outcome or event to be {rate:.1%} of the rows. See --outcome-rate.")
    if plan.advice:
        print(plan.advice)
    print("No data was read, and nothing was spent.")
