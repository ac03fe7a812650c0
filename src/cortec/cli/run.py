from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cortec.cli.options import (
    Draw,
    Engine,
    Epsilon,
    Folder,
    Master,
    Person,
    RowLimit,
    Seed,
    Spending,
    Target,
    Weight,
    option,
)
from cortec.cli.reading import Prior, Reading, Related, Table, Totals, once
from cortec.errors import many

if TYPE_CHECKING:
    from cortec.api.run import Run


def command(
    data: Table,
    *,
    schema: Annotated[
        Path | None, option("FILE", "A schema, or a release. Default: discover one.")
    ] = None,
    epsilon: Epsilon,
    output: Folder,
    n: Draw = None,
    seed: Seed = None,
    spending: Spending,
    engine: Engine = "local",
    master: Master = None,
    related: Related = None,
    prior: Prior = None,
    totals: Totals = None,
    target: Target = None,
    person: Person = None,
    max_rows_per_person: RowLimit = None,
    weight: Weight = None,
    source: Reading,
) -> None:
    """Release, review page and synthetic rows, in one go.

    A release already in the folder is reused for free if schema, settings and data all match.

    With no schema, one is discovered privately, and --epsilon and --delta cover both steps. Then
    --target, --person, --max-rows-per-person and --weight say what a schema would.

    \b
    Example:
      cortec run patients.csv --schema schema.toml --epsilon 2 -n 1000 -o out
      cortec run patients.csv --epsilon 3 --delta 1e-9 --target readmitted -o out
    """
    from cortec.api.run import run

    public, published = once(prior, totals)
    result = run(
        source(data),
        schema,
        epsilon=epsilon,
        output=output,
        n=n,
        seed=seed,
        **spending._asdict(),
        engine=engine,
        master=master,
        related=source.related(related),
        prior=None if public is None else source.another(public),
        totals=None if published is None else source.totals(published),
        target=target,
        person=person,
        max_rows_per_person=max_rows_per_person,
        weight=weight,
    )
    if schema is None:
        print(f"{output / 'schema.toml'}: the schema that was discovered")
    print_run(result)


def print_run(result: "Run") -> None:
    print(f"{result.release}: the release{', reused' if result.reused else ''}")
    print(f"{result.review}: the page for its reviewer")
    print(f"{result.synthetic}: {drawn(result.rows, result.synthetic)}")


def drawn(n: int, output: Path) -> str:
    return f"the tables of {n:,} synthetic people" if output.is_dir() else many(n, "synthetic row")
